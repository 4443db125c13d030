"""What every estimator takes and gives.

Rows are sorted into *cells*, such as the sides of a split or the folds. An estimator summarises
each cell once, and then answers any number of contrasts between cells.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.spec.estimators import Estimator
from evensplit.spec.kernels import Kernel
from evensplit.structs import struct

_DRAWS_FOR_A_SLOPE = 32


@struct
class Cloud:
    """Points, each in a cell and with a weight."""

    points: Floats
    cells: Ints
    weights: Floats

    def __getitem__(self, rows: Any) -> "Cloud":
        return Cloud(self.points[rows], self.cells[rows], self.weights[rows])

    def masses(self, cell_count: int) -> Floats:
        return np.bincount(self.cells, self.weights, cell_count).astype(np.float64)

    def sums(self, values: Floats, cell_count: int) -> Floats:
        """Cells × columns: the weighted sums of `values`, which has a row for each point."""
        weights = np.zeros((cell_count, len(self.cells)), values.dtype)
        weights[self.cells, np.arange(len(self.cells))] = self.weights
        return (weights @ values).astype(np.float64)


@struct
class Contrast:
    """The rows of some cells against those of others."""

    name: str
    base: tuple[int, ...]
    other: tuple[int, ...]
    aimed: bool = False
    """Whether `base` is a distribution to match, rather than the other side of a split."""

    @property
    def pool(self) -> tuple[int, ...]:
        """The cells from which a random split, or a random selection, would draw."""
        return self.base if self.aimed else self.base + self.other

    def sizes(self, rows: Ints) -> tuple[int, int]:
        return int(rows[list(self.base)].sum()), int(rows[list(self.other)].sum())

    def chance(self, rows: Ints) -> float:
        """The expected discrepancy of a random draw, per unit of `Estimate.spread`."""
        base, other = self.sizes(rows)
        if self.aimed:
            return 1 / other
        return (1 / base + 1 / other) * (base + other) / (base + other - 1)


def coefficients(contrasts: Sequence[Contrast], masses: Floats) -> tuple[Floats, Floats]:
    """Cells × contrasts: what turns cell sums into a difference of means, and a pool's mean."""

    def mean_of(cells: tuple[int, ...]) -> Floats:
        chosen = np.isin(np.arange(len(masses)), cells)
        return chosen / (masses @ chosen)

    differences = [mean_of(each.other) - mean_of(each.base) for each in contrasts]
    return np.transpose(differences), np.transpose([mean_of(each.pool) for each in contrasts])


@struct
class Estimate:
    """A value of each for each contrast."""

    discrepancy: Floats
    standard_error: Floats
    spread: Floats
    """E k(x, x) − E k(x, y) over the pool; under the energy kernel, the mean distance."""


@struct
class Draws:
    """Contrasts × random draws (slices, features or subsamples), whose means are the estimate."""

    values: Floats
    spreads: Floats
    blocks: Ints
    """Draws depend on each other only within a block."""
    controls: Floats | None = None
    """Goes up and down with `values`, and has expectation 0."""

    def joined(self, more: "Draws") -> "Draws":
        both = [self.controls, more.controls]
        return Draws(
            np.hstack([self.values, more.values]),
            np.hstack([self.spreads, more.spreads]),
            np.append(self.blocks, more.blocks + self.blocks[-1] + 1),
            None if self.controls is None else np.hstack([c for c in both if c is not None]),
        )

    def estimate(self) -> Estimate:
        values = self.values
        if self.controls is not None and len(self.blocks) >= _DRAWS_FOR_A_SLOPE:
            centred = self.controls - self.controls.mean(axis=1, keepdims=True)
            slope = (centred * values).sum(axis=1) / np.maximum((centred**2).sum(axis=1), 1e-9)
            values = values - slope[:, None] * self.controls
        mean, blocks = values.mean(axis=1), int(self.blocks[-1]) + 1
        sums = np.array([np.bincount(self.blocks, row) for row in values - mean[:, None]])
        correction = blocks / (blocks - 1) if blocks > 1 else np.nan
        error = np.sqrt((sums**2).sum(axis=1) * correction) / values.shape[1]
        return Estimate(np.maximum(mean, 0), error, self.spreads.mean(axis=1))


@struct
class Score:
    """How far apart two sets of rows are, and how that was computed."""

    discrepancy: float
    imbalance: float
    standard_error: float
    """Of the discrepancy. It is 0 when exact, and NaN after a single draw."""
    kernel: Kernel
    estimator: Estimator
