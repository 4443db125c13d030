"""Greedy picks and swaps that lower the squared MMD between chosen points and a data term.

The data term d is each point's mean kernel value to the target. The loops keep the *excess*
Σ k(x, chosen) − count·d(x), which stays small, so float32 is enough. They read kernel rows from
a stored matrix if one is given, and otherwise compute them, in memory linear in the points.
"""

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.jit import vectorised
from evensplit.kernels import kernel_row, tiled

_TAKEN = 1e30
_STRETCH = 256
_KEPT_VALUES = 2**23
"""The chosen points' kernel rows are kept for the swap passes, if they are no more than this."""

Source = tuple[Floats, Floats, Floats, float]
"""The points, their tiles, the stored matrix and the decay."""


def scratch_for(points: Floats) -> Floats:
    return np.empty(min(len(points) ** 2, _KEPT_VALUES), points.dtype)


class Picker:
    """The state of a selection among `points`."""

    def __init__(
        self,
        points: Floats,
        data_term: Floats,
        decay: float,
        matrix: Floats | None = None,
        scratch: Floats | None = None,
    ) -> None:
        """`scratch` is from `scratch_for`, so that a run of pickers can use the same memory."""
        self._scratch = scratch_for(points) if scratch is None else scratch
        dtype = points.dtype
        stored = np.empty((0, 0), dtype) if matrix is None else matrix
        points = np.ascontiguousarray(points if matrix is None else points[:0])
        self._source = (points, tiled(points), stored, decay)
        self._state = (data_term.astype(dtype), *np.zeros((2, len(data_term)), dtype))
        self.chosen = np.empty(0, np.int64)

    def herd(self, count: int) -> None:
        """Take `count` exact greedy steps."""
        self.start_from(np.full(count, -1))

    def start_from(self, chosen: Ints) -> None:
        self.chosen = chosen.astype(np.int64)
        excess = self._state[1]
        fits = not len(self._source[2]) and len(chosen) * len(excess) <= len(self._scratch)
        self._kept = self._scratch[: fits * len(chosen) * len(excess)].reshape(-1, len(excess))
        _take(self._source, self._state, self.chosen, self._kept)

    def swap(self, passes: int, enough: float = 0) -> int:
        """Give each chosen point in turn its best replacement. Returns how many were made.

        It stops after a pass that replaces no more than the share `enough`.
        """
        total = 0
        for _ in range(passes):
            total += (made := _swap(self._source, self._state, self.chosen, self._kept))
            if made <= enough * len(self.chosen):
                break
        return total


@vectorised
def _row(source: Source, at: int, out: Floats) -> Floats:
    points, tiles, stored, decay = source
    if len(stored):
        return stored[at]  # type: ignore[no-any-return]
    kernel_row(points[at], tiles, decay, out)
    return out


@vectorised
def _ordered_bits(value: float) -> np.int32:
    """A float32 as an integer that sorts as it does. A minimum vectorises only over integers."""
    bits = np.float32(value).view(np.int32)
    return np.int32(bits ^ (bits >> 31 & 0x7FFF_FFFF))


@vectorised
def lowest(scores: Floats, less: Floats, barrier: Floats) -> int:
    """The first position of the least scores − less, among those that `barrier` leaves open."""
    if scores.itemsize == 8:
        at, least = 0, np.inf
        for j in range(len(scores)):
            score = scores[j] - less[j]
            if barrier[j] < 0 and score < least:
                at, least = j, score
        return at
    # Carrying the position along is dear, so first find the stretch that holds the least.
    best, first = np.int32(2**31 - 1), 0
    for start in range(0, len(scores), _STRETCH):
        low = best
        for j in range(np.uint64(start), np.uint64(min(start + _STRETCH, len(scores)))):
            low = min(low, _ordered_bits(max(scores[j] - less[j], barrier[j])))
        if low < best:
            best, first = low, start
    found = np.int32(_STRETCH)
    for j in range(np.uint64(first), np.uint64(min(first + _STRETCH, len(scores)))):
        is_best = _ordered_bits(max(scores[j] - less[j], barrier[j])) == best
        found = min(found, np.int32(np.int64(j) - first if is_best else _STRETCH))
    return first + int(found)


@vectorised
def _take(source: Source, state: tuple[Floats, ...], chosen: Ints, kept: Floats) -> None:
    data_term, excess, barrier = state
    buffer = np.empty_like(excess)
    for j in range(len(barrier)):
        barrier[j] = -_TAKEN
    for turn in range(len(chosen)):
        if chosen[turn] < 0:
            chosen[turn] = lowest(excess, data_term, barrier)
        barrier[chosen[turn]] = _TAKEN
        row = _row(source, chosen[turn], kept[turn] if len(kept) else buffer)
        for j in range(len(excess)):
            excess[j] += row[j] - data_term[j]


@vectorised
def _swap(source: Source, state: tuple[Floats, ...], chosen: Ints, kept: Floats) -> int:
    _, excess, barrier = state
    old_buffer, new_buffer = np.empty_like(excess), np.empty_like(excess)
    made = 0
    for turn in range(len(chosen)):
        old = chosen[turn]
        old_row = kept[turn] if len(kept) else _row(source, old, old_buffer)
        new = lowest(excess, old_row, barrier)
        if barrier[new] < 0 and excess[new] - old_row[new] < excess[old] - old_row[old]:
            new_row = _row(source, new, new_buffer)
            for j in range(len(excess)):
                excess[j] += new_row[j] - old_row[j]
            for j in range(len(excess) if len(kept) else 0):
                kept[turn, j] = new_row[j]
            barrier[old], barrier[new] = -_TAKEN, _TAKEN
            chosen[turn] = new
            made += 1
    return made
