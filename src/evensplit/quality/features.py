"""The Gaussian MMD from means of random Fourier features (Rahimi and Recht, 2007)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from evensplit.arrays import Floats
from evensplit.kernels import tiles
from evensplit.quality.score import Cloud, Contrast, Draws, coefficients
from evensplit.structs import struct


@struct
class Features:
    frequencies: Floats
    phases: Floats
    center: Floats

    @classmethod
    def draw(cls, count: int, pilot: Floats, decay: float, rng: np.random.Generator) -> Self:
        frequencies = rng.standard_normal((pilot.shape[1], count)) * np.sqrt(2 * decay)
        return cls(frequencies, rng.uniform(0, 2 * np.pi, count), np.median(pilot, axis=0))

    def summarise(self, cell_count: int, cloud: Cloud) -> Floats:
        """Cells × (the mass, then the sum of each feature)."""
        dtype = cloud.points.dtype
        frequencies, phases = self.frequencies.astype(dtype), self.phases.astype(np.float32)
        sums = np.zeros((cell_count, len(phases)))
        for rows in tiles(len(cloud.cells), 256):
            tile = cloud[rows]
            angles = (tile.points - self.center.astype(dtype)) @ frequencies
            angles = angles.astype(np.float32, copy=False)  # Only this cosine is vectorised.
            angles += phases
            sums += tile.sums(np.cos(angles, out=angles), cell_count)
        return np.column_stack([cloud.masses(cell_count), sums])

    @staticmethod
    def merge(parts: Sequence[Floats]) -> Floats:
        return np.sum(parts, axis=0)  # type: ignore[no-any-return]

    def finish(self, contrasts: Sequence[Contrast], summary: Floats) -> Draws:
        differences, pools = coefficients(contrasts, summary[:, 0])
        gaps, means = differences.T @ summary[:, 1:], pools.T @ summary[:, 1:]
        return Draws(2 * gaps**2, 1 - 2 * means**2, np.arange(len(self.phases)))
