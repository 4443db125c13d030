"""A table as the engine sees it: partitions that a task can read as Arrow."""

from collections.abc import Sequence
from typing import Any, Protocol

import pyarrow as pa

from evensplit.engine.runner import Handle
from evensplit.structs import struct


class Partition(Protocol):
    def read(self, columns: Sequence[str]) -> pa.Table:
        """The same rows in the same order, whichever columns are asked for, even none."""


@struct
class InMemory:
    table: pa.Table

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self.table.select(columns)

    def __sizeof__(self) -> int:
        return int(self.table.nbytes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickling a slice would carry the whole table's buffers."""
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, self.table.schema) as writer:
            writer.write(self.table)
        return _from_stream, (stream.getvalue(),)


def _from_stream(stream: pa.Buffer) -> InMemory:
    return InMemory(pa.ipc.open_stream(stream).read_all())


@struct
class Table:
    schema: pa.Schema
    partitions: Sequence[Handle]
    """At least one handle of a `Partition`. A row's position counts through them in order."""
    values: int | None = None
    """Rows × columns, where that is known without reading."""

    @property
    def columns(self) -> list[str]:
        return list(self.schema.names)
