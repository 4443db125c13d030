"""The fields of a CSV or TSV file, as text. DuckDB parses them."""

import csv
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from glob import has_magic
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pyarrow as pa
from fsspec.utils import infer_compression

from evensplit.errors import InputError
from evensplit.spec.reading import ReadOptions
from evensplit.storage.cells import connect
from evensplit.storage.dialect import Dialect, find_dialect
from evensplit.storage.location import Location
from evensplit.storage.objects import reaching
from evensplit.storage.schemas import require_same_columns

BATCH_BYTES = 2**24
_HEAD_LINES = 200
_LONGEST_ROW = 2**23
_DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_ONLY_SPACES = re.compile(r"\n[ \t]+(?:[\r\n]|\Z)")


def read_fields(file: Location, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    """Every field as text. DuckDB gets a plain local file, whatever the store and encoding."""
    with TemporaryDirectory(prefix="evensplit-") as temporary, connect() as database:
        with reaching(file, "read"):
            found = _plain_file(file, options, Path(temporary))
        if not found:
            return
        plain, dialect, line_bytes = found
        require_same_columns({file: dialect.names})
        rows = min(max(BATCH_BYTES // (line_bytes + 8 * len(dialect.names)), 1), 2**20)
        try:
            fields = database.read_csv(
                str(plain),
                columns={f"c{at}": "VARCHAR" for at in range(len(dialect.names))},
                sep=dialect.separator,
                na_values=["", *(options.null_values or ())],
                header=True,
                auto_detect=False,
                compression="none",
                quotechar='"',
                escapechar='"',
                hive_partitioning=False,
                max_line_size=_LONGEST_ROW,
                buffer_size=2 * _LONGEST_ROW,
            )
            for batch in fields.to_arrow_reader(rows):
                yield batch.rename_columns(dialect.names)
        except (duckdb.Error, OSError) as error:  # Past the first rows, Arrow relays the error.
            if "CSV" not in str(error):
                raise
            raise _malformed(file, dialect, str(error)) from error


def _plain_file(
    file: Location, options: ReadOptions, folder: Path
) -> tuple[Path, Dialect, int] | None:
    """Tidy UTF-8 from the header on: the file itself if it is that, or else a copy in `folder`.

    Also gives the dialect and the length of a typical line, or None for a blank file.
    """
    file.fs.invalidate_cache(file.path)
    compression, copy = infer_compression(file.name), folder / "rows.csv"
    text = {"encoding": options.encoding, "newline": ""}
    try:
        with (
            file.fs.open(file.path, "rt", compression=compression, **text) as given,
            copy.open("w", encoding="utf-8", newline="") as output,
        ):
            lines = [given.readline().removeprefix("\ufeff")]
            lines += islice(given, _HEAD_LINES + (options.skip_rows or 0))
            if "\0" in lines[0]:
                raise UnicodeError
            if not (dialect := find_dialect(file, lines, options)):
                return None
            # DuckDB would take some paths for patterns.
            local = file.is_local and not compression and not has_magic(file.path)
            in_place = local and options.encoding == "utf-8" and not dialect.skip
            spaces, block = False, "".join(lines[dialect.skip :])
            while block:
                if not in_place:
                    output.write(block)
                spaces = spaces or _has_line_of_spaces(block)
                block = given.read(2**16) + given.readline()
            untidy = spaces or isinstance(given.newlines, tuple)
    except UnicodeError as error:
        raise InputError(
            f"{file} is not {options.encoding} text. Give encoding, such as 'cp1252' (Windows) "
            "or 'utf-16' (Excel's Unicode text), or save it as UTF-8."
        ) from error
    except _DAMAGE as error:
        raise InputError(f"{file} is cut short or damaged: {error}. Write it again.") from error
    plain = Path(file.path) if in_place else copy
    plain = _tidied(plain, folder / "tidied.csv", dialect.separator) if untidy else plain
    return plain, dialect, sum(map(len, lines)) // len(lines)


def _has_line_of_spaces(lines: str) -> bool:
    return (" " in lines or "\t" in lines) and bool(_ONLY_SPACES.search("\n" + lines))


def _tidied(plain: Path, tidied: Path, separator: str) -> Path:
    """DuckDB takes neither mixed line endings nor lines of spaces. Quoted text stays as it is."""
    record = []

    def remembered(line: str) -> str:
        record.append(line)
        return line

    with (
        suppress(csv.Error),  # A field too long for this reader. DuckDB may yet manage.
        plain.open(encoding="utf-8-sig", newline="") as lines,
        tidied.open("w", encoding="utf-8", newline="") as output,
    ):
        for _ in csv.reader(map(remembered, lines), delimiter=separator):
            text = "".join(record)
            output.write("\n" if text.isspace() else text.rstrip("\r\n") + "\n")
            record.clear()
        return tidied
    return plain


def _malformed(file: Location, dialect: Dialect, said: str) -> InputError:
    """DuckDB's own advice names options of its own, and its message quotes the row."""
    line = re.search(r"CSV Error on Line: (\d+)", said)
    place = f"{file}, line {int(line[1]) + dialect.skip:,}" if line else str(file)
    if counts := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", said):
        return InputError(
            f"{place} has {'more' if int(counts[2]) > int(counts[1]) else 'fewer'} fields than "
            f"the {counts[1]} of the header on line {dialect.skip + 1}, divided at "
            f"{dialect.separator!r}. Mend that row, or give separator or skip_rows."
        )
    if "Maximum line size" in said:
        return InputError(f"{place} is longer than {_LONGEST_ROW >> 20} MiB. Use Parquet for it.")
    if "unterminated quote" in said:
        return InputError(f'{place} has a stray quotation mark. Within quotes, write one as "".')
    return InputError(f"{place} cannot be read as CSV. Check its quotes, or save it again.")
