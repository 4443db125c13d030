"""Values into and out of Arrow, by way of their buffers.

Arrow's own conversions, and its `take` with a NumPy array, import pandas. That costs a new process
as much as splitting a million rows. Arrow's compute module is slow to import too, and a table of
plain numbers does without it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from evensplit.arrays import Array, Ints, Mask


def to_numpy(column: pa.Array | pa.ChunkedArray, null: Any = 0) -> Array:
    """Booleans, numbers or the ticks of times, read-only, with `null` in place of nulls."""
    array, type = column, column.type
    if isinstance(column, pa.ChunkedArray):
        array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    data, end = array.buffers()[1] or b"", array.offset + len(array)
    if pa.types.is_boolean(type):
        values = np.unpackbits(np.frombuffer(data, np.uint8), count=end, bitorder="little").view(
            bool
        )
    else:
        kind = "f" if pa.types.is_floating(type) else "iu"[pa.types.is_unsigned_integer(type)]
        values = np.frombuffer(data, f"{kind}{type.byte_width}", end)
    values = values[array.offset :]
    if array.null_count:
        values = np.where(is_null(array), null, values)
    values.flags.writeable = False  # Always, or Numba would compile each loop twice.
    return values


def is_null(column: pa.Array | pa.ChunkedArray) -> Mask:
    return to_numpy(column.is_null()) if column.null_count else np.zeros(len(column), bool)


def from_numpy(values: Array) -> pa.Array:
    """Of booleans or numbers."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def bytes_of(texts: pa.Array) -> tuple[Ints, Array]:
    """Text i is content[bounds[i] : bounds[i + 1]]."""
    binary = texts.cast(pa.large_binary())
    _, offsets, data = binary.buffers()
    bounds = np.frombuffer(offsets.to_pybytes() if not offsets.size else offsets, np.int64)
    content = np.frombuffer(data or b"", np.uint8)
    content.flags.writeable = False
    return bounds[binary.offset : binary.offset + len(binary) + 1].copy(), content


def texts_of(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    bounds = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(texts), *map(pa.py_buffer, (bounds, b"".join(encoded))))


def equals(column: pa.Array | pa.ChunkedArray, value: str | int) -> Mask:
    if isinstance(value, str):
        import pyarrow.compute as pc

        return to_numpy(pc.equal(column, texts_of([value])[0]), False)
    return np.equal(to_numpy(column), value)


def table_of(columns: Mapping[str, Array]) -> pa.Table:
    return pa.table({name: from_numpy(values) for name, values in columns.items()})
