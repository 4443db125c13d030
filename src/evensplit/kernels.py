"""Kernel values between sets of rows: compiled loops for narrow rows, BLAS for wide ones.

Compiled code knows a kernel by its `decay`: 0 for the energy kernel, 1/2σ² for a Gaussian one.
Arrays are float32 or float64, and results follow the input.
"""

from collections.abc import Iterator

import numpy as np

from evensplit.arrays import Floats
from evensplit.errors import InputError
from evensplit.jit import vectorised
from evensplit.simd import LANES, tile_distances
from evensplit.spec.kernels import GaussianKernel, Kernel

WIDE = 64
"""From this many columns on, a matrix product beats the loops."""
_TILE = 1024
_BUFFER_VALUES = 2**17
_CACHE_BYTES = 28_000
_LINE_BYTES = 64
_BANDWIDTH_ROWS = 1000


def decay_of(kernel: Kernel) -> float:
    if isinstance(kernel, GaussianKernel):
        assert kernel.bandwidth is not None, "resolve the bandwidth first"
        return 0.5 / kernel.bandwidth**2
    return 0.0


def resolve_bandwidth(
    kernel: Kernel, points: Floats, rng: np.random.Generator, weights: Floats | None = None
) -> Kernel:
    """Give a Gaussian kernel that has no bandwidth the median distance between `points`."""
    if not isinstance(kernel, GaussianKernel) or kernel.bandwidth is not None:
        return kernel
    if weights is not None and np.ptp(weights) > 0:
        drawn = rng.choice(len(points), 2 * _BANDWIDTH_ROWS, p=weights / weights.sum())
    else:
        drawn = rng.permutation(len(points))[:_BANDWIDTH_ROWS]
    rows = points[drawn].astype(np.float64)
    pairs = drawn[:, None] < drawn[None, :]
    median = float(np.median(-kernel_matrix(rows, rows, 0.0)[pairs])) if pairs.any() else 0.0
    if median <= 0:
        raise InputError(
            "The median distance between rows is 0, so it cannot be the Gaussian bandwidth. "
            "Give one, as in GaussianKernel(1.0), or use the energy kernel."
        )
    return GaussianKernel(median)


@vectorised
def apply_kernel(squares: Floats, decay: float) -> None:
    """Turn squared distances into kernel values, in place."""
    number = squares.dtype.type
    if decay == 0:
        for j in range(len(squares)):
            squares[j] = -np.sqrt(max(squares[j], number(0)))
    elif squares.itemsize == 8:
        for j in range(len(squares)):
            squares[j] = np.exp(-decay * max(squares[j], 0.0))
    else:
        # exp(−t) as (a short series for exp(−t/32))³², because a call to exp does not vectorise.
        rate, one = number(decay / 32), number(1)
        for j in range(len(squares)):
            t = min(max(squares[j] * rate, number(0)), number(1))
            tail = number(1 / 6) - t * (number(1 / 24) - t * number(1 / 120))
            value = one - t * (one - t * (number(1 / 2) - t * tail))
            for _ in range(5):
                value *= value
            squares[j] = value


