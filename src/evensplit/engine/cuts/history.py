"""A stable holdout: join this table's rows with where earlier runs put them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from evensplit.arrays import Array, Hashes, Ints, Mask
from evensplit.encoding.columns import Kind
from evensplit.encoding.hashing import Layout
from evensplit.encoding.names import names_an_entity
from evensplit.engine.cuts.job import Earlier, Job
from evensplit.engine.cuts.tags import NO_GROUP, Tags, field_of, values_behind
from evensplit.engine.cuts.units import numbered
from evensplit.engine.exchange import BUCKET_ROWS, Records, concatenate, take
from evensplit.engine.frames import take_rows
from evensplit.engine.keys import occurrences, per_key
from evensplit.engine.runner import Handle, Runner
from evensplit.engine.survey import sample
from evensplit.engine.table import Partition
from evensplit.errors import GuardError, quoted
from evensplit.guards import recomputed
from evensplit.guards.duplicates import CopyRule
from evensplit.guards.identity import AFRESH
from evensplit.structs import struct
from evensplit.units import FREE

UNKNOWN = np.iinfo(np.int16).max


@struct
class Memory:
    ledgers: list[Handle]
    """Every row that an earlier run placed."""
    notes: list[Handle]
    """For each of this table's rows, the least of the notes on it, or UNKNOWN."""
    absent: list[Handle]
    known: int


def recall(
    job: Job, tags: Tags, note: Callable[[Records], Array], width: int, by_turn: bool
) -> Memory:
    """`note` gives `width` numbers for each row of an earlier ledger.

    With `by_turn`, the n-th of several identical rows is taken for the n-th earlier one.
    """
    runner, earlier = job.runner, job.ask.previous
    assert earlier is not None
    ledgers = _ledgers(runner, earlier)
    rows = job.rows + sum(runner.compute(runner.map(_length, ledgers)))
    now, then = field_of(job, tags.parts, "identity"), field_of(job, ledgers, "identity")
    if by_turn:
        now, then = (
            runner.map(numbered, each, occurrences(runner, each, rows)) for each in (now, then)
        )
    asked = runner.map(partial(_question, width), now)
    told = runner.map(partial(_statement, note), then, ledgers)
    answers = runner.keep(per_key(runner, np.minimum, asked + told, rows), "Recalling earlier rows")
    notes, verdicts = answers[: len(now)], answers[len(now) :]
    absent = _compacted(runner, runner.keep(runner.map(_absent, ledgers, verdicts)))
    known = sum(runner.compute(runner.map(_count_known, notes)))
    job.guards["previous"] = {
        "known_rows": known,
        "new_rows": job.rows - known,
        "absent_rows": rows - job.rows - sum(runner.compute(runner.map(_count_present, verdicts))),
    }
    return Memory(ledgers, notes, absent, known)


def _ledgers(runner: Runner, earlier: Earlier) -> list[Handle]:
    stored = earlier.assignment
    handles = [*stored.ledgers, *stored.absent]
    return runner.adopt(handles, stored.runner)


def _length(ledger: Records) -> int:
    return len(ledger["identity"])


def _question(width: int, keys: Hashes) -> Records:
    """The last column says, once joined, whether this table has the key."""
    value = np.full((len(keys), width + 1), UNKNOWN, np.int16)
    value[:, -1] = 0
    return {"key": keys, "value": value}


def _statement(note: Callable[[Records], Array], keys: Hashes, ledger: Records) -> Records:
    return {
        "key": keys,
        "value": np.column_stack([note(ledger), np.ones(len(keys))]).astype(np.int16),
    }


def _count_known(notes: Array) -> int:
    return int((notes[:, 0] != UNKNOWN).sum())


def _count_present(verdicts: Array) -> int:
    return int((verdicts[:, -1] == 0).sum())


def _absent(ledger: Records, verdicts: Array) -> Records:
    return take({"content": ledger["identity"]} | ledger, verdicts[:, -1] != 0)


def _compacted(runner: Runner, parts: Sequence[Handle]) -> list[Handle]:
    """Join small ledgers, or their number would grow with every run."""
    batches: list[list[Handle]] = []
    room = 0
    for part, rows in zip(parts, runner.compute(runner.map(_length, parts)), strict=True):
        if rows > room:
            batches.append([])
            room = BUCKET_ROWS
        if rows:
            batches[-1].append(part)
            room -= rows
    return runner.keep(runner.map(concatenate, batches))


def recall_groups(
    job: Job, tags: Tags, memory: Memory, note: Callable[[Records], Array], width: int
) -> list[Handle]:
    """For each row, the least of the notes on its group's earlier rows."""
    return _look_up(job, field_of(job, tags.parts, "group"), memory.ledgers, "group", note, width)


def _look_up(
    job: Job,
    keys: list[Handle],
    ledgers: list[Handle],
    name: str,
    note: Callable[[Records], Array],
    width: int,
) -> list[Handle]:
    asked = job.runner.map(partial(_question, width), keys)
    told = job.runner.map(partial(_statement_by, name, note), ledgers)
    rows = job.rows * 2 + job.guards["previous"]["absent_rows"]
    return per_key(job.runner, np.minimum, asked + told, rows)[: len(asked)]


