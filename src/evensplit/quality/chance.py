"""What random splits of the same units would show, worked out from a sample of the rows.

A random split's imbalance is close to Σ λᵢ·χ²₁, where the λ are the eigenvalues of the covariance
of the units' summed kernel features. The large λ come from Nyström features, the rest add up to
nearly a constant, and the tail is that of a χ² with the same three moments.
"""

from functools import cached_property
from statistics import NormalDist

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.jit import compiled
from evensplit.kernels import kernel_matrix
from evensplit.structs import struct

_LANDMARKS = 64
_SLACK = 1.1
_LOWEST_THRESHOLD = 2.0


@compiled
def _unit_sums(features: Floats, counts: Floats, units: Ints) -> Floats:
    sums = np.zeros((units.max() + 1, features.shape[1]))
    for i in range(len(units)):
        for j in range(features.shape[1]):
            sums[units[i], j] += counts[i] * features[i, j]
    return sums


@struct
class Design:
    """A sample of distinct rows, and which of them a random split would move together."""

    counts: Floats
    """How many copies each row has."""
    units: Ints | None
    """Each row's unit, numbered from 0. None if every copy goes its own way."""
    rows: int
    """The rows of the whole table."""
    heavy: Floats
    """The sizes of large sets of copies that stay together. A sample would miss most of them."""

    @property
    def lumps(self) -> Floats:
        """A generous guess at what each of those adds to the inflation."""
        return 4 * self.heavy**2 / self.rows

    @cached_property
    def rate(self) -> float:
        return min(float(self.counts.sum()) / self.rows, 1.0)

    @cached_property
    def doubt(self) -> float:
        """Three standard errors of an inflation: a thin sample shows few pairs within a unit."""
        sizes = np.bincount(self.units) if self.units is not None else np.ones(1)
        pairs = float(sizes @ (sizes - 1))
        return float(3 * np.sqrt(2 * pairs * (1 - self.rate)) / (self.rate * len(self.counts)))

    def covariance(self, features: Floats) -> tuple[Floats, Floats, float]:
        """For centred features: the covariance per row of unit sums, those sums, the inflation."""
        alone = features.T * self.counts @ features / self.counts.sum()
        if self.units is None:
            return alone, features, 1.0
        own = features * self.counts[:, None]
        sums = _unit_sums(np.ascontiguousarray(features, np.float64), self.counts, self.units)
        within = own.T @ own
        # A pair of rows is in the sample at the square of the rate at which one row is.
        covariance = (within + (sums.T @ sums - within) / self.rate) / self.counts.sum()
        inflation = np.trace(covariance) / np.trace(alone) if np.trace(alone) > 1e-12 else 1.0
        return covariance, sums, max(float(inflation), 1.0) + self.doubt

    def inflation(self, bins: Ints, ordered: bool) -> float:
        """How much units raise the variance of a column's shares."""
        if self.units is None or self.units.max() + 1 == self.counts.sum():
            return 1.0
        if ordered:
            marks = bins[:, None] <= np.quantile(bins, [0.1, 0.3, 0.5, 0.7, 0.9])
        else:
            marks = bins[:, None] == np.arange(1, 17)
        both = (marks, bins[:, None] == 0)
        return max(self.covariance(m - self.counts @ m / self.counts.sum())[2] for m in both)


def imbalance_threshold(
    points: Floats, design: Design, decay: float, smaller_share: float, rate: float
) -> float:
    """The imbalance that a random split of the units exceeds with probability `rate`."""
    weights = design.counts / design.counts.sum()
    features, squares = _features(points.astype(np.float64), weights, decay)
    total = float(weights @ squares)
    if total <= 1e-12:
        return _LOWEST_THRESHOLD
    covariance, sums, inflation = design.covariance(features)
    spectrum = np.maximum(np.linalg.eigvalsh(covariance), 0) / total
    captured = (features**2).sum(axis=1)
    spectrum *= inflation * float(weights @ captured) / total / max(spectrum.sum(), 1e-12)
    # One outlier, or one large unit, that falls on the small side adds more than a χ² would.
    heaviest = max((sums**2).sum(axis=1).max(), squares.max()) / (total * design.rows)
    excess = _excess(np.append(spectrum, design.lumps), rate)
    threshold = inflation + design.lumps.sum() + excess + heaviest / smaller_share
    return max(_SLACK * float(threshold), _LOWEST_THRESHOLD)


def _features(points: Floats, weights: Floats, decay: float) -> tuple[Floats, Floats]:
    """Centred Nyström features, and the squared length of each row's exact ones."""
    drawn = np.searchsorted(np.cumsum(weights), (np.arange(_LANDMARKS) + 0.5) / _LANDMARKS)
    values = kernel_matrix(points, points[drawn], decay)
    means = values.mean(axis=1)
    values -= means[:, None] + means[drawn] - means[drawn].mean()
    sizes, axes = np.linalg.eigh(values[drawn])
    kept = sizes > max(1e-6 * sizes[-1], 1e-12)
    features = values @ (axes[:, kept] / np.sqrt(sizes[kept]))
    beyond = (decay > 0) - 2 * means + means[drawn].mean() - (features**2).sum(axis=1)
    features -= weights @ features
    return features, (features**2).sum(axis=1) + np.maximum(beyond, 0)


def _excess(spectrum: Floats, rate: float) -> float:
    """How far Σ λᵢ·χ²₁ rises above its mean, with Wilson and Hilferty's χ² quantile."""
    second, third = float((spectrum**2).sum()), float((spectrum**3).sum())
    if third <= 1e-30:
        return 0.0
    freedom = second**3 / third**2
    step = 2 / (9 * freedom)
    quantile = freedom * (1 - step - NormalDist().inv_cdf(rate) * step**0.5) ** 3
    return float((quantile - freedom) * third / second)
