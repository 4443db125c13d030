"""A cut that may put any row on any side: by a method, or by chance."""

from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from evensplit.arrays import Hashes, Ints
from evensplit.encoding.encoder import Encoder
from evensplit.engine.cuts.background import plan_thinning, thinned
from evensplit.engine.cuts.census import Census, repinned, take_census
from evensplit.engine.cuts.chunks import Work, place
from evensplit.engine.cuts.heavy import find_heavy, place_heavy
from evensplit.engine.cuts.history import Memory, pin_units
from evensplit.engine.cuts.job import Job
from evensplit.engine.cuts.points import Pointer, fit_pointer
from evensplit.engine.cuts.tags import Tags
from evensplit.engine.cuts.units import unit_hashes
from evensplit.engine.exchange import BUCKET_ROWS, Records
from evensplit.engine.runner import Handle
from evensplit.errors import GuardError, InputError, quoted
from evensplit.guards.duplicates import CopyRule
from evensplit.kernels import resolve_bandwidth
from evensplit.methods.assigning import Recipe
from evensplit.methods.request import Aim
from evensplit.methods.selecting import module_of
from evensplit.quotas import chunk_quotas, class_quotas
from evensplit.spec.methods import (
    Balanced,
    Herding,
    KernelMethod,
    KernelThinning,
    Method,
    Random,
    Twinning,
)
from evensplit.spec.sides import Side
from evensplit.structs import struct
from evensplit.units import FREE

_CHUNK_VALUES = 2**25
_MAX_SECONDS = 600
_HERDED_EXACTLY = 2048
"""The most rows, unless the user says otherwise."""


@struct
class Shuffled:
    labels: list[Handle]
    """For each partition, its rows' "side" or "fold"."""
    method: dict[str, Any]
    chunks: int
    memory: Memory | None
    rule: CopyRule
    lone_classes: Ints


def cut_shuffled(job: Job, tags: Tags, rule: CopyRule, encoder: Encoder, sizes: Ints) -> Shuffled:
    """`sizes` are the rows wanted on each side, or in each fold."""
    runner, ask = job.runner, job.ask
    labels = np.flatnonzero(sizes)  # Sides are numbered among those that are wanted.
    (units, rule), memory = unit_hashes(job, tags, rule), None
    pins: list[Handle] = [None] * len(units)
    if ask.previous is not None:
        pins, memory = pin_units(job, tags, rule, units)
    rows = runner.keep(runner.map(partial(_rows, labels), tags.parts, units, pins))

    method, pointer, aim = _prepare_method(job, tags, encoder, memory)
    sizes = sizes[labels]
    order, strategy = _serving_order(job, method, sizes), getattr(ask.options, "strategy", None)
    recipe = Recipe(method, order, strategy, first_trains=ask.kind == "split")
    spread = bool(ask.roles.groups) or tags.identity.bond != tags.identity.content
    chunks = _chunk_count(job, method, pointer)
    work = Work(
        recipe, pointer, chunks, len(sizes), ask.options.random_state, spread, _start(job, method)
    )
    _refuse_too_slow(job, work, sizes)
    pinned = _Pinned(job, tags, work, sizes, rows)
    _refuse_too_few_units(job, pinned.census, sizes)
    lone_classes = pinned.train_lone_classes()
    held_back = pinned.place_heavy_units(aim)
    pinned.thin()
    quotas = chunk_quotas(pinned.census.free, pinned.quotas(), pinned.rng)
    placed = place(runner, pinned.work, ask.table.partitions, pinned.rows, quotas, held_back, aim)
    name = "fold" if ask.n_splits else "side"
    labelled = runner.map(partial(_labelled, name, np.append(labels, len(labels))), placed.sides)
    details = method.to_json() | placed.details | pinned.details
    return Shuffled(labelled, details, pinned.work.chunks, memory, rule, lone_classes)


