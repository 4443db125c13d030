"""Select in spatial blocks, feeding each block's error forward to the next.

Blocks on their own are worse than random: each prefers its interior, and that error adds up.
So the error so far is kept at a few landmarks, and enters the next block as a potential.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

import numpy as np

from evensplit.ahead import run_ahead
from evensplit.arrays import Floats, Ints
from evensplit.jit import vectorised
from evensplit.kernels import WIDE, kernel_matrix, kernel_sums, own_kernel_sums
from evensplit.methods.feedback import Bands, Feedback, spread_landmarks
from evensplit.methods.request import Aim, Most, Request, Selection, merge_details
from evensplit.methods.swaps import Picker, scratch_for
from evensplit.quotas import shares_of
from evensplit.structs import struct

_CANDIDATES_PER_PICK = 32
_STORED_ROWS = 4096
"""Wide rows are multiplied once, into a stored matrix, if their block is no larger."""
_SPLIT_SAMPLE = 256
_BANDED_BLOCKS = 8
"""Fewer leave no time to learn the bands' bias."""


@struct
class Block:
    points: Floats
    n: int
    aim: Aim
    picker: Picker


Choose = Callable[[Block], dict[str, Any]]
"""Fills the block's picker, and says what ran."""


def select_in_blocks(
    request: Request, decay: float, block_rows: int, landmark_count: int, choose: Choose
) -> Selection:
    points, aim, rng = request.points, request.aim, request.rng
    candidates = np.arange(len(points))
    enough = max(_CANDIDATES_PER_PICK * request.n, block_rows)
    if aim is None and len(points) > enough:  # Otherwise a block would hold next to no pick.
        aim = _evenly(points, np.float64)
        candidates = np.sort(rng.choice(len(points), enough, replace=False))
        points = points[candidates]
    elif aim is not None:
        block_rows = max(block_rows, min(_CANDIDATES_PER_PICK * len(points) // request.n, 2**15))
    blocks = list(leaves(points, None if aim is None else aim.points, block_rows))
    sizes = np.array([len(rows) for rows, _ in blocks])
    masses = sizes if aim is None else np.array([aim.weights[near].sum() for _, near in blocks])
    quotas = _quotas(request.n, masses, sizes)
    feedback = bands = None
    if len(blocks) > 1:
        feedback = Feedback(spread_landmarks(points, landmark_count, decay, rng))
        if aim is not None:
            feedback.add(aim.points, -request.n * aim.weights)
        elif len(blocks) >= _BANDED_BLOCKS:
            bands = Bands(points, feedback.landmarks)
    aims = [_local_aim(aim, points[rows], near) for rows, near in blocks] if aim else None
    if feedback is not None and aims is not None:
        for local, quota in zip(aims, quotas, strict=True):
            feedback.add(local.points, quota * local.weights)
    chosen, details = [], []
    run = _Run(decay, feedback, bands, choose, request.surplus, scratch_for(points))
    order = [at for at in rng.permutation(len(blocks)) if quotas[at]]
    steps = (
        partial(_Ready.of, points[blocks[at][0]], aims[at] if aims else None, decay) for at in order
    )
    # Feedback makes the blocks wait for each other, but another core can get the next ready.
    for at, ready in zip(order, run_ahead(steps), strict=True):
        picks, ran = _select_block(run, ready, int(quotas[at]))
        chosen.append(candidates[blocks[at][0][picks]])
        details.append(ran)
    layout = {"blocks": len(blocks), "block_rows": Most(sizes.max())}
    return Selection(np.concatenate(chosen), merge_details(details) | layout)


def _local_aim(aim: Aim, points: Floats, near: Ints) -> Aim:
    if not len(near):
        return _evenly(points, np.float64)
    return Aim(aim.points[near], aim.weights[near] / aim.weights[near].sum())


@struct
class _Run:
    """What all blocks share."""

    decay: float
    feedback: Feedback | None
    bands: Bands | None
    choose: Choose
    earlier: tuple[Floats, Floats] | None
    scratch: Floats


@struct
class _Ready:
    """What a block needs that does not depend on the blocks before it."""

    points: Floats
    aim: Aim | None
    matrix: Floats | None
    data_term: Floats

    @classmethod
    def of(cls, points: Floats, aim: Aim | None, decay: float) -> Self:
        stored = points.shape[1] >= WIDE and len(points) <= _STORED_ROWS
        centred = points - points.mean(axis=0) if stored else points
        matrix = kernel_matrix(centred, centred, decay) if stored else None
        target = aim or _evenly(points)
        data_term: Floats
        if matrix is not None and aim is None:
            data_term = matrix @ target.weights
        elif aim is None and points.shape[1] < WIDE:
            data_term = own_kernel_sums(points, decay) / len(points)
        else:
            data_term = kernel_sums(points, target.points, target.weights, decay)
        return cls(points, aim, matrix, data_term)


def _evenly(points: Floats, dtype: type | None = None) -> Aim:
    return Aim(points, np.full(len(points), 1 / len(points), dtype or points.dtype))


def _select_block(run: _Run, ready: _Ready, n: int) -> tuple[Ints, dict[str, Any]]:
    decay, feedback = run.decay, run.feedback
    points, aim, data_term = ready.points, ready.aim, ready.data_term
    if feedback is not None:
        potential, mean_values = feedback.survey(points)
        if run.bands is not None:
            potential += run.bands.potential(bands := run.bands.of(points))
        data_term = data_term - (potential - potential.mean()) / n
    if run.earlier is not None:
        data_term = data_term - kernel_sums(points, *run.earlier, decay) / n
    picker = Picker(points, data_term, decay, ready.matrix, run.scratch)
    details = run.choose(Block(points, n, aim or _evenly(points), picker))
    if feedback is not None:
        feedback.add(points[picker.chosen], np.ones(n))
        if aim is None:
            feedback.error -= n * mean_values
        else:
            feedback.add(aim.points, -n * aim.weights)
    if run.bands is not None:
        run.bands.add(bands, picker.chosen)
    return picker.chosen, details


def _quotas(n: int, masses: Floats, sizes: Ints) -> Ints:
    """Picks for each block. Fractions are carried on to the next, which is its neighbour."""
    quotas: Ints = np.diff(np.rint(np.cumsum(masses) * (n / masses.sum())).astype(int), prepend=0)
    while excess := int(np.maximum(quotas - sizes, 0).sum()):
        quotas = np.minimum(quotas, sizes)
        quotas += shares_of(excess, (masses + 1e-9 * masses.mean()) * (quotas < sizes))
    return quotas


def leaves(points: Floats, others: Floats | None, limit: int) -> Iterator[tuple[Ints, Ints]]:
    """Cut by two-means into blocks of at most `limit` points; `others` follow the same cuts.

    Median cuts would slice through the clusters that categories make.
    """
    others = points[:0] if others is None else others
    pending = [(np.arange(len(points)), np.arange(len(others)))]
    while pending:
        rows, near = pending.pop()
        if len(rows) <= limit:
            yield rows, near
            continue
        sample = points[rows[:: max(len(rows) // _SPLIT_SAMPLE, 1)]]
        direction, threshold = _two_means(sample)
        heights, other_heights = (
            _heights(points, rows, direction),
            _heights(others, near, direction),
        )
        left, other_left = heights < threshold, other_heights < threshold
        if not limit // 8 <= left.sum() <= len(rows) - limit // 8:  # Outliers, or equal rows.
            order = np.argsort(heights, kind="stable")
            left = np.zeros(len(rows), bool)
            left[order[: len(rows) // 2]] = True
            middle = heights[order[len(rows) // 2]]
            ties = (other_heights == middle) & (np.arange(len(near)) % 2 == 0)
            other_left = (other_heights < middle) | ties
        pending += [(rows[~left], near[~other_left]), (rows[left], near[other_left])]


def _two_means(sample: Floats) -> tuple[Floats, float]:
    """The plane between two clusters, found from the sample's main axis."""
    centre = sample.mean(axis=0)
    centred = sample - centre
    direction = centred[0]
    for _ in range(3):
        direction = np.sign(centred @ direction) @ centred
    threshold = 0.0
    for _ in range(3):
        left = centred @ direction < threshold
        if not 0 < (count := int(left.sum())) < len(left):
            break
        total = left.astype(sample.dtype) @ centred
        low, high = total / count, -total / (len(left) - count)
        direction, threshold = high - low, float(high @ high - low @ low) / 2
    return direction, threshold + float(centre @ direction)


@vectorised
def _heights(points: Floats, rows: Ints, direction: Floats) -> Floats:
    heights = np.empty(len(rows), points.dtype)
    for i in range(len(rows)):
        height = points.dtype.type(0)
        for k in range(len(direction)):
            height += points[rows[i], k] * direction[k]
        heights[i] = height
    return heights
