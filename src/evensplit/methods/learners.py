"""The pilot models. Each finds its shape once, and then fits any folds to that shape cheaply.

`typical` predicts each row without its unit. `given` predicts it from exactly the other folds.
Growing trees anew for each fold would add luck that a whole fold shares, and that no trade of rows
should offset. Predictions are models × rows × outputs.
"""

from collections.abc import Callable

import numpy as np

from evensplit.arrays import Array, Floats, Ints, Mask
from evensplit.jit import compiled
from evensplit.kernels import kernel_matrix, kernel_tiles, tiles
from evensplit.methods import trees
from evensplit.methods.blocks import leaves
from evensplit.structs import struct

MOST_ROWS = 16_000
"""That are learnt from. A position among them must fit in `_POSITION`."""
_FOLDS = 5
_CENTRES = 160
_NEIGHBOURS = (2, 4, 8, 16)
_NEIGHBOURHOOD = 1024
"""Rows searched for neighbours, in a chunk too large to search whole."""
_SEARCHED_AT_ONCE = 256
_POSITION, _NO_KEY = 2**14 - 1, 2**32 - 1
_REFIT_ROUNDS, _REFIT_RATE = 60, 0.12


@struct
class Lesson:
    points: Floats
    bins: Array
    goals: Floats
    known: Mask
    fitted: Mask
    """The bounded sample of known rows that all but the neighbours learn from."""
    is_whole: bool
    """Whether the table is small enough to be learnt whole. Only then can `given` be asked."""
    unit: Ints
    rng: np.random.Generator

    def draw_units(self, choices: int) -> Ints:
        drawn: Ints = self.rng.integers(choices, size=int(self.unit[-1]) + 1, dtype=np.int8)
        return drawn[self.unit]

    def grow(self, bins: Array, goals: Floats, rows: Ints, shape: tuple[int, int, int]) -> Ints:
        return trees.grow(bins, goals, rows, shape, np.uint64(self.rng.integers(2**63)))


