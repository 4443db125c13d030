"""CSV and TSV files, converted once into Arrow files, a batch of rows at a time."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial, reduce
from tempfile import TemporaryDirectory
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from evensplit.ahead import run_ahead
from evensplit.engine.runner import Runner
from evensplit.engine.table import Table
from evensplit.errors import EvensplitWarning, InputError, suggestion
from evensplit.storage.cells import TYPES, Reading, Rules, Tally, read_cells
from evensplit.storage.dialect import unnamed
from evensplit.storage.doubts import settle
from evensplit.storage.fields import read_fields
from evensplit.storage.files import SourceFile
from evensplit.storage.location import Location, as_location
from evensplit.storage.objects import open_to_read, open_to_write
from evensplit.storage.parquet import Footer, Piece, assemble
from evensplit.storage.schemas import require_same_columns
from evensplit.structs import struct

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_WAITING_BATCHES = 4


@struct
class _Batch:
    file: SourceFile
    """The text file that it came from, but with the location of its Arrow file."""
    footer: Footer
    tallies: Mapping[str, Tally]
    empty_rows: int
    ends_in_total: bool


class _Converted(Piece):
    """A batch, or a slice of one whose rows proved far longer than the file's first."""

    def stored(self, columns: list[str]) -> pa.Table:
        with open_to_read(self.location) as stream:
            places = [*map(pa.ipc.open_file(stream).schema.get_field_index, columns)]
            options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=places)
            batch = pa.ipc.open_file(stream, options=options).read_all()
        return batch.slice(self.within or 0, self.rows)


@contextmanager
def text_table(
    runner: Runner,
    source: Location,
    files: Sequence[SourceFile],
    rules: Rules,
    scratch: Location | None,
) -> Iterator[Table]:
    with _folder_in(scratch) as folder:
        convert = partial(_convert, rules, folder)
        first = runner.compute(runner.map(partial(convert, {}), files), "Reading text")
        converted = {file: batches for file, batches in zip(files, first, strict=True) if batches}
        readings = _settle_columns(source, converted, rules)
        # Each batch was read as its own cells suggested, which the whole table may overrule.
        again = [file for file, batches in converted.items() if _is_overruled(batches, readings)]
        redone = runner.compute(runner.map(partial(convert, readings), again), "Reading text again")
        converted.update(zip(again, redone, strict=True))
        schema = pa.schema({name: TYPES[reading] for name, reading in readings.items()})
        stored = [(batch.file, batch.footer) for each in converted.values() for batch in each]
        yield assemble(schema, stored, _Converted)


@contextmanager
def _folder_in(scratch: Location | None) -> Iterator[Location]:
    if scratch is None:
        with TemporaryDirectory(prefix="evensplit-") as temporary:
            yield as_location(temporary)
        return
    folder = scratch / f"_text-{uuid4().hex}"
    if folder.is_local:
        folder.fs.makedirs(folder.path)
    try:
        yield folder
    finally:
        with suppress(FileNotFoundError):
            folder.fs.invalidate_cache()
            folder.fs.rm(folder.path, recursive=True)


def _settle_columns(
    source: Location, converted: Mapping[SourceFile, Sequence[_Batch]], rules: Rules
) -> dict[str, Reading]:
    batches = [batch for each in converted.values() for batch in each]
    if not any(batch.footer.rows for batch in batches):
        raise InputError(f"{source} has no rows. It needs a header line, and data below that.")
    require_same_columns({file.location: list(own[0].tallies) for file, own in converted.items()})
    names = list(batches[0].tallies)
    for name in rules.options.text_columns or ():
        if name not in names:
            raise InputError(f"text_columns={name!r} is not in {source}. {suggestion(name, names)}")
    if empty := sum(batch.empty_rows for batch in batches):
        message = f"{source}: rows without any value were read as blank lines ({empty:,})."
        warnings.warn(message, EvensplitWarning, stacklevel=2)
    for file in (file for file, own in converted.items() if own[-1].ends_in_total):
        message = f"{file.location} seems to end in a row of totals. It is split like any other."
        warnings.warn(message, EvensplitWarning, stacklevel=2)
    readings = {}
    for at, name in enumerate(names):
        reading = settle(name, Tally.merge([batch.tallies[name] for batch in batches]), rules)
        if reading is not Reading.NOTHING or name != unnamed(at):  # A trailing separator.
            readings[name] = reading
    return readings


def _is_overruled(batches: Sequence[_Batch], readings: Mapping[str, Reading]) -> bool:
    return any(
        batch.tallies[name].reading not in (reading, Reading.NOTHING)
        for batch in batches
        for name, reading in readings.items()
    )


def _convert(
    rules: Rules, folder: Location, readings: Mapping[str, Reading], file: SourceFile
) -> list[_Batch]:
    def steps() -> Iterator[Callable[[], _Batch]]:
        above = 0
        for rows in read_fields(file.location, rules.options):
            yield partial(_convert_batch, rules, folder, readings, file, rows, above)
            above += len(rows)

    # DuckDB parses on this thread, in bursts, while the helper types and writes.
    return list(run_ahead(steps(), _WAITING_BATCHES))


def _convert_batch(
    rules: Rules,
    folder: Location,
    readings: Mapping[str, Reading],
    file: SourceFile,
    rows: pa.RecordBatch,
    above: int,
) -> _Batch:
    read = {
        name: read_cells(name, rows[name], rules, str(file.location), above, readings.get(name))
        for name in rows.schema.names
    }
    table = pa.table({name: values for name, (values, _) in read.items()})
    if all(cells.null_count for cells in rows.columns):
        table = table.filter(reduce(pc.or_, map(pc.is_valid, rows.columns)))
    target = folder / f"{uuid4().hex}.arrow"
    with open_to_write(target) as sink, pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    footer = Footer(table.schema, [(len(table), table.nbytes)], set(), {})
    tallies = {name: tally for name, (_, tally) in read.items()}
    oddities = len(rows) - len(table), _ends_in_total(rows.column(0))
    return _Batch(replace(file, location=target), footer, tallies, *oddities)


def _ends_in_total(cells: pa.Array) -> bool:
    last = cells[-1].as_py() or ""
    return bool(_TOTAL.fullmatch(last.strip())) and pc.equal(cells, cells[-1]).true_count == 1
