"""A split that is given as one table for each part, as it is when read from its files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evensplit.arrays import Ints
from evensplit.encoding.buffers import equals
from evensplit.engine.assignment import OUTSIDE
from evensplit.engine.checks.audit import Audit
from evensplit.engine.checks.cuts import cut_of_sides
from evensplit.engine.checks.gate import Subject
from evensplit.engine.checks.rows import Mismatch, Rows, join
from evensplit.engine.checks.windows import NEW
from evensplit.engine.runner import Handle, Runner
from evensplit.engine.table import Partition, Table
from evensplit.guards.roles import Roles
from evensplit.spec.sides import PARTS, Side
from evensplit.spec.writing import REASON_COLUMN


def subject_of_parts(
    runner: Runner, parts: Mapping[str, Table], roles: Roles, record: Any, expected: int | None
) -> tuple[Subject, list[Handle]]:
    """Also returns the cell NEW for each row that does not lie in the run's future."""
    surveyed = {name: Rows.of(runner, parts[name], roles) for name in PARTS if name in parts}
    rows, mismatches = join(list(surveyed.values()), roles)
    sides, new = [], []
    for name, own in surveyed.items():
        sides += own.constant(Side.GAP if name == "purged" else Side[name.upper()])
        future = name == "purged" and record and record["purged"].get(Side.AS_OF.label)
        new += runner.map(_unless_future, own.table.partitions) if future else own.constant(NEW)
    cut = cut_of_sides(runner, sides)
    purged = sum(cut.purged.values())
    on_record = record is not None and sum(record["purged"].values()) == purged
    cut = replace(
        cut, purged=record["purged"] if on_record else {"unknown": purged} if purged else {}
    )
    audits = [_audit_column(each, list(surveyed)) for each in mismatches]
    return Subject(rows, [cut], record, expected, audits), new


def _unless_future(partition: Partition) -> Ints:
    reasons = partition.read([REASON_COLUMN])[REASON_COLUMN]
    return np.where(equals(reasons, Side.AS_OF.label), OUTSIDE, NEW).astype(np.int16)


def _audit_column(found: Mismatch, names: list[str]) -> Audit:
    first, later = (kind or "nothing" for kind in (found.first, found.later))
    detail = (
        f"Column {found.column!r} holds {later} in {names[found.table]}, but {first} in the "
        "parts before it. Give every part the same columns, or name this one in ignore."
    )
    return Audit("complete", "failed", detail, found.column, 1)
