"""The few file operations that an output needs, alike on a disk and in an object store."""

import json
import os
import posixpath
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa

from evensplit.errors import EvensplitError
from evensplit.storage.location import Location

_PARALLEL_COPIES = 16


def as_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode()


@contextmanager
def reaching(location: Location, doing: str) -> Iterator[None]:
    """Name the location in a failure. A store's client has errors of its own: make them OSError."""
    try:
        yield
    except (FileNotFoundError, EvensplitError):
        raise
    except Exception as error:
        raise OSError(f"{location} cannot be {doing}: {error}") from error


def read_bytes(file: Location) -> bytes | None:
    """None if there is no such file."""
    with reaching(file, "read"), suppress(FileNotFoundError, NotADirectoryError):
        return bytes(file.fs.cat_file(file.path))
    return None


def names_in(folder: Location) -> list[str]:
    folder.fs.invalidate_cache()  # Other processes write here too.
    paths = []
    with reaching(folder, "listed"), suppress(FileNotFoundError, NotADirectoryError):
        paths = folder.fs.ls(folder.path, detail=False)
    return sorted(posixpath.basename(path.rstrip("/")) for path in paths if path != folder.path)


def sizes_in(folder: Location) -> dict[str, int]:
    """The bytes of every file below `folder`, by its path from there."""
    folder.fs.invalidate_cache()
    with reaching(folder, "listed"):
        found = folder.fs.find(folder.path, detail=True)
    return {
        posixpath.relpath(path, folder.path): about["size"]
        for path, about in found.items()
        if not path.endswith("/")
    }


@contextmanager
def open_to_read(file: Location) -> Iterator[Any]:
    """For a reader that asks for just the ranges it needs."""
    if file.is_local:
        with pa.OSFile(file.path) as stream:
            yield stream
        return
    file.fs.invalidate_cache(file.path)
    with reaching(file, "read"), file.fs.open(file.path, "rb", cache_type="none") as stream:
        yield stream


@contextmanager
def open_to_write(file: Location) -> Iterator[Any]:
    with reaching(file, "written"):
        if file.is_local:
            Path(file.path).parent.mkdir(parents=True, exist_ok=True)
        # Unlike a Python file, Arrow's writes without the GIL.
        with pa.OSFile(file.path, "wb") if file.is_local else file.fs.open(file.path, "wb") as sink:
            yield sink


def write_whole(file: Location, content: bytes) -> None:
    """A reader sees the earlier content or this one, never a part."""
    if not file.is_local:
        with reaching(file, "written"):
            file.fs.pipe_file(file.path, content)
        return
    path = Path(file.path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}")
    try:
        with reaching(file, "written"), draft.open("wb") as sink:
            sink.write(content)
            sink.flush()
            os.fsync(sink.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def create_once(file: Location, content: bytes) -> bool:
    """Create `file`, the only one in its folder. Of several who try at once, one succeeds.

    In an object store that takes a conditional write, which some S3 servers ignore.
    """
    draft = file.parent.parent / f".{uuid4().hex}"
    try:
        if file.is_local:
            # A folder cannot be renamed onto one that holds a file. Unlike a hard link, this
            # also works on network shares.
            write_whole(draft / file.name, content)
            Path(draft.path).rename(file.parent.path)
        else:
            file.fs.pipe_file(file.path, content, mode="create")
    except OSError:  # Stores differ in the error with which they refuse.
        if read_bytes(file) is None:
            raise
        return False
    finally:
        if file.is_local:
            remove_folder(draft)
    return True


def bring(folder: Location, names: list[str], to: Location) -> None:
    """Move files on a disk, or copy them in a store. A file that is gone is passed over."""
    if not to.is_local:
        with ThreadPoolExecutor(_PARALLEL_COPIES) as pool:
            list(pool.map(_copy, [folder / n for n in names], [to / n for n in names]))
        return
    with suppress(OSError):  # All at once, unless the folder holds a hidden file of its owner's.
        Path(folder.path).rename(to.path)
        return
    for name in names:
        with suppress(FileNotFoundError):
            Path(folder.path, name).rename(Path(to.path, name))


def _copy(file: Location, to: Location) -> None:
    with suppress(FileNotFoundError), reaching(to, "written"):
        file.fs.cp_file(file.path, to.path)


def remove(*files: Location) -> None:
    """One by one, since fsspec's `rm` would read a path as a pattern."""
    with ThreadPoolExecutor(_PARALLEL_COPIES) as pool:
        list(pool.map(_remove, files))


def _remove(file: Location) -> None:
    with suppress(FileNotFoundError), reaching(file, "removed"):
        file.fs.rm_file(file.path)


def remove_folder(folder: Location) -> None:
    if folder.is_local:
        shutil.rmtree(folder.path, ignore_errors=True)
    else:
        remove(*(folder / name for name in sizes_in(folder)))


def remove_if_empty(folder: Location) -> None:
    if folder.is_local:
        with suppress(OSError):
            Path(folder.path).rmdir()
