"""Small regression trees on binned columns, for the pilots.

scikit-learn's are several times slower at this size, bring their own threads, and cannot hold
whole units out of a tree's bag.
"""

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
    bins: Array, goals: Floats, rows: Ints, columns: Ints, least: int, scratch: tuple[Array, ...]
) -> tuple[int, int]:
    """The column and last left bin that most lower the squared error.

    `scratch` holds the rows' bins in one column, their centred goals, each bin's sum and count
    side by side, and each cut's gain.
    """
    own, centred, sums, gains = scratch
    size, outputs = len(rows), goals.shape[1]
    for output in range(outputs):
        total = 0.0
        for at in range(size):
            centred[output, at] = goals[np.uint64(rows[at]), output]
            total += centred[output, at]
        for at in range(size):
            centred[output, at] -= total / size
    best, found = 1e-9, (_LEAF, 0)
    for column in columns:
        for at in range(size):
            own[at] = bins[np.uint64(rows[at]), np.uint64(column)]
        low, high = np.uint8(0), np.uint8(BINS - 1)
        if size < 4 * BINS:
            low, high = high, low
            for at in range(size):
                low, high = min(low, own[at]), max(high, own[at])
        # A small node merges bins, to cost no more than its rows. Its children refine them.
        shift, last = 0, np.int64(high) - np.int64(low)
        while last >= max(size // 4, 12):
            shift, last = shift + 1, last >> 1
        for at in range(size):
            own[at] = np.uint8(own[at] - low) >> shift
        for bin in range(last):
            gains[bin] = 0
        for output in range(outputs):
            for bin in range(last + 1):
                sums[2 * bin] = sums[2 * bin + 1] = 0
            for at in range(size):
                slot = np.uint64(2 * np.uint64(own[at]))
                sums[slot] += centred[output, at]
                sums[slot + np.uint64(1)] += 1
            total = left = 0.0
            for bin in range(last):
                total, left = total + sums[2 * bin], left + sums[2 * bin + 1]
                gains[bin] += total * total
                sums[2 * bin + 1] = left
        for bin in range(last):
            left = sums[2 * bin + 1]
            if gains[bin] > best * (left * (size - left)) and least <= left <= size - least:
                best = gains[bin] / (left * (size - left))
                found = (column, int(low) + ((bin + 1) << shift) - 1)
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
    columns, centred = np.arange(bins.shape[1]), np.empty((goals.shape[1], len(rows)))
    scratch = np.empty(len(rows), np.uint8), centred, np.empty(2 * BINS), np.empty(BINS)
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
            own = rows[start:end]
            column, bin = _best_split(bins, goals, own, columns[:tried], least, scratch)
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
