"""Distances between two histograms of a column, each from 0 to 1, and how far chance takes them.

Counts are comparisons × bins, with the nulls first. The bounds on chance hold for any distribution:
Dvoretzky-Kiefer-Wolfowitz for ranks, Hoeffding for one share, McDiarmid for total variation.
"""

from math import log

import numpy as np

from evensplit.arrays import Array, Floats, Ints, Mask
from evensplit.quality.bins import Bins, LevelBins, NumberBins
from evensplit.structs import struct

_COMPARED_LEVELS = 48
"""Rarer levels count as one, or their noise would drown a change in the common ones."""
CLOSED_SET = 64
"""Among more levels than this, a few new ones are no news."""
_TELLING = 5
"""So few rows are telling only when one level goes just as another comes."""
_STEADY_WINDOWS = 26
_SURE_TO_APPEAR = 20
"""A level has vanished only if this many independent rows of it were to be expected."""


@struct
class Distance:
    scores: Floats
    noise: Floats
    """What chance exceeds no more often than allowed."""


@struct
class Chance:
    rate: float
    """How often chance may exceed one bound."""
    inflation: float = 1.0
    """How much groups raise the variance of a share above that of independent rows."""

    def variance(self, old: Array, new: Array) -> Floats:
        """Of the difference in a share p, over p(1 − p)."""
        sizes = [np.maximum(counts.sum(axis=-1), 1) for counts in (old, new)]
        return self.inflation * (1 / sizes[0] + 1 / sizes[1])  # type: ignore[no-any-return]

    def deviation(self, old: Array, new: Array) -> Floats:
        return np.sqrt(self.variance(old, new) * log(2 / self.rate) / 2)

    def total_variation(self, old: Array, new: Array) -> Floats:
        pooled = shares(old + new)
        mean = np.sqrt(pooled * (1 - pooled) / (2 * np.pi)).sum(axis=-1)
        return mean * np.sqrt(self.variance(old, new)) + self.deviation(old, new)  # type: ignore[no-any-return]


def shares(counts: Array) -> Floats:
    return counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)  # type: ignore[no-any-return]


def common_levels(counts: Ints) -> Ints:
    rest = counts[..., _COMPARED_LEVELS:].sum(axis=-1, keepdims=True)
    return np.concatenate([counts[..., :_COMPARED_LEVELS], rest], axis=-1)


def _newly_absent(new: Ints) -> Mask:
    """A level that comes and goes from window to window cannot vanish."""
    absent = new == 0
    gaps = np.cumsum(absent, axis=0) - absent
    gaps[_STEADY_WINDOWS:] -= gaps[:-_STEADY_WINDOWS].copy()
    return absent & (gaps == 0)  # type: ignore[no-any-return]


def distances(bins: Bins, old: Ints, new: Ints, chance: Chance, drift: bool) -> dict[str, Distance]:
    """`drift` says that the comparisons follow each other in time, and adds measures for that."""
    rises = shares(new)[:, 0] - shares(old)[:, 0]
    nulls = np.abs(rises) * (rises * rises[-1] >= 0)  # An earlier fall is no precedent for a rise.
    found = {"nulls": Distance(nulls, chance.deviation(old, new))}
    old, new = old[:, 1:], new[:, 1:]
    both = np.asarray(old.any(axis=1) & new.any(axis=1))
    if isinstance(bins, NumberBins):
        gains, noise = (shares(new) - shares(old)) * both[:, None], chance.deviation(old, new)
        found["ranks"] = Distance(np.abs(np.cumsum(gains, axis=1)).max(axis=1), noise)
        if drift:
            found["spike"] = Distance((gains * bins.single).max(axis=1), noise)
    elif isinstance(bins, LevelBins):
        few_old, few_new = common_levels(old), common_levels(new)
        variation = np.abs(shares(few_new) - shares(few_old)).sum(axis=1) / 2 * both
        found["shares"] = Distance(variation, chance.total_variation(few_old, few_new))
        if drift:
            found |= _turnover(old, new, chance, both)
    return found


def _turnover(old: Ints, new: Ints, chance: Chance, both: Mask) -> dict[str, Distance]:
    variance = chance.variance(old, new)
    # Good and Turing: rows of levels seen once tell how many rows of unseen levels are to come.
    rare = (shares(old) * (old <= 2 * chance.inflation - 1)).sum(axis=1)
    noise = rare + 5 * np.sqrt(rare * variance) + 10 * variance
    lost, gained = shares(old) * _newly_absent(new), shares(new) * (old == 0)
    # In independent rows: how many of each lost level were to come, and of each gained one came.
    missed, met = lost / variance[:, None], gained / variance[:, None]
    vanished, certain = (lost * (missed >= _SURE_TO_APPEAR)).sum(axis=1), np.zeros(len(old))
    found = {
        "unseen": Distance(gained.sum(axis=1) * both, noise),
        "vanished": Distance(vanished * both, certain),
    }
    if old.shape[1] <= CLOSED_SET:
        ends = [(lost * (missed >= _TELLING)).max(axis=1), (gained * (met >= _TELLING)).max(axis=1)]
        found["renamed"] = Distance(np.min(ends, axis=0) * both, certain)
    return found
