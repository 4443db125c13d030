"""Is every class on every side, and does one column give the target away?"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from evensplit.arrays import Array, Ints
from evensplit.encoding.buffers import from_numpy
from evensplit.encoding.columns import Kind, as_numbers
from evensplit.encoding.encoder import exclusion
from evensplit.encoding.hashing import Layout, hash_rows, salted, value_codes
from evensplit.encoding.profile import layout_in_order
from evensplit.encoding.sample import Sample
from evensplit.engine.checks.audit import Audit
from evensplit.engine.checks.cuts import ALWAYS_TRAIN, Cut
from evensplit.engine.checks.rows import Rows
from evensplit.engine.cuts.census import table_of
from evensplit.engine.survey import sample
from evensplit.engine.table import Partition
from evensplit.errors import quoted
from evensplit.guards.classes import MAX_CLASSES, Classes, is_class_valued
from evensplit.quality.leaks import SUSPICIOUS, predictability
from evensplit.quality.measures import shares

_LISTED_CLASSES = 50
_LEAK_ROWS, _FEW_ROWS = 4096, 30


def classes_of(rows: Rows, by_target: bool) -> Classes | None:
    """`by_target` lets a class-valued target count besides the columns in stratify."""
    columns, target = list(rows.roles.stratify), rows.roles.target
    if by_target and target and target not in columns and is_class_valued(rows.profiles[target]):
        columns.append(target)
    if not columns:
        return None
    found = sample(rows.runner, rows.table, layout_in_order(rows.profiles, columns), MAX_CLASSES)
    few = found.complete and found.distinct <= max(len(rows) // 2, 2)
    return Classes.of(columns, found, len(rows)) if few else None


def count_classes(rows: Rows, cut: Cut, classes: Classes) -> dict[str, Ints]:
    """Each class's rows, for each side that has any."""
    layout, runner = layout_in_order(rows.profiles, classes.columns), rows.runner
    count = partial(_count, layout, classes, len(cut.counts))
    counts = np.sum(runner.compute(runner.map(count, rows.table.partitions, cut.cells)), axis=0)
    return {name: own for name, own in zip(cut.names, counts, strict=True) if own.any()}


def _count(layout: Layout, classes: Classes, sides: int, partition: Partition, cells: Ints) -> Ints:
    numbers = classes.numbers(salted(hash_rows(partition.read(list(layout)), layout), 0))
    return table_of(cells[cells >= 0], numbers[cells >= 0], (sides, len(classes)))


def classes_to_json(classes: Classes, counts: Mapping[str, Ints]) -> dict[str, Any]:
    table: Any = classes.to_json(counts)
    largest = sorted(table["counts"], key=lambda label: -sum(table["counts"][label].values()))
    listed = set(largest[:_LISTED_CLASSES])
    return {**table, "counts": {k: v for k, v in table["counts"].items() if k in listed}}


def is_on_record(counts: Mapping[str, Ints], record: Mapping[str, Any] | None) -> bool:
    """Whether the split promised no classes, or itself reported as many absences as there are."""
    if record is None:
        return False
    if record["cut"] == "time" or record["kind"] == "selection" or not record["classes"]:
        return True
    by_class = list(record["classes"]["counts"].values())
    sides = [[own[side] for own in by_class] for side in by_class[0]]
    reported = sum(side.count(0) for side in sides if any(side))
    return sum(int((own == 0).sum()) for s, own in counts.items() if s != ALWAYS_TRAIN) <= reported


def audit_classes(classes: Classes, counts: Mapping[str, Ints], owned_up: bool) -> Audit:
    """A class fails if a side lacks it although its fair share there is a row or more.

    If the split `owned_up` to what it could not do, that is a warning.
    """
    total = np.sum(list(counts.values()), axis=0)
    absences = [
        (bool((total[absent] * own.sum() >= total.sum()).any()), side, absent)
        for side, own in counts.items()
        if side != ALWAYS_TRAIN and len(absent := np.flatnonzero((own == 0) & (total > 0)))
    ]
    if not absences:
        return Audit(
            "classes", "passed", f"Every class of {quoted(classes.columns)} is on every side."
        )
    avoidable, side, absent = max(absences, key=lambda each: each[0])
    failed = avoidable and not owned_up
    remedy = "Cut again with stratify." if failed else "Merge rare classes, or get more such rows."
    detail = f"The {side} side has no rows of {classes.named(absent)}. {remedy}"
    return Audit(
        "classes", "failed" if failed else "warning", detail, classes.columns[0], len(absent)
    )


def audit_target(rows: Rows, found: Sample) -> list[Audit]:
    target = rows.roles.target
    usable = [
        name
        for name in rows.content
        if rows.profiles[name].kind is not Kind.VECTOR and not exclusion(rows.profiles[name])
    ]
    if target is None or target not in usable or found.counts.sum() < _FEW_ROWS:
        return [Audit("target", "skipped", "There is no target, or too little of it to predict.")]
    order = np.arange(min(len(found.hashes), _LEAK_ROWS))
    if found.counts.sum() > 10 * len(found.hashes):  # A coarse table: its copies are its rows.
        order = np.random.default_rng(0).choice(
            len(found.hashes), _LEAK_ROWS, p=shares(found.counts)
        )

    def values(name: str) -> Array:
        column = found.rows[name].take(from_numpy(order))
        return (
            value_codes(column)
            if rows.profiles[name].kind is Kind.TEXT
            else as_numbers(column)[:, 0]
        )

    outcome, classes = values(target), is_class_valued(rows.profiles[target])
    known = outcome == outcome
    scores = {
        name: predictability(values(name)[known], outcome[known], classes)
        for name in usable
        if name != target
    }
    leaks = [_leak(name, target, score) for name, score in scores.items() if score >= SUSPICIOUS]
    return leaks or [Audit("target", "passed", f"No column alone gives {target!r} away.")]


def _leak(name: str, target: str, score: float) -> Audit:
    detail = (
        f"Column {name!r} alone predicts {target!r} almost perfectly: {min(score, 1):.3f} on a "
        f"scale to 1, where {SUSPICIOUS} is suspicious. If it is unknown at decision time, name "
        "it in drop."
    )
    return Audit("target", "warning", detail, name, min(score, 1), SUSPICIOUS, "a fixed limit")
