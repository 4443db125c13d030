from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import evensplit as es
from evensplit.engine.runner import Runner
from evensplit.engine.timeline import Timeline
from evensplit.guards.clock import Clock
from evensplit.spec.moment import RunMoment
from tests.cuts.tables import normal, sides_per

DAYS = pd.date_range("2024-01-01", periods=100)


def daily(**columns):
    return normal(100).assign(t=DAYS, **columns)


@pytest.mark.parametrize(
    "clock",
    [
        DAYS,
        DAYS.tz_localize("America/New_York"),
        DAYS.as_unit("ns"),
        DAYS.date,
        DAYS.strftime("%Y-%m-%d"),
        DAYS.strftime("%Y-%m-%dT%H:%M:%S+02:00"),
        pd.Categorical(DAYS.strftime("%Y-%m-%d")),
        DAYS.to_period("D"),
        np.arange(100),
        np.arange(100) / 7 - 3,
        np.arange(100) + 2**62,
        pd.to_datetime(np.arange(100) + 1_700_000_000 * 10**9),
    ],
)
def test_the_last_rows_are_tested_on_any_clock(clock):
    table = normal(100).assign(t=clock).sample(frac=1, random_state=0)
    assert sorted(table.index[es.split(table, time="t").test]) == list(range(80, 100))


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Paris", "+05:30", "UTC+01:00"])
@pytest.mark.parametrize(
    ("unit", "tick"),
    [
        ("us", 0),
        ("us", 1_720_000_000_123_000),
        ("ns", 10**18),
        ("ns", -(10**17) + 1),
        ("us", 2**58),
    ],
)
def test_a_moment_is_shown_as_pandas_shows_it(zone, unit, tick):
    zone = None if tick == 2**58 else zone  # No zone has rules for the year 11,000.
    assert Clock("t", unit, zone).show(tick) == pd.Timestamp(tick, unit=unit, tz=zone).isoformat()


def test_no_day_is_on_both_sides():
    table = normal(115).assign(t=DAYS[np.repeat([0, 1, 2], [5, 90, 20])])
    assert es.split(table, time="t").test.tolist() == list(range(95, 115))


@pytest.mark.parametrize("gap", ["7d", "168h", timedelta(days=7), np.timedelta64(7, "D")])
def test_gap_is_elapsed_time(gap):
    split = es.split(daily(), time="t", gap=gap)
    assert split.purged.tolist() == list(range(73, 80))
    assert set(split.purge_reasons) == {"gap"}


def test_gap_does_not_follow_daylight_saving():
    hours = pd.date_range("2024-03-08", periods=100, freq="h", tz="America/New_York")
    split = es.split(normal(100).assign(t=hours), time="t", gap="1d", test_size=40)
    assert len(split.purged) == 24


def test_a_training_row_whose_outcome_came_after_the_cut_is_purged():
    known = pd.Series(DAYS + pd.Timedelta(60, "h")).mask(lambda s: s.index == 3)
    split = es.split(daily(known=known), time="t", label_time="known")
    assert split.purged.tolist() == [3, 78, 79]
    assert split.record["purged"] == {"label_time": 3}


def test_as_of_purges_later_rows_before_the_cut_is_placed():
    split = es.split(daily(), time="t", as_of=DAYS[49])
    assert (split.test.tolist(), split.record["purged"]) == (list(range(40, 50)), {"as_of": 50})


def test_a_runs_moment_skips_a_numeric_clock_and_lends_its_zone():
    moment = pd.Timestamp("2024-02-19 23:00", tz="America/New_York").to_pydatetime()
    assert len(es.split(daily(), time="t", as_of=RunMoment(moment)).purged) == 50
    assert not len(es.split(daily(n=range(100)), time="n", as_of=RunMoment(moment)).purged)