class Ridge:
    def __init__(self, lesson: Lesson, basis: Callable[[Floats], Floats], penalty: float) -> None:
        self.lesson, self.basis, self.penalty = lesson, basis, penalty
        seen = basis(lesson.points[lesson.fitted])
        self.centre = seen.mean(axis=0)
        ones = np.ones((len(seen), 1))
        self.seen = np.hstack([seen - self.centre, ones, lesson.goals[lesson.fitted]])
        self.all = basis(lesson.points) - self.centre if lesson.is_whole else None

    @classmethod
    def linear(cls, lesson: Lesson) -> "Ridge":
        return cls(lesson, lambda points: points, 1e-3)

    @classmethod
    def smooth(cls, lesson: Lesson) -> "Ridge":
        """On Gaussian bumps, to err as kernel machines and neural networks do."""
        seen = lesson.points[lesson.fitted]
        centres = seen[lesson.rng.permutation(len(seen))[: min(_CENTRES, len(seen) // 4)]]
        decay = 0.35 / (float(seen.var(axis=0).sum()) or 1)
        return cls(lesson, lambda points: kernel_matrix(points, centres, decay), 1 / len(seen))

    def typical(self) -> Floats:
        return self.given(self.lesson.draw_units(_FOLDS))

    def given(self, folds: Ints) -> Floats:
        points, width, seen = self.lesson.points, len(self.centre) + 1, folds[self.lesson.fitted]
        products = np.empty((folds.max() + 1, self.seen.shape[1], self.seen.shape[1]))
        for fold, product in enumerate(products):
            own = self.seen[seen == fold]
            np.matmul(own.T, own, out=product)
        total = products.sum(axis=0)
        np.einsum("ii->i", total)[:width] += self.penalty * np.trace(total[:width]) / width
        rests = np.subtract(total, products, out=products)[:, :width]
        slopes = np.linalg.solve(rests[..., :width], rests[..., width:])
        side_by_side = np.hstack(list(slopes)).astype(np.float32)
        predictions = np.empty_like(self.lesson.goals)
        for tile in tiles(len(points)):
            inputs = self.basis(points[tile]) - self.centre if self.all is None else self.all[tile]
            every = inputs @ side_by_side[:-1] + side_by_side[-1]
            by_fold = every.reshape(len(every), len(slopes), -1)
            predictions[tile] = by_fold[np.arange(len(every)), folds[tile]]
        return predictions[None]


class Neighbours:
    def __init__(self, lesson: Lesson) -> None:
        points, unit, whole = lesson.points, lesson.unit.astype(np.int32), lesson.is_whole
        self.lesson = lesson
        # Spare ones stand in for those of a row's own fold.
        self.nearest = np.empty((len(points), _NEIGHBOURS[-1] + 8 * whole), np.int32)
        for rows, _ in leaves(points, None, MOST_ROWS if whole else _NEIGHBOURHOOD):
            # Equal rows lie together, so ties in their order would all go to copies of one.
            others = lesson.rng.permutation(rows[lesson.known[rows]])
            candidates, or_none = points[others], np.append(others, -1)
            for tile in tiles(len(rows), _SEARCHED_AT_ONCE):
                own = rows[tile]
                best = np.full((self.nearest.shape[1], len(own)), _NO_KEY, np.uint32)
                for some, closeness in kernel_tiles(candidates, points[own], 0.0):
                    bits = closeness.view(np.uint32)
                    _keep_nearest(bits, some.start, unit[others[some]], unit[own], best)
                self.nearest[own] = or_none[np.minimum(best.T & _POSITION, len(others))]

    def typical(self) -> Floats:
        return self.given(self.lesson.unit)

    def given(self, folds: Ints) -> Floats:
        return _neighbour_means(self.nearest, self.lesson.goals, folds)


@compiled
def _keep_nearest(bits: Array, start: int, others: Ints, units: Ints, best: Array) -> None:
    """Sort other units' rows into `best`, as keys: a distance's leading bits, then a position.

    All of the searching rows take each step together, without a branch, so it vectorises.
    """
    keys = np.empty(len(units), np.uint32)
    for other in range(len(bits)):
        for i in range(len(keys)):
            key = (bits[other, i] << 1) & ~_POSITION | (start + other)
            keys[i] = _NO_KEY if units[i] == others[other] else key
        for rank in range(len(best)):
            for i in range(len(keys)):
                best[rank, i], keys[i] = min(best[rank, i], keys[i]), max(best[rank, i], keys[i])


@compiled
def _neighbour_means(nearest: Ints, goals: Floats, folds: Ints) -> Floats:
    means = np.zeros((len(_NEIGHBOURS), len(goals), goals.shape[1]), np.float32)
    for row in range(len(goals)):
        for output in range(goals.shape[1]):
            total, count, at = 0.0, 0, 0
            for model in range(len(_NEIGHBOURS)):
                while count < _NEIGHBOURS[model] and at < nearest.shape[1]:
                    other, at = nearest[row, at], at + 1
                    if other >= 0 and folds[other] != folds[row]:
                        total, count = total + goals[other, output], count + 1
                means[model, row, output] = total / max(count, 1)
    return means


class Forest:
    """Each tree learns from half of the units, and predicts the others."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, bins = lesson, lesson.bins
        shape = (24, 3, max(round(bins.shape[1] * 0.5), 1))
        self.grown = []
        for _ in range(60 if lesson.is_whole else 12):
            half = lesson.draw_units(2).view(bool)
            for bag in (half, ~half):
                bag &= lesson.fitted
                nodes = lesson.grow(bins, lesson.goals, np.flatnonzero(bag), shape)
                self.grown.append((trees.leaves_of(bins, nodes), bag, len(nodes)))
        self.overall = self._predict(np.zeros(len(bins), np.int64), leave_out=False)

    def typical(self) -> Floats:
        return self.overall

    def given(self, folds: Ints) -> Floats:
        return np.vstack([self._predict(folds, leave_out=True), self.overall])

    def _predict(self, folds: Ints, leave_out: bool) -> Floats:
        goals, fold_count = self.lesson.goals, folds.max() + 1
        votes = np.zeros((len(goals), goals.shape[1] + 1), np.float32)
        for leaf, bag, nodes in self.grown:
            sums = _leaf_sums(leaf, folds, bag, goals, (nodes, fold_count))
            if leave_out:
                _sum_other_folds(sums)
            _vote(leaf, folds, bag, sums, votes)
        means: Floats = votes[:, :-1] / np.maximum(votes[:, -1:], 1)
        return means[None]


@compiled
def _leaf_sums(
    leaf: Ints, folds: Ints, rows: Mask, goals: Floats, shape: tuple[int, int]
) -> Floats:
    """Leaves × folds × (the sum of each goal over `rows`, and their number)."""
    sums = np.zeros((shape[0], shape[1], goals.shape[1] + 1), np.float32)
    for row in range(len(leaf)):
        for output in range(goals.shape[1]):
            sums[leaf[row], folds[row], output] += rows[row] * goals[row, output]
        sums[leaf[row], folds[row], goals.shape[1]] += rows[row]
    return sums


@compiled
def _sum_other_folds(sums: Floats) -> None:
    for node in range(len(sums)):
        for output in range(sums.shape[2]):
            total = np.float32(0)
            for fold in range(sums.shape[1]):
                total += sums[node, fold, output]
            for fold in range(sums.shape[1]):
                sums[node, fold, output] = total - sums[node, fold, output]


@compiled
def _vote(leaf: Ints, folds: Ints, bag: Mask, sums: Floats, votes: Floats) -> None:
    last = sums.shape[2] - 1
    for row in range(len(leaf)):
        count = sums[leaf[row], folds[row], last]
        weight = ((count > 0) & ~bag[row]) / max(count, np.float32(1))
        for output in range(last + 1):
            votes[row, output] += weight * sums[leaf[row], folds[row], output]


class Boosting:
    """One model for each fold drawn by chance, and one on all rows, whose leaves are refitted."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, bins = lesson, lesson.bins
        folds = lesson.draw_units(_FOLDS)
        self.overall = np.empty_like(lesson.goals)
        rounds, rate = (50, 0.15) if lesson.is_whole else (35, 0.2)
        for fold in range(_FOLDS):
            bag, out = lesson.fitted & (folds != fold), folds == fold
            held, predictions = bins[out], np.zeros_like(lesson.goals[out])
            for nodes, _, steps in self._boost(bag, rounds, rate, 4):
                _add_steps(trees.leaves_of(held, nodes), steps, predictions)
            self.overall[out] = predictions
        if lesson.is_whole:
            self.grown = self._boost(lesson.fitted, _REFIT_ROUNDS, _REFIT_RATE, 5)

    def _boost(
        self, bag: Mask, rounds: int, rate: float, depth: int
    ) -> list[tuple[Ints, Ints, Floats]]:
        """Each tree's nodes, the leaves of the rows in `bag`, and each leaf's step."""
        bins, residuals, fitted = self.lesson.bins[bag], self.lesson.goals[bag], []
        for _ in range(rounds):
            rows = np.arange(len(bins))
            nodes = self.lesson.grow(bins, residuals, rows, (depth, 15, bins.shape[1]))
            leaf = trees.leaves_of(bins, nodes)
            steps = _descend(leaf, len(nodes), np.ones(len(bins), bool), rate, residuals)
            fitted.append((nodes, leaf, steps))
        return fitted

    def typical(self) -> Floats:
        return self.overall[None]

    def given(self, folds: Ints) -> Floats:
        fitted, predictions = self.lesson.fitted, np.zeros_like(self.overall)
        for fold in range(folds.max() + 1):
            residuals, bag = self.lesson.goals[fitted], folds[fitted] != fold
            for nodes, leaf, _ in self.grown:
                _descend(leaf, len(nodes), bag, _REFIT_RATE, residuals)
            out = fitted & (folds == fold)
            predictions[out] = self.lesson.goals[out] - residuals[~bag]
        return np.array([predictions, self.overall])


@compiled
def _descend(leaf: Ints, nodes: int, bag: Mask, rate: float, residuals: Floats) -> Floats:
    """Take from every residual a share of its leaf's mean over `bag`, and return those steps."""
    steps, counts = np.zeros((nodes, residuals.shape[1]), np.float32), np.zeros(nodes, np.int32)
    for row in range(len(leaf)):
        counts[leaf[row]] += bag[row]
        for output in range(residuals.shape[1]):
            steps[leaf[row], output] += bag[row] * residuals[row, output]
    for node in range(nodes):
        for output in range(residuals.shape[1]):
            steps[node, output] *= rate / max(counts[node], 1)
    for row in range(len(leaf)):
        for output in range(residuals.shape[1]):
            residuals[row, output] -= steps[leaf[row], output]
    return steps


@compiled
def _add_steps(leaf: Ints, steps: Floats, predictions: Floats) -> None:
    for row in range(len(leaf)):
        for output in range(steps.shape[1]):
            predictions[row, output] += steps[leaf[row], output]
