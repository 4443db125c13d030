"""Reading back the rows of an output, in the types that were written."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from evensplit.encoding.buffers import equals, to_numpy
from evensplit.engine.assignment import OUTSIDE
from evensplit.engine.exchange import Records
from evensplit.engine.frames import take_rows
from evensplit.engine.table import InMemory, Partition, Table
from evensplit.errors import InputError
from evensplit.spec.sides import Side
from evensplit.spec.writing import REASON_COLUMN
from evensplit.storage.location import Location
from evensplit.storage.manifest import Manifest
from evensplit.storage.objects import sizes_in
from evensplit.storage.parts import FOLD_TYPE, PREFIX, decode_schema, folders_of
from evensplit.structs import struct


@struct
class PartFile:
    file: Location
    schema: pa.Schema
    """With the columns that say where each row went."""
    format: str
    future: tuple[str, Any] | None = None
    """A column and its value in the rows to pass over."""

    def read(self, columns: Sequence[str]) -> pa.Table:
        if self.future is None:
            return self._read(list(columns) or self.schema.names[:1]).select(columns)
        name, value = self.future
        rows = self._read([*columns, name])
        return take_rows(rows, np.flatnonzero(~equals(rows[name], value))).select(columns)

    def _read(self, columns: list[str]) -> pa.Table:
        schema = pa.schema(map(self.schema.field, columns), self.schema.metadata)
        file = self.file
        try:
            with pa.OSFile(file.path) if file.is_local else file.fs.open(file.path) as stream:
                rows = (_read_csv if self.format == "csv" else _read_parquet)(stream, schema)
            return rows.select(columns).cast(schema)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, KeyError) as error:
            raise InputError(
                f"{file} is damaged, or lacks the columns that evensplit wrote ({error}). "
                "Remove it and run the job that wrote this output again."
            ) from None


def _read_parquet(stream: Any, schema: pa.Schema) -> pa.Table:
    return pq.ParquetFile(stream).read(schema.names, use_threads=False)


def _read_csv(stream: Any, schema: pa.Schema) -> pa.Table:
    """Text was quoted, so only a bare empty field is null. Nothing needs guessing."""
    decoded = {
        f.name: f.type.value_type if pa.types.is_dictionary(f.type) else f.type for f in schema
    }
    rows = pyarrow.csv.read_csv(
        stream,
        pyarrow.csv.ReadOptions(use_threads=False, block_size=2**26),
        pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=decoded,
            include_columns=schema.names,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    columns = [
        rows[f.name].dictionary_encode() if pa.types.is_dictionary(f.type) else rows[f.name]
        for f in schema
    ]
    return pa.table(columns, names=schema.names)


def listed_files(output: Location, manifest: Manifest, folder: str) -> list[PartFile]:
    return _part_files(output, manifest, folder, [file["name"] for file in manifest.parts[folder]])


def parts_as_found(output: Location, manifest: Manifest) -> dict[str, Table]:
    """What a reader of each folder would get, whatever the manifest lists."""
    schema, parts = decode_schema(manifest.schema), {}
    for part, folder in folders_of(manifest.record).items():
        names = sorted(name for name in sizes_in(output / folder) if name[0] not in "._")
        files = _part_files(output, manifest, folder, names)
        nothing = InMemory(pa.Table.from_batches([], _with_marks(manifest, folder)))
        parts[part] = Table(schema, files or [nothing], count_values(manifest))
    return parts


def rows_seen(output: Location, manifest: Manifest) -> Table:
    """Every row of an output, less those that lay after its `as_of`."""
    futures = {REASON_COLUMN: Side.AS_OF.label, f"{PREFIX}side_0": int(Side.AS_OF)}
    files = [
        replace(file, future=next((f for f in futures.items() if f[0] in file.schema.names), None))
        for folder in manifest.parts
        for file in listed_files(output, manifest, folder)
    ]
    return Table(decode_schema(manifest.schema), files, count_values(manifest))


def count_values(manifest: Manifest) -> int:
    widths = [getattr(field.type, "list_size", 1) for field in decode_schema(manifest.schema)]
    return int(manifest.record["rows"] * sum(widths))


def read_folds(names: Sequence[str], partition: Partition) -> Records:
    """The columns of `Manifest.fold_columns`, as a ledger."""
    rows = partition.read(names)
    return {name.removeprefix(PREFIX): to_numpy(rows[name], OUTSIDE) for name in names}


def _part_files(
    output: Location, manifest: Manifest, folder: str, names: Sequence[str]
) -> list[PartFile]:
    schema = _with_marks(manifest, folder)
    return [PartFile(output / folder / name, schema, manifest.format) for name in names]


def _with_marks(manifest: Manifest, folder: str) -> pa.Schema:
    schema = decode_schema(manifest.schema)
    added = [(name, FOLD_TYPE) for name in manifest.fold_columns]
    added += [(REASON_COLUMN, pa.string())] if folder == "purged" else []
    return pa.schema([*schema, *added], schema.metadata)