class _Pinned:
    """Settles the sides that need no method, and keeps count of the rows that are left."""

    def __init__(self, job: Job, tags: Tags, work: Work, sizes: Ints, rows: list[Handle]) -> None:
        self.job, self.tags, self.work, self.sizes = job, tags, work, sizes
        self.rng = np.random.default_rng(work.seed)
        self.details: dict[str, Any] = {}
        self._recount(rows)

    def _recount(self, rows: list[Handle]) -> None:
        shape = (self.work.chunks, len(self.tags.classes), len(self.sizes) + 1)
        self.rows, self.census = rows, take_census(self.job.runner, rows, *shape)

    def quotas(self) -> Ints:
        """The free rows, by class and side."""
        free, fixed = self.census.free.sum(axis=0), self.census.fixed
        inside = self.sizes * (1 - fixed[:, -1].sum() / self.job.rows)
        return class_quotas(free, fixed[:, :-1], inside, self.rng)

    def train_lone_classes(self) -> Ints:
        """Returns the classes that one unit holds."""
        job, census = self.job, self.census
        lone = np.flatnonzero((census.least_unit == census.greatest_unit) & census.free.any(axis=0))
        if len(units := _units_that_must_train(job, self.tags, census, self.sizes, lone)):
            side = len(self.sizes) if job.ask.n_splits else Side.TRAIN  # For folds, no fold at all.
            self._recount(repinned(job.runner, self.rows, units, np.full(len(units), side)))
        return lone

    def place_heavy_units(self, aim: Aim | None) -> Hashes:
        job, work = self.job, self.work
        if work.chunks == 1:
            return np.empty(0, np.uint64)
        heavy = find_heavy(job.runner, self.rows, job.rows, work.chunks)
        if len(units := np.unique(heavy["unit"])):
            shape, partitions = (len(self.tags.classes), self.sizes), job.ask.table.partitions
            sides = place_heavy(job.runner, work, partitions, self.rows, heavy, shape, aim)
            self._recount(repinned(job.runner, self.rows, units, sides))
        return units

    def thin(self) -> None:
        if self.work.chunks > 1 and (
            plan := plan_thinning(self.job, self.work, self.rows, self.quotas())
        ):
            self.work, rows = thinned(self.job, self.work, self.rows, plan, self.tags.sample)
            self._recount(rows)
            self.details["movable_rows"] = int(self.census.free.sum())


def _rows(labels: Ints, tags: Records, units: Hashes, pins: Ints | None) -> Records:
    numbered = (
        np.full(len(units), FREE)
        if pins is None
        else np.where(pins == FREE, FREE, labels.searchsorted(pins))
    )
    kept = {name: tags[name] for name in ("content", "class") if name in tags}
    return kept | {"unit": units, "pin": numbered.astype(np.int16)}


def _labelled(name: str, labels: Ints, sides: Ints) -> Records:
    return {name: labels.astype(np.int16 if name == "fold" else np.uint8)[sides]}


def _prepare_method(
    job: Job, tags: Tags, encoder: Encoder, memory: Memory | None
) -> tuple[Method, Pointer | None, Aim | None]:
    """The method with every open choice made, so that all chunks run the same one."""
    method = job.ask.method
    assert method is not None
    if memory is not None:
        # Only balanced can take the rows that already have a side into account.
        if memory.known and not isinstance(method, Random) and not job.ask.aimed:
            method = Balanced()
        job.guards["previous"]["newcomers_by"] = method.name
    if isinstance(method, Random):
        return method, None, None
    pointer, aim = fit_pointer(job, method, encoder, tags.sample)
    if isinstance(method, KernelMethod):
        basis = aim or Aim(
            pointer.encoder.encode(tags.sample.rows[:2048]), tags.sample.counts[:2048]
        )
        rng = np.random.default_rng(job.ask.options.random_state)
        method = replace(
            method, kernel=resolve_bandwidth(method.kernel, basis.points, rng, basis.weights)
        )
    if isinstance(method, Herding) and method.exact is None:
        method = replace(method, exact=job.rows <= _HERDED_EXACTLY)
    if isinstance(method, KernelThinning) and aim is not None:
        method = replace(method, compress="never")
    return method, pointer, aim if pointer.weights is None else None


