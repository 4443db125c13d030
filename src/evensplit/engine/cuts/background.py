"""On a large table, most rows can take a side by chance and never leave their partition.

Chance leaves an error that grows only with the root of the table, so a small share of the units
can cancel it. The rest are the *background*, of which the method sees only feature sums.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import ceil, sqrt

import numpy as np
import pyarrow as pa

from evensplit.arrays import Floats, Ints
from evensplit.encoding.hashing import salted
from evensplit.encoding.sample import Sample
from evensplit.engine.cuts.chunks import Work
from evensplit.engine.cuts.job import Job
from evensplit.engine.cuts.points import Pointer
from evensplit.engine.exchange import BUCKET_ROWS, Records
from evensplit.engine.runner import Handle
from evensplit.engine.table import Partition
from evensplit.kernels import WIDE
from evensplit.methods.chunk import Background
from evensplit.methods.features import MOST_MOVABLE
from evensplit.methods.landmarks import Landmarks
from evensplit.spec.methods import Balanced, Random
from evensplit.structs import struct
from evensplit.units import FREE

_UNITS_PER_CHUNK = 500_000
"""One chunk of movable units can cancel the error of this many."""
_FEATURES = 384
_LARGEST_SHARE = 0.25
_DEVIATIONS = 8
"""The movable rows of each class and side must outnumber so many of its standard deviations."""


@struct
class Thinning:
    movable: float
    """The share of the units that stay free."""
    shares: Floats
    """Of the others, for each side."""
    chunks: int


def plan_thinning(job: Job, work: Work, rows: Sequence[Handle], quotas: Ints) -> Thinning | None:
    """None where every row must reach the method. `quotas` are the free rows' by class and side."""
    pointer, method = work.pointer, work.recipe.method
    # Pilots need every row at hand, and a matrix product rounds differently in other batches.
    plain = pointer is None or (pointer.target is None and pointer.encoder.width < WIDE)
    if not plain or not isinstance(method, Balanced | Random) or not quotas.all():
        return None
    sizes = job.runner.reduce(Sample.merge, job.runner.map(_some_units, rows)).counts
    free, typical = int(quotas.sum()), float(sizes @ sizes / sizes.sum())
    for_features = MOST_MOVABLE * sqrt(free / typical / _UNITS_PER_CHUNK) * typical / free
    movable = max(for_features, _DEVIATIONS * sqrt(typical / quotas.min()))
    shares = quotas.sum(axis=0) / free
    # Rows that have a side already may leave some class needing other shares.
    skew = np.abs(quotas / np.outer(quotas.sum(axis=1), shares) - 1).max()
    if movable > _LARGEST_SHARE or skew > movable / 4:
        return None
    chunks = ceil(movable * free / min(MOST_MOVABLE * sizes.mean(), BUCKET_ROWS))
    return Thinning(movable, shares, chunks)


def _some_units(rows: Records) -> Sample:
    return Sample.of(pa.table({}), rows["unit"][rows["pin"] == FREE], 4096)


def thinned(
    job: Job, work: Work, rows: Sequence[Handle], plan: Thinning, sample: Sample
) -> tuple[Work, list[Handle]]:
    """Pin the background, and sum its features by side."""
    runner = job.runner
    rows = runner.keep(runner.map(partial(_pin_by_chance, plan), rows))
    work = replace(work, chunks=plan.chunks, sends_pinned=False)
    if work.pointer is None:
        return work, rows
    points = work.pointer.encoder.encode(sample.rows)
    landmarks = Landmarks.of(points, _FEATURES, 0.0, np.random.default_rng(work.seed))
    add_up = partial(_sums, work.pointer, landmarks, work.side_count)
    parts = runner.map(add_up, job.ask.table.partitions, rows)
    sums = runner.total(parts, "Summing features")
    counts, sums = sums[:, -1], sums[:, :-1] * landmarks.step
    mean = sums.sum(axis=0) / counts.sum()
    landmarks = replace(landmarks, typical=(landmarks.typical + mean).astype(np.float32))
    errors = sums - np.outer(counts, mean)
    return replace(
        work, background=Background(landmarks, errors / plan.chunks, counts / plan.chunks)
    ), rows


def _pin_by_chance(plan: Thinning, rows: Records) -> Records:
    luck = (salted(rows["unit"], 6) >> np.uint64(11)).view(np.int64) * 2.0**-53
    bounds = plan.movable + (1 - plan.movable) * (np.cumsum(plan.shares) - plan.shares)
    sides = np.searchsorted(bounds, luck, "right") - 1  # FREE below the first bound.
    return rows | {"pin": np.where(rows["pin"] == FREE, sides, rows["pin"]).astype(np.int16)}


def _sums(
    pointer: Pointer, landmarks: Landmarks, sides: int, partition: Partition, rows: Records
) -> Ints:
    """By side: the features' sums in whole steps, and last the number of rows."""
    slots = np.where(rows["pin"] == FREE, sides, rows["pin"]).astype(np.int64)
    sums = landmarks.exact_sums(pointer.read(partition)["points"], slots, sides + 1)
    return np.column_stack([sums, np.bincount(slots, minlength=sides + 1)])[:sides]
