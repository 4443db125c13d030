"""Each row's loss under a few cheap models that were fitted without its unit.

Whatever model the user fits, its residual is close to a blend of the pilots', so its loss is
close to a blend of their products. Sides that agree on those give a steady score.
"""

from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from evensplit.arrays import Floats, Ints, Mask
from evensplit.methods import trees
from evensplit.methods.chunk import Chunk, Outcome
from evensplit.methods.learners import MOST_ROWS, Boosting, Forest, Lesson, Neighbours, Ridge
from evensplit.structs import struct

PILOTS = ["ridge", "kernel ridge", "neighbours", "forest", "boosting"]
_FEWEST_ROWS = 30
_MOST_COLUMNS = 64
_MOST_CLASSES = 8


@struct
class Pilots:
    lesson: Lesson
    learners: list[Ridge | Neighbours | Forest | Boosting]
    is_class: bool

    @classmethod
    def of(cls, chunk: Chunk) -> Self | None:
        """None if there is too little to learn from."""
        if (outcome := chunk.outcome) is None or outcome.columns.all():
            return None
        known = np.isfinite(outcome.values)
        if known.sum() < _FEWEST_ROWS or not (goals := _goals(outcome, known)).any():
            return None
        fitted = known & (chunk.rng.random(len(known)) < MOST_ROWS / known.sum())
        points = _narrowed(np.ascontiguousarray(chunk.points[:, ~outcome.columns]), goals, fitted)
        bins = trees.binned(points, points[fitted])
        lesson = Lesson(
            points, bins, goals, known, fitted, len(known) <= MOST_ROWS, chunk.unit, chunk.rng
        )
        kinds = (Ridge.linear, Ridge.smooth, Neighbours, Forest, Boosting)
        return cls(lesson, [kind(lesson) for kind in kinds], outcome.is_class)

    def typical_losses(self) -> Floats:
        """Rows × features of the loss that each row would have, whatever the split."""
        losses = self._losses_of([learner.typical() for learner in self.learners])
        return _decorrelated(losses, None)

    def losses_in(self, folds: Ints, usual: Floats | None) -> Floats:
        """The same, when trained on exactly the other folds, less their own or `usual` mean."""
        return _decorrelated(self._losses_in(folds), usual)

    def mean_losses(self, foldings: list[Ints]) -> Floats:
        means: Floats = np.mean([self._losses_in(each).mean(axis=0) for each in foldings], axis=0)
        return means

    def _losses_in(self, folds: Ints) -> Floats:
        return self._losses_of([learner.given(folds) for learner in self.learners])

    def _losses_of(self, predictions: list[Floats]) -> Floats:
        residuals = (self.lesson.goals - np.vstack(predictions)) * self.lesson.known[:, None]
        return _losses(residuals, self.is_class)


def _goals(outcome: Outcome, known: Mask) -> Floats:
    """Centred: the standardised outcome, or indicators of the commonest classes."""
    values = np.where(known, outcome.values, 0)
    if outcome.is_class:
        counts = np.bincount(values[known].astype(int))
        common = np.argsort(-counts, kind="stable")[: _MOST_CLASSES if len(counts) > 2 else 1]
        goals = (values[:, None] == common).astype(np.float64)
    else:
        goals = values[:, None] / (values[known].std() or 1)
    centred: Floats = (goals - goals[known].mean(axis=0)) * known[:, None]
    return centred.astype(np.float32)


def _narrowed(points: Floats, goals: Floats, fitted: Mask) -> Floats:
    """Of a wide table, the columns most related to the goal, and its main axes."""
    if points.shape[1] <= _MOST_COLUMNS:
        return points
    sample = points[fitted] - points[fitted].mean(axis=0)
    relation = ((goals[fitted].T @ sample) ** 2).sum(axis=0) / ((sample**2).sum(axis=0) + 1e-9)
    related = np.sort(np.argsort(-relation, kind="stable")[: _MOST_COLUMNS * 3 // 4])
    sample[:, related] = 0
    axes = sample[: _MOST_COLUMNS // 4].T
    for _ in range(2):
        axes = np.linalg.qr(sample.T @ (sample @ axes)).Q
    return np.hstack([points[:, related], points @ axes])


def _losses(residuals: Floats, is_class: bool) -> Floats:
    """From pilots × rows × outputs: all products of two pilots' residuals, and absolute losses."""
    pilots, rows, outputs = residuals.shape
    pairs = list(combinations_with_replacement(range(pilots), 2))
    losses = np.empty((len(pairs) + pilots * (1 + is_class), rows), np.float32)
    for product, (a, b) in zip(losses, pairs, strict=False):
        np.einsum("ro,ro->r", residuals[a], residuals[b] * (1 if a == b else 0.5), out=product)
    sizes = np.einsum("pro->pr", np.abs(residuals), out=losses[len(pairs) :][:pilots])
    if is_class:  # About where the likeliest class is the wrong one.
        losses[-pilots:] = 0.5 * (sizes > (0.5 if outputs == 1 else 1.0))
    return losses.T


def _decorrelated(losses: Floats, usual: Floats | None) -> Floats:
    """Half whitened: the losses' differences matter too, though less than what they share."""
    losses -= losses.mean(axis=0) if usual is None else usual
    variances, axes = np.linalg.eigh((losses.T @ losses).astype(np.float64))
    kept = variances > 1e-4 * variances[-1]
    return losses @ (axes[:, kept] * variances[kept] ** -0.25).astype(np.float32)  # type: ignore[no-any-return]
