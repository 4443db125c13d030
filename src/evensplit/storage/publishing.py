"""Turning an attempt's files into the output, whoever else is trying and whoever dies.

An attempt writes into a folder of its own. It then *claims* the next version by storing its
manifest under a name of its own. Claims are never changed, and the last by name is to stand, so
all attempts agree on it without a lock or a conditional write, which some S3 servers ignore.

From there on anyone can finish the job, any number of times: *installing* the last claim removes
the files that the others list, brings in its own, and writes manifest.json. Whoever finds a later
claim afterwards installs that too.
"""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

from evensplit.errors import InputError, quoted
from evensplit.storage import objects
from evensplit.storage.location import Location
from evensplit.storage.manifest import (
    CLAIMS,
    MANIFEST,
    OWN,
    Manifest,
    StoredFile,
    claim_names,
    find_manifest,
    read_claims,
)
from evensplit.storage.verdicts import drop_verdict
from evensplit.structs import struct

_ATTEMPT = re.compile(r"(?P<began>\d{8}T\d{6}Z)-(?P<fingerprint>[0-9a-f]{16})-[0-9a-f]{12}")
_MOMENT = "%Y%m%dT%H%M%SZ"
_ABANDONED_AFTER = timedelta(days=7)


class PublishingError(OSError):
    """Another attempt or process got in the way. A retry may well succeed."""


@struct
class Attempt:
    output: Location
    name: str
    home: Location
    """`output`, or the hidden folder beside it that will be renamed to it."""

    @property
    def staging(self) -> Location:
        return self.home / OWN / self.name

    @property
    def token(self) -> str:
        """What makes the names of this attempt's files unlike any other's."""
        return self.name.rpartition("-")[2]


@contextmanager
def attempting(output: Location, fingerprint: str) -> Iterator[Attempt]:
    """What the attempt wrote is removed at the end, unless it has claimed a version."""
    name = f"{datetime.now(UTC):{_MOMENT}}-{fingerprint[:16]}-{uuid4().hex[:12]}"
    fresh = output.is_local and not Path(output.path).exists()
    attempt = Attempt(output, name, _beside(output, name) if fresh else output)
    try:
        yield attempt
    finally:
        with suppress(OSError):  # The error that ended the attempt says more than this one.
            if name not in {claim.attempt for claim in read_claims(output)}:
                _discard(output, name)


def finished(output: Location, fingerprint: str) -> Manifest | None:
    """The output, if it has this fingerprint. One whose driver died in publishing is completed."""
    if output.is_local and Path(output.path).is_file():
        raise InputError(f"The output {output} is a file. Give a folder.")
    find_manifest(output)  # Refuses one that is foreign or of a later format.
    claims = read_claims(output)
    if not claims or claims[-1].fingerprint != fingerprint:
        return None
    refuse_foreign_files(output, claims[-1].parts)
    settled = _settle(output)
    return settled if settled and settled.fingerprint == fingerprint else None


def finished_by_another(attempt: Attempt, fingerprint: str) -> Manifest | None:
    """For an attempt that has failed: one that did the same work may have swept its files away."""
    with suppress(OSError):
        manifest = find_manifest(attempt.output)
        if manifest and manifest.attempt != attempt.name:
            return finished(attempt.output, fingerprint)
    return None


def publish(attempt: Attempt, manifest: Manifest) -> Manifest:
    """The manifest that now stands: this one, or that of an attempt that did the same work."""
    output = attempt.output
    if attempt.home != output and _appear_at_once(attempt, manifest):
        return manifest
    version = max((claim.version for claim in read_claims(output)), default=0) + 1
    if twin := finished(output, manifest.fingerprint):
        return twin
    refuse_foreign_files(output, manifest.parts)
    _claim(output, replace(manifest, version=version))
    settled = _settle(output)
    if settled is None or settled.fingerprint != manifest.fingerprint:
        raise PublishingError(
            f"Another attempt, with other input or options, wrote to {output} at the same time. "
            "Give each its own output."
        )
    return settled


def refuse_foreign_files(output: Location, parts: Collection[str]) -> None:
    """Readers take every file in a part's folder for its rows, except hidden ones."""
    # Listed first: a file is claimed before it appears.
    present = {part: objects.sizes_in(output / part) for part in parts}
    claims = read_claims(output)
    for part, names in present.items():
        ours = {file["name"] for claim in claims for file in claim.parts.get(part, ())}
        foreign = [name for name in names.keys() - ours if name == "." or name[0] not in "._"]
        if foreign:
            paths = sorted(f"{part}/{name}".removesuffix("/.") for name in foreign)
            raise InputError(
                f"{output} holds {quoted(paths)}, which evensplit did not write and which would "
                "be read as part of the result. Move that away, or choose another output."
            )


