"""Checks of stored outputs, and the verdicts that they leave."""

import json
import shutil

import pandas as pd
import pytest

import evensplit as es
from evensplit.jobs.checks import run_check
from evensplit.jobs.cuts import run_folds, run_select, run_split
from evensplit.spec.options import CheckOptions, CutOptions, FoldOptions, SplitOptions
from evensplit.spec.writing import WriteOptions
from evensplit.storage import objects
from evensplit.storage.location import as_location
from evensplit.storage.verdicts import find_verdict
from tests.jobs.tables import admissions, visits

KEYED = SplitOptions(key="row")
DEFAULT = CheckOptions()


def stored(tmp_path, name, table, options=KEYED):
    table.to_parquet(tmp_path / f"{name}.parquet")
    run_split(tmp_path / f"{name}.parquet", tmp_path / name, options)
    return as_location(tmp_path / name)


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_stored_split_scores_as_it_does_in_memory(source, store, format):
    run_split(source, store / "out", KEYED, writing=WriteOptions(format=format))
    summary = run_check(store / "out", DEFAULT)
    expected = es.check(visits(), es.split(visits(), key="row"))
    assert (summary["status"], summary["stops"]) == ("passed", False)
    assert summary["imbalance"] == pytest.approx(expected.imbalance)
    assert find_verdict(store / "out")["imbalance"] == summary["imbalance"]
    assert b"<html" in objects.read_bytes(store / "out" / "report.html")
    json.dumps(summary, allow_nan=False)


def test_a_failure_is_stored_and_a_superseded_output_loses_it(source, output):
    run_split(source, output, KEYED)
    location, copy = as_location(output), as_location(output / "gates" / "one")
    summary = run_check(output, CheckOptions(max_imbalance=1e-9), copy_to=copy)
    assert summary["stops"] and "imbalance" in summary["message"]
    run_split(source, output, KEYED)
    assert find_verdict(location) == find_verdict(location, copy)
    assert find_verdict(location)["status"] == "failed"
    run_split(source, output, SplitOptions(key="row", test_size=0.3))
    assert not (output / "verdict.json").exists() and not (output / "report.html").exists()
    assert (output / "gates" / "one" / "report.html").exists()
    assert find_verdict(location, copy) is None


def test_a_report_of_someone_else_is_not_overwritten(source, output):
    run_split(source, output, KEYED)
    (output / "report.html").write_text("mine")
    with pytest.raises(es.InputError, match="not written by evensplit"):
        run_check(output, DEFAULT)
    assert (output / "report.html").read_text() == "mine"


@pytest.mark.parametrize("harm", ["leak", "loss"])
def test_the_check_reads_the_folders_and_not_the_manifest(source, output, harm):
    run_split(source, output, SplitOptions(key="row", validation_size=0.1))
    if harm == "leak":
        pd.read_parquet(output / "test")[:5].to_parquet(output / "train" / "more.parquet")
    else:
        shutil.rmtree(output / "validation")
    assert run_check(output, DEFAULT)["questions"]["sound"]["status"] == "failed"


@pytest.mark.parametrize("roles", [{"independent": True}, {"time": "day"}])
def test_a_null_is_not_taken_for_the_first_fold_or_side(tmp_path, output, roles):
    admissions().to_parquet(tmp_path / "t.parquet")
    run_folds(tmp_path / "t.parquet", output, FoldOptions(key="row", n_splits=3, **roles))
    (part,) = (output / "rows").iterdir()
    rows = pd.read_parquet(part)
    mark = rows.columns[-1]
    rows.assign(**{mark: rows[mark].astype("Int32").mask(rows[mark] == 0)}).to_parquet(part)
    assert run_check(output, DEFAULT)["questions"]["sound"]["status"] == "failed"


def test_a_damaged_part_is_named(source, output):
    run_split(source, output, KEYED)
    (part,) = (output / "test").iterdir()
    part.write_bytes(part.read_bytes()[:100])
    with pytest.raises(es.InputError, match=f"{part.name} is damaged"):
        run_check(output, DEFAULT)


@pytest.mark.parametrize("roles", [{"groups": "patient", "ignore": "day"}, {"time": "day"}])
def test_stored_folds_are_checked(tmp_path, output, roles, cluster_address):
    admissions().to_parquet(tmp_path / "t.parquet")
    run_folds(tmp_path / "t.parquet", output, FoldOptions(key="row", n_splits=3, **roles))
    summary = run_check(output, DEFAULT, scheduler=cluster_address)
    assert summary["passed"] and summary["questions"]["sound"]["status"] == "passed"


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_a_cut_by_time_that_purged_nothing(tmp_path, output, format):
    admissions().to_parquet(tmp_path / "t.parquet")
    options, writing = SplitOptions(key="row", time="day"), WriteOptions(format=format)
    run_split(tmp_path / "t.parquet", output, options, writing=writing)
    assert run_check(output, DEFAULT, baseline=output)["questions"]["sound"]["status"] == "passed"


def test_a_stored_selection_is_checked(source, output):
    run_select(source, output, 100, CutOptions(key="row", method="herding"))
    assert run_check(output, DEFAULT)["imbalance"] < 1


def test_new_rows_are_compared_with_the_baseline_and_a_change_can_be_accepted(tmp_path):
    old, new = visits(4000), visits(600, seed=1, first=4000)
    first = stored(tmp_path, "first", old)
    assert run_check(first, DEFAULT, first_run=True)["status"] == "inconclusive"
    past = {"baseline": first, "history": {"first": find_verdict(first)}}
    clean = stored(tmp_path, "clean", pd.concat([old, new]))
    assert run_check(clean, DEFAULT, **past)["status"] == "passed"
    broken = stored(tmp_path, "broken", pd.concat([old, new.assign(x=new["x"] + 3)]))
    summary = run_check(broken, DEFAULT, **past)
    assert summary["stops"] and "'x'" in summary["findings"][0]
    assert run_check(broken, DEFAULT, **past, accept=True)["passed"]
    assert find_verdict(broken)["accepted"]


def test_rows_after_the_baselines_as_of_are_new(tmp_path):
    table = admissions(6000).drop(columns="patient")
    table.loc[table["day"] > "2024-07-01", "x"] += 3
    early, late = (
        stored(tmp_path, name, table, SplitOptions(key="row", time="day", as_of=as_of))
        for name, as_of in (("early", "2024-07-01"), ("late", "2024-07-10"))
    )
    assert run_check(late, DEFAULT, baseline=early)["questions"]["changed"]["status"] == "failed"
    new = table["day"].between("2024-07-02", "2024-07-10").sum()
    assert find_verdict(late)["verdict"]["changed"]["rows"][1] == new
