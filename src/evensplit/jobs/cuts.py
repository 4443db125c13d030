"""Splits, folds and selections, from a source to a published output."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from evensplit.api.cuts import make_folds, make_selection, make_split
from evensplit.api.inputs import prepare
from evensplit.errors import EvensplitError, EvensplitWarning, InputError
from evensplit.jobs.summaries import summarise_cut
from evensplit.jobs.tables import Output, Tables, find_rows, without_row_labels
from evensplit.result.split import Folds, Split
from evensplit.spec.choice import plain
from evensplit.spec.options import CutOptions, FoldOptions, SplitOptions
from evensplit.spec.reading import ReadOptions
from evensplit.spec.writing import WriteOptions
from evensplit.storage import publishing
from evensplit.storage.location import Location, as_location
from evensplit.storage.manifest import Manifest, fingerprint_of
from evensplit.storage.outputs import stage, stored_result
from evensplit.storage.parts import FOLDERS, stored_schema
from evensplit.storage.sources import Source
from evensplit.structs import struct
from evensplit.version import __version__


def run_split(
    source: str | Location, output: str | Location, options: SplitOptions, **settings: Any
) -> dict[str, Any]:
    """Split `source` into `output`, and return a summary. `settings` are those of `_run`."""
    return _run(make_split, {"kind": "split"}, source, output, options, **settings)


def run_folds(
    source: str | Location, output: str | Location, options: FoldOptions, **settings: Any
) -> dict[str, Any]:
    return _run(make_folds, {"kind": "folds"}, source, output, options, **settings)


def run_select(
    source: str | Location, output: str | Location, n: Any, options: CutOptions, **settings: Any
) -> dict[str, Any]:
    def select(table: Any, options: CutOptions, scheduler: Any) -> Split:
        return make_selection(table, n, options, scheduler)

    return _run(select, {"kind": "selection", "n": plain(n)}, source, output, options, **settings)


def _run(
    make: Callable[[Any, Any, Any], Split | Folds],
    task: Mapping[str, Any],
    source: str | Location,
    output: str | Location,
    options: CutOptions,
    *,
    reading: ReadOptions | None = None,
    writing: WriteOptions | None = None,
    scheduler: Any = None,
    notes: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """`options.previous` and `.reference` are locations. `notes` go into the manifest."""
    job = _Job(
        make,
        task,
        find_rows(source),
        None if options.reference is None else find_rows(options.reference),
        None if options.previous is None else Output.at(options.previous),
        replace(options, previous=None, reference=None),
        reading or ReadOptions(),
        writing or WriteOptions(),
        notes or {},
    )
    location, fingerprint = as_location(output), fingerprint_of(job.fingerprints())
    for rows in filter(None, (job.source, job.reference)):
        _refuse_overlap(rows, location)
    manifest = publishing.finished(location, fingerprint)
    reused = manifest is not None
    if manifest is None:
        with publishing.attempting(location, fingerprint) as attempt:
            manifest = _attempt(job, attempt, scheduler, fingerprint)
        reused = manifest.attempt != attempt.name
    with suppress(OSError):  # The output stands, even if its surroundings cannot be tidied.
        publishing.sweep(location, fingerprint)
    return summarise_cut(location, manifest, reused)


@struct
class _Job:
    make: Callable[[Any, Any, Any], Split | Folds]
    task: Mapping[str, Any]
    source: Source | Output
    reference: Source | Output | None
    previous: Output | None
    options: CutOptions
    reading: ReadOptions
    writing: WriteOptions
    notes: Mapping[str, Any]

    @property
    def inputs(self) -> dict[str, Source | Output]:
        named = {"source": self.source, "reference": self.reference, "previous": self.previous}
        return {name: rows for name, rows in named.items() if rows}

    def fingerprints(self) -> dict[str, str]:
        inputs = [
            (name, str(rows.location), rows.fingerprint) for name, rows in self.inputs.items()
        ]
        options = [self.task, self.options.to_json(), self.reading.to_json(), self.writing.format]
        return {"input": fingerprint_of(inputs), "options": fingerprint_of([__version__, *options])}

    def stage(self, attempt: publishing.Attempt, scheduler: Any) -> Manifest:
        inputs, format = list(self.inputs.values()), self.writing.format
        with (
            _collecting_warnings() as said,
            Tables(scheduler, inputs, self.options, self.reading, attempt.staging) as tables,
        ):
            table = tables.open_whole(self.source)
            schema = stored_schema(table.schema, prepare(table, self.options).roles.drop, format)
            result = self.make(without_row_labels(table), self._opened(tables), tables.runner)
            written = stage(tables.runner, attempt, table, result, schema, format)
        return Manifest(
            fingerprints=self.fingerprints(),
            inputs={name: str(rows.location) for name, rows in self.inputs.items()},
            notes=plain(self.notes),
            record=result.record | {"warnings": [*dict.fromkeys(said + result.record["warnings"])]},
            **written,
        )

    def _opened(self, tables: Tables) -> CutOptions:
        earlier = self.previous
        return replace(
            self.options,
            reference=self.reference and tables.open(self.reference),
            previous=earlier and stored_result(tables.runner, earlier.location, earlier.manifest),
        )


@contextmanager
def _collecting_warnings() -> Iterator[list[str]]:
    """Our own warnings belong in the record, where a retry that reuses the output finds them."""
    said: list[str] = []
    show = warnings.showwarning

    def collect(message: Any, category: type[Warning], *rest: Any, **more: Any) -> None:
        if category is EvensplitWarning:
            said.append(str(message))
        else:
            show(message, category, *rest, **more)

    with warnings.catch_warnings(action="always", category=EvensplitWarning):
        warnings.showwarning = collect
        yield said


def _attempt(job: _Job, attempt: publishing.Attempt, scheduler: Any, fingerprint: str) -> Manifest:
    publishing.refuse_foreign_files(attempt.output, FOLDERS[job.task["kind"]])
    try:
        return publishing.publish(attempt, job.stage(attempt, scheduler))
    except (OSError, EvensplitError):
        manifest = publishing.finished_by_another(attempt, fingerprint)
        if manifest is None:
            raise
        return manifest


def _refuse_overlap(rows: Source | Output, output: Location) -> None:
    if rows.location.fs.protocol != output.fs.protocol:
        return
    if _real(output).is_relative_to(_real(rows.location)):
        raise InputError(
            f"The output {output} is, or lies in, {rows.location}, whose next reader would take "
            "the result for more rows. Choose an output beside it."
        )
    own = [_real(output) / name for names in FOLDERS.values() for name in names]
    own += [_real(output) / "validation", _real(output) / "purged"]
    folders = {file.location.parent for file in rows.files} if isinstance(rows, Source) else ()
    for folder in folders:
        if any(map(_real(folder).is_relative_to, own)):
            raise InputError(
                f"The rows come from {folder}, a folder that the output {output} would replace. "
                "Choose another output."
            )


def _real(location: Location) -> PurePosixPath:
    return PurePosixPath(Path(location.path).resolve() if location.is_local else location.path)
