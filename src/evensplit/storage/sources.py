"""A stored table: which files it has, whether they have changed, and their rows."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from evensplit.engine.runner import Runner
from evensplit.engine.table import Table
from evensplit.errors import InputError, quoted
from evensplit.spec.reading import ReadOptions
from evensplit.storage.files import SourceChanged, SourceFile, find_files, is_text
from evensplit.storage.location import Location
from evensplit.storage.parquet import parquet_table
from evensplit.structs import struct

_BYTES_PER_VALUE = 2
"""On the low side, since files are compressed."""


@struct
class Source:
    location: Location
    files: Sequence[SourceFile]
    is_text: bool

    @property
    def fingerprint(self) -> str:
        """Of the files' names, sizes, and times or ETags. It reads no data."""
        listing = [(file.name, file.size, file.stamp) for file in self.files]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()

    @property
    def values(self) -> int:
        """A guess at rows × columns, good enough for choosing a runner."""
        return sum(file.size for file in self.files) // _BYTES_PER_VALUE

    def ensure_unchanged(self) -> None:
        if changed := set(self.files) ^ set(find_files(self.location)):
            raise SourceChanged(
                f"{self.location} changed while it was being read: "
                f"{quoted(sorted({file.name for file in changed}))}. Run again."
            )


def list_source(location: Location) -> Source:
    files = find_files(location)
    return Source(location, files, is_text(files[0]))


@contextmanager
def open_source(
    source: Source,
    runner: Runner,
    options: ReadOptions = ReadOptions(),
    scratch: Location | None = None,
    dates: Collection[str] = (),
    labels: Collection[str] = (),
) -> Iterator[Table]:
    """The table, for as long as this context lasts.

    Text is converted to Arrow files under `scratch`, which every worker must reach, or else in a
    temporary folder. Its columns in `dates` must hold dates or numbers. Those in `labels` are
    never measured, so they may mix numbers and words.
    """
    try:
        if source.is_text:
            from evensplit.storage.cells import Rules
            from evensplit.storage.delimited import text_table

            rules = Rules(options, frozenset(dates), frozenset(labels))
            with text_table(runner, source.location, source.files, rules, scratch) as table:
                yield table
        elif given := options.to_json():
            raise InputError(f"{source.location} is Parquet. Leave out {quoted(given)}, for CSV.")
        else:
            yield parquet_table(runner, source.location, source.files)
    except InputError:
        source.ensure_unchanged()  # A file that is being written looks damaged.
        raise
