"""Herding and support points, against slow references."""

from itertools import islice

import numpy as np
import pytest

import evensplit as es
from evensplit.kernels import decay_of, kernel_matrix, kernel_sums
from evensplit.methods import support_points
from evensplit.methods.request import Aim
from evensplit.methods.swaps import Picker, lowest
from tests.cuts.tables import grouped
from tests.references import kernel_methods as slow

KERNELS = [(es.EnergyKernel(), None), (es.GaussianKernel(1.3), 1.3)]
by_kernel = pytest.mark.parametrize(("kernel", "bandwidth"), KERNELS, ids=["energy", "gaussian"])


def normal(rows, width, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, width))


@by_kernel
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [1, 7, 30, 200])
def test_kernel_values(kernel, bandwidth, dtype, width):
    a, b = (normal(rows, width, rows).astype(dtype) / dtype(width**0.5) for rows in (37, 1100))
    expected, tolerance = slow.kernel(a, b, bandwidth), 2e-5 if dtype is np.float32 else 1e-10
    assert kernel_matrix(a, b, decay_of(kernel)) == pytest.approx(expected, abs=tolerance)
    assert kernel_sums(a, b, None, decay_of(kernel)) == pytest.approx(
        expected.sum(axis=1), rel=tolerance
    )


@by_kernel
def test_herding_takes_the_textbook_rows(kernel, bandwidth):
    x = normal(300, 4) * [1, 10, 0.1, 3]
    expected = slow.herding(slow.standardized(x), 60, bandwidth=bandwidth)
    assert es.split(x, method=es.Herding(kernel)).test.tolist() == expected
    assert es.split(x, method=es.Herding(kernel), test_size=0.8).train.tolist() == expected


def test_integer_weights_act_as_repeated_rows():
    x, weights = normal(200, 3), np.random.default_rng(1).integers(0, 5, 200)
    repeated = np.repeat(x, weights, axis=0)
    expected = slow.herding(x, 25, repeated)
    assert es.select(x, 25, weights=weights, standardize=False).tolist() == expected
    assert es.select(x, 25, reference=repeated, standardize=False).tolist() == expected
    assert np.array_equal(es.select(x, 25, weights=weights), es.select(x, 25, reference=repeated))


@pytest.mark.parametrize("method", ["herding", "support_points", "kernel_thinning"])
def test_constant_weights_change_nothing(method):
    x = normal(200, 3)
    assert np.array_equal(
        es.select(x, 30, method=method, weights=np.full(200, 2.5)), es.select(x, 30, method=method)
    )


@pytest.mark.parametrize("method", ["herding", es.SupportPoints(max_iterations=10)])
@pytest.mark.parametrize("n", [40, 600])
def test_blocks_follow_a_reference(method, n):
    x, reference = normal(12_000, 2), normal(1500, 2, 1) * 0.5 + [1, 0]
    chosen = x[es.select(x, n, method=method, reference=reference)]
    drawn = normal(n, 2, 2) * 0.5 + [1, 0]
    assert slow.objective(chosen, reference) < slow.objective(drawn, reference)


def test_a_swap_pass_makes_the_best_replacements():
    x = normal(40, 3)
    picker = Picker(x, slow.kernel(x, x).mean(axis=1), 0.0)
    picker.start_from(np.arange(8))
    picker.swap(1)
    assert picker.chosen.tolist() == slow.swap_pass(x, range(8))


def started(x, n):
    points, box = support_points.starting_points(x, n, np.random.default_rng(1))
    return points, Aim(x, np.full(len(x), 1 / len(x))), box


def iterated(x, n, method, count):
    sweeps = support_points.sweeps(*started(x, n), method, np.random.default_rng(2))
    return [points for points, _ in islice(sweeps, count)]


@by_kernel
@pytest.mark.parametrize("kappa", [None, 25])
def test_support_points_follow_the_reference(kernel, bandwidth, kappa):
    x, rng = normal(80, 3), np.random.default_rng(2)
    points, _, box = started(x, 10)
    if bandwidth and not kappa:
        expected = slow.gradient_steps(points, x, box, 6, bandwidth)
    else:
        draws = [kappa and rng.choice(80, kappa, replace=False) for _ in range(6)]
        expected = slow.sweeps(points, x, box, draws, bandwidth)
    found = iterated(x, 10, es.SupportPoints(kernel, kappa), 6)[-1]
    assert found == pytest.approx(expected, abs=1e-6)
    assert support_points.nearest_free_rows(found, x).tolist() == slow.nearest_free_rows(found, x)


