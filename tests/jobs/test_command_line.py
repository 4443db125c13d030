import json
import os
import pty
import signal
import subprocess
import sys
import warnings
from contextlib import suppress
from dataclasses import fields
from types import SimpleNamespace

import pandas as pd
import pytest

import evensplit as es
from evensplit.cli import run as run_command
from evensplit.spec.options import CheckOptions, FoldOptions, Form, SplitOptions
from evensplit.spec.text import read_option
from tests.jobs.tables import admissions, names, sides, visits

PROCESS = [sys.executable, "-m", "evensplit"]


@pytest.fixture
def evensplit(monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["evensplit", *map(str, words)])
        status = run_command()
        out, err = capsys.readouterr()
        assert "Traceback" not in err, err
        return SimpleNamespace(status=status, out=out, err=err)

    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


def imported_by(*words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PROCESS[1:], *words], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_a_process_leaves_with_its_status_its_output_and_no_files(tmp_path):
    visits().to_csv(tmp_path / "t.csv", index=False)
    (scratch := tmp_path / "scratch").mkdir()

    def process(*words):
        buffered = os.environ | {"TMPDIR": str(scratch), "PYTHONUNBUFFERED": ""}
        return subprocess.run([*PROCESS, *words], capture_output=True, cwd=tmp_path, env=buffered)

    done = process("split", "t.csv", "out", "--key=row", "--json")
    assert (done.returncode, json.loads(done.stdout)["rows"]) == (0, len(visits()))
    failed = process("check", "out", "--max-imbalance=0.0001", "--json")
    assert (failed.returncode, json.loads(failed.stdout)["status"]) == (1, "failed")
    refused = process("split", "absent.csv", "other")
    assert (refused.returncode, b"absent.csv" in refused.stderr) == (2, True)
    assert not list(scratch.iterdir())


def test_help_imports_nothing_heavy():
    assert not imported_by("split", "--help") & {"numpy", "pandas", "pyarrow", "fsspec", "numba"}


def test_a_small_split_imports_only_what_it_needs(source, output):
    heavy = {"dask", "distributed", "sklearn", "matplotlib", "duckdb", "airflow", "scipy.stats"}
    assert not imported_by("split", source, output, "--key", "row") & heavy


def test_a_warm_process_loads_neither_pandas_nor_the_compiler(tmp_path):
    source = tmp_path / "large.parquet"
    table = visits(30_000)
    table["at"] = pd.date_range("2024", periods=len(table), freq="min")
    table.to_parquet(source)
    table.assign(gappy=table.index.where(table.index > 0)).to_csv(
        tmp_path / "t.csv", na_rep="NA", index=False
    )

    def imported(name):
        by_time = imported_by("split", source, tmp_path / f"{name}-time", "--time=at", "--gap=1d")
        split = imported_by("split", source, tmp_path / name, "--key=row", "--independent")
        text = imported_by("split", tmp_path / "t.csv", tmp_path / f"{name}-csv", "--time=at")
        return by_time | split | text | imported_by("check", tmp_path / name, "--warn-only")

    imported("compiling")
    assert not imported("warm") & {"pandas", "scipy.linalg", "numba.np.arraymath"}


def test_plain_numbers_by_chance_load_least(tmp_path):
    source = tmp_path / "numbers.parquet"
    pd.DataFrame({"x": range(1000)}).div(7).to_parquet(source)
    imported_by("split", source, tmp_path / "compiling", "--method=random")
    imported = imported_by("split", source, tmp_path / "warm", "--method=random")
    assert not imported & {"pyarrow.compute", "numba.cpython.unicode", "evensplit.quality"}


@pytest.mark.parametrize(
    ("command", "kind"), [("split", SplitOptions), ("folds", FoldOptions), ("check", CheckOptions)]
)
def test_every_option_is_offered(evensplit, command, kind):
    shown = evensplit(command, "--help").out
    assert [f.name for f in fields(kind) if f"--{f.name.replace('_', '-')}" not in shown] == []


@pytest.mark.parametrize(
    ("form", "text", "value"),
    [
        (Form.NUMBER, "100", 100),
        (Form.NUMBER, "0.25", 0.25),
        (Form.NUMBER, "7d", "7d"),
        (Form.COLUMN, "a,b", "a,b"),
        (Form.COLUMNS, 'a, "b,c",007', ["a", "b,c", "007"]),
        (Form.LIMITS, "a=0.1,b=c=1", {"a": 0.1, "b=c": 1}),
        (Form.FLAG, "False", False),
    ],
)
def test_options_are_read_from_text(form, text, value):
    assert repr(read_option("option", form, text)) == repr(value)


def test_a_split_is_the_librarys(evensplit, tmp_path, output):
    table = admissions()
    table.to_csv(tmp_path / "t.csv", index=False)
    words = "--groups patient --ignore day --ignore row --test-size 150 --random-state 3"
    done = evensplit("split", tmp_path / "t.csv", output, *words.split(), "--stratify", "false")
    options = {"groups": "patient", "ignore": ["day", "row"], "test_size": 150, "random_state": 3}
    expected = es.split(table, **options, stratify=False)
    assert (done.status, done.err) == (0, "")
    assert str(expected).splitlines()[0] in done.out and str(output / "test") in done.out
    assert pd.read_parquet(output / "test")["row"].tolist() == expected.test.tolist()