def _serving_order(job: Job, method: Method, sizes: Ints) -> tuple[int, ...]:
    """Which side selects first. The last gets what is left."""
    sides = range(len(sizes))
    if job.ask.n_splits:
        return tuple(sides)
    if job.ask.aimed or job.ask.kind == "selection":
        return tuple(reversed(sides))
    return tuple(sides if method.boundary else sorted(sides, key=lambda side: (sizes[side], -side)))


def _chunk_count(job: Job, method: Method, pointer: Pointer | None) -> int:
    if method.boundary or (isinstance(method, Herding) and method.exact):
        return 1
    rows = BUCKET_ROWS if job.ask.roles.groups else method.chunk_rows  # Groups are fewer.
    width = pointer.encoder.width if pointer else 1
    return ceil(job.rows / min(rows, _CHUNK_VALUES // width))


def _start(job: Job, method: Method) -> int | None:
    if not isinstance(method, Twinning) or isinstance(method.start, str):
        return None
    if method.start >= job.rows:
        raise InputError(f"start={method.start} is past the last of {job.rows:,} rows.")
    ends = np.cumsum(job.survey.lengths)
    partition = int(ends.searchsorted(method.start, "right"))
    return (partition << 32) + method.start - int(ends[partition]) + job.survey.lengths[partition]


def _refuse_too_slow(job: Job, work: Work, sizes: Ints) -> None:
    method = work.recipe.method
    if work.pointer is None or isinstance(method, Balanced):
        return
    rows, seconds = job.rows // work.chunks, 0.0
    for side in work.recipe.order[:-1]:
        n = max(int(sizes[side]) // work.chunks, 1)
        seconds += module_of(method).estimated_seconds(
            max(rows, n + 1), n, work.pointer.encoder.width, method
        )
        rows -= n
    if seconds > _MAX_SECONDS:
        raise InputError(
            f"method={method.name!r} is quadratic, and would take about "
            f"{seconds * work.chunks / 60:,.0f} minutes on {job.rows:,} rows; the limit is "
            f"{_MAX_SECONDS // 60} minutes for one task. "
            "Use method='herding' with its defaults, which is near-linear, or fewer rows."
        )


def _refuse_too_few_units(job: Job, census: Census, sizes: Ints) -> None:
    ask, units = job.ask, len(census.some_free_units)
    if units >= (needed := int((census.fixed[:, :-1].sum(axis=0) == 0).sum())):
        return
    what = f"groups in {quoted(ask.roles.groups)}" if ask.roles.groups else "distinct rows"
    if job.guards["duplicates"].get("joined_groups"):
        what += ", once those that share a duplicate row are joined"
    remedy = f"Use {units} or fewer." if ask.n_splits and units > 1 else "Each side needs one."
    if not ask.roles.groups or "joined" in what:
        remedy += " If equal rows are a coincidence, pass duplicates='independent'."
    wanted = f"n_splits={needed} exceeds" if ask.n_splits else f"{needed} sides exceed"
    raise GuardError(f"{wanted} the {units} {what}. {remedy}")


def _units_that_must_train(job: Job, tags: Tags, census: Census, sizes: Ints, lone: Ints) -> Hashes:
    """`lone` are the classes that one unit holds."""
    rows = census.free.sum(axis=0)
    if not len(lone) or len(tags.classes) < 2:
        return np.empty(0, np.uint64)
    units = np.unique(census.least_unit[lone])
    holder = (
        f"one group of {quoted(job.ask.roles.groups)}"
        if job.ask.roles.groups
        else "one distinct row"
    )
    which = "the" if len(lone) == 1 else "each of the"
    fact = f"Only {holder} holds {which} {tags.classes.named(lone)}"
    room = job.rows - sizes.max() if job.ask.n_splits else sizes[Side.TRAIN]
    others = len(np.setdiff1d(census.some_free_units, units))
    if others < len(sizes) - (not job.ask.n_splits) or rows[lone].sum() > room:
        job.warnings.append(f"{fact}. Training cannot take them all, so some are only tested.")
        return units[:0]
    job.warnings.append(f"{fact}, so it goes to training and is never tested.")
    return units