@by_kernel
def test_the_full_data_objective_never_rises(kernel, bandwidth):
    x = normal(300, 2)
    values = [
        slow.objective(p, x, bandwidth) for p in iterated(x, 40, es.SupportPoints(kernel), 100)
    ]
    assert np.diff(values).max() <= 1e-12
    assert values[-1] < values[0]


@pytest.mark.parametrize("kappa", [None, 200])
def test_support_points_beat_random_without_swaps(kappa):
    x = normal(1500, 2)
    split = es.split(x, method=es.SupportPoints(swap_passes=0, max_iterations=100), kappa=kappa)
    assert slow.imbalance(x, split.test) < 0.2
    ran = split.record["method"]
    assert (ran["kappa"], ran["subsampled_blocks"], ran["iterations"], ran["swaps"]) == (
        kappa,
        bool(kappa),
        100,
        0,
    )
    assert ran["converged"] is False


@pytest.mark.parametrize(
    "method", ["balanced", "herding", "support_points", "twinning", "kernel_thinning"]
)
def test_whole_groups_are_still_better_balanced_than_random_rows(method):
    table = grouped(np.random.default_rng(0).integers(2, 7, 400))
    table["x0"] += np.sin(table.g) * 2
    split = es.split(table, groups="g", method=method)
    assert slow.imbalance(table.drop(columns="g"), split.test) < 0.5


@pytest.mark.parametrize(("width", "limit"), [(2, 0.03), (10, 0.29), (40, 0.5)])
def test_error_feedback_keeps_small_blocks_balanced(width, limit):
    x = normal(5000, width)
    split = es.split(x, method="herding")
    assert split.record["method"]["blocks"] > 1
    assert slow.imbalance(x, split.test) < limit


def test_single_rows_offset_the_duplicates_that_were_placed_before_them():
    x = normal(6000, 3)
    x[-300:] = np.repeat(x[:100], 3, axis=0)
    assert slow.imbalance(x, es.split(x, method="herding").test) < 0.085


def test_the_median_bandwidth_is_resolved_once_and_recorded():
    x = normal(400, 3)
    ran = es.split(x, method=es.Herding("gaussian")).record["method"]
    distances = -slow.kernel(*[slow.standardized(x)] * 2)[np.triu_indices(400, 1)]
    assert ran["kernel"]["bandwidth"] == pytest.approx(np.median(distances), rel=1e-5)


@pytest.mark.parametrize(
    ("method", "strategy"),
    [("herding", "sequential"), ("herding", "halving"), ("twinning", "single")],
)
def test_fold_strategies(method, strategy):
    x = normal(803, 3)
    folds = es.folds(x, n_splits=4, method=method, strategy=strategy)
    assert sorted(len(fold.test) for fold in folds) == [200, 201, 201, 201]
    assert max(slow.imbalance(x, fold.test) for fold in folds) < 0.5


def test_a_quadratic_method_refuses_a_large_table_with_an_estimate():
    with pytest.raises(es.InputError, match=r"would take about [\d,]+ minutes.*method='herding'"):
        es.split(normal(1_000_000, 4), method=es.Herding(exact=True))


def test_herding_in_blocks_does_not_shun_the_outermost_rows():
    x = np.random.default_rng(0).normal(size=(200_000, 10))
    outermost = np.argsort(np.linalg.norm(x, axis=1))[-2000:]
    assert np.isin(outermost, es.split(x, method="herding").test).mean() > 0.178


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [1, 7, 256, 257, 1500])
def test_the_lowest_open_score_is_the_first_of_its_ties(dtype, length):
    rng = np.random.default_rng(length)
    for spread in (2, 50, 10**5):
        scores, less = rng.integers(-spread, spread, (2, length)).astype(dtype)
        closed = (rng.random(length) < 0.3) & (np.arange(length) < length - 1)
        barrier = np.where(closed, 1e30, -1e30).astype(dtype)
        assert lowest(scores, less, barrier) == np.where(closed, np.inf, scores - less).argmin()