def test_folds_and_selections_as_json(evensplit, source, tmp_path):
    folds = evensplit("folds", source, tmp_path / "f", "--key=row", "--n-splits=3", "--json")
    assert [fold["sizes"]["test"] for fold in json.loads(folds.out)["folds"]] == [200] * 3
    chosen = evensplit("select", source, tmp_path / "s", "--key=row", "--n=40", "--json")
    assert len(pd.read_parquet(json.loads(chosen.out)["selected"])) == 40


def test_csv_parts(evensplit, source, output):
    assert evensplit("split", source, output, "--key=row", "--format=csv").status == 0
    test = pd.concat(pd.read_csv(part) for part in output.glob("test/*.csv"))
    expected = es.split(visits(), key="row").take(visits())[1]
    pd.testing.assert_frame_equal(test, expected.reset_index(drop=True))


def test_the_exit_status_of_a_check(evensplit, source, output):
    evensplit("split", source, output, "--key=row")
    passed = evensplit("check", output)
    assert passed.status == 0 and str(output / "report.html") in passed.out
    failed = evensplit("check", output, "--max-imbalance=0.000001", "--json")
    assert (failed.status, json.loads(failed.out)["status"]) == (1, "failed")
    assert evensplit("check", output, "--max-imbalance=0.000001", "--warn-only").status == 0
    assert evensplit("check", output, "--history", output, "--baseline", output).status == 0


def test_checking_the_files_of_another_tool(evensplit, tmp_path):
    table, train, test = admissions(), tmp_path / "train.csv", tmp_path / "test.parquet"
    table[:450].drop(columns="day").to_csv(train, index=False)
    table[450:].drop(columns="day").to_parquet(test)
    assert evensplit("check", train, "--test", test, "--key=row", "--ignore=patient").status == 0
    assert names(tmp_path) == ["test.parquet", "train.csv"]
    leaky = evensplit(
        "check", train, "--test", test, "--groups=patient", "--report", tmp_path / "r"
    )
    assert leaky.status == 1 and "patient" in leaky.out
    assert names(tmp_path / "r") == ["report.html", "verdict.json"]


def test_checking_new_rows(evensplit, source, tmp_path):
    for shift, status in ((0, 0), (3, 1)):
        visits(seed=1, first=600).eval(f"x = x + {shift}").to_parquet(tmp_path / "new.parquet")
        done = evensplit("check", tmp_path / "new.parquet", "--reference", source, "--key=row")
        assert done.status == status
    words = ["--reference", source, "--key=row", "--accept-baseline"]
    assert evensplit("check", tmp_path / "new.parquet", *words).status == 0


def test_compare(evensplit, source):
    methods = "random,support_points(kappa=100, max_iterations=5)"
    done = evensplit("compare", source, "--key=row", "--method", methods, "--json")
    summary = json.loads(done.out)
    assert len(summary["methods"]) == 2 and summary["best"].startswith("support_points")
    assert "random" in evensplit("compare", source, "--key=row", "--method=random").out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("split {folder}/none.csv {output}", "none.csv"),
        ("split {source} {output} --target wrad", "Did you mean 'ward'?"),
        ("split {source} {output} --target [/red]", "'[/red]' is not a column"),
        ("split {source} {output} --random-state many", "random_state='many'"),
        ("split {source} {output} --format xlsx", "format='xlsx'"),
        ("split {source} {output} --separator ;", "separator"),
        ("split {source} {output} --[/red]", "No such option"),
        ("split {source} {source}/out", "visits.parquet"),
        ("folds {source} {output} --groups ward", "n_splits=5"),
        ("select {source} {output} --n 601", "601"),
        ("check {source}", "not an output of evensplit"),
        ("check {output}", "out"),
        ("check {source} --validation {source}", "--test"),
        ("check {source} --column-limits x", "column=number"),
    ],
)
def test_refusals(evensplit, source, output, tmp_path, words, said):
    done = evensplit(*words.format(source=source, output=output, folder=tmp_path).split())
    assert (done.status, done.out) == (2, "")
    assert said in done.err
    assert names(tmp_path) == ["visits.parquet"]


def test_names_are_shown_as_they_are(evensplit, tmp_path):
    table = visits().replace({"ward": {"north": "[/bold]", "south": ":smile:"}})
    table.to_parquet(tmp_path / "t.parquet")
    done = evensplit(
        "split", tmp_path / "t.parquet", tmp_path / "[red]", "--target=ward", "--key=row"
    )
    assert all(text in done.out for text in ("[/bold]", ":smile:", "[red]"))


def test_a_scheduler_gives_the_same_rows(evensplit, source, tmp_path, cluster_address):
    evensplit("split", source, tmp_path / "here", "--key=row")
    evensplit("split", source, tmp_path / "there", "--key=row", "--scheduler", cluster_address)
    assert len(sides(tmp_path / "there")) == 600
    assert sides(tmp_path / "here") == sides(tmp_path / "there")


def test_local_workers_and_a_progress_bar_on_a_terminal(source, output):
    screen, terminal = pty.openpty()
    command = [*PROCESS, "split", source, output, "--key=row", "--workers=1", "--json"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as run:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # The terminal closes with the process.
            while more := os.read(screen, 4096):
                shown += more
        assert json.load(run.stdout)["sizes"]["test"] == 120
    os.close(screen)
    assert b"Writing" in shown
