"""Keep modest tables in memory between passes, and share them among this machine's threads."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Lock

import pyarrow as pa

from evensplit.engine.runner import Runner, ThreadRunner
from evensplit.engine.table import Partition, Table
from evensplit.structs import struct

HELD_BYTES = 2**29
_SLICE_VALUES = 2**21
_SLICES = min(os.cpu_count() or 1, 4)


class Holder:
    """Columns are kept until they fill `HELD_BYTES`. Further ones are read anew in each pass."""

    def __init__(self, runner: Runner) -> None:
        self.room = HELD_BYTES
        self._runner, self._ahead = runner, ThreadPoolExecutor(1)

    def hold(self, table: Table) -> Table:
        values = table.values or 0
        if 8 * values > HELD_BYTES or self._runner.client is not None:
            return table
        count = max(min(values // _SLICE_VALUES, _SLICES) // len(table.partitions), 1)
        kept = [_Columns(self, partition, count) for partition in table.partitions]
        if isinstance(self._runner, ThreadRunner):
            # Arrow reads while the interpreter loads Dask and the compiled loops. An error here
            # is met again by the pass that needs those columns.
            self._ahead.submit(kept[0].read, table.columns)
        slices = [_Slice(each, at, count) for each in kept for at in range(count)]
        return replace(table, partitions=slices)

    def close(self) -> None:
        """Stop reading ahead."""
        self._ahead.shutdown(cancel_futures=True)


class _Columns:
    """Those of a partition that have been asked for."""

    def __init__(self, holder: Holder, partition: Partition, slices: int) -> None:
        self._holder, self._partition, self._slices = holder, partition, slices
        self._kept: dict[str, pa.Table] = {}
        self._lock = Lock()

    def read(self, columns: Sequence[str]) -> pa.Table:
        if not columns:
            return self._partition.read(columns)
        with self._lock:
            loaded = self._load([name for name in columns if name not in self._kept])
            found = self._kept | loaded
            # All slices of a partition need it at once, so that much is kept in any case.
            if self._holder.room > 0 or self._slices > 1:
                self._holder.room -= sum(each.nbytes for each in loaded.values())
                self._kept = found
        chosen = [found[name] for name in columns]
        schema = pa.schema([each.field(0) for each in chosen], chosen[0].schema.metadata)
        return pa.Table.from_arrays([each.column(0) for each in chosen], schema=schema)

    def _load(self, columns: Sequence[str]) -> dict[str, pa.Table]:
        """With several threads, since those of the other slices wait."""
        shares = [columns[at :: self._slices] for at in range(min(self._slices, len(columns)))]
        with ThreadPoolExecutor(self._slices) as pool:
            tables = pool.map(self._partition.read, shares)
        return {
            name: rows.select([at]) for rows in tables for at, name in enumerate(rows.schema.names)
        }


@struct
class _Slice:
    columns: _Columns
    number: int
    count: int

    def read(self, columns: Sequence[str]) -> pa.Table:
        rows = self.columns.read(columns)
        start, stop = (len(rows) * at // self.count for at in (self.number, self.number + 1))
        return rows[start:stop]
