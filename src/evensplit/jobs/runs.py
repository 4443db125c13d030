"""An output root: one folder for each run of one task, and what its gates made of each.

root/_owner/task.json                 the task that may write here
root/<moment>_<run>/                  an ordinary output; names sort by the runs' moments
root/<moment>_<run>/gates/<gate>/     one gate's verdict and report
"""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from typing import Any

from evensplit.errors import InputError
from evensplit.storage.location import Location
from evensplit.storage.manifest import find_manifest
from evensplit.storage.objects import as_json, create_once, names_in, read_bytes
from evensplit.storage.verdicts import find_verdict
from evensplit.structs import struct

OWNER = "_owner"
GATE = "gate.json"
_RUN_NAME = re.compile(r"\d{8}T\d{6}\.\d{6}Z_")


@dataclass(frozen=True)
class Task:
    dag_id: str
    task_id: str
    map_index: int = -1

    def __str__(self) -> str:
        index = "" if self.map_index < 0 else f" (map index {self.map_index})"
        return f"task {self.task_id!r}{index} of DAG {self.dag_id!r}"


@struct
class Run:
    """A finished output under a root."""

    output: Location

    @cached_property
    def gates(self) -> list[dict[str, Any]]:
        """Each gate's latest word on this version of the output, oldest first."""
        judged = []
        for name in names_in(self.output / "gates"):
            folder = self.output / "gates" / name
            if verdict := find_verdict(self.output, folder):
                judged.append(_read(folder / GATE) | verdict)
        latest: dict[Task, dict[str, Any]] = {}
        for gate in sorted(judged, key=lambda gate: gate["checked_at"], reverse=True):
            latest.setdefault(Task(**gate["task"]), gate)
        return list(latest.values())[::-1]

    @property
    def rejected(self) -> bool:
        return any(gate["stops"] for gate in self.gates)

    @property
    def accepted(self) -> bool:
        """A failure that only warned is neither rejected nor accepted. Nor is a run with too few
        new rows to judge, or a trickle of bad rows would never be judged at all.
        """
        return bool(self.gates) and all(
            gate["passed"] and gate["questions"].get("changed", {}).get("reason") != "few_rows"
            for gate in self.gates
        )


def claim(root: Location, task: Task) -> None:
    """Make the root this task's, or refuse. Two tasks would take each other's runs as their own."""
    marker = root / OWNER / "task.json"
    if read_bytes(marker) is None:
        create_once(marker, as_json(asdict(task)))
    owner = Task(**_read(marker))
    if owner != task:
        raise InputError(
            f"output={root.label!r} belongs to {owner}, so {task} cannot write there. Give each "
            f"task and map index an output of its own. If the task was renamed, delete the "
            f"folder {marker.parent}."
        )


def run_folder(root: Location, run_id: str, moment: datetime) -> Location:
    stamp = f"{moment.astimezone(UTC):%Y%m%dT%H%M%S.%f}Z"
    return root / f"{stamp}_{_folder_name(run_id, run_id)}"


def gate_folder(output: Location, gate: Task, run_id: str) -> Location:
    return output / "gates" / _folder_name(gate.task_id, asdict(gate), run_id)


def earlier_runs(output: Location) -> Iterator[Run]:
    """The finished runs before this one, latest first. A backfill never meets a later run."""
    root = output.parent
    for name in reversed(names_in(root)):
        if is_run(root / name) and name < output.name and find_manifest(root / name):
            yield Run(root / name)


def previous_output(output: Location) -> Location | None:
    """The latest earlier run that no gate rejected."""
    return next((run.output for run in earlier_runs(output) if not run.rejected), None)


def is_run(output: Location) -> bool:
    return bool(_RUN_NAME.match(output.name))


def run_label(output: Location) -> str:
    """What a report calls a run: its moment."""
    if not is_run(output):
        return output.name
    return f"{datetime.strptime(output.name[:15], '%Y%m%dT%H%M%S')}".removesuffix(" 00:00:00")


def _folder_name(text: str, *identity: Any) -> str:
    """Readable and safe in any path. The digest keeps apart what the cleaning would merge."""
    digest = sha256(json.dumps(identity).encode()).hexdigest()[:12]
    return f"{re.sub(r'[^A-Za-z0-9_]+', '-', text)[:60]}-{digest}"


def _read(file: Location) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(file.fs.cat_file(file.path))
    return content
