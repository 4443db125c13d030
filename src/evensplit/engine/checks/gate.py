"""The first two questions about a split or folds: is it sound, and are its sides alike?"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from evensplit.encoding.sample import Sample
from evensplit.engine.assignment import OUTSIDE
from evensplit.engine.checks import aims, outcomes, wholeness
from evensplit.engine.checks.answers import Answer, Doubt
from evensplit.engine.checks.audit import Audit
from evensplit.engine.checks.chronology import Times, audit_time, clock_of
from evensplit.engine.checks.cuts import Cut, relabelled
from evensplit.engine.checks.drift import Occasion, drift
from evensplit.engine.checks.likeness import likeness
from evensplit.engine.checks.rows import Rows
from evensplit.engine.checks.samples import sample_cells, values_only
from evensplit.engine.checks.study import Study
from evensplit.engine.checks.terms import Terms
from evensplit.engine.checks.windows import NEW, OLD
from evensplit.errors import InputError
from evensplit.guards.classes import Classes
from evensplit.guards.duplicates import CopyRule, copy_rule
from evensplit.spec.sides import PARTS, Side
from evensplit.structs import struct


@struct
class Subject:
    """A split or folds, and what is claimed of it."""

    rows: Rows
    cuts: Sequence[Cut]
    record: Any
    """That of the Split or Folds. It is None if another tool made them."""
    expected_rows: int | None
    audits: Sequence[Audit] = ()
    """What is known already, from positions or from the parts' columns."""
    aim: aims.Aim | None = None
    """What a selection was made to match."""

    def __post_init__(self) -> None:
        if not self.rows.compared:
            raise InputError(
                "No column is left to check. Take some out of ignore, drop, groups or key, "
                "and give the parts the same columns."
            )

    @property
    def kind(self) -> str:
        several = self.cuts[0].rotates or len(self.cuts) > 1
        selection = self.record is not None and self.record["kind"] == "selection"
        return "folds" if several else "selection" if selection else "split"

    @property
    def is_by_time(self) -> bool:
        if self.record is not None:
            return bool(self.record["cut"] == "time")
        return self.rows.roles.time is not None and not self.cuts[0].rotates


@struct
class Inspection:
    """One cut of a subject."""

    subject: Subject
    cut: Cut
    terms: Terms
    classes: Classes | None = None

    @property
    def rows(self) -> Rows:
        return self.subject.rows

    @cached_property
    def samples(self) -> list[Sample]:
        rows, record = self.rows, self.subject.record
        if record and record["guards"]["duplicates"].get("joined_groups") and rows.is_grouped:
            rows = rows.with_joined_groups()  # A random split would have to move them together.
        strata = [[cell] for cell in range(len(self.cut.counts))]
        return sample_cells(rows, self.cut.cells, strata, self.terms.seed)

    @cached_property
    def rule(self) -> CopyRule:
        stated, record = self.terms.options.duplicates, self.subject.record
        if not self.rows.content or not self.cut.counts.any():
            return CopyRule(False, False, "There is nothing to compare them by.")
        if stated == "auto" and record is not None:
            return wholeness.stated_rule(self.rows, record)
        return copy_rule(stated, values_only(Sample.merge(self.samples)), self.rows.profiles)

    @cached_property
    def times(self) -> Times | None:
        time = self.rows.roles.time
        return (
            None
            if time is None or self.cut.rotates
            else Times.of(self.rows, self.cut, clock_of(self.rows, time))
        )

    @cached_property
    def class_counts(self) -> dict[str, Any]:
        return outcomes.count_classes(self.rows, self.cut, self.classes) if self.classes else {}

    def audits(self) -> list[Audit]:
        rows, cut, subject = self.rows, self.cut, self.subject
        duplicates = wholeness.audit_duplicates(rows, cut, self.rule)
        found = [
            wholeness.audit_complete(rows, cut, subject.expected_rows, subject.record),
            wholeness.audit_disjoint(rows, cut, duplicates.status != "skipped"),
            wholeness.audit_groups(rows, cut),
            duplicates,
            self._audit_time(),
            self._audit_classes(),
        ]
        found = [replace(a, detail=cut.prefix + a.detail) if a.findings() else a for a in found]
        if cut is subject.cuts[-1]:
            found += outcomes.audit_target(rows, Sample.merge(self.samples))
        return found

    def _audit_time(self) -> Audit:
        if self.times is not None:
            return audit_time(self.times, self.subject.record)
        if (time := self.rows.roles.time) is None:
            return Audit("time", "skipped", "No time was given.")
        detail = (
            f"Each fold trains on all the others, whatever their {time!r}, so the model would "
            "learn from the future. Make the folds with time."
        )
        return Audit("time", "failed", detail, time, self.cut.folds - 1)

    def _audit_classes(self) -> Audit:
        if self.classes is None or not self.class_counts:
            return Audit("classes", "skipped", "There are no classes.")
        owned_up = outcomes.is_on_record(self.class_counts, self.subject.record)
        return outcomes.audit_classes(self.classes, self.class_counts, owned_up)

    def likeness(self) -> Answer:
        subject, cut, record = self.subject, self.cut, self.subject.record
        if aims.is_aimed(record) and not cut.rotates:
            aim = aims.aim_of(self.rows, record, subject.aim)
            return aims.closeness(self.rows, cut, aim, subject.kind, self.terms)
        if subject.is_by_time:
            return self._drift()
        study = Study(
            self.rows, cut.cells, cut.counts, self.samples, self.terms, self.rule.together
        )
        return likeness(study, cut, len(subject.cuts))

    def _drift(self) -> Answer:
        """Each held-out window against all that came before it."""
        cut, found = self.cut, []
        if self.rows.roles.time is None:
            why = "The cut was by a time that is not in the table. Give it again, as time."
            return Answer(doubt=Doubt("no_time", why))
        for side in [Side.TEST, *([Side.VALIDATION] if cut.counts[Side.VALIDATION] else [])]:
            labels = [OLD if at < side else NEW if at == side else OUTSIDE for at in range(3)]
            names = ("earlier" if cut.counts[1:side].any() else "train", PARTS[side])
            occasion = Occasion("alike", names, side == Side.TEST, (), self.rule.together)
            cells = relabelled(self.rows.runner, cut.cells, labels)
            found.append(drift(self.rows, cells, self.terms, occasion))
        comparisons = [
            replace(
                each,
                fold=cut.fold,
                label=each.label if cut.fold is None else f"fold {cut.fold}",
                findings=[replace(f, message=cut.prefix + f.message) for f in each.findings],
            )
            for answer in found
            for each in answer.comparisons
        ]
        return replace(found[0], comparisons=comparisons)
