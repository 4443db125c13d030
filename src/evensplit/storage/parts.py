"""Writing the rows of a result. Each partition is read once, by the task that writes it."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from evensplit.encoding.buffers import from_numpy, texts_of
from evensplit.encoding.columns import Kind, kind_of, without_views
from evensplit.engine.assignment import in_part
from evensplit.engine.exchange import Records
from evensplit.engine.frames import take_rows
from evensplit.engine.table import Partition
from evensplit.errors import InputError, quoted
from evensplit.result.grids import part_names
from evensplit.spec.sides import PARTS, Side
from evensplit.spec.writing import REASON_COLUMN
from evensplit.storage.location import Location
from evensplit.storage.manifest import StoredFile
from evensplit.storage.objects import open_to_write
from evensplit.structs import struct

PREFIX = "evensplit_"
"""It starts the name of each column that is added to the rows."""
ROWS = "rows"
"""The one folder of a set of folds."""
FOLD_TYPE = pa.int32()
FOLDERS = {"split": ("train", "test"), "folds": (ROWS,), "selection": ("rest", "selected")}
"""The folders that each kind of result always has."""
_DICTIONARY_BYTES = 2**18
"""A quarter of Arrow's default, so that it soon gives up on keys and times."""


def folders_of(record: Mapping[str, Any]) -> dict[str, str]:
    """The folder of each part that a result has."""
    if record["kind"] == "folds":
        return {ROWS: ROWS}
    names = part_names(record["kind"])
    # A cut by time may purge rows in one run and none in the next. Its reader need not ask.
    always = {"train", "test", "purged"} if record["cut"] == "time" else {"train", "test"}
    present = [part for part in PARTS if part in always or record["sizes"].get(part)]
    return {part: names[part] for part in present}


def _added_columns(names: Sequence[str]) -> list[str]:
    """Those of `names` that say where a row went."""
    marks = (REASON_COLUMN, f"{PREFIX}fold", f"{PREFIX}side_")
    return [name for name in names if name.rstrip("0123456789") in marks]


def fold_columns(ledger: Records) -> list[str]:
    return _added_columns([PREFIX + name for name in ledger])


def stored_schema(schema: pa.Schema, drop: Sequence[str], format: str) -> pa.Schema:
    """The columns that will be written. Refuses those that cannot be."""
    kept = pa.schema([field for field in schema if field.name not in drop], schema.metadata)
    if taken := _added_columns(kept.names):
        raise InputError(
            f"The table has the columns {quoted(taken)}, whose names evensplit uses in its "
            "outputs. Rename them, or put them in drop."
        )
    if format == "csv" and (unfit := [field.name for field in kept if not _fits_csv(field.type)]):
        raise InputError(
            f"format='csv' cannot hold the types of {quoted(unfit)}, such as lists or bytes. "
            "Use format='parquet', or put them in drop."
        )
    return kept


def _fits_csv(type: pa.DataType) -> bool:
    type = type.value_type if pa.types.is_dictionary(type) else type
    if kind_of(type) is Kind.TEXT:
        return type in (pa.string(), pa.large_string(), pa.string_view())
    unusual = pa.types.is_float16(type) or isinstance(type, pa.BaseExtensionType)
    return not (unusual or pa.types.is_nested(type))


def encode_schema(schema: pa.Schema) -> str:
    return base64.b64encode(schema.serialize()).decode()


def decode_schema(text: str) -> pa.Schema:
    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(text)))


@struct
class PartWriter:
    staging: Location
    folders: Mapping[str, str]
    schema: pa.Schema
    format: str
    token: str

    def write_rows(
        self, number: int, partition: Partition, ledger: Records
    ) -> dict[str, StoredFile]:
        """The file written in each folder."""
        rows = partition.read(self.schema.names).replace_schema_metadata(self.schema.metadata)
        name = f"part-{number:05d}-{self.token}.{self.format}"
        written = {}
        for part, folder in self.folders.items():
            chosen = _rows_of(part, rows, ledger)
            if chosen.num_rows or number == 0:  # An empty part still has its columns.
                written[folder] = self._write(self.staging / folder / name, chosen)
        return written

    def _write(self, file: Location, rows: pa.Table) -> StoredFile:
        with open_to_write(file) as sink:
            if self.format == "csv":
                plain = [field.with_type(without_views(field.type)) for field in rows.schema]
                pyarrow.csv.write_csv(rows.cast(pa.schema(plain)), sink)
            else:
                # Floats seldom repeat, and building their dictionary would double the time.
                coded = [
                    field.name for field in rows.schema if not pa.types.is_floating(field.type)
                ]
                pq.write_table(
                    rows, sink, use_dictionary=coded, dictionary_pagesize_limit=_DICTIONARY_BYTES
                )
            return {"name": file.name, "rows": rows.num_rows, "bytes": sink.tell()}


def _rows_of(part: str, rows: pa.Table, ledger: Records) -> pa.Table:
    if part == ROWS:
        for name in fold_columns(ledger):
            rows = rows.append_column(
                name, from_numpy(ledger[name.removeprefix(PREFIX)]).cast(FOLD_TYPE)
            )
        return rows
    positions = np.flatnonzero(in_part(ledger["side"], part))
    chosen = take_rows(rows, positions)
    if part == "purged":
        labels = texts_of([side.label for side in Side])
        return chosen.append_column(
            REASON_COLUMN, labels.take(from_numpy(ledger["side"][positions]))
        )
    return chosen
