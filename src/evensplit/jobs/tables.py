"""The tables that a job reads: a user's files, or the rows of an earlier output."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import pyarrow as pa

from evensplit.engine.cluster import open_runner
from evensplit.engine.holding import Holder
from evensplit.engine.runner import Runner
from evensplit.engine.table import Table
from evensplit.guards.roles import SEVERAL
from evensplit.spec.options import Options
from evensplit.spec.reading import ReadOptions
from evensplit.storage.location import Location, as_location
from evensplit.storage.manifest import Manifest, is_output, read_manifest
from evensplit.storage.rows import count_values, rows_seen
from evensplit.storage.schemas import row_labels
from evensplit.storage.sources import Source, list_source, open_source
from evensplit.structs import struct


@struct
class Output:
    location: Location
    manifest: Manifest

    @classmethod
    def at(cls, where: str | Location) -> "Output":
        location = as_location(where)
        return cls(location, read_manifest(location))

    @property
    def fingerprint(self) -> str:
        return self.manifest.fingerprint

    @property
    def values(self) -> int:
        return count_values(self.manifest)


def find_rows(where: str | Location) -> Source | Output:
    location = as_location(where)
    return Output.at(location) if is_output(location) else list_source(location)


def without_row_labels(table: Table) -> Table:
    """A pandas index is carried along, but as in memory it has no say in the result."""
    labels = row_labels(table.columns)
    return replace(table, schema=pa.schema(f for f in table.schema if f.name not in labels))


def _named(options: Options, *roles: str) -> list[str]:
    values = [getattr(options, role, None) for role in roles]
    names = [name for v in values for name in (v if isinstance(v, list | tuple | set) else [v])]
    return [name for name in names if isinstance(name, str)]


class Tables(ExitStack):
    """A runner for some tables, and whatever opening them leaves to be cleaned up."""

    def __init__(
        self,
        scheduler: Any,
        inputs: Sequence[Source | Output | None],
        options: Options,
        reading: ReadOptions,
        scratch: Location | None,
    ) -> None:
        """`scheduler` is what `open_runner` takes, or a function of the size that opens a runner.

        `scratch` is where workers on other machines may put text that they have converted.
        """
        super().__init__()
        self._sources = [each for each in inputs if isinstance(each, Source)]
        self._reading = reading
        self._scratch = scratch
        self._dates = _named(options, "time", "label_time")
        self._labels = _named(options, *SEVERAL)
        values = sum(each.values for each in inputs if each)
        opened = scheduler(values) if callable(scheduler) else open_runner(scheduler, values)
        self.runner: Runner = self.enter_context(opened)
        self._holder = Holder(self.runner)
        self.push(self._blame_a_change)

    def open(self, rows: Source | Output) -> Table:
        return without_row_labels(self.open_whole(rows))

    def open_whole(self, rows: Source | Output) -> Table:
        if isinstance(rows, Output):
            return self.hold(rows_seen(rows.location, rows.manifest))
        # The reading options are refused only if no table could use them.
        idle = not rows.is_text and any(source.is_text for source in self._sources)
        scratch = self._scratch if self.runner.client else None
        reading = ReadOptions() if idle else self._reading
        opened = open_source(rows, self.runner, reading, scratch, self._dates, self._labels)
        return self.hold(self.enter_context(opened))

    def hold(self, table: Table) -> Table:
        self.callback(self._holder.close)  # Before any converted text is removed.
        return self._holder.hold(table)

    def _blame_a_change(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        """A source that changes under a run can cause any error, or none."""
        if error is None or isinstance(error, Exception):
            for source in self._sources:
                source.ensure_unchanged()
