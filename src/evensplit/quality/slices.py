"""The energy distance as a mean of one-dimensional ones along random directions.

Projections are counted in bins instead of sorted, so the counts of partitions add up. Bins widen
with the distance from the centre, as floats do, so an outlier costs a few more bins and blurs
none. Each slice shifts and stretches its bins at random, so that rounding to them adds noise, which
the standard error includes, rather than bias. Directions come in orthogonal blocks.
"""

from collections.abc import Sequence
from math import exp, lgamma, pi, sqrt
from typing import Self

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.jit import vectorised
from evensplit.kernels import tiles
from evensplit.quality.score import Cloud, Contrast, Draws, coefficients
from evensplit.structs import struct

_ONE = 0x3F80_0000  # The bits of float32 1.0.
_DROPPED_BITS = 16  # This leaves 128 bins to each doubling.
_FARTHEST = 1e30
_LEAST_BLOCKS = 16
_ROWS, _SLICES = 8192, 16


@vectorised
def _normalise(points: Floats, center: Floats, factor: float, columns: Floats) -> float:
    """Centre, scale and transpose. Returns a bound on the length of a point."""
    squares = 0.0
    for k in range(len(columns)):
        column, middle, largest = columns[k], center[k], 0.0
        for i in range(len(points)):
            value = min(max((points[i, k] - middle) * factor, -_FARTHEST), _FARTHEST)
            column[i], largest = value, max(largest, abs(value))
        squares += largest * largest
    return float(np.sqrt(squares))


@vectorised
def _count(projected: Floats, shifts: Floats, cells: Ints, weights: Floats, counts: Floats) -> None:
    """`counts` is slices × (bins outwards, each on the right and the left, each for every cell)."""
    places = np.empty(len(cells), np.uint32)
    last, cell_count = np.int32(counts.shape[1] // 2 - 1), np.int32(counts.shape[2])
    for k in range(len(projected)):
        along, shift, flat = projected[k], shifts[k], counts[k].reshape(-1)
        for i in range(len(cells)):
            value = along[i] + shift
            bits = np.float32(abs(value) + np.float32(1)).view(np.int32)
            step = min(np.int32((bits - _ONE) >> _DROPPED_BITS), last)
            places[i] = (step + step + np.int32(value < 0)) * cell_count + cells[i]
        for i in range(len(cells)):
            flat[places[i]] += weights[i]


def _edges(steps: int) -> Floats:
    bits = (np.arange(steps + 1, dtype=np.int32) << _DROPPED_BITS) + _ONE
    return bits.view(np.float32).astype(np.float64) - 1


@struct
class Projections:
    counts: Floats
    """Slices × bins × cells."""
    sums: Floats
    """Cells × columns."""

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        counts = np.zeros(max(part.counts.shape for part in parts))
        for part in parts:
            counts[:, : part.counts.shape[1]] += part.counts
        return cls(counts, np.sum([part.sums for part in parts], axis=0))


@struct
class Slices:
    directions: Floats
    blocks: Ints
    stretches: Floats
    shifts: Floats
    center: Floats
    unit: float
    """The size of a typical projection."""

    @classmethod
    def draw(cls, count: int, pilot: Floats, rng: np.random.Generator) -> Self:
        """`pilot` is a sample of the points."""
        width = pilot.shape[1]
        size = min(width, max(count // _LEAST_BLOCKS, 1))
        frames = np.linalg.qr(rng.standard_normal((-(-count // size), width, size))).Q
        directions = frames.transpose(0, 2, 1).reshape(-1, width)[:count]
        center = np.median(pilot, axis=0)
        norms = np.linalg.norm(pilot.astype(np.float64) - center, axis=1)
        unit = float(np.median(norms[norms > 0])) / sqrt(width) if norms.any() else 1.0
        stretches = 2 ** rng.uniform(-1, 0, count)
        shifts = rng.uniform(-0.5, 0.5, count).astype(np.float32)
        return cls(directions, np.arange(count) // size, stretches, shifts, center, unit)

    def summarise(self, cell_count: int, cloud: Cloud) -> Projections:
        scaled = (self.directions * self.stretches[:, None]).astype(np.float32)
        counts = np.zeros((len(scaled), 2, cell_count))
        sums = np.zeros((cell_count, len(self.center)))
        for rows in tiles(len(cloud.cells), _ROWS):
            tile = cloud[rows]
            columns = np.empty(tile.points.shape[::-1], np.float32)
            reach = _normalise(tile.points, self.center, 1 / self.unit, columns) + 2
            if (more := 2 * int(128 * (np.log2(reach) + 0.1) + 1) - counts.shape[1]) > 0:
                counts = np.pad(counts, ((0, 0), (0, more), (0, 0)))
            sums += tile.sums(columns.T, cell_count)
            for some in tiles(len(scaled), _SLICES):
                projected = scaled[some] @ columns
                _count(projected, self.shifts[some], tile.cells, tile.weights, counts[some])
        return Projections(counts, sums)

    merge = staticmethod(Projections.merge)

    def finish(self, contrasts: Sequence[Contrast], summary: Projections) -> Draws:
        counts, width = summary.counts, len(self.center)
        differences, pools = coefficients(contrasts, counts[0].sum(axis=0))
        edges = _edges(counts.shape[1] // 2)
        middles = (edges[1:] + edges[:-1]) / 2
        gaps = np.diff(np.concatenate([-middles[::-1], middles]))
        below = np.cumsum(np.hstack([counts[:, ::-2], counts[:, ::2]]), axis=1)[:, :-1]
        # The mean of |θ·u| over unit directions θ, for a unit vector u.
        shrinkage = exp(lgamma(width / 2) - lgamma((width + 1) / 2)) / sqrt(pi)
        factor = 2 * self.unit / shrinkage / self.stretches
        share = below @ pools
        values = (gaps @ (below @ differences) ** 2).T * factor
        spreads = (gaps @ (share * (1 - share))).T * factor
        # Much of a slice's value is the gap between the means, whose mean square is known.
        gap = differences.T @ summary.sums
        squares = (gap**2).sum(axis=1, keepdims=True)
        controls = (width * (gap @ self.directions.T) ** 2 - squares) / np.maximum(squares, 1e-300)
        return Draws(values, spreads, self.blocks, controls)
