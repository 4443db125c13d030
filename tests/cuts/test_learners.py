import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from evensplit.methods import trees
from evensplit.methods.learners import Boosting, Forest, Lesson, Neighbours, Ridge

KINDS = [Ridge.smooth, Neighbours, Forest, Boosting]
UNIT = np.repeat(np.arange(500), 3)
POINTS = np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32)[UNIT]
SIGNAL = np.abs(POINTS[:, 0]) + POINTS[:, 1]


def lesson_of(goal, points=POINTS, unit=UNIT, whole=True):
    goals, known = (goal - goal.mean()).astype(np.float32)[:, None], np.ones(len(goal), bool)
    bins, rng = trees.binned(points, points), np.random.default_rng(1)
    return Lesson(points, bins, goals, known, known, whole, unit, rng)


def explained(predictions, lesson):
    return 1 - ((predictions - lesson.goals) ** 2).mean(axis=(1, 2)) / lesson.goals.var()


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("kind", KINDS)
def test_a_signal_is_learnt_but_never_a_rows_own_unit(kind, whole):
    signal = lesson_of(SIGNAL, whole=whole)
    noise = lesson_of(np.random.default_rng(2).normal(size=500)[UNIT], whole=whole)
    assert explained(kind(signal).typical(), signal).min() > 0.75
    assert explained(kind(noise).typical(), noise).max() < 0.02


@pytest.mark.parametrize("kind", KINDS)
def test_a_refit_uses_only_the_other_folds(kind):
    folds = UNIT % 5
    lesson = lesson_of(SIGNAL + 3 * (folds == 0))
    residuals = (lesson.goals - kind(lesson).given(folds))[0]
    # A model that saw the first fold would have learnt a fifth of its offset, and leave 2.4.
    assert 2.65 < residuals[folds == 0].mean() < 3.15


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_tree_agrees_with_scikit_learn(outputs):
    rng = np.random.default_rng(3)
    bins = rng.integers(0, 12, (3000, 5), dtype=np.uint8)  # So few that none are merged.
    goals = np.sin(bins @ rng.normal(size=(5, outputs)) / 4) + rng.normal(size=(3000, outputs))
    goals = goals.astype(np.float32)
    ours = trees.leaves_of(bins, trees.grow(bins, goals, np.arange(3000), (4, 15, 5), np.uint64(0)))
    theirs = DecisionTreeRegressor(max_depth=4, min_samples_leaf=15).fit(bins, goals).apply(bins)
    assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs)) > 8


def test_ridge_and_neighbours_agree_with_scikit_learn():
    points = np.random.default_rng(3).normal(size=(700, 5)).astype(np.float32)
    lesson, folds = lesson_of(points[:, 0] ** 3, points, np.arange(700)), np.arange(700) % 5

    def theirs(model):
        return cross_val_predict(model, points, lesson.goals, cv=PredefinedSplit(folds))

    assert Ridge.linear(lesson).given(folds)[0] == pytest.approx(
        theirs(LinearRegression()), abs=0.03
    )
    for ours, count in zip(Neighbours(lesson).given(folds), (2, 4, 8), strict=False):
        # Distances that agree to a thousandth may change places.
        assert np.isclose(ours, theirs(KNeighborsRegressor(count)), atol=1e-4).mean() > 0.97