def sweep(output: Location, fingerprint: str) -> None:
    """Remove what killed attempts left. One with this fingerprint has nothing left to do."""
    names = objects.names_in(output / OWN)
    if output.is_local:
        names += [name.removeprefix(f".{output.name}.") for name in objects.names_in(output.parent)]
    long_ago = f"{datetime.now(UTC) - _ABANDONED_AFTER:{_MOMENT}}"
    for name in set(names) - {claim.attempt for claim in read_claims(output)}:
        match = _ATTEMPT.fullmatch(name)
        if match and (fingerprint.startswith(match["fingerprint"]) or match["began"] < long_ago):
            _discard(output, name)


def _beside(output: Location, attempt: str) -> Location:
    return output.parent / f".{output.name}.{attempt}"


def _discard(output: Location, attempt: str) -> None:
    objects.remove_folder(output / OWN / attempt)
    objects.remove_if_empty(output / OWN)
    if output.is_local:
        objects.remove_folder(_beside(output, attempt))


def _claim(home: Location, manifest: Manifest) -> None:
    staging = home / OWN / manifest.attempt
    if not _is_whole(home, manifest, staging):
        raise PublishingError(
            f"Files that the workers wrote are missing from {staging}. "
            "The workers and this process must share the output's disk or object store."
        )
    objects.write_whole(home / CLAIMS / manifest.claim_name, manifest.to_bytes())


def _is_last(output: Location, claim: Manifest) -> bool:
    return claim_names(output)[-1:] == [claim.claim_name]


def _appear_at_once(attempt: Attempt, manifest: Manifest) -> bool:
    """If the output has come to exist meanwhile, the attempt moves into it instead."""
    _claim(attempt.home, manifest)
    if _settle(attempt.home) is None:
        raise PublishingError(f"Another process removed {attempt.home} while it was being filled.")
    home, output = Path(attempt.home.path), Path(attempt.output.path)
    try:
        home.rename(output)
    except OSError:
        if not output.is_dir():
            raise
    else:
        return True
    for part in manifest.parts:
        (home / part).rename(home / OWN / attempt.name / part)
    (output / OWN).mkdir(exist_ok=True)
    (home / OWN / attempt.name).rename(output / OWN / attempt.name)
    return False


def _settle(output: Location) -> Manifest | None:
    """Install the latest claim. None if some of its files are lost."""
    while claims := read_claims(output):
        *earlier, latest = claims
        whole = _install(output, latest, earlier)
        if _is_last(output, latest):
            return latest if whole else None
    return None


def _install(output: Location, claim: Manifest, earlier: list[Manifest]) -> bool:
    standing = find_manifest(output)
    if not _is_last(output, claim):
        return False
    if standing is None or standing.attempt != claim.attempt:
        if standing is not None:
            # A twin's sweep may have taken this claim's files. Then what stands must stay.
            homes = (output / OWN / claim.attempt, output)
            lost = not any(_is_whole(output, claim, home) for home in homes)
            if lost and find_manifest(output) == standing:
                return False
            objects.remove(output / MANIFEST)
        drop_verdict(output)
    _retire(output, earlier)
    for part, files in claim.parts.items():
        if missing := _missing(output / part, files):
            objects.bring(output / OWN / claim.attempt / part, missing, output / part)
    if not _is_whole(output, claim, output) or not _is_last(output, claim):
        return False
    if find_manifest(output) != claim:
        objects.write_whole(output / MANIFEST, claim.to_bytes())
    _remove_staged_parts(output, claim)
    return True


def _retire(output: Location, claims: list[Manifest]) -> None:
    for claim in claims:  # First, so that a slow attempt has nothing left to bring in.
        _remove_staged_parts(output, claim)
    for part in {part for claim in claims for part in claim.parts}:
        listed = {file["name"] for claim in claims for file in claim.parts.get(part, ())}
        present = listed.intersection(objects.names_in(output / part))
        objects.remove(*(output / part / name for name in present))
        objects.remove_if_empty(output / part)


def _remove_staged_parts(output: Location, claim: Manifest) -> None:
    for part in claim.parts:
        objects.remove_folder(output / OWN / claim.attempt / part)


def _missing(folder: Location, files: list[StoredFile]) -> list[str]:
    sizes = objects.sizes_in(folder)
    return [file["name"] for file in files if sizes.get(file["name"]) != file["bytes"]]


def _is_whole(output: Location, manifest: Manifest, parts_in: Location) -> bool:
    assignment = [file for files in manifest.assignment.values() for file in files]
    return not _missing(output / manifest.assignment_folder, assignment) and not any(
        _missing(parts_in / part, files) for part, files in manifest.parts.items()
    )
