"""Cuts by time: which rows train, which are tested, and which must be purged."""

import numpy as np

from evensplit.arrays import Array, Floats, Hashes, Ints
from evensplit.encoding.hashing import salted
from evensplit.guards.clock import Tick
from evensplit.spec.sides import Side
from evensplit.structs import struct

_SIZE_TOLERANCE = 0.03


@struct
class Window:
    """One split. Each bound is the first tick on its later side, so equal times never part."""

    test_start: Tick
    validation_start: Tick | None = None
    train_start: Tick | None = None
    test_end: Tick | None = None

    def sides(self, times: Array, known: Array | None, gap: Tick) -> Array:
        """`known` is when each row's outcome became known."""
        sides = np.full(len(times), Side.TEST, np.uint8)
        bounds = [(Side.VALIDATION, self.test_start), (Side.TRAIN, self.validation_start)]
        for side, end in (
            bounds if self.validation_start is not None else [(Side.TRAIN, self.test_start)]
        ):
            assert end is not None
            earlier = times < end
            sides[earlier] = side
            if known is not None:
                sides[earlier & (known >= end)] = Side.LABEL_TIME
            sides[earlier & (times >= end - gap)] = Side.GAP
        if self.train_start is not None:
            sides[times < self.train_start] = Side.OUTSIDE_WINDOW
        if self.test_end is not None:
            sides[times >= self.test_end] = Side.OUTSIDE_WINDOW
        return sides


def group_side(groups: Hashes, counts: Ints, favour: Floats) -> Ints:
    """The side that each group keeps: mostly where its rows (groups × side) are."""
    luck = np.column_stack([salted(groups, side) / 2**64 for side in range(counts.shape[1])])
    return np.argmax(counts * favour * np.exp(luck), axis=1)  # type: ignore[no-any-return]


def fair_favour(groups: Hashes, counts: Ints, wanted: Floats) -> Floats:
    """How far to favour each side so that the rows kept are in the `wanted` proportions.

    Otherwise, where every group spans the cut, all would go to training.
    """
    used = wanted > 0
    favour, best, least = np.ones(counts.shape[1]), np.ones(counts.shape[1]), np.inf
    for turn in range(200):
        sides = group_side(groups, counts, favour)
        kept = np.bincount(sides, counts[np.arange(len(sides)), sides], len(favour))
        errors = np.log(wanted[used] * max(kept.sum(), 1) / np.maximum(kept[used], 1e-9))
        if (error := np.abs(errors).max(initial=0)) < least - 1e-9:
            best, least = favour.copy(), error
        if error < _SIZE_TOLERANCE:
            break
        favour[used] *= np.exp(np.clip(errors, -1, 1) * 0.3 / (1 + turn / 20))
    return best
