"""One reading of each Arrow type, so that every interface and file format means the same."""

import re
from enum import StrEnum
from typing import Any

import numpy as np
import pyarrow as pa

from evensplit.arrays import Floats, Ints
from evensplit.encoding.buffers import from_numpy, is_null, to_numpy

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class Kind(StrEnum):
    NUMBER = "number"
    DATE = "date"
    TEXT = "text"
    VECTOR = "vector"
    NESTED = "nested"
    EMPTY = "empty"


def without_views(type: pa.DataType) -> pa.DataType:
    """Arrow cannot take or filter the view types that Polars writes."""
    if pa.types.is_dictionary(type):
        return pa.dictionary(type.index_type, without_views(type.value_type), type.ordered)
    if pa.types.is_string_view(type):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(type) else type


def whole(column: Any) -> pa.Array:
    """A column in one piece, without an extension type or views."""
    if pa.types.is_run_end_encoded(column.type):
        from pyarrow.compute import run_end_decode

        column = run_end_decode(column)
    if (type := without_views(column.type)) != column.type:
        column = column.cast(type)
    if isinstance(column, pa.ChunkedArray):
        if pa.types.is_dictionary(type) and any(
            part.dictionary.null_count for part in column.chunks
        ):
            column = column.cast(type.value_type)  # Arrow cannot unify such dictionaries.
        if pa.types.is_string(column.type) and column.num_chunks > 1:
            column = column.cast(pa.large_string())  # Together they may pass 2 GB.
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def decoded(column: Any) -> pa.Array:
    array = whole(column)
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _holds_plain_numbers(column: Any) -> bool:
    type = column.type
    return not column.null_count and (pa.types.is_floating(type) or pa.types.is_integer(type))


def take_values(column: Any, rows: Ints) -> Any:
    """An array, or a chunked one, of the same type."""
    if isinstance(column, pa.ChunkedArray) and column.num_chunks == 1:
        return pa.chunked_array([take_values(column.chunk(0), rows)])
    if isinstance(column, pa.Array) and _holds_plain_numbers(column):
        return from_numpy(to_numpy(column).take(rows))
    if (plain := without_views(column.type)) != column.type:
        return column.cast(plain).take(from_numpy(rows)).cast(column.type)
    return column.take(from_numpy(rows))


def is_list(type: pa.DataType) -> bool:
    return isinstance(type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def kind_of(type: pa.DataType) -> Kind:
    """What a type holds. Its values may yet show text to be dates, or lists to be ragged."""
    if isinstance(type, pa.BaseExtensionType):
        periods = type.extension_name == "pandas.period"
        return Kind.DATE if periods else kind_of(type.storage_type)
    if pa.types.is_dictionary(type) or pa.types.is_run_end_encoded(type):
        return kind_of(type.value_type)
    if pa.types.is_null(type):
        return Kind.EMPTY
    if pa.types.is_timestamp(type) or pa.types.is_date(type):
        return Kind.DATE
    if is_list(type):
        fixed = pa.types.is_fixed_size_list(type) and kind_of(type.value_type) is Kind.NUMBER
        return Kind.VECTOR if fixed or pa.types.is_floating(type.value_type) else Kind.NESTED
    if pa.types.is_nested(type) or pa.types.is_interval(type):
        return Kind.NESTED
    if pa.types.is_primitive(type) or pa.types.is_decimal(type):
        return Kind.NUMBER
    return Kind.TEXT


def parsed_dates(column: Any) -> pa.Array | None:
    """Text as timestamps, if every value is an ISO 8601 date or time."""
    array = decoded(column)
    present = array.cast(pa.large_binary()).drop_null()
    if len(present) and not _ISO_DATE.match(present[0].as_py()[:10].decode("latin-1")):
        return None
    for type in (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.timestamp("ns")):
        try:
            return array.cast(pa.large_string()).cast(type)
        except pa.ArrowInvalid:
            continue
    return None


def as_dates(column: Any) -> pa.Array:
    """A column of the kind DATE as timestamps, or as pandas' period numbers."""
    array = decoded(column)
    if pa.types.is_date(array.type):
        return array.cast(pa.timestamp("us"))
    return parsed_dates(array) if kind_of(array.type) is Kind.TEXT else array


def list_widths(column: Any) -> set[int]:
    return set(whole(column).value_lengths().unique().drop_null().to_pylist())


def as_numbers(column: Any, width: int = 1) -> Floats:
    """Numbers, dates (in seconds) or vectors as rows × width floats, with NaN for null."""
    array = decoded(column)
    if _holds_plain_numbers(array):
        return _read_only(to_numpy(array).astype(np.float64, copy=False)[:, None])
    if is_list(array.type):
        return _stacked(array, width)
    if array.null_count == len(array):
        return _read_only(np.full((len(array), width), np.nan))
    if kind_of(array.type) in (Kind.DATE, Kind.TEXT):
        array = as_dates(array)
    if pa.types.is_temporal(array.type):
        per_second = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}[array.type.unit]
        seconds, rest = np.divmod(to_numpy(array), per_second)
        return _read_only(np.where(is_null(array), np.nan, seconds + rest / per_second)[:, None])
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # The direct cast can miss the nearest float.
    return to_numpy(array.cast(pa.float64(), safe=False), np.nan)[:, None]


def _stacked(array: pa.Array, width: int) -> Floats:
    flat = array.flatten()
    flat = flat if pa.types.is_float32(flat.type) else flat.cast(pa.float64(), safe=False)
    values = to_numpy(flat, np.nan).reshape(-1, width)
    if not array.null_count:
        return values
    rows = np.full((len(array), width), np.nan, values.dtype)
    rows[~is_null(array)] = values
    return _read_only(rows)


def _read_only(values: Floats) -> Floats:
    """Arrow's own buffers are read-only, and Numba would compile each loop twice."""
    values.flags.writeable = False
    return values
