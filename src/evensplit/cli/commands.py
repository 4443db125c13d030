"""The five commands. Each reads its options, runs a job and shows the summary."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

from evensplit.cli.options import Command, chosen, taking
from evensplit.cli.terminal import progress_bar, show
from evensplit.errors import InputError
from evensplit.spec.cluster import ClusterOptions
from evensplit.spec.options import CheckOptions, CutOptions, FoldOptions, Form, SplitOptions
from evensplit.spec.reading import ReadOptions
from evensplit.spec.text import read_option
from evensplit.spec.writing import WriteOptions
from evensplit.version import __version__

GATE_FAILED = 1

_SOURCE = "SOURCE is Parquet or CSV: a file, a folder, a glob or a URL."
_FROM_AND_TO = f"{_SOURCE} OUTPUT is the folder to write."

_source, _output = click.argument("source"), click.argument("output")
_as_json = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")


def _location(*names: str, help: str, multiple: bool = False) -> Callable[..., Any]:
    return click.option(*names, metavar="LOCATION", help=help, multiple=multiple)


def _as_in_a_check(name: str) -> Callable[..., Any]:
    return click.option(f"--{name}", help=CheckOptions.__dataclass_fields__[name].metadata["help"])


@click.group(context_settings={"max_content_width": 100})
@click.version_option(__version__, message="evensplit %(version)s", help="Print the version.")
def app() -> None:
    """Train/test splits whose score can be trusted.

    Exit status: 0 done, 1 a gate failed, 2 refused or unable to finish.
    """


app.command_class = Command


@taking(SplitOptions, ReadOptions, WriteOptions, ClusterOptions)
@app.command(help=f"Cut a table into training and test rows.\n\n{_FROM_AND_TO}")
@_source
@_output
@_as_json
def split(source: str, output: str, as_json: bool, **given: Any) -> None:
    options = chosen(SplitOptions, given)
    from evensplit.jobs.cuts import run_split

    _cut(partial(run_split, source, output, options), given, as_json)


@taking(FoldOptions, ReadOptions, WriteOptions, ClusterOptions)
@app.command(help=f"Cut a table into folds for cross-validation.\n\n{_FROM_AND_TO}")
@_source
@_output
@_as_json
def folds(source: str, output: str, as_json: bool, **given: Any) -> None:
    options = chosen(FoldOptions, given)
    from evensplit.jobs.cuts import run_folds

    _cut(partial(run_folds, source, output, options), given, as_json)


@taking(CutOptions, ReadOptions, WriteOptions, ClusterOptions)
@app.command(help=f"Choose rows that stand for a table, or for a reference.\n\n{_FROM_AND_TO}")
@_source
@_output
@click.option("--n", required=True, metavar="COUNT", help="How many rows to select.")
@_as_json
def select(source: str, output: str, n: str, as_json: bool, **given: Any) -> None:
    options, count = chosen(CutOptions, given), read_option("n", Form.COUNT, n)
    from evensplit.jobs.cuts import run_select

    _cut(partial(run_select, source, output, count, options), given, as_json)


@taking(CheckOptions, ReadOptions, ClusterOptions)
@app.command()
@click.argument("rows", metavar="OUTPUT")
@_location("--test", help="The test rows of a split by another tool.")
@_location("--validation", help="Its validation rows.")
@_location("--baseline", help="The last accepted output. Rows new to it are compared with it.")
@_location("--history", help="An earlier, checked output. Repeat it, oldest first.", multiple=True)
@click.option(
    "--accept-baseline",
    "accept",
    is_flag=True,
    help="Take a change in the data as the new baseline.",
)
@_location("--report", help="A folder for the verdict and the report.")
@_as_json
def check(
    rows: str,
    test: str | None,
    validation: str | None,
    baseline: str | None,
    history: tuple[str, ...],
    accept: bool,
    report: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Judge a split, or new rows. Exits with 1 if the gate fails.

    OUTPUT is an output. Or training rows, with --test; or new rows, with --reference.
    """
    options = chosen(CheckOptions, given)
    if validation and not test:
        raise InputError("--validation goes with --test. Give the test rows too.")
    from evensplit.jobs import checks

    past = {"baseline": baseline, "history": checks.history_of(history), "accept": accept}
    with _settings(given) as settings:
        summary = checks.run_any_check(rows, test, validation, options, report, **settings, **past)
    show(summary, summary.pop("text"), as_json)
    if summary["stops"]:
        raise click.exceptions.Exit(GATE_FAILED)


@taking(SplitOptions, ReadOptions, ClusterOptions, without=("method", "previous"))
@app.command(help=f"Split a table by several methods, and score each. Writes nothing.\n\n{_SOURCE}")
@_source
@click.option(
    "--method",
    "--methods",
    "methods",
    multiple=True,
    metavar="A,B",
    help='Methods, such as random,herding or "support_points(kappa=1000)". Repeatable.',
)
@_as_in_a_check("kernel")
@_as_in_a_check("estimator")
@_as_json
def compare(
    source: str,
    methods: tuple[str, ...],
    kernel: str | None,
    estimator: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    options = chosen(SplitOptions, given)
    from evensplit.jobs.comparison import run_compare

    # A comma between brackets belongs to a method's options.
    names = [name.strip() for text in methods for name in re.split(r",(?![^(]*\))", text)]
    with _settings(given) as settings:
        summary = run_compare(source, names or None, options, kernel, estimator, **settings)
    show(summary, summary.pop("text"), as_json)


def _cut(job: Callable[..., dict[str, Any]], given: Mapping[str, Any], as_json: bool) -> None:
    from evensplit.storage.outputs import load

    with _settings(given) as settings:
        summary = job(writing=chosen(WriteOptions, given), **settings)
    show(summary, "" if as_json else str(load(summary["output"])), as_json)


@contextmanager
def _settings(given: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    from evensplit.engine.cluster import open_cluster

    reading, cluster = chosen(ReadOptions, given), chosen(ClusterOptions, given)
    with progress_bar() as progress:
        yield {"reading": reading, "scheduler": partial(open_cluster, cluster, progress=progress)}
