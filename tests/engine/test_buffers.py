import numpy as np
import pyarrow as pa
import pytest

from evensplit.encoding.buffers import equals, from_numpy, texts_of, to_numpy

TYPES = [bool, "i1", "u2", "i4", "u8", "f2", "f4", "f8"]


@pytest.mark.parametrize("type", TYPES)
@pytest.mark.parametrize("rows", [slice(None), slice(3, 30), slice(9, 9), slice(None, None, 3)])
def test_values_cross_as_by_arrows_own_conversions(type, rows):
    values = np.random.default_rng(0).integers(0, 3, 41).astype(type)
    assert from_numpy(values[rows]).equals(pa.array(values[rows]))
    back = to_numpy(pa.array(values)[rows])
    assert back.dtype == values.dtype
    assert back.tolist() == values[rows].tolist()


@pytest.mark.parametrize("type", TYPES)
def test_nulls_are_filled_in_slices_and_chunks(type):
    values, missing = np.zeros(41, type), np.arange(41) % 4 == 1
    array = pa.array(values, mask=missing)
    for column in (array[5:], pa.chunked_array([array[5:12], array[12:]])):
        filled = to_numpy(column, values.dtype.type(1))
        assert filled.dtype == values.dtype
        assert filled.astype(bool).tolist() == missing[5:].tolist()
    assert to_numpy(pa.chunked_array([], array.type)).tolist() == []


def test_texts():
    words = ["", "größe", "as_of"]
    assert texts_of(words).equals(pa.array(words))
    assert equals(pa.chunked_array([words, [None]]), "as_of").tolist() == [0, 0, 1, 0]
