import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import RepeatedKFold, cross_val_score

import evensplit as es
from tests.cuts.tables import normal
from tests.references.kernel_methods import imbalance


@pytest.mark.parametrize("test_size", [0.03, 0.137, 0.2, 0.5, 0.85])
def test_any_fraction_is_better_balanced_than_random(test_size):
    table = normal(2000, 4)
    assert imbalance(table, es.split(table, test_size=test_size).test) < 0.45


def test_every_fold_and_side_is_balanced():
    table = normal(2000, 4)
    split = es.split(table, test_size=0.15, validation_size=0.15)
    parts = [split.validation, split.test, *(fold.test for fold in es.folds(table))]
    assert max(imbalance(table, part) for part in parts) < 0.35


@pytest.mark.parametrize("test_size", [0.2, 0.3, 0.137])
def test_outliers_are_tested_as_often_as_any_row(test_size):
    table = normal(300)
    table.iloc[:3] += 25 * np.eye(3)
    tested = [
        es.split(table, test_size=test_size, random_state=s).sides[:3] > 0 for s in range(150)
    ]
    assert np.mean(tested) == pytest.approx(test_size, abs=0.06)


def test_the_score_is_steadier_than_randoms_and_does_not_flatter():
    x, y = make_friedman1(600, noise=1.0, random_state=0)

    def scores(method):
        for seed in range(25):
            train, test = es.split(x, target=y, method=method, random_state=seed)
            yield np.mean(
                (LinearRegression().fit(x[train], y[train]).predict(x[test]) - y[test]) ** 2
            )

    balanced, random = pd.Series(scores("balanced")), pd.Series(scores("random"))
    assert balanced.std() < 0.35 * random.std()
    assert balanced.mean() == pytest.approx(random.mean(), rel=0.06)


def test_one_split_is_as_fair_and_nearly_as_steady_as_a_cross_validation():
    table = np.random.default_rng(0).normal(size=(300, 13))
    x, y = table[:, 1:], table[:, 0]

    def scores(splits):
        return -cross_val_score(
            LinearRegression(), x, y, cv=splits, scoring="neg_mean_squared_error"
        )

    by_chance = scores(RepeatedKFold(n_repeats=60, random_state=0)).reshape(-1, 5).mean(axis=1)
    balanced = scores([tuple(es.split(x, target=y, random_state=seed)) for seed in range(20)])
    assert balanced.mean() == pytest.approx(by_chance.mean(), rel=0.01)
    assert balanced.std() < 1.5 * by_chance.std()


@pytest.mark.parametrize(
    "target",
    [
        np.where(np.arange(400) % 9, np.arange(400) / 7, np.nan),
        [f"class {n % 15}" for n in range(400)],
        [None if n % 10 == 0 else n % 2 == 0 for n in range(400)],
    ],
)
@pytest.mark.parametrize("width", [1, 100])
def test_pilots_take_any_target(target, width):
    split = es.split(normal(400, width), target=target)
    assert len(split.test) == 80
    assert "forest" in split.record["method"]["pilots"]
