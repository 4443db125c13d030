"""Start-up times, and every method, guard and check through each interface.

    python -m benchmarks.interfaces [--tasks ...] [--tables ...] [--rows ...] [--cap SECONDS]
                                    [--source csv] [--format csv]

Python is a warm call on a pandas frame, and "files" is pandas reading and writing that frame.
The command line is a whole process. The operator is its `execute` in a new process, which
includes loading the library but not Airflow's own start. The ratios are to Python plus files.
Each time is the shortest of three, unless the first takes over 2 s.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import numpy as np
import pandas as pd

from benchmarks.measuring import machine, timed
from evensplit.spec.methods import METHODS

ROLES = ("row", "customer", "moment", "label", "outcome")
"""Columns that a table has only for the tasks that name them."""
TASKS = {
    method.name: (
        "split",
        {"method": method.name} | ({"target": "outcome"} if method.needs_target else {}),
    )
    for method in METHODS
} | {
    "kappa": ("split", {"method": "support_points", "kappa": 1000}),
    "target": ("split", {"target": "outcome"}),
    "stratify": ("split", {"stratify": "label"}),
    "groups": ("split", {"groups": "customer"}),
    "time": ("split", {"time": "moment", "gap": "1d"}),
    "duplicates": ("split", {"duplicates": "together"}),
    "previous": ("previous", {"key": "row"}),
    "folds": ("folds", {"n_splits": 5}),
    "check": ("check", {}),
    "check_groups": ("check", {"groups": "customer"}),
    "check_time": ("check", {"time": "moment"}),
    "check_reference": ("reference", {}),
}
TABLES = ("narrow", "wide", "text", "duplicated")
REPEATS = 3
EVENSPLIT = [sys.executable, "-m", "evensplit"]


def read_table(path):
    return pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)


def write_table(table, path):
    return table.to_csv(path, index=False) if path.suffix == ".csv" else table.to_parquet(path)


def source_in(folder):
    return next(folder.glob("table.*"))


def make_table(shape, rows, roles=(), seed=0):
    rng = np.random.default_rng(seed)
    width = {"narrow": 10, "wide": 100, "text": 2, "duplicated": 10}[shape]
    table = pd.DataFrame(rng.standard_normal((rows, width))).add_prefix("x")
    if shape == "text":
        words = pd.Series([f"word{number}" for number in range(5000)])

        def draw(levels):
            return words.take(rng.integers(0, levels, rows)).reset_index(drop=True)

        table = table.assign(**{f"kind{levels}": draw(levels) for levels in (3, 10, 30, 100, 2000)})
        table["comment"] = "the " + draw(5000) + " and the " + draw(5000) + " met " + draw(5000)
    table["outcome"] = table["x0"] + table["x1"] ** 2 + rng.standard_normal(rows)
    table["label"] = table["outcome"] > 2
    if shape == "duplicated":
        table = table.take(rng.integers(0, rows // 10, rows)).reset_index(drop=True)
    table["row"] = np.arange(rows)
    table["customer"] = rng.integers(0, rows // 10, rows)
    if shape == "duplicated":  # Copies under different customers would join all into one group.
        table["customer"] = table.groupby("x0")["customer"].transform("first")
    table["moment"] = pd.Timestamp("2024") + pd.to_timedelta(
        rng.integers(0, 365 * 86_400, rows), "s"
    )
    return table.drop(columns=[name for name in ROLES if name not in roles])


def seconds_of(function, *arguments, repeats=REPEATS, **keywords):
    return timed(partial(function, *arguments, **keywords), repeats)[0]


def shortest(run):
    """`run` gives its seconds, or a word for why there are none."""
    first = run()
    if isinstance(first, str) or first > 2:
        return first
    return min(first, *(run() for _ in range(REPEATS - 1)))


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def through_python(kind, options, folder):
    import evensplit as es

    options.pop("format", None)

    def call_on(table):
        if kind == "reference":
            return partial(es.check, table, reference=earlier[: len(table)])
        if kind == "check":
            return partial(es.check, table, es.split(table, **options))
        if kind == "previous":
            previous = es.split(table[: len(table) * 9 // 10], **options)
            return partial(es.split, table, **options, previous=previous)
        return partial(getattr(es, kind), table, **options)

    table = read_table(source_in(folder))
    earlier = pd.read_parquet(folder / "earlier.parquet") if kind == "reference" else None
    call_on(table[:1000])()
    call = call_on(table)
    return shortest(lambda: seconds_of(call, repeats=1))


def through_files(kind, options, folder):
    table = read_table(source_in(folder))
    reading = seconds_of(read_table, source_in(folder))
    if kind in ("check", "reference"):
        return reading * (2 if kind == "reference" else 1)
    return reading + seconds_of(write_table, table, folder / f"copy.{options['format']}")


def through_operator(kind, options, folder):
    from airflow.sdk import DAG

    from evensplit.airflow import FoldOperator, QualityCheckOperator, SplitOperator

    source, output = str(source_in(folder)), str(folder / "runs")
    with DAG("benchmark"):
        if kind == "check":
            operator = QualityCheckOperator(
                task_id="t", split=str(folder / "stored"), warn_only=True
            )
        elif kind == "reference":
            earlier = {"reference": str(folder / "earlier.parquet"), "warn_only": True}
            operator = QualityCheckOperator(
                task_id="t", split={"rows": source}, output=output, **earlier
            )
        else:
            earlier = {"previous": str(folder / "stored")} if kind == "previous" else {}
            chosen = FoldOperator if kind == "folds" else SplitOperator
            operator = chosen(task_id="t", source=source, output=output, **options, **earlier)
    run = SimpleNamespace(
        run_id="run",
        run_type="manual",
        logical_date=datetime.now(UTC),
        conf={},
        triggering_user_name=None,
    )
    instance = SimpleNamespace(map_index=-1, xcom_push=lambda key, value: None)
    return seconds_of(operator.execute, {"dag_run": run, "ti": instance}, repeats=1)


def command_line(kind, options, folder):
    source, output = source_in(folder), folder / "output"
    if kind == "check":
        return ["check", folder / "stored", "--warn-only"]
    if kind == "reference":
        return ["check", source, "--reference", folder / "earlier.parquet", "--warn-only"]
    if kind == "previous":
        return ["split", source, output, "--previous", folder / "stored", *flags(options)]
    return [kind, source, output, *flags(options)]


def process(command, cap, environment=None):
    """(seconds, output), or a word for why there are none."""
    start = time.perf_counter()
    try:
        done = subprocess.run(
            command,
            capture_output=True,
            text=True,
            timeout=cap,
            env=os.environ | (environment or {}),
        )
    except subprocess.TimeoutExpired:
        return "over the cap", ""
    if done.returncode:
        reason = (done.stderr or done.stdout).strip().rpartition("\n")[2]
        print(f"    {reason[:200]}", file=sys.stderr)
        return "refused" if reason.startswith("evensplit") else "failed", ""
    return time.perf_counter() - start, done.stdout


def in_new_process(through, kind, options, folder, cap):
    order = json.dumps([through.__name__, kind, options, str(folder)])
    command = [sys.executable, "-m", "benchmarks.interfaces", "--through", order]
    outcome, output = process(command, cap, {"AIRFLOW_HOME": str(folder / "airflow")})
    return (
        outcome if isinstance(outcome, str) else float(output.rpartition("seconds=")[2].split()[0])
    )


def measure(task, shape, rows, folder, cap, source, format):
    kind, options = TASKS[task]
    table = make_table(shape, rows, options.values())
    write_table(table, folder / f"table.{source}")
    options = options | {"format": format}
    if kind == "reference":
        make_table(shape, rows, seed=1).to_parquet(folder / "earlier.parquet")
    if kind in ("check", "previous"):
        table[: rows * 9 // 10 if kind == "previous" else rows].to_parquet(folder / "old.parquet")
        process(
            [*EVENSPLIT, "split", folder / "old.parquet", folder / "stored", *flags(options)], cap
        )
    del table
    python = in_new_process(through_python, kind, options, folder, cap)
    if isinstance(python, str):
        return python
    files = in_new_process(through_files, kind, options, folder, cap)

    def afresh(run, *arguments):
        for output in ("output", "runs"):  # A finished output would be reused.
            shutil.rmtree(folder / output, ignore_errors=True)
        return run(*arguments)

    command = [*EVENSPLIT, *command_line(kind, options, folder)]
    others = [
        shortest(lambda: afresh(process, command, cap)[0]),
        shortest(lambda: afresh(in_new_process, through_operator, kind, options, folder, cap)),
    ]
    cells = [s if isinstance(s, str) else f"{s:.2f} ({s / (python + files):.1f}×)" for s in others]
    return f"{python:9.3f}{files:9.3f}{cells[0]:>18}{cells[1]:>18}"


def start_up(folder, cap):
    import evensplit as es

    def show(what, seconds):
        words = [each for each in seconds if isinstance(each, str)]
        print(f"{what:<58}{words[0] if words else f'{median(seconds):.3f} s'}", flush=True)

    show("evensplit --help", [process([*EVENSPLIT, "--help"], cap)[0] for _ in range(5)])
    table = make_table("narrow", 1000)
    table.to_parquet(folder / "t.parquet")
    table.to_csv(folder / "t.csv", index=False)
    cache = {"NUMBA_CACHE_DIR": str(folder / "cache")}

    def split(file, output):
        return process([*EVENSPLIT, "split", folder / file, folder / output], cap, cache)[0]

    show("Splitting 1,000 rows of CSV, with nothing compiled yet", [split("t.csv", "first")])
    for file in ("t.csv", "t.parquet"):
        show(f"Splitting {file} as a process", [split(file, f"{file}-{n}") for n in range(5)])
    code = (
        "import time; from airflow.sdk import DAG, BaseOperator; start = time.perf_counter();"
        "from evensplit.airflow import FoldOperator, QualityCheckOperator, SplitOperator;"
        "print(time.perf_counter() - start)"
    )
    home = {"AIRFLOW_HOME": str(folder / "airflow")}
    runs = [process([sys.executable, "-c", code], cap, home) for _ in range(3)]
    show("Importing the operators", [float(out.split()[-1]) if out else why for why, out in runs])
    show(
        "es.split of 1,000 × 10, warm", [seconds_of(es.split, table, repeats=1) for _ in range(21)]
    )
    table = make_table("narrow", 1000, ["outcome"])
    show(
        "With a target",
        [seconds_of(es.split, table, target="outcome", repeats=1) for _ in range(11)],
    )


def main():
    if sys.argv[1:2] == ["--through"]:
        name, kind, options, folder = json.loads(sys.argv[2])
        print(f"seconds={globals()[name](kind, options, Path(folder))}")
        return
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    tasks = ["start_up", *TASKS]
    parser.add_argument("--tasks", nargs="+", choices=tasks, default=tasks)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 1_000_000])
    parser.add_argument("--cap", type=float, default=60, help="seconds for each process")
    for name in ("--source", "--format"):
        parser.add_argument(name, choices=("parquet", "csv"), default="parquet")
    given = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        if "start_up" in given.tasks:
            start_up(Path(scratch), given.cap)
        cases = [
            (task, shape, rows)
            for rows in given.rows
            for shape in given.tables
            for task in given.tasks
            if task in TASKS
        ]
        if cases:
            print(f"\n{'seconds':<38}{'Python':>9}{'files':>9}{'command line':>18}{'operator':>18}")
        for task, shape, rows in cases:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            cells = measure(task, shape, rows, folder, given.cap, given.source, given.format)
            print(f"{task:<17}{shape:<11}{rows:>10,}{cells:>9}", flush=True)
            shutil.rmtree(folder)


if __name__ == "__main__":
    main()
