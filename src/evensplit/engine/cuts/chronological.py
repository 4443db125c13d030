"""A cut by time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from evensplit.arrays import Array, Floats, Ints
from evensplit.encoding.columns import Kind
from evensplit.encoding.hashing import factorize
from evensplit.encoding.moments import FINITE
from evensplit.engine.cuts.history import Memory, recall, recall_groups
from evensplit.engine.cuts.job import Job
from evensplit.engine.cuts.tags import Tags, group_or_content
from evensplit.engine.exchange import Records, concatenate, take
from evensplit.engine.keys import per_key
from evensplit.engine.runner import Handle
from evensplit.engine.timeline import Timeline
from evensplit.errors import GuardError, InputError
from evensplit.guards.clock import NEVER, Clock, Tick
from evensplit.guards.windows import Window, fair_favour, group_side
from evensplit.quotas import fold_sizes, split_sizes
from evensplit.spec.options import FoldOptions, SplitOptions
from evensplit.spec.sides import Side
from evensplit.structs import struct

_GROUP_SAMPLE = 2**14


def fit_clocks(job: Job) -> dict[str, Clock]:
    """The clocks of "time" and "label_time", on one scale."""
    clocks: dict[str, Clock] = {}
    for role in ("time", "label_time"):
        for name in job.ask.roles.named(role):
            profile = job.profiles[name]
            moments, levels = profile.moments, profile.levels
            unusable = job.rows - moments.counts[0, FINITE] if moments else profile.nulls
            if profile.kind is Kind.EMPTY or (unusable and role == "time"):
                raise GuardError(
                    f"{role}={name!r} is null or infinite in {unusable:,} of {job.rows:,} rows, "
                    "which have no place in time. Fill them in, or remove those rows."
                )
            example = levels.rows["value"] if levels and profile.kind is Kind.DATE else None
            clocks[role] = Clock.of(
                name, job.ask.table.schema.field(name).type, profile.kind, example
            )
    if "label_time" in clocks:
        time, label = clocks["time"], clocks["label_time"]
        if (time.unit is None, time.zone is None) != (label.unit is None, label.zone is None):
            raise InputError(
                f"time={time.name!r} and label_time={label.name!r} cannot be compared. Both must "
                "be numbers, or dates with a time zone, or dates without one."
            )
        clocks["label_time"] = replace(label, unit=time.unit)
    return clocks


@struct
class Chronological:
    labels: list[Handle]
    gap: Tick
    memory: Memory | None
    live: list[Handle]
    """For each partition, which rows `as_of` leaves."""


def cut_by_time(job: Job, tags: Tags, clock: Clock, test_size: Any) -> Chronological:
    runner, options = job.runner, job.ask.options
    gap, as_of = clock.duration("gap", options.gap), clock.moment("as_of", options.as_of)
    live = runner.keep(runner.map(partial(_live, as_of), tags.parts))
    timeline = Timeline.of(runner, runner.map(_live_times, tags.parts, live))
    if (rows := len(timeline)) < 2:
        raise GuardError(
            f"as_of={options.as_of} leaves {rows} of the {job.rows:,} rows, by {clock.name!r}. "
            "Give a later moment."
        )
    cutter = _Cutter(job, clock, timeline, rows)
    if isinstance(options, FoldOptions):
        windows = {f"side_{fold}": each for fold, each in enumerate(cutter.folds(options))}
    else:
        assert isinstance(options, SplitOptions)
        windows = {"side": cutter.split(options, test_size)}
    job.guards["time"] = {
        "column": clock.name,
        "gap": None if options.gap is None else str(options.gap),
        "as_of": None if as_of is None else clock.show(as_of),
        "cuts": [
            {name: clock.show(tick) for name, tick in vars(window).items() if tick is not None}
            for window in windows.values()
        ],
    }
    labels = runner.map(partial(_label, windows, gap), tags.parts, live)
    memory, histories = None, [None] * len(labels)
    if job.ask.previous is not None:
        note = partial(_untrained, list(windows))
        memory = recall(job, tags, note, len(windows), by_turn=False)
        labels = runner.map(_never_back_to_test, labels, memory.notes)
        if job.ask.roles.groups:
            histories = runner.keep(recall_groups(job, tags, memory, note, len(windows)))
    for at, name in enumerate(windows if job.ask.roles.groups else ()):
        labels = _keep_groups_whole(job, tags, runner.keep(labels), name, at, histories)
    return Chronological(labels, gap, memory, live)


def _live(as_of: Tick | None, tags: Records) -> Array:
    if as_of is None:
        return np.ones(len(tags["time"]), bool)
    live = tags["time"] <= as_of
    if (known := tags.get("label_time")) is not None:  # An outcome yet to come is future too.
        live &= (known <= as_of) | (known >= NEVER)
    return live


def _live_times(tags: Records, live: Array) -> Array:
    return tags["time"][live]


@struct
class _Cutter:
    job: Job
    clock: Clock
    timeline: Timeline
    rows: int

    def split(self, options: SplitOptions, test_size: Any) -> Window:
        starts = {
            n: self.clock.moment(n, getattr(options, n)) for n in ("validation_start", "test_start")
        }
        for name, size in (("test", options.test_size), ("validation", options.validation_size)):
            if size is not None and starts[f"{name}_start"] is not None:
                raise InputError(f"{name}_start and {name}_size each place the cut. Keep one.")
        validation_start, test_start = starts.values()
        if test_start is not None:
            test_size = self.rows - int(self.timeline.count_before(test_start))
            self._require_rows("test_start", test_start, 0 < test_size < self.rows)
        sizes = split_sizes(self.rows, test_size, options.validation_size)
        if test_start is None:
            [test_start] = self._cuts("test_start", np.array([sizes[:2].sum(), sizes[2]]))
        before = int(self.timeline.count_before(test_start))
        if validation_start is not None:
            self._require_rows(
                "validation_start",
                validation_start,
                0 < self.timeline.count_before(validation_start) < before,
            )
        elif sizes[1]:
            [validation_start] = self._cuts(
                "validation_start", np.array([max(before - sizes[1], 1), sizes[1]])
            )
        assert test_start is not None
        return Window(test_start, validation_start)

    def folds(self, options: FoldOptions) -> list[Window]:
        if self.rows <= options.n_splits:
            raise GuardError(f"n_splits={options.n_splits} needs more than the {self.rows} rows.")
        cuts = self._cuts("test_start", fold_sizes(self.rows, options.n_splits + 1)[::-1])
        starts = [None, *cuts[:-1]] if options.window == "rolling" else [None] * len(cuts)
        bounds = zip(cuts, starts, [*cuts[1:], None], strict=True)
        return [Window(cut, None, start, end) for cut, start, end in bounds]

    def _require_rows(self, name: str, tick: Tick, enough: Any) -> None:
        if not enough:
            first, last = map(self.clock.show, self.timeline.tick_at([0, self.rows - 1]))
            raise GuardError(
                f"{name}={self.clock.show(tick)} leaves a side empty: {self.clock.name!r} runs "
                f"from {first} to {last}. Give a moment in between, and validation before test."
            )

    def _cuts(self, name: str, sizes: Ints) -> list[Any]:
        """Cut the first Σ sizes rows into runs of about those sizes, between different times."""
        ranks, end = np.cumsum(sizes)[:-1], int(sizes.sum())
        ticks = self.timeline.tick_at(ranks)
        before, after = (self.timeline.count_before(ticks, or_at) for or_at in (False, True))
        later = ((after - ranks < ranks - before) | (before == 0)) & (after < end)
        places = np.where(later, after, before)
        got = np.diff(places, prepend=0, append=end)
        two_values = len(ranks) == 1 and self._distinct_ticks() <= 2
        worst = np.maximum(got / sizes, sizes / np.maximum(got, 1e-9)).max()
        if worst > (1.5 if two_values else 4):
            crowded = int(np.argmax(after - before))
            raise GuardError(
                f"time={self.clock.name!r} has too few distinct values to cut on: "
                f"{after[crowded] - before[crowded]:,} of {self.rows:,} rows share "
                f"{self.clock.show(ticks[crowded])}, so the nearest cut gives {got.tolist()} rows "
                f"for {sizes.tolist()}. If it is when rows were loaded, use when they happened; "
                "otherwise ask for sizes, or a number of folds, that fit."
            )
        return self._not_before_earlier(name, self.timeline.tick_at(places).tolist())

    def _distinct_ticks(self) -> int:
        """1, 2, or 3 for any more."""
        first, last = self.timeline.tick_at([0, self.rows - 1])
        between = self.timeline.count_before(last) > self.timeline.count_before(first, or_at=True)
        return 1 + int(first < last) + int(between)

    def _not_before_earlier(self, name: str, cuts: list[Tick]) -> list[Any]:
        """A cut that moved back would have to purge rows that trained before."""
        earlier = self.job.ask.previous
        if earlier is None:
            return cuts
        stored = [
            self.clock.moment(name, cut.get(name))
            for cut in earlier.record["guards"]["time"]["cuts"]
        ]
        raised = [
            cut if then is None else max(cut, then) for cut, then in zip(cuts, stored, strict=True)
        ]
        places = [0, *self.timeline.count_before(raised), self.rows]
        return raised if (np.diff(places) > 0).all() else cuts


def _label(windows: Mapping[str, Window], gap: Tick, tags: Records, live: Array) -> Records:
    labels = {
        name: each.sides(tags["time"], tags.get("label_time"), gap)
        for name, each in windows.items()
    }
    for sides in labels.values():
        sides[~live] = Side.AS_OF
    return labels


def _untrained(names: Sequence[str], ledger: Records) -> Array:
    return np.column_stack([~np.isin(ledger[n], (Side.TRAIN, Side.TRAINED_BEFORE)) for n in names])


def _never_back_to_test(labels: Records, notes: Array) -> Records:
    return {
        name: np.where(
            (notes[:, at] == 0) & (sides != Side.TRAIN), np.uint8(Side.TRAINED_BEFORE), sides
        )
        for at, (name, sides) in enumerate(labels.items())
    }


def _keep_groups_whole(
    job: Job, tags: Tags, labels: list[Handle], name: str, at: int, histories: Sequence[Handle]
) -> list[Handle]:
    """A group that spans a cut keeps one side, and its rows on the others are purged."""
    runner = job.runner
    rows = runner.map(partial(_rows_by_side, name), tags.parts, labels)
    counts = runner.keep(per_key(runner, np.add, rows, job.rows), "Keeping groups whole")
    wanted = np.sum(runner.compute(runner.map(_totals, rows)), axis=0)
    counts = runner.map(partial(_once_trained_always, at), counts, histories)
    groups = runner.reduce(_some_groups, runner.map(_groups_of, tags.parts, counts))
    favour = fair_favour(groups["key"], groups["value"], wanted / max(wanted.sum(), 1))
    return runner.map(partial(_purge_strays, name, favour), tags.parts, labels, counts)


def _rows_by_side(name: str, tags: Records, labels: Records) -> Records:
    keys = group_or_content(tags)
    return {
        "key": keys,
        "value": (labels[name][:, None] == np.arange(Side.TEST + 1)).astype(np.int32),
    }


def _totals(rows: Records) -> Ints:
    return rows["value"].sum(axis=0)  # type: ignore[no-any-return]


def _once_trained_always(at: int, counts: Array, history: Array | None) -> Array:
    """A group that trained in an earlier run can only train."""
    if history is None:
        return counts
    return counts * ((history[:, [at]] != 0) | (np.arange(counts.shape[1]) == Side.TRAIN))  # type: ignore[no-any-return]


def _groups_of(tags: Records, counts: Array) -> Records:
    keys = group_or_content(tags)
    return _some_groups([{"key": keys, "value": counts}])


def _some_groups(parts: Sequence[Records]) -> Records:
    records = concatenate(parts)
    first = factorize(records["key"])[1]
    return take(records, first[np.argsort(records["key"][first])[:_GROUP_SAMPLE]])


def _purge_strays(
    name: str, favour: Floats, tags: Records, labels: Records, counts: Array
) -> Records:
    sides = labels[name]
    stray = (sides <= Side.TEST) & (sides != group_side(tags["group"], counts, favour))
    return labels | {name: np.where(stray, np.uint8(Side.GROUP), sides)}
