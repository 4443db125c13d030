"""Checks of stored rows. A failed gate is returned, not raised, so that it is stored first."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from evensplit.api.checks import check_folds, check_parts, check_rows
from evensplit.engine.checks.terms import Baseline
from evensplit.errors import InputError
from evensplit.jobs.summaries import outcome_of
from evensplit.jobs.tables import Output, Tables, find_rows, without_row_labels
from evensplit.report.page import render
from evensplit.result.verdict import Verdict
from evensplit.spec.options import CheckOptions
from evensplit.spec.reading import ReadOptions
from evensplit.storage.location import Location, as_location
from evensplit.storage.manifest import OWN, Manifest, find_manifest, is_output
from evensplit.storage.parts import ROWS
from evensplit.storage.publishing import PublishingError
from evensplit.storage.rows import parts_as_found, read_folds
from evensplit.storage.sources import Source
from evensplit.storage.verdicts import (
    REPORT,
    VERDICT,
    find_verdict,
    refuse_foreign_verdict,
    write_verdict,
)
from evensplit.structs import struct


@dataclass(frozen=True, kw_only=True)
class Past:
    """What earlier runs have left for a check to go by."""

    baseline: str | Location | None = None
    """The last accepted output. The rows that it has not seen are compared with it."""
    since: str | Location | None = None
    """An older output, from before an accepted change, whose rows no longer set the standard."""
    history: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """What `find_verdict` gave for earlier runs, by name, oldest first."""
    first_run: bool = False
    accept: bool = False
    """Take a change in the data as the new baseline."""


def run_check(
    output: str | Location,
    options: CheckOptions,
    *,
    reading: ReadOptions | None = None,
    scheduler: Any = None,
    copy_to: Location | None = None,
    run: str = "this run",
    **past: Any,
) -> dict[str, Any]:
    """Check an output, and leave the verdict and the report there. `past` is a `Past`'s fields."""
    stored, earlier = Output.at(output), _Earlier.find(options, Past(**past))
    folders = [stored.location, *filter(None, [copy_to])]
    for folder in folders:
        refuse_foreign_verdict(folder)
    manifest, options = stored.manifest, replace(options, reference=None)
    inputs, scratch = [stored, earlier.rows, earlier.since], stored.location / OWN
    with Tables(scheduler, inputs, options, reading or ReadOptions(), scratch) as tables:
        found, runner = parts_as_found(stored.location, manifest), tables.runner
        parts = {part: without_row_labels(tables.hold(table)) for part, table in found.items()}
        known: dict[str, Any] = {"record": manifest.record, "baseline": earlier.open(tables)}
        if ROWS in parts:
            ledgers = runner.map(partial(read_folds, manifest.fold_columns), parts[ROWS].partitions)
            verdict = check_folds(runner, parts[ROWS], ledgers, options, **known)
        else:
            verdict = check_parts(runner, parts, options, **known)
    if find_manifest(stored.location) != manifest:
        raise PublishingError(f"{stored.location} was superseded during its check. Check it again.")
    return {"output": str(stored.location)} | _store(verdict, manifest, folders, run)


def run_check_of_files(
    parts: Mapping[str, str | Location],
    options: CheckOptions,
    *,
    reading: ReadOptions | None = None,
    scheduler: Any = None,
    report: str | Location | None = None,
    run: str = "this run",
    **past: Any,
) -> dict[str, Any]:
    """Check the "train", "test" and "validation" files of any tool, or {"rows": new rows}.

    The verdict and the report are stored only if a folder is given as `report`.
    """
    folder = None if report is None else as_location(report)
    if folder:
        refuse_foreign_verdict(folder)
    found = {part: find_rows(where) for part, where in parts.items()}
    earlier = _Earlier.find(options, Past(**past))
    if ROWS in found and earlier.rows is None:
        raise InputError(
            f"{found[ROWS].location} is not an output of evensplit. To check it, give the test "
            "rows that go with it (test), or earlier rows to compare it with (reference)."
        )
    inputs, options = (
        [*found.values(), earlier.rows, earlier.since],
        replace(options, reference=None),
    )
    with Tables(scheduler, inputs, options, reading or ReadOptions(), folder) as tables:
        opened = {part: tables.open(rows) for part, rows in found.items()}
        baseline = earlier.open(tables)
        if ROWS in opened:
            verdict = check_rows(tables.runner, opened[ROWS], options, baseline=baseline)
        else:
            verdict = check_parts(tables.runner, opened, options, baseline=baseline)
    return {"output": None} | _store(verdict, None, [folder] if folder else [], run)


def run_any_check(
    rows: str,
    test: str | None,
    validation: str | None,
    options: CheckOptions,
    report: str | None,
    **settings: Any,
) -> dict[str, Any]:
    """`rows` are training rows if there is a `test`, else an output, else new rows."""
    if test is None and is_output(as_location(rows)):
        return run_check(rows, options, copy_to=as_location(report) if report else None, **settings)
    named = {"train": rows, "validation": validation, "test": test} if test else {ROWS: rows}
    parts = {part: where for part, where in named.items() if where}
    return run_check_of_files(parts, options, report=report, **settings)


def history_of(outputs: Iterable[str]) -> dict[str, dict[str, Any]]:
    history = {}
    for output in outputs:
        if (stored := find_verdict(as_location(output))) is None:
            raise InputError(f"history={output!r} has no verdict. Give an output that was checked.")
        history[output] = stored
    return history


@struct
class _Earlier:
    past: Past
    rows: Source | Output | None
    since: Output | None
    unseen_only: bool

    @classmethod
    def find(cls, options: CheckOptions, past: Past) -> "_Earlier":
        if options.reference is not None:  # It is named outright, so it outranks the baseline.
            return cls(past, find_rows(options.reference), None, unseen_only=False)
        if past.baseline is None:
            return cls(past, None, None, unseen_only=False)
        since = None if past.since is None else Output.at(past.since)
        return cls(past, find_rows(past.baseline), since, unseen_only=True)

    def open(self, tables: Tables) -> Baseline:
        history = self.past.history.items()
        return Baseline(
            reference=tables.open(self.rows) if self.rows else None,
            unseen_only=self.unseen_only,
            since=[tables.open(self.since)] if self.since else (),
            history={run: Verdict.from_json(stored["verdict"]) for run, stored in history},
            accept=self.past.accept,
            expected=self.past.first_run,
        )


def _store(
    verdict: Verdict, manifest: Manifest | None, folders: list[Location], run: str
) -> dict[str, Any]:
    outcome = outcome_of(verdict)
    summary = {"kind": "check", "verdict": None, "report": None, "text": str(verdict)} | outcome
    if not folders:
        return summary
    now = {"run": run, "imbalance": verdict.imbalance, "status": verdict.status}
    report = render(
        verdict, manifest.record if manifest else None, [*verdict.record["history"], now]
    )
    stored = outcome | {"verdict": verdict.to_json()}
    for folder in folders:
        write_verdict(folder, stored, report, of=manifest.attempt if manifest else None)
    return summary | {"verdict": str(folders[-1] / VERDICT), "report": str(folders[-1] / REPORT)}