@pytest.mark.parametrize("start", ["2024-04-01", date(2024, 4, 1), pd.Timestamp("2024-04-01")])
def test_a_cut_can_be_a_date(start):
    split = es.split(daily(), time="t", test_start=start, validation_start="2024-03-01")
    assert split.sizes == {"train": 60, "validation": 31, "test": 9, "purged": 0}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"t": pd.Series(DAYS).mask(lambda s: s.index < 2)}, {}, "null or infinite in 2 of 100"),
        ({"t": DAYS[0]}, {}, "too few distinct values"),
        ({"t": DAYS[np.arange(100) // 50]}, {}, "too few distinct values"),
        ({"t": ["01/02/2024", "02/02/2024"] * 50}, {}, "no order in time"),
        ({}, {"method": "support_points"}, "shuffles rows"),
        ({}, {"stratify": "x0"}, "shuffles rows"),
        ({}, {"gap": 7}, "not a length of time"),
        ({}, {"gap": "-1d"}, "negative"),
        ({}, {"gap": "90d"}, "No row is left on the train side .80 rows purged for gap"),
        ({}, {"as_of": "2020-01-01"}, "leaves 0 of the 100 rows"),
        ({}, {"as_of": "01/02/2024"}, "not a date"),
        ({}, {"as_of": "0000-01-01"}, "not a date"),
        ({}, {"as_of": datetime(2024, 3, 1, tzinfo=UTC)}, "has a time zone"),
        ({}, {"test_start": "2030-01-01"}, "runs from 2024-01-01"),
        ({}, {"test_start": "2024-03-01", "test_size": 0.1}, "Keep one"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(es.EvensplitError, match=message):
        es.split(daily().assign(**change), time="t", **options)


def test_a_two_class_target_missing_from_the_window_gives_the_latest_cut():
    table = daily(y=np.isin(np.arange(100), [5, 30, 60]))
    with pytest.raises(es.GuardError, match="test_start='2024-03-01T00:00:00'"):
        es.split(table, time="t", target="y")
    assert es.split(table, time="t", target="y", test_start="2024-03-01T00:00:00").test[0] == 60


def test_one_of_several_classes_missing_from_the_window_warns():
    with pytest.warns(es.EvensplitWarning, match="test window has no row of the class 'c'"):
        es.split(daily(y=["c"] * 10 + ["a", "b"] * 45), time="t", target="y")


def test_folds_expand_or_roll():
    def spans(**options):
        folds = es.folds(daily(), time="t", n_splits=3, **options)
        return [(f.train[0], f.train[-1], f.test[0], f.test[-1]) for f in folds]

    assert spans() == [(0, 24, 25, 49), (0, 49, 50, 74), (0, 74, 75, 99)]
    assert spans(window="rolling") == [(0, 24, 25, 49), (25, 49, 50, 74), (50, 74, 75, 99)]


def test_with_groups_both_promises_hold_even_if_every_group_spans_the_cut():
    table = normal(10_000).assign(t=np.repeat(DAYS, 100), g=np.tile(np.arange(100), 100))
    assert sides_per(table.g, es.split(table, time="t")) == 2
    split = es.split(table, time="t", groups="g")
    assert sides_per(table.g, split) == 1
    assert table.t.iloc[split.train].max() < table.t.iloc[split.test].min()
    assert split.record["purged"] == {"group": len(split.purged)}
    assert len(split.test) / (len(split.test) + len(split.train)) == pytest.approx(0.2, abs=0.02)


def test_order_statistics_are_exact_over_partitions():
    rng = np.random.default_rng(0)
    parts = [rng.integers(0, 10**k, n) for k, n in [(9, 50_000), (2, 9000), (5, 0), (12, 30_000)]]
    ranks = [0, 1, 4000, 12_345, 60_001, 88_999]
    found = Timeline.of(Runner(), parts).tick_at(ranks)
    assert np.array_equal(found, np.sort(np.concatenate(parts))[ranks])


def test_the_end_of_time_does_not_overflow_a_nanosecond_clock():
    known = np.where(np.arange(100) == 3, date(9999, 12, 31), DAYS.date)
    table = daily(known=known).assign(t=DAYS.as_unit("ns"))
    assert es.split(table, time="t", label_time="known", as_of="9999-12-31").purged.tolist() == [3]


def test_nanoseconds_tell_keys_apart():
    table = normal(100).assign(t=pd.date_range("2024", periods=100, freq="50ns"))
    assert len(es.split(table, key="t").test) == 20
