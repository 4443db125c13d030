"""Between the tables that users hold (pandas, Polars, Arrow, NumPy, Dask) and partitions."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from evensplit.arrays import Ints
from evensplit.encoding.columns import Kind, kind_of, take_values
from evensplit.engine.runner import Runner
from evensplit.engine.table import InMemory, Table
from evensplit.errors import InputError, quoted
from evensplit.kernels import WIDE, tiles
from evensplit.structs import struct

_PARTITION_VALUES = 2**19
_MAX_PARTITIONS = 8
_MAX_PARTITION_ROWS = 2**20
MATRIX = "<matrix>"
"""The one vector column that stands for a wide array."""


def _is(value: Any, module: str, *names: str) -> bool:
    """isinstance, for a library that may not be installed or loaded."""
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for name in names)


def is_dask(value: Any) -> bool:
    return _is(value, "dask.dataframe", "DataFrame", "Series")


def to_array(values: Any) -> pa.Array | pa.ChunkedArray:
    """One value per row, by position. The rows of a matrix become vectors."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if _is(values, "polars", "Series"):
        return (values.cast(str) if str(values.dtype).endswith("Int128") else values).to_arrow()
    if _is(values, "pandas", "Series"):
        if _is(values.dtype, "pandas", "SparseDtype"):
            values = values.sparse.to_dense()
    elif not isinstance(values, list) or np.ndim(values[:1]) > 1:
        values = values if _is(values, "pandas", "Categorical", "Index") else np.asarray(values)
    if np.ndim(values[:1] if isinstance(values, list) else values) == 2:
        if values.shape[1] > 1:
            return pa.FixedSizeListArray.from_arrays(np.ravel(values), values.shape[1])
        values = values[:, 0]
    try:
        # NaN in a float column can stay NaN, which spares a pass.
        floats = getattr(values, "dtype", None) == np.float64
        return pa.array(np.asarray(values)) if floats else pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        from pandas import isna

        return pa.array([None if isna(value) is True else str(value) for value in values])


def to_arrow(table: Any, by_name: bool = True) -> pa.Table:
    """`by_name` says that columns of an array are referred to, so they must stay apart."""
    if isinstance(table, pa.Table | pa.RecordBatch):
        return _named(table.schema.names, table.columns)
    if _is(table, "polars", "DataFrame"):
        return _named(table.columns, [to_array(column) for column in table])
    if _is(table, "pandas", "DataFrame"):
        names, columns = zip(*_pandas_columns(table), strict=True) if table.shape[1] else ((), ())
        return _named(names, [to_array(column) for column in columns])
    if _is(table, "pandas", "Series") or _is(table, "polars", "Series"):
        return _named([table.name or 0], [to_array(table)])
    if not isinstance(table, np.ndarray | list | tuple):
        raise InputError(
            f"A {type(table).__name__} is not a table. "
            "Pass a pandas, Polars, Arrow or Dask table, or a NumPy array."
        )
    matrix = np.asarray(table)
    if matrix.dtype.names:
        return _named(matrix.dtype.names, [to_array(matrix[name]) for name in matrix.dtype.names])
    if matrix.ndim not in (1, 2):
        raise InputError(f"The array has {matrix.ndim} dimensions. Reshape it to rows × columns.")
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.shape[1] >= WIDE and matrix.dtype.kind in "fiu" and not by_name:
        return _named([MATRIX], [to_array(matrix)])
    return _named(range(matrix.shape[1]), [to_array(column) for column in matrix.T])


def _pandas_columns(frame: Any) -> list[tuple[str, Any]]:
    """An index that has a name, or holds dates, is data too."""
    columns = [(str(name), column) for name, column in frame.items()]
    for level, name in enumerate(frame.index.names):
        dated = _is(frame.index, "pandas", "DatetimeIndex", "PeriodIndex")
        name = "index" if name is None and dated else name
        if name is not None and str(name) not in dict(columns):
            columns.append((str(name), frame.index.get_level_values(level).to_series()))
    return columns


