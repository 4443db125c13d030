"""Keep a modest table in memory between passes, and share it among this machine's threads."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Lock, Thread

import pyarrow as pa

from evensplit.engine.runner import Runner, ThreadRunner
from evensplit.engine.table import Partition, Table

HELD_VALUES = 2**26
_SLICE_VALUES = 2**21
_SLICES = 4


class _Columns:
    """Those of a partition that have been asked for."""

    def __init__(self, partition: Partition, readers: int) -> None:
        self._partition, self._readers = partition, readers
        self._held: dict[str, tuple[pa.Field, pa.ChunkedArray]] = {}
        self._metadata = None
        self._lock = Lock()

    def read(self, columns: Sequence[str]) -> pa.Table:
        if not columns:
            return self._partition.read(columns)
        with self._lock:
            if missing := [name for name in columns if name not in self._held]:
                self._load(missing)
        fields, arrays = zip(*(self._held[name] for name in columns), strict=True)
        return pa.Table.from_arrays(arrays, schema=pa.schema(fields, self._metadata))

    def _load(self, columns: Sequence[str]) -> None:
        """With several threads, since those of the other slices wait."""
        shares = [columns[at :: self._readers] for at in range(min(self._readers, len(columns)))]
        with ThreadPoolExecutor(len(shares)) as pool:
            for rows in pool.map(self._partition.read, shares):
                self._held |= {field.name: (field, rows[field.name]) for field in rows.schema}
                self._metadata = rows.schema.metadata


@dataclass(frozen=True)
class _Slice:
    columns: _Columns
    number: int
    count: int

    def read(self, columns: Sequence[str]) -> pa.Table:
        rows = self.columns.read(columns)
        start, stop = (len(rows) * at // self.count for at in (self.number, self.number + 1))
        return rows[start:stop]


def _read_ahead(kept: Sequence[_Columns], columns: Sequence[str]) -> None:
    with suppress(Exception):  # The pass that needs those columns will meet the error again.
        for each in kept:
            each.read(columns)


def held(runner: Runner, table: Table, values: int) -> Table:
    """`values` is a generous guess at the size. A larger table is read anew in each pass."""
    if values > HELD_VALUES or hasattr(runner, "client"):
        return table
    wanted = min((table.values or 0) // _SLICE_VALUES, _SLICES)
    count = max(wanted // len(table.partitions), 1)
    kept = [_Columns(partition, count) for partition in table.partitions]
    if isinstance(runner, ThreadRunner):
        # Arrow reads without the interpreter, which meanwhile loads Dask and the compiled loops.
        Thread(target=_read_ahead, args=(kept, table.columns)).start()
    return replace(
        table, partitions=[_Slice(each, at, count) for each in kept for at in range(count)]
    )
