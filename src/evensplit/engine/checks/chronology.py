"""Do the sides follow each other in time? And the timeline that shows it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, Self

import numpy as np
import pyarrow as pa

from evensplit.arrays import Array, Ints
from evensplit.encoding.columns import Kind
from evensplit.engine.assignment import OUTSIDE
from evensplit.engine.checks.audit import Audit
from evensplit.engine.checks.cuts import Cut
from evensplit.engine.checks.rows import Rows
from evensplit.engine.runner import Handle
from evensplit.engine.table import Partition
from evensplit.guards.clock import NEVER, Clock, Tick
from evensplit.spec.sides import PARTS
from evensplit.structs import struct

_BARS = 60
_CELLS = dict(zip(PARTS, (0, 1, 2, OUTSIDE), strict=True))
_REMEDY = "The model would learn from the future. Cut again with time."

Span = tuple[Tick, Tick]


def clock_of(rows: Rows, name: str) -> Clock:
    profile, type = rows.profiles[name], rows.table.schema.field(name).type
    fractional = profile.kind is Kind.NUMBER and not profile.is_whole
    return Clock.of(name, pa.float64() if fractional else type, profile.kind)


@struct
class Times:
    """A time column, and the first and last time of each side that has rows with one."""

    rows: Rows
    cut: Cut
    clock: Clock
    ticks: list[Handle]
    spans: dict[str, Span]
    untimed: int
    """The rows of train, validation and test that have no time."""

    @classmethod
    def of(cls, rows: Rows, cut: Cut, clock: Clock) -> Self:
        runner = rows.runner
        ticks = runner.keep(runner.map(partial(_ticks, clock), rows.table.partitions))
        found, untimed = zip(*runner.compute(runner.map(_spans, ticks, cut.cells)), strict=True)
        ends = {part: [end for spans in found for end in spans.get(part, ())] for part in PARTS}
        spans = {part: (min(own), max(own)) for part, own in ends.items() if own}
        return cls(rows, cut, clock, ticks, spans, sum(untimed))

    def count(self, part: str, start: Tick) -> int:
        """The rows of `part` at or after `start`."""
        return int(self._histogram(np.array([start, NEVER]))[part][0])

    def _histogram(self, edges: Array) -> dict[str, Ints]:
        runner = self.rows.runner
        parts = runner.compute(runner.map(partial(_histogram, edges), self.ticks, self.cut.cells))
        return dict(zip(PARTS, np.sum(parts, axis=0), strict=True))

    def timeline(self) -> dict[str, Any] | None:
        if not self.spans:
            return None
        ends, show = [end for span in self.spans.values() for end in span], self.clock.show
        first, last = min(ends), max(ends)
        steps = (first + (last - first) * at / _BARS for at in range(1, _BARS))
        inner = {type(first)(step) for step in steps}
        edges = np.array([first, *sorted(step for step in inner if first < step < last), last])
        counts = self._histogram(edges)
        return {
            "column": self.clock.name,
            "edges": [show(edge) for edge in edges],
            "counts": {part: counts[part].tolist() for part in self.spans},
            "spans": {part: [show(end) for end in span] for part, span in self.spans.items()},
        }


def audit_time(times: Times, record: Mapping[str, Any] | None) -> Audit:
    clock, spans, rows = times.clock, times.spans, times.rows
    name, show = clock.name, clock.show
    if times.untimed:
        detail = f"{times.untimed:,} rows have no {name!r}. Fill it in, or leave those rows out."
        return Audit("time", "failed", detail, name, times.untimed)
    stated = record["guards"].get("time", {}) if record else {}
    stated = stated["gap"] if stated.get("column") == name else None
    gap, known = _gap(clock, stated), None
    if rows.roles.label_time is not None:
        labels = replace(clock_of(rows, rows.roles.label_time), unit=clock.unit)
        known = Times.of(rows, times.cut, labels)
    for earlier, later in combinations([part for part in PARTS[:3] if part in spans], 2):
        last, first = spans[earlier][1], spans[later][0]
        if last >= first or first - last < gap * (1 - 1e-9):
            count = times.count(earlier, first - gap)
            room = f", with a gap of {stated}" if gap else ""
            detail = (
                f"In {name!r}, {earlier} runs until {show(last)} but {later} starts at "
                f"{show(first)}: {count:,} {earlier} rows are too late{room}. {_REMEDY}"
            )
            return Audit("time", "failed", detail, name, count)
        if known is not None and earlier in known.spans and known.spans[earlier][1] > first:
            count, column = known.count(earlier, first), known.clock.name
            detail = (
                f"By {column!r}, the outcomes of {count:,} {earlier} rows were not known "
                f"before {later} starts at {show(first)}. {_REMEDY}"
            )
            return Audit("time", "failed", detail, column, count)
    return Audit("time", "passed", f"In {name!r}, each side ends before the next one starts.")


def _gap(clock: Clock, text: str | None) -> Tick:
    """A record has the gap as `str` gave it, which for a timedelta may be a bare 1:30:00."""
    if text is None or clock.unit is None or not text.strip("0."):
        return clock.duration("gap", float(text or 0))
    return clock.duration("gap", f"0 days {text}" if ":" in text and "day" not in text else text)


def _ticks(clock: Clock, partition: Partition) -> Array:
    return clock.ticks(partition.read([clock.name])[clock.name])


def _timed(ticks: Array) -> Array:
    return np.isfinite(ticks) & (ticks < NEVER)


def _spans(ticks: Array, cells: Ints) -> tuple[dict[str, Span], int]:
    timed = _timed(ticks)
    sides = {part: ticks[timed & (cells == cell)] for part, cell in _CELLS.items()}
    spans = {part: (own.min().item(), own.max().item()) for part, own in sides.items() if len(own)}
    return spans, int(np.count_nonzero(~timed & (cells >= 0)))


def _histogram(edges: Array, ticks: Array, cells: Ints) -> Ints:
    timed = _timed(ticks)
    sides = (ticks[timed & (cells == cell)] for cell in _CELLS.values())
    return np.array([np.histogram(own, edges)[0] for own in sides])