def _named(names: Any, columns: Sequence[Any]) -> pa.Table:
    texts = [str(name) for name in names]
    if repeated := [name for name, count in Counter(texts).items() if count > 1]:
        raise InputError(f"Column names repeat: {quoted(repeated)}. Give each column its own.")
    return pa.table(list(columns), names=texts)


def count_values(table: pa.Table) -> int:
    widths = [getattr(field.type, "list_size", 1) for field in table.schema]
    texts = sum(kind_of(field.type) is Kind.TEXT for field in table.schema)
    return int(table.num_rows * (sum(widths) + 3 * texts))


def partitioned(runner: Runner, table: pa.Table) -> Table:
    count = min(max(count_values(table) // _PARTITION_VALUES, 1), _MAX_PARTITIONS)
    count += count % 2 if type(runner) is not Runner else 0
    size = min(max(-(-table.num_rows // count), 1), _MAX_PARTITION_ROWS)
    slices = [table[rows] for rows in tiles(table.num_rows, size)] or [table]
    return Table(table.schema, runner.share([InMemory(each) for each in slices]))


@struct
class FramePartition:
    """A partition of a Dask DataFrame, with its parts of the arrays that have a role."""

    frame: Any
    extra: Mapping[str, Any]

    def __sizeof__(self) -> int:
        """So that a worker knows to spill it."""
        return int(self.frame.memory_usage().sum())

    def read(self, columns: Sequence[str]) -> pa.Table:
        own = dict(_pandas_columns(self.frame)) | dict(self.extra)
        table = pa.table({"": pa.nulls(len(self.frame))}).select([])
        for name in columns:
            table = table.append_column(name, to_array(own[name]))
        return table


def _frame_partition(names: Sequence[str], frame: Any, *series: Any) -> FramePartition:
    if any(len(each) != len(frame) for each in series):
        raise InputError(f"{quoted(names)} must be partitioned like the table. Make it a column.")
    return FramePartition(frame, dict(zip(names, series, strict=True)))


def dask_schema(frame: Any) -> pa.Schema:
    return to_arrow(frame._meta_nonempty).schema


def from_dask(runner: Runner, frame: Any, extra: Mapping[str, Any]) -> Table:
    """Partitions are computed once and kept, since a second time may give another row order."""
    schema = dask_schema(frame)
    for name, series in extra.items():
        if not is_dask(series) or series.ndim != 1 or series.npartitions != frame.npartitions:
            raise InputError(
                f"With a Dask table, {name.strip('<>')} must be a column's name, "
                "or a Dask Series that is partitioned like the table."
            )
        schema = schema.append(pa.field(name, to_array(series._meta_nonempty).type))
    pieces = [each.to_delayed() for each in (frame, *extra.values())]
    names = [list(extra)] * frame.npartitions
    return Table(schema, runner.keep(runner.map(_frame_partition, names, *pieces), "Loading"))


def take_rows(table: Any, rows: Ints) -> Any:
    """Rows by position, in the type of `table`."""
    if isinstance(table, list | tuple):
        return type(table)(table[row] for row in rows.tolist())
    if isinstance(table, pa.Table | pa.RecordBatch):
        return table.from_arrays(
            [take_values(each, rows) for each in table.columns], schema=table.schema
        )
    if isinstance(table, pa.Array | pa.ChunkedArray):
        return take_values(table, rows)
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]


def without_columns(table: Any, names: Sequence[str]) -> Any:
    if isinstance(table, np.ndarray) and table.dtype.names:
        return table[[name for name in table.dtype.names if name not in names]]
    if isinstance(table, np.ndarray) and table.ndim == 2 and names:
        return table[:, [at for at in range(table.shape[1]) if str(at) not in names]]
    if isinstance(table, pa.Table | pa.RecordBatch):
        return table.select([name for name in table.schema.names if name not in names])
    found = [name for name in getattr(table, "columns", ()) if str(name) in names]
    if not found:
        return table
    return table.drop(found) if _is(table, "polars", "DataFrame") else table.drop(columns=found)
