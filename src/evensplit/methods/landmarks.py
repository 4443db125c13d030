"""Nyström features: kernel values at a few landmark rows, whitened to stand in for the kernel."""

from typing import Any, Self

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.jit import compiled, vectorised
from evensplit.kernels import kernel_matrix, kernel_tiles
from evensplit.structs import struct


@struct
class Landmarks:
    points: Floats
    decay: float
    typical: Floats
    """About the mean kernel value at each landmark. Taking it off keeps float32 sums small."""
    whitening: Floats
    """Turns sums of kernel values, whose weights add up to 0, into features."""

    @classmethod
    def of(cls, points: Floats, count: int, decay: float, rng: np.random.Generator) -> Self:
        drawn = points[rng.choice(len(points), min(count + 1, len(points)), replace=False)]
        precise = drawn.astype(np.float64)
        gram = kernel_matrix(precise, precise, decay)
        typical = gram.mean(axis=0).astype(points.dtype)
        # Differences from the first landmark make the energy kernel positive definite too.
        gram -= gram[0].copy()
        anchored = gram[1:, 1:]
        anchored -= gram[1:, :1]
        diagonal = np.einsum("ii->i", anchored)
        diagonal += 1e-4 * (diagonal.sum() / max(len(diagonal), 1) or 1.0)
        whitening = np.zeros((len(drawn), len(anchored)), points.dtype)
        _invert_upper(np.linalg.cholesky(anchored).T, whitening[1:])
        whitening[0] = -whitening.sum(axis=0)
        return cls(drawn, decay, typical, whitening)

    def sums(self, points: Floats, slots: Ints, count: int, mass: Floats) -> Floats:
        """For each of `count` slots, Σ mass × (kernel values − typical) over its points."""
        sums = np.zeros((count, len(self.points)), points.dtype)
        mass = mass.astype(points.dtype)
        for tile, values in kernel_tiles(points, self.points, self.decay):
            add_rows(values, self.typical, slots[tile], mass[tile], sums)
        return sums

    @property
    def step(self) -> float:
        """The unit of `exact_sums`."""
        return float(np.abs(self.typical).mean() or 1) / 2**16

    def exact_sums(self, points: Floats, slots: Ints, count: int) -> Ints:
        """Like `sums`, in whole steps, so that the order of the points cannot change them."""
        sums = np.zeros((count, len(self.points)), np.int64)
        scale = points.dtype.type(1 / self.step)
        for tile, values in kernel_tiles(points, self.points, self.decay):
            _add_steps(values, self.typical, slots[tile], scale, sums)
        return sums


def _invert_upper(factor: Floats, out: Floats) -> None:
    """By halves, which leaves the work to matrix products. SciPy is slow to load for this alone."""
    if (half := len(factor) // 2) < 24:
        out[:] = np.linalg.inv(factor)
        return
    _invert_upper(factor[:half, :half], out[:half, :half])
    _invert_upper(factor[half:, half:], out[half:, half:])
    corner = -factor[:half, half:].astype(out.dtype)
    np.matmul(out[:half, :half] @ corner, out[half:, half:], out=out[:half, half:])


@compiled
def _add_steps(values: Floats, typical: Floats, slots: Ints, scale: Any, sums: Ints) -> None:
    for i in range(len(values)):
        row, total = values[i], sums[slots[i]]
        for j in range(len(typical)):
            total[j] += np.int64((row[j] - typical[j]) * scale)


@vectorised
def add_rows(values: Floats, typical: Floats, slots: Ints, mass: Floats, sums: Floats) -> None:
    for i in range(len(values)):
        row, total, weight = values[i], sums[slots[i]], mass[i]
        for j in range(len(typical)):
            total[j] += weight * (row[j] - typical[j])
