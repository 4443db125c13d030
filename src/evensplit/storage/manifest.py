"""The file that says an output is finished, and what it holds."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypedDict

from evensplit.errors import InputError
from evensplit.storage.location import Location
from evensplit.storage.objects import as_json, names_in, read_bytes
from evensplit.version import __version__

FORMAT = 1
MANIFEST = "manifest.json"
OWN = "_evensplit"
"""The folder of an output that holds assignments, earlier manifests and unfinished attempts."""
CLAIMS = f"{OWN}/versions"


class StoredFile(TypedDict):
    name: str
    rows: int
    bytes: int


@dataclass(frozen=True, kw_only=True)
class Manifest:
    evensplit_format: int = FORMAT
    evensplit_version: str = __version__
    version: int = 1
    """1 for the first result at this output, 2 for the one that superseded it, and so on."""
    attempt: str
    """The folder, in `OWN`, of the attempt that wrote it."""
    fingerprints: dict[str, str]
    """Of the input and of the options."""
    inputs: dict[str, str]
    """Where the source was, and any previous result or reference."""
    notes: dict[str, Any] = field(default_factory=dict)
    record: dict[str, Any]
    format: str
    parts: dict[str, list[StoredFile]]
    """The files in each folder of rows."""
    fold_columns: list[str]
    """For folds: the added columns that say where each row is."""
    assignment: dict[str, list[StoredFile]]
    """The files of "ledgers", "absent" and "witnesses"."""
    schema: str
    """The Arrow schema of the rows, in base 64."""

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.fingerprints)

    @property
    def assignment_folder(self) -> str:
        return f"{OWN}/{self.attempt}/assignment"

    @property
    def claim_name(self) -> str:
        return f"{self.version:06d}-{self.attempt}.json"

    def to_bytes(self) -> bytes:
        return as_json(asdict(self))


def fingerprint_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def find_manifest(output: Location) -> Manifest | None:
    """None if `output` is not finished."""
    content = read_bytes(output / MANIFEST)
    return None if content is None else _parse(content, output / MANIFEST)


def read_manifest(output: Location, version: int | None = None) -> Manifest:
    if version is not None:
        kept = {claim.version: claim for claim in read_claims(output)}
        if version not in kept:
            raise InputError(f"{output} has no version {version!r}. It has {list(kept)}.")
        return kept[version]
    if manifest := find_manifest(output):
        return manifest
    raise InputError(
        f"{output} has no {MANIFEST}, so it is not a finished output. "
        "Give the OUTPUT of a split, of folds or of a selection."
    )


def claim_names(output: Location) -> list[str]:
    """The manifests that attempts have put forward. The last one is to stand."""
    return [name for name in names_in(output / CLAIMS) if name.endswith(".json")]


def read_claims(output: Location) -> list[Manifest]:
    files = [output / CLAIMS / name for name in claim_names(output)]
    # The claim in an attempt's hidden folder may be swept away at any moment.
    return [_parse(content, file) for file in files if (content := read_bytes(file)) is not None]


def is_output(location: Location) -> bool:
    """Whether evensplit has published there, or begun to."""
    return bool(claim_names(location))


def _parse(content: bytes, file: Location) -> Manifest:
    try:
        stored = json.loads(content)
        if stored["evensplit_format"] <= FORMAT:
            return Manifest(**{each.name: stored[each.name] for each in fields(Manifest)})
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{file} is damaged, or evensplit did not write it. Move it, or use another folder."
        ) from None
    raise InputError(
        f"{file} has format {stored['evensplit_format']}, and evensplit {__version__} reads "
        f"formats up to {FORMAT}. Upgrade evensplit."
    )
