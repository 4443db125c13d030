import numpy as np
import pyarrow as pa
import pytest

from evensplit.encoding.buffers import equals, from_numpy, texts_of, to_numpy
from evensplit.encoding.columns import as_numbers, take_values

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


@pytest.mark.parametrize("type", TYPES)
@pytest.mark.parametrize("nulls", [0, 5])
@pytest.mark.parametrize("rows", [[], [30, 0, 0, 7]])
def test_rows_are_taken_as_by_arrow(type, nulls, rows):
    array = pa.array(np.arange(41).astype(type), mask=np.arange(41) < nulls)[3:]
    for column in (array, pa.chunked_array([array]), pa.chunked_array([array[:9], array[9:]])):
        taken = take_values(column, np.array(rows, int))
        assert taken.equals(column.take(pa.array(rows, pa.int64())))


@pytest.mark.parametrize("type", TYPES[1:])
def test_a_null_elsewhere_does_not_change_a_number(type):
    limits = np.finfo(type) if type[0] == "f" else np.iinfo(type)
    array = pa.array(np.array([limits.min, limits.max, 1, 0], type), mask=np.arange(4) == 3)
    assert as_numbers(array[:3]).tolist() == as_numbers(array)[:3].tolist()


def test_texts():
    words = ["", "größe", "as_of"]
    assert texts_of(words).equals(pa.array(words))
    assert equals(pa.chunked_array([words, [None]]), "as_of").tolist() == [0, 0, 1, 0]
