"""Compress++ (Shetty, Dwivedi and Mackey, 2022): thin small blocks, then thin the survivors."""

import math
from functools import lru_cache

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.methods.halving import thin
from evensplit.structs import struct

_LEAST_OVERSAMPLING = 4


@struct
class Plan:
    """What compressing some number of rows involves. Chance decides none of it."""

    oversampling: int
    """The paper's g."""
    survivors: int
    halvings: int
    pairs: int
    """The squared sizes of the halved blocks, summed."""

    @classmethod
    def of(cls, rows: int, n: int) -> "Plan":
        oversampling = _oversampling(rows, n)
        while (plan := _plan(rows, oversampling)).survivors <= n:
            oversampling += 1
        return plan


def _oversampling(rows: int, n: int) -> int:
    return max(_LEAST_OVERSAMPLING, math.ceil(math.log2(2 * n / math.sqrt(rows))))


@lru_cache(maxsize=256)
def _plan(rows: int, oversampling: int) -> Plan:
    if rows <= 4**oversampling:
        return Plan(oversampling, rows, 0, 0)
    parts = [_plan((rows + quarter) // 4, oversampling) for quarter in range(4)]
    block = sum(part.survivors for part in parts)
    halvings, pairs = sum(part.halvings for part in parts), sum(part.pairs for part in parts)
    return Plan(oversampling, block // 2, halvings + 1, pairs + block**2)


def pays_off(rows: int, n: int) -> bool:
    """Whether compressing takes fewer kernel values than thinning all rows."""
    return bool(4 ** _oversampling(rows, n) * (4 * math.log(rows, 4) + 1) < 1.5 * rows)


def compress_and_thin(
    points: Floats, n: int, decay: float, delta: float, rng: np.random.Generator
) -> tuple[Ints, int]:
    """`n` positions, and how many replacements the last stage's swap passes made."""
    plan = Plan.of(len(points), n)

    def compress(rows: Ints) -> Ints:
        if len(rows) <= 4**plan.oversampling:
            return rows
        block = np.concatenate([compress(part) for part in np.array_split(rows, 4)])
        size = len(block) // 2
        half, _ = thin(points[block], size, decay, delta / (2 * plan.halvings), rng, swap_passes=1)
        # Either half may survive, so that every row has the same chance.
        if rng.random() < size / len(block):
            return block[half]
        rest = np.delete(block, half)
        return np.delete(rest, rng.integers(len(rest))) if len(rest) > size else rest

    survivors = compress(rng.permutation(len(points)))
    chosen, swaps = thin(points[survivors], n, decay, delta / 2, rng)
    return survivors[chosen], swaps
