"""Small regression trees on binned columns, for the pilots.

scikit-learn's are several times slower at this size, bring their own threads, and cannot hold
whole units out of a tree's bag.
"""

from typing import Any

import numpy as np

from evensplit.arrays import Array, Floats, Ints
from evensplit.encoding.hashing import mix
from evensplit.jit import compiled, vectorised

BINS = 256
_LEAF = -1
_BATCH = 64


def binned(points: Floats, sample: Floats) -> Array:
    """Each value's quantile bin, as uint8."""
    ranks = np.arange(1, BINS) * len(sample) // BINS
    return _bins(points, np.ascontiguousarray(np.sort(sample, axis=0)[ranks].T))


@vectorised
def _bins(points: Floats, edges: Floats) -> Array:
    bins = np.empty(points.shape, np.uint8)
    for i in range(len(points)):
        for k in range(points.shape[1]):
            below, step = 0, BINS // 2
            while step:
                below += step * (edges[k, below + step - 1] < points[i, k])
                step //= 2
            bins[i, k] = below
    return bins


@compiled
def _best_split(
    bins: Array, goals: Floats, rows: Ints, columns: Ints, least: int, sums: Floats
) -> tuple[int, int]:
    """The column and last left bin that most lower the squared error. `sums` is scratch space."""
    low: Any
    high: Any
    bin: Any
    outputs = goals.shape[1]
    best, found = 1e-9, (_LEAF, 0)
    for column in columns:
        low, high = 0, BINS - 1
        if len(rows) < 4 * BINS:
            low, high = high, low
            for row in rows:
                bin = np.int64(bins[row, column])
                low, high = min(low, bin), max(high, bin)
        # A small node merges bins, to cost no more than its rows. Its children refine them.
        shift = 0
        while (high - low) >> shift >= max(len(rows) // 4, 12):
            shift += 1
        last = (high - low) >> shift
        for output in range(outputs + 1):
            for bin in range(last + 1):
                sums[output, bin] = 0
        for row in rows:
            bin = (np.int64(bins[row, column]) - low) >> shift
            sums[outputs, bin] += 1
            for output in range(outputs):
                sums[output, bin] += goals[row, output]
        for output in range(outputs + 1):
            for bin in range(1, last + 1):
                sums[output, bin] += sums[output, bin - 1]
        for bin in range(last):
            left = sums[outputs, bin]
            if least <= left <= len(rows) - least:
                gain = 0.0
                for output in range(outputs):
                    gain += (sums[output, bin] - sums[output, last] * left / len(rows)) ** 2
                if (gain := gain / (left * (len(rows) - left))) > best:
                    best, found = gain, (column, low + ((bin + 1) << shift) - 1)
    return found


@compiled
def grow(
    bins: Array, goals: Floats, rows: Ints, shape: tuple[int, int, int], seed: np.uint64
) -> Ints:
    """A tree for `rows`, whose order it changes. `shape` is (depth, least leaf, columns tried).

    Returns each node's (column, last left bin, left child). A leaf is its own left child.
    """
    depth, least, tried = shape
    limit = min(2 ** (depth + 1), 2 * len(rows) // least + 2)
    nodes, spans = np.empty((limit, 3), np.uint32), np.empty((limit, 3), np.int64)
    sums, columns = np.empty((goals.shape[1] + 1, BINS)), np.arange(bins.shape[1])
    spans[0, 0], spans[0, 1], spans[0, 2] = 0, len(rows), 0
    node, count = 0, 1
    while node < count:
        start, end, level = spans[node, 0], spans[node, 1], spans[node, 2]
        column, bin = _LEAF, 0
        if level < depth and end - start >= 2 * least:
            for at in range(tried):
                seed = mix(seed + np.uint64(1))
                other = at + np.int64(seed % np.uint64(len(columns) - at))
                columns[at], columns[other] = columns[other], columns[at]
            column, bin = _best_split(bins, goals, rows[start:end], columns[:tried], least, sums)
        if column == _LEAF:
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = 0, BINS, node
        else:
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = column, bin, count
            middle = start
            for at in range(start, end):
                rows[at], rows[middle] = rows[middle], rows[at]
                middle += bins[rows[middle], column] <= bin
            spans[count, 0], spans[count, 1], spans[count, 2] = start, middle, level + 1
            spans[count + 1, 0], spans[count + 1, 1], spans[count + 1, 2] = middle, end, level + 1
            count += 2
        node += 1
    return nodes[:count]


@compiled
def leaves_of(bins: Array, nodes: Ints) -> Ints:
    """Each row's leaf. A batch of rows descends in step, so that none waits for its last step."""
    leaves = np.zeros(len(bins), np.uint32)
    for start in range(0, len(bins), _BATCH):
        own, at, moved = bins[start : start + _BATCH], leaves[start : start + _BATCH], True
        while moved:
            moved = False
            for row in range(len(at)):
                node = at[row]
                at[row] = nodes[node, 2] + (own[row, nodes[node, 0]] > nodes[node, 1])
                moved |= at[row] != node
    return leaves
