import numpy as np
import pandas as pd
import pytest

import evensplit as es
from tests.cuts.tables import normal
from tests.datasets import flights, rdataset


@pytest.mark.parametrize("rows", [3000, 336_776])
def test_flights_are_refused_for_the_aircraft_and_the_clock_only(rows):
    with pytest.raises(es.GuardError) as refusal:
        es.split(flights().sample(rows, random_state=0))
    message = str(refusal.value)
    assert "groups='tailnum'" in message
    assert "time='time_hour'" in message
    assert "ignore" in message
    assert "independent=True" in message
    assert "'dest'" not in message
    assert "'flight'" not in message


@pytest.mark.parametrize(
    "options",
    [
        {"time": "time_hour"},
        {"groups": "tailnum", "ignore": "time_hour"},
        {"ignore": ["tailnum", "time_hour"]},
        {"independent": True},
    ],
)
def test_each_remedy_settles_it(options):
    assert len(es.split(flights().sample(3000, random_state=0), **options).test) > 550


def test_a_repeating_numeric_id_is_refused():
    with pytest.raises(es.GuardError, match="groups='id'"):
        es.split(rdataset("survival", "pbcseq"))


@pytest.mark.parametrize("name", [("ggplot2", "diamonds"), ("palmerpenguins", "penguins")])
def test_independent_rows_are_not_troubled(name):
    table = rdataset(*name)
    assert len(es.split(table).test) == round(0.2 * len(table))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%d.%m.%Y %H:%M",
        "%b %d, %Y",
        "%d-%b-%y",
        "%Y-%m",
        "%b %Y",
        "%Y%m%d",
        "%d/%b/%Y:%H:%M",
        "%c",
    ],
)
def test_dates_written_as_text_are_noticed(form):
    table = normal(200).assign(when=pd.date_range("2024-01-01", periods=200).strftime(form))
    with pytest.raises(es.GuardError, match="'when' holds dates"):
        es.split(table)


def test_codes_are_a_key_only_if_rows_that_share_one_are_alike():
    codes = np.random.default_rng(0).integers(0, 1500, 6000)
    table = normal(6000).assign(sku=[f"A{code}" for code in codes])
    assert len(es.split(table).test) == 1200
    with pytest.raises(es.GuardError, match="groups='sku'"):
        es.split(table.assign(x0=table.x0 + np.sin(codes)))


def test_measurements_typed_as_text_are_not_codes():
    table = rdataset("dslabs", "reported_heights")
    assert len(es.split(table, ignore="time_stamp").test) == 219


def test_an_index_counts_as_a_column():
    table = normal(400).assign(patient=np.arange(400) // 8).set_index("patient")
    with pytest.raises(es.GuardError, match="groups='patient'"):
        es.split(table)
    train, test = es.split(table, groups="patient").take(table)
    assert not set(train.index) & set(test.index)
    with pytest.raises(es.GuardError, match="time='index'"):
        es.split(normal(50).set_index(pd.date_range("2020", periods=50)))


def test_a_part_of_a_composite_key_still_repeats():
    table = normal(400).assign(patient_nbr=np.arange(400) // 8, turn=np.arange(400) % 8)
    with pytest.raises(es.GuardError, match="groups='patient_nbr'"):
        es.split(table, key=["patient_nbr", "turn"])


def test_a_key_that_lies_within_the_groups_is_settled():
    table = normal(400).assign(patient=np.arange(400) // 8, visit_id=np.arange(400) // 2)
    assert len(es.split(table, groups=table.patient).test) == 80
    with pytest.raises(es.GuardError, match="groups='patient'"):
        es.split(table, groups="visit_id")