def _statement_by(name: str, note: Callable[[Records], Array], ledger: Records) -> Records:
    ledger = take(ledger, ledger[name] != NO_GROUP)
    return _statement(note, ledger[name], ledger)


def side_range(ledger: Records) -> Array:
    """Under `np.minimum` these two give the least and the greatest side."""
    sides = ledger["fold" if "fold" in ledger else "side"].astype(np.int16)
    return np.column_stack([sides, -sides])


def pin_units(
    job: Job, tags: Tags, rule: CopyRule, units: list[Handle]
) -> tuple[list[Handle], Memory]:
    """Each row's side, if an earlier run settled that of its unit, else FREE."""
    runner, roles = job.runner, job.ask.roles
    memory = recall(job, tags, side_range, 2, by_turn=not roles.key and not rule.together)
    if not roles.key and memory.known < job.rows and memory.absent:
        _refuse_recomputed(job, tags, memory)
        if not memory.known:
            job.warnings.append(
                "No row of the earlier run is in this table. If they are, with all their values "
                "recomputed, they may have changed sides: only a key can tell."
            )
    found = [memory.notes]
    # Rows that are still here pin their units themselves; absent ones must be looked up.
    by_content = rule.across_groups if roles.groups else rule.together
    for ours, theirs in [("group", "group")] * bool(roles.groups) + [
        ("bond", "content")
    ] * by_content:
        if memory.absent:
            keys = field_of(job, tags.parts, ours)
            found.append(_look_up(job, keys, memory.absent, theirs, side_range, 2))
    ranges = per_key(runner, np.minimum, runner.map(_unit_range, units, *found), job.rows)
    ranges = runner.keep(ranges, "Keeping earlier sides")
    torn = np.concatenate(runner.compute(runner.map(_torn_units, units, ranges)))
    if len(torn):
        _refuse_link(job, tags, units, np.unique(torn)[:1])
    return runner.keep(runner.map(_pins, ranges)), memory


def _unit_range(units: Hashes, *found: Array) -> Records:
    return {"key": units, "value": np.minimum.reduce([each[:, :2] for each in found])}


def _torn_units(units: Hashes, ranges: Array) -> Hashes:
    return np.unique(units[ranges[:, 0] < -ranges[:, 1]])[:1]


def _pins(ranges: Array) -> Ints:
    return np.where(ranges[:, 0] == UNKNOWN, FREE, ranges[:, 0]).astype(np.int16)


def _refuse_link(job: Job, tags: Tags, units: list[Handle], torn: Hashes) -> None:
    roles = job.ask.roles
    columns = roles.groups or roles.key or list(tags.identity.content)[:4]
    values = values_behind(job.runner, job.ask.table.partitions, columns, units, torn)
    raise GuardError(
        f"Rows that an earlier run put on different sides must now stay together: a new or "
        f"changed row links {quoted(values)} in "
        f"{quoted(columns)}, through a group or a duplicate. Remove or correct that row, or pass "
        f"duplicates='independent' if equal rows are a coincidence. {AFRESH}"
    )


def _refuse_recomputed(job: Job, tags: Tags, memory: Memory) -> None:
    runner, earlier = job.runner, job.ask.previous
    assert earlier is not None
    stored, layout = earlier.assignment.witnesses, {**tags.identity.bond, **tags.identity.extra}
    seen = runner.compute(runner.map(partial(_seen, stored["identity"]), tags.parts))
    vanished = ~np.any(seen, axis=0)
    if not vanished.any():
        return
    witnesses = np.array([stored[f"column {name}"] for name in layout])
    worth = recomputed.information(witnesses)
    look = partial(_agreements, layout, np.ascontiguousarray(witnesses[:, vanished]), worth)
    agreements = runner.compute(
        runner.map(look, job.ask.table.partitions, memory.notes), "Looking for changed rows"
    )
    profiles = [job.profiles[name] for name in layout]
    telling = [names_an_entity(p.name) or not (p.kind is Kind.DATE or p.is_whole) for p in profiles]
    precise = (worth >= worth.max()) & telling
    pattern, matches = recomputed.usual_agreement(agreements, worth, precise)
    if not matches:
        return
    same = {name: layout[name] for name, agrees in zip(layout, pattern, strict=True) if agrees}
    twins = sample(runner, job.ask.table, same, 4096).repeated_share
    if recomputed.beyond_chance(matches, int(vanished.sum()), twins):
        raise GuardError(
            f"Earlier rows seem to be back with other values in "
            f"{quoted(name for name in layout if name not in same)} ({matches} of "
            f"{len(vanished)} that were sampled). Without a key they count as new, and test rows "
            f"could slip into training. Restore the values. {AFRESH} "
            "A key from then on lets values change freely."
        )


def _seen(witnesses: Hashes, tags: Records) -> Mask:
    return np.isin(witnesses, tags["identity"])


def _agreements(
    layout: Layout, witnesses: Array, worth: Ints, partition: Partition, notes: Array
) -> Any:
    new = np.flatnonzero(notes[:, 0] == UNKNOWN)
    if not len(new):
        return np.zeros(witnesses.shape, bool)
    rows = recomputed.column_hashes(take_rows(partition.read(list(layout)), new), layout)
    return rows[:, recomputed.closest(witnesses, rows, worth)] == witnesses
