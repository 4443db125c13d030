"""The gate: is the split sound, are its sides alike, and did the data change?"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from evensplit.api.inputs import Input, prepare, running
from evensplit.api.signatures import takes
from evensplit.engine.checks.aims import Aim, aims_at_reference, is_aimed
from evensplit.engine.checks.cuts import cuts_of_folds
from evensplit.engine.checks.gate import Inspection, Subject
from evensplit.engine.checks.parts import subject_of_parts
from evensplit.engine.checks.positions import subject_of
from evensplit.engine.checks.rows import Rows
from evensplit.engine.checks.terms import Baseline as Baseline
from evensplit.engine.checks.terms import Terms
from evensplit.engine.checks.verdicts import judge_rows, judge_split
from evensplit.engine.frames import MATRIX, dask_schema
from evensplit.engine.runner import Handle, Runner
from evensplit.engine.table import Table
from evensplit.errors import InputError
from evensplit.guards.roles import SEVERAL, SINGLE, Roles
from evensplit.quality.score import Score
from evensplit.result.split import Split
from evensplit.result.verdict import Verdict
from evensplit.spec.options import CheckOptions
from evensplit.structs import struct

_NO_BASELINE = Baseline()
_ROLES = (*SINGLE, *SEVERAL)


@takes(CheckOptions)
def check(
    table: Any,
    split: Any = None,
    *,
    test: Any = None,
    history: Sequence[Verdict] = (),
    weights: Any = None,
    reference_weights: Any = None,
    scheduler: Any = None,
    **options: Any,
) -> Verdict:
    """Judge a split, new rows, or both. A failure is returned, not raised.

        check(table, split)                    a Split, Folds, (train, test) positions, or a list
        check(train, test=test)                two tables made by any tool
        check(new, reference=old, time="ts")   new rows against earlier ones

    What the columns mean is taken from the split unless it is given here. `history` is earlier
    verdicts, oldest first. A split that was made to match `weights` or a `reference` is scored
    against that; give again what was not a column of the table.
    """
    given, record = CheckOptions.of(**options), getattr(split, "record", None)
    if (split is None) == (test is None) and (split is not None or given.reference is None):
        raise InputError(
            "Say what to check: check(table, split), check(train, test=test), "
            "or check(new_rows, reference=old_rows)."
        )
    if not all(isinstance(each, Verdict) for each in history):
        raise InputError("history must be a list of earlier Verdicts, oldest first.")
    call = _Call.of(table, given, record, weights, reference_weights)
    other = [] if test is None else [prepare(test, {}, call.own)]
    with running(call.scheduler(scheduler, split), *call.inputs, *other) as runner:
        own, aim = call.load(runner, split), call.aim(runner)
        earlier = {f"run {at + 1}": each for at, each in enumerate(history)}
        baseline = Baseline(aim.reference, history=earlier)
        if other:
            parts = {"train": own, "test": other[0].load(runner)}
            return _judge(
                subject_of_parts(runner, parts, call.roles, None, None)[0], given, baseline
            )
        rows = Rows.of(runner, own, call.roles)
        if split is None:
            return judge_rows(rows, _terms(given, rows, None), baseline)
        return _judge(replace(subject_of(rows, split), aim=aim), given, baseline)


def score_splits(
    table: Any,
    splits: Sequence[Split],
    *,
    weights: Any = None,
    reference_weights: Any = None,
    scheduler: Any = None,
    **options: Any,
) -> list[Score]:
    """Each split's test side against its training side, or its selection against its target.

    The splits share their roles, and are scored on one encoding with one bandwidth.
    """
    given, record = CheckOptions.of(**options), splits[0].record
    call, scores = _Call.of(table, given, record, weights, reference_weights), list[Score]()
    with running(call.scheduler(scheduler, splits[0]), *call.inputs) as runner:
        rows, aim = Rows.of(runner, call.load(runner, splits[0]), call.roles), call.aim(runner)
        terms = _terms(given, rows, record)
        for split in splits:
            if scores and call.own.lazy:  # Each split may have met the rows in another order.
                rows = Rows.of(runner, call.load(runner, split), call.roles)
            subject = replace(subject_of(rows, split), aim=aim)
            answer = Inspection(subject, subject.cuts[0], terms).likeness()
            if not answer.comparisons:
                raise InputError(answer.doubt.why if answer.doubt else "A side is empty.")
            scores.append(answer.comparisons[0].score)
            terms = replace(terms, kernel=scores[0].kernel)
    return scores


def check_parts(
    runner: Runner,
    parts: Mapping[str, Table],
    options: CheckOptions,
    *,
    record: Mapping[str, Any] | None = None,
    baseline: Baseline = _NO_BASELINE,
) -> Verdict:
    """Check a stored split, from the tables of its parts."""
    roles = _roles(prepare(parts["train"], options).roles, record)
    expected = record["rows"] if record else None
    subject, new = subject_of_parts(runner, parts, roles, record, expected)
    if isinstance(baseline.reference, Table) and not baseline.unseen_only:
        subject = replace(subject, aim=Aim(baseline.reference, None))
    return _judge(subject, options, baseline, new)


def check_folds(
    runner: Runner,
    table: Table,
    ledgers: Sequence[Handle],
    options: CheckOptions,
    *,
    record: Mapping[str, Any],
    baseline: Baseline = _NO_BASELINE,
) -> Verdict:
    """Check stored folds. `ledgers` line up with the partitions of `table`."""
    found = Rows.of(runner, table, _roles(prepare(table, options).roles, record))
    cuts = cuts_of_folds(runner, ledgers, len(record["folds"]))
    subject = Subject(found, cuts, record, record["rows"])
    return _judge(subject, options, baseline)


def check_rows(
    runner: Runner, table: Table, options: CheckOptions, *, baseline: Baseline
) -> Verdict:
    """Ask only whether the data changed."""
    rows = Rows.of(runner, table, prepare(table, options).roles)
    return judge_rows(rows, _terms(options, rows, None), replace(baseline, expected=True))


def _judge(
    subject: Subject, options: CheckOptions, baseline: Baseline, new: Sequence[Handle] | None = None
) -> Verdict:
    if subject.aim is not None and aims_at_reference(subject.record):
        baseline = replace(baseline, reference=None, expected=False)  # It is the target here.
    return judge_split(subject, _terms(options, subject.rows, subject.record), baseline, new)


def _terms(options: CheckOptions, rows: Rows, record: Mapping[str, Any] | None) -> Terms:
    return Terms.of(options, list(rows.profiles), record)


def _roles(given: Roles, record: Mapping[str, Any] | None) -> Roles:
    """What the check was told, and for the rest what the split was. Columns set aside add up."""
    if record is None:
        return given
    stored = Roles.from_json(record["roles"])
    aside = {role: (*getattr(stored, role), *getattr(given, role)) for role in ("ignore", "drop")}
    return Roles.from_json(stored.to_json() | given.to_json() | aside)


@struct
class _Call:
    """The caller's tables, before they meet a runner."""

    table: Any
    own: Input
    reference: Input | None
    roles: Roles

    @classmethod
    def of(
        cls, table: Any, options: CheckOptions, record: Any, weights: Any, reference_weights: Any
    ) -> Self:
        if not is_aimed(record) and (weights is not None or reference_weights is not None):
            raise InputError("Weights here are only for a split that was made to match them.")
        stated = vars(options) | {"weights": weights}
        # A wide array is one vector column, unless the split or a limit names some of its columns.
        apart = MATRIX not in record["columns"]["content"] if record else options.column_limits
        if apart and options.ignore is None:
            stated["ignore"] = ()
        own, reference = prepare(table, stated), None
        if options.reference is not None:
            reference = prepare(options.reference, {"weights": reference_weights}, own)
        return cls(table, own, reference, _roles(own.roles, record))

    @property
    def inputs(self) -> list[Input]:
        return [self.own, *filter(None, [self.reference])]

    def scheduler(self, given: Any, split: Any) -> Any:
        """A Dask table is checked where it was split."""
        home = getattr(getattr(split, "assignment", None), "runner", None)
        return home if given is None and self._kept(split) else given

    def _kept(self, split: Any) -> Sequence[Handle] | None:
        """A Dask table's partitions as they were split: computed again, rows may change places."""
        source = getattr(getattr(split, "assignment", None), "source", None)
        return source[1] if self.own.lazy and source and source[0] == self.table._name else None

    def load(self, runner: Runner, split: Any) -> Table:
        kept = self._kept(split)
        if kept is None or any(name.startswith("<") for name in self.own.roles.named(*_ROLES)):
            return self.own.load(runner)
        frame = self.table.to_frame() if self.table.ndim == 1 else self.table
        return Table(dask_schema(frame), runner.adopt(kept, split.assignment.runner))

    def aim(self, runner: Runner) -> Aim:
        if self.reference is None:
            return Aim(None, None)
        return Aim(self.reference.load(runner), self.reference.roles.weights)