def tiled(points: Floats) -> Floats:
    """Rows as the compiled loops take them: tiles × columns × LANES, padded with zeros."""
    count, width = -(-len(points) // LANES), points.shape[1]
    # A load that straddles two cache lines costs as much as two, so start on a line.
    room = np.zeros((count * width + 1) * LANES, points.dtype)
    start = -room.ctypes.data % _LINE_BYTES // room.itemsize
    tiles = room[start : start - LANES].reshape(count, width, LANES)
    _transpose(np.ascontiguousarray(points), tiles)
    return tiles


@vectorised
def _transpose(points: Floats, tiles: Floats) -> None:
    for i in range(len(points)):
        for k in range(points.shape[1]):
            tiles[i // LANES, k, i % LANES] = points[i, k]


@vectorised
def kernel_row(point: Floats, tiles: Floats, decay: float, out: Floats) -> None:
    """k(point, row) for the first len(out) rows of `tiles`."""
    for tile in range((len(out) + LANES - 1) // LANES):
        tile_distances(point, tiles, tile, decay == 0, out, tile * LANES)
    if decay:
        apply_kernel(out, decay)


@vectorised
def _fill_matrix(rows: Floats, tiles: Floats, step: int, decay: float, out: Floats) -> None:
    for first in range(0, len(tiles), step):
        some = tiles[first : first + step]
        for i in range(len(rows)):
            kernel_row(rows[i], some, decay, out[i][first * LANES : (first + step) * LANES])


@vectorised
def _finish_products(products: Floats, left: Floats, right: Floats, decay: float) -> None:
    for i in range(len(products)):
        row = products[i]
        for j in range(len(row)):
            row[j] = left[i] + right[j] - row[j] - row[j]
        apply_kernel(row, decay)


def _cached_tiles(points: Floats) -> int:
    """How many tiles stay in the first-level cache."""
    return max(_CACHE_BYTES // (LANES * points.itemsize * (points.shape[1] + 2)), 1)


def kernel_matrix(a: Floats, b: Floats, decay: float) -> Floats:
    """k(aᵢ, bⱼ). Wide rows must be roughly centred, or the product loses digits."""
    whole = (values for _, values in kernel_tiles(a, b, decay, max(len(a), 1)))
    return next(whole, np.empty((0, len(b)), a.dtype))


def kernel_tiles(
    a: Floats, b: Floats, decay: float, rows: int | None = None
) -> Iterator[tuple[slice, Floats]]:
    """The kernel matrix, some `rows` at a time, in one buffer: fresh memory is slow."""
    rows = rows or max(_BUFFER_VALUES // max(len(b), 1), 64)
    buffer, wide = np.empty((min(rows, len(a)), len(b)), a.dtype), a.shape[1] >= WIDE
    prepared = np.einsum("ij,ij->i", b, b) if wide else tiled(b)
    for tile in tiles(len(a), rows):
        some = np.ascontiguousarray(a[tile])
        out = buffer[: len(some)]
        if wide:
            np.matmul(some, b.T, out=out)
            _finish_products(out, np.einsum("ij,ij->i", some, some), prepared, decay)
            if a is b:
                np.fill_diagonal(out[:, tile], decay > 0)
        else:
            _fill_matrix(some, prepared, _cached_tiles(b), decay, out)
        yield tile, out


def tiles(length: int, size: int = _TILE) -> Iterator[slice]:
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


@vectorised
def _add_sums(rows: Floats, tiles: Floats, weights: Floats, decay: float, sums: Floats) -> None:
    values = np.empty_like(weights)
    for i in range(len(rows)):
        kernel_row(rows[i], tiles, decay, values)
        total = values.dtype.type(0)
        for j in range(len(values)):
            total += values[j] * weights[j]
        sums[i] += total


def kernel_sums(a: Floats, b: Floats, weights: Floats | None, decay: float) -> Floats:
    """Σⱼ weightsⱼ·k(aᵢ, bⱼ) for each row of `a`, as float64, in memory linear in the rows."""
    a = np.ascontiguousarray(a)
    weights = np.ones(len(b), a.dtype) if weights is None else weights.astype(a.dtype)
    sums = np.zeros(len(a))
    if a.shape[1] < WIDE:
        for tile in tiles(len(b), max(_cached_tiles(b), 4) * LANES):
            _add_sums(a, tiled(b[tile]), weights[tile], decay, sums)
        return sums
    for tile in tiles(len(b)):
        for rows, values in kernel_tiles(a, b[tile], decay, _TILE):
            sums[rows] += values @ weights[tile]
    return sums


@vectorised
def _add_own_sums(points: Floats, tiles: Floats, step: int, decay: float, sums: Floats) -> None:
    for first in range(0, len(tiles), step):
        start, some = first * LANES, tiles[first : first + step]
        values = np.empty(min(step * LANES, len(points) - start), points.dtype)
        mirrored = np.zeros_like(values)
        for i in range(start + len(values)):
            kernel_row(points[i], some, decay, values)
            total, earlier = values.dtype.type(0), values.dtype.type(i < start)
            for j in range(len(values)):
                total += values[j]
                mirrored[j] += earlier * values[j]
            sums[i] += total
        for j in range(len(values)):
            sums[start + j] += mirrored[j]


def own_kernel_sums(points: Floats, decay: float) -> Floats:
    """`kernel_sums` of a few thousand narrow rows with themselves, at half the cost."""
    sums = np.zeros(len(points))
    _add_own_sums(points, tiled(points), max(_cached_tiles(points), 4), decay, sums)
    return sums
