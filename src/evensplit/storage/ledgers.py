"""An assignment as Parquet files."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from evensplit.encoding.buffers import table_of, to_numpy
from evensplit.engine.assignment import KeptAssignment
from evensplit.engine.exchange import Records
from evensplit.engine.runner import Handle, Runner
from evensplit.errors import InputError
from evensplit.storage.location import Location
from evensplit.storage.manifest import Manifest, StoredFile
from evensplit.storage.objects import open_to_write, read_bytes


def write_assignment(
    runner: Runner, assignment: KeptAssignment, folder: Location
) -> dict[str, list[Handle]]:
    """Handles of the `StoredFile` of each piece."""
    kinds: dict[str, Sequence[Handle]] = {
        "ledgers": assignment.ledgers,
        "absent": assignment.absent,
        "witnesses": [assignment.witnesses] if assignment.witnesses else [],
    }
    return {
        kind: [
            runner.defer(partial(_write_records, folder / f"{kind}-{at:05d}.parquet"), piece)
            for at, piece in enumerate(pieces)
        ]
        for kind, pieces in kinds.items()
    }


def read_assignment(runner: Runner, output: Location, manifest: Manifest) -> KeptAssignment:
    """The ledgers are read where `runner` runs its tasks."""
    folder = output / manifest.assignment_folder
    files = {
        kind: [folder / file["name"] for file in stored]
        for kind, stored in manifest.assignment.items()
    }
    return KeptAssignment(
        runner,
        ledgers=runner.map(_read_records, files["ledgers"]),
        absent=runner.map(_read_records, files["absent"]),
        witnesses=_read_records(files["witnesses"][0]) if files["witnesses"] else {},
        drop=manifest.record["roles"].get("drop", ()),
    )


def _write_records(file: Location, records: Records) -> StoredFile:
    table = table_of(records)
    # Hashes neither repeat nor compress, and trying costs more than writing them.
    codes = [name for name, values in records.items() if values.itemsize < 8]
    with open_to_write(file) as sink:
        pq.write_table(
            table, sink, compression="none", use_dictionary=codes, write_statistics=False
        )
        return {"name": file.name, "rows": table.num_rows, "bytes": sink.tell()}


def _read_records(file: Location) -> Records:
    try:
        table = pq.ParquetFile(pa.BufferReader(read_bytes(file) or b"")).read(use_threads=False)
    except pa.ArrowInvalid:
        raise InputError(
            f"{file} is missing or damaged, so the earlier sides are not known. "
            "Restore it, or start afresh without previous."
        ) from None
    return {name: to_numpy(table[name]).copy() for name in table.column_names}
