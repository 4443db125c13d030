"""Parquet files as partitions of bounded size, which workers read for themselves."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evensplit.encoding.buffers import from_numpy
from evensplit.engine.runner import Runner
from evensplit.engine.table import Table
from evensplit.errors import InputError
from evensplit.storage.files import SourceChanged, SourceFile, key_columns
from evensplit.storage.location import Location
from evensplit.storage.objects import open_to_read
from evensplit.storage.schemas import unify
from evensplit.structs import struct

PARTITION_ROWS = 2**20
PARTITION_BYTES = 100 * 2**20
_PARTITION_FILES = 64
_SMALLEST_LOAD = 1 / 16
_LARGEST_LOAD = 2
"""Of one row group or slice, since each slice decodes the rows before it."""
_WANTED_PARTITIONS = 8


@struct
class Footer:
    schema: pa.Schema
    groups: Sequence[tuple[int, int]]
    """The rows and the bytes in memory of each row group."""
    blank: set[str]
    """Columns that hold only nulls."""
    counters: Mapping[str, tuple[int, int]]
    """The start and step of a named pandas index that is stored as a range."""

    @property
    def rows(self) -> int:
        return sum(rows for rows, _ in self.groups)


@struct
class Piece:
    """Consecutive rows of one file."""

    location: Location
    file_rows: int
    groups: range
    start: int
    """The place of its first row in the file."""
    rows: int
    within: int | None
    """If it is only a part of one row group: the place of its first row in that."""
    keys: Mapping[str, pa.Scalar]
    counters: Mapping[str, tuple[int, int]]

    def read(self, schema: pa.Schema) -> list[pa.ChunkedArray]:
        made = {
            name: pa.repeat(key, self.rows)
            for name, key in self.keys.items()
            if name in schema.names
        }
        for name, (first, step) in self.counters.items():
            made[name] = from_numpy(first + step * np.arange(self.start, self.start + self.rows))
        found = self.stored([name for name in schema.names if name not in made])
        with _refusing_damage(self.location):
            return [
                _as_type(made[field.name] if field.name in made else found[field.name], field.type)
                for field in schema
            ]

    def stored(self, columns: list[str]) -> pa.Table:
        with _opened(self.location) as file:
            if file.metadata.num_rows != self.file_rows:
                raise SourceChanged(f"{self.location} changed while it was being read. Run again.")
            return self._from(file, columns) if columns else pa.table({})

    def _from(self, file: pq.ParquetFile, columns: list[str]) -> pa.Table:
        if self.within is None:
            return file.read_row_groups(self.groups, columns, use_threads=False)
        # The rows above must be decoded too, which is quicker one column at a time.
        return pa.table({name: self._slice_of(file, name, self.within) for name in columns})

    def _slice_of(self, file: pq.ParquetFile, column: str, start: int) -> pa.ChunkedArray:
        kept, at = [], -start
        for batch in file.iter_batches(self.rows, self.groups, [column], use_threads=False):
            if at + len(batch) > 0:
                kept.append(batch[max(-at, 0) : self.rows - at])
            if (at := at + len(batch)) >= self.rows:
                break
        return pa.Table.from_batches(kept)[column]


def _as_type(column: Any, type: pa.DataType) -> Any:
    if column.type == type:
        return column
    return pa.nulls(len(column), type) if column.null_count == len(column) else column.cast(type)


@struct
class ParquetPartition:
    schema: pa.Schema
    pieces: Sequence[Piece]

    def read(self, columns: Sequence[str]) -> pa.Table:
        if not columns:
            return pa.table({"": pa.nulls(sum(piece.rows for piece in self.pieces))}).select([])
        schema = pa.schema([self.schema.field(name) for name in columns], self.schema.metadata)
        return pa.concat_tables(
            [pa.Table.from_arrays(piece.read(schema), schema=schema) for piece in self.pieces]
        )


@contextmanager
def _opened(location: Location) -> Iterator[pq.ParquetFile]:
    local = location.is_local
    with open_to_read(location) as stream, _refusing_damage(location):
        yield pq.ParquetFile(stream, pre_buffer=not local, buffer_size=2**20 * local)


@contextmanager
def _refusing_damage(location: Location) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        # Arrow reports damaged pages as a bare OSError; the system's own carry a number.
        if isinstance(error, OSError) and (error.errno or type(error) is not OSError):
            raise
        raise InputError(
            f"{location} is cut short, damaged or not Parquet. Write it again. "
            f"The reader said: {str(error).strip()}"
        ) from error


def read_footers(locations: Sequence[Location]) -> list[Footer]:
    return [_read_footer(location) for location in locations]


def _read_footer(location: Location) -> Footer:
    with _opened(location) as file:
        schema, metadata = file.schema_arrow, file.metadata
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    leaves = {metadata.schema.column(at).path: at for at in range(metadata.num_columns)}
    blank = {
        name
        for name in leaves.keys() & schema.names
        if all(_is_blank(group.column(leaves[name])) for group in groups)
    }
    counters = {
        str(index["name"]): (index["start"], index["step"])
        for index in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(index, dict)
        and index["name"] not in (None, *schema.names)
        and len(range(index["start"], index["stop"], index["step"])) == metadata.num_rows
    }
    for name in counters:
        schema = schema.append(pa.field(name, pa.int64()))
    return Footer(schema, [(group.num_rows, _bytes_of(group)) for group in groups], blank, counters)


def _is_blank(chunk: Any) -> bool:
    return chunk.is_stats_set and chunk.statistics.null_count == chunk.num_values  # type: ignore[no-any-return]


def _bytes_of(group: Any) -> int:
    """Dictionary-coded values take more room in memory than in the file."""
    values = sum(group.column(at).num_values for at in range(group.num_columns))
    return int(max(group.total_byte_size, 8 * values))


def parquet_table(runner: Runner, source: Location, files: Sequence[SourceFile]) -> Table:
    starts = range(0, len(files), _PARTITION_FILES)
    batches = [[file.location for file in files[at : at + _PARTITION_FILES]] for at in starts]
    runner = runner if len(batches) > 1 else Runner()  # Sooner than Dask has loaded.
    read = runner.compute(runner.map(read_footers, batches), "Listing row groups")
    footers = [footer for batch in read for footer in batch]
    filled = [(file, footer) for file, footer in zip(files, footers, strict=True) if footer.rows]
    if not filled:
        raise InputError(f"{source} has no rows.")
    schema = unify(
        {file.location: footer.schema for file, footer in filled},
        {file.location: footer.blank for file, footer in filled},
    )
    return assemble(schema, filled)


def assemble(
    schema: pa.Schema, files: Sequence[tuple[SourceFile, Footer]], kind: type[Piece] = Piece
) -> Table:
    """The table of files that can all be read as `schema`, with their Hive keys."""
    keys = key_columns([file for file, _ in files])
    keys = keys.select([name for name in keys.column_names if name not in schema.names])
    schema = pa.schema([*schema, *keys.schema], schema.metadata)
    pieces = [
        loaded
        for at, (file, footer) in enumerate(files)
        for loaded in _pieces(
            kind, file, footer, {name: keys[name][at] for name in keys.column_names}
        )
    ]
    partitions = [ParquetPartition(schema, run) for run in _runs(pieces)]
    return Table(schema, partitions, sum(piece.rows for piece, _ in pieces) * len(schema))


def _pieces(
    kind: type[Piece], file: SourceFile, footer: Footer, keys: Mapping[str, pa.Scalar]
) -> Iterator[tuple[Piece, float]]:
    """Each row group with its load, where 1 fills a partition. A huge one comes in slices."""
    start, file_rows = 0, footer.rows
    for at, (rows, size) in enumerate(footer.groups):
        load = max(rows / PARTITION_ROWS, size / PARTITION_BYTES)
        step = ceil(rows / ceil(load / _LARGEST_LOAD)) if rows else 0
        for first in range(0, rows, step or 1):
            count, within = min(step, rows - first), first if step < rows else None
            place = range(at, at + 1), start + first, count, within
            yield (
                kind(file.location, file_rows, *place, keys, footer.counters),
                load * count / rows,
            )
        start += rows


def _runs(pieces: Sequence[tuple[Piece, float]]) -> Iterator[list[Piece]]:
    """A middling table gets several partitions too, so that every core has work."""
    limit = min(max(sum(load for _, load in pieces) / _WANTED_PARTITIONS, _SMALLEST_LOAD), 1)
    run: list[Piece] = []
    filled = 0.0
    for piece, load in pieces:
        if run and (filled + load > limit or len(run) == _PARTITION_FILES):
            yield run
            run, filled = [], 0.0
        filled += load
        last = run[-1] if run else None
        if last and last.location == piece.location and last.within is piece.within is None:
            groups = range(last.groups.start, piece.groups.stop)
            run[-1] = replace(last, groups=groups, rows=last.rows + piece.rows)
        else:
            run.append(piece)
    yield run
