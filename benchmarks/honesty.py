"""Is the test score honest? Run with `python -m benchmarks.honesty`.

Draw a table from a large population, split it, fit a model, and divide its test loss by its loss
on fresh rows. Over many tables, the mean of (ratio − 1) is the bias, and its root mean square the
score error. Losses are squared errors (Brier scores for classes). Results are kept under build/.
"""

import argparse
import json
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_limits

import evensplit as es
from benchmarks.measuring import print_table
from evensplit.spec.methods import METHODS
from tests.datasets import flights, rdataset

RESULTS = Path("build/honesty")
FRESH_ROWS = {1000: 12_000, 10_000: 40_000}
TABLES = {1000: 400, 10_000: 80}
FEWER_TABLES = {1000: 40, 10_000: 10}
"""For the other methods, whose bias is large enough to show sooner."""
CLOSER_TABLES = 2000


def friedman():
    x, y = make_friedman1(400_000, noise=1.0, random_state=0)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def clusters():
    x, y = make_classification(
        400_000, 12, n_informative=6, n_clusters_per_class=4, flip_y=0.08, random_state=0
    )
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def late_flights():
    table = flights().dropna(subset="arr_delay")
    columns = ["month", "day", "sched_dep_time", "sched_arr_time", "dep_delay", "distance"]
    return table[[*columns, "origin"]].assign(y=(table.arr_delay > 15).astype(int))


def diamonds():
    table = rdataset("ggplot2", "diamonds")
    # A few stones have sides of 0 or 59 mm, which would make up most of a linear model's loss.
    table = table[["carat", "cut", "color", "clarity", "depth", "table", "price"]]
    return table.drop(columns="price").assign(y=np.log(table.price))


def weeks_worked():
    return rdataset("AER", "Fertility").rename(columns={"work": "y"})


POPULATIONS = {
    each.__name__: each for each in (friedman, clusters, late_flights, diamonds, weeks_worked)
}
MODELS = {
    "ridge": lambda: Ridge(10.0),
    "neighbours": lambda: KNeighborsRegressor(5, algorithm="brute"),
    "forest": lambda: RandomForestRegressor(
        30, max_features=0.4, min_samples_leaf=2, max_samples=0.7, random_state=0
    ),
    "boosting": lambda: HistGradientBoostingRegressor(
        max_iter=60, max_leaf_nodes=15, early_stopping=False
    ),
}


@cache
def population(name):
    table = POPULATIONS[name]().reset_index(drop=True)
    x = pd.get_dummies(table.drop(columns="y"), drop_first=True).to_numpy(np.float32)
    return table, (x - x.mean(axis=0)) / x.std(axis=0), table.y.to_numpy(float)


def ratios(name, rows, method, seed, models=tuple(MODELS)):
    """Each model's test loss over its loss on fresh rows, less 1."""
    table, x, y = population(name)
    order = np.random.default_rng([rows, seed]).permutation(len(table))
    drawn, fresh = order[:rows], order[rows : rows + FRESH_ROWS[rows]]
    with warnings.catch_warnings(action="ignore", category=es.EvensplitWarning):
        # The baseline is scikit-learn's: no classes, and no guard for duplicates.
        plain = {"stratify": False, "duplicates": "independent"} if method == "random" else {}
        split = es.split(table.iloc[drawn], target="y", method=method, random_state=seed, **plain)
    train, test = drawn[split.train], drawn[split.test]
    result = {}
    with threadpool_limits(1):
        for label in models:
            model = MODELS[label]().fit(x[train], y[train])
            losses = [np.mean((model.predict(x[part]) - y[part]) ** 2) for part in (test, fresh)]
            result[label] = losses[0] / losses[1] - 1
    return result


def measure(name, rows, method, jobs, again):
    path = RESULTS / f"{name}-{rows}-{method}.json"
    if again or not path.exists():
        tables = (TABLES if method in ("random", "balanced") else FEWER_TABLES)[rows]
        found = Parallel(jobs)(delayed(ratios)(name, rows, method, seed) for seed in range(tables))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(found))
    found = pd.DataFrame(json.loads(path.read_text())) * 100
    summary = {"bias": found.mean(), "noise": found.sem(), "error": np.sqrt((found**2).mean())}
    return (
        pd.DataFrame(summary).rename_axis("model").assign(population=name, rows=rows, method=method)
    )


def look_closer(name, model, jobs):
    """One cell of small tables on many more of them, for when a few outliers decide it."""
    seeds = range(TABLES[1000], TABLES[1000] + CLOSER_TABLES)
    for method in ("random", "balanced"):
        found = Parallel(jobs)(delayed(ratios)(name, 1000, method, seed, [model]) for seed in seeds)
        errors = 100 * pd.DataFrame(found)[model]
        print(
            f"{method}: bias {errors.mean():+.1f} ± {errors.sem():.1f}, score error "
            f"{np.sqrt((errors**2).mean()):.1f}, median error {errors.abs().median():.1f}"
        )


def report(results):
    cells = ["population", "rows", "model"]
    random = results[results.method == "random"].set_index(cells)
    results = results.join(random.error.rename("random_error"), on=cells)
    results["ratio"] = results.error / results.random_error
    balanced = results[results.method == "balanced"]
    print("Bias / score error in percent, random then balanced:\n")
    print_table(
        ["Population", "Rows", *MODELS],
        [
            [name, f"{rows:,}"]
            + [
                f"{random.bias[name, rows, c.model]:+.1f} / {c.random_error:.1f} → "
                f"{c.bias:+.1f} / {c.error:.1f}"
                for c in part.itertuples()
            ]
            for (name, rows), part in balanced.groupby(["population", "rows"], sort=False)
        ],
    )
    print("Mean bias in percent, and score error as a share of random's:\n")
    print_table(
        ["Method", "Rows", *MODELS, "Score error", "Worst cell"],
        [
            [method, f"{rows:,}"]
            + [f"{part.bias[part.model == model].mean():+.1f}" for model in MODELS]
            + [f"{part.ratio.mean():.2f}", f"{part.ratio.max():.2f}"]
            for (method, rows), part in results.groupby(["method", "rows"], sort=False)
        ],
    )
    if len(balanced):
        worst = balanced.loc[balanced.bias.abs().idxmax()]
        print(
            f"balanced: mean score error {balanced.ratio.mean():.3f} of random's, worst cell "
            f"{balanced.ratio.max():.2f}, largest bias {worst.bias:+.1f} ± {worst.noise:.1f} points"
        )


def main():
    names = [method.name for method in METHODS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=names, choices=names)
    parser.add_argument("--rows", nargs="+", type=int, default=list(TABLES), choices=list(TABLES))
    parser.add_argument("--again", action="store_true", help="measure these methods anew")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--closer", nargs=2, metavar=("POPULATION", "MODEL"), help="one cell")
    given = parser.parse_args()
    if given.closer:
        look_closer(*given.closer, given.jobs)
        return
    results = [
        measure(name, rows, method, given.jobs, given.again and method in given.methods)
        for method in dict.fromkeys(["random", *given.methods])
        for rows in given.rows
        for name in POPULATIONS
    ]
    report(pd.concat(results).reset_index())


if __name__ == "__main__":
    from benchmarks import honesty  # Workers can import a function by this name, but not __main__.

    honesty.main()
