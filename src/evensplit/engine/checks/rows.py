"""The rows under check: one or more tables, profiled, joined and hashed."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from operator import getitem
from typing import Self

import numpy as np
import pyarrow as pa

from evensplit.arrays import Hashes
from evensplit.encoding.columns import Kind
from evensplit.encoding.hashing import Layout, hash_rows
from evensplit.encoding.profile import Profile, layout_by_content, layout_in_order
from evensplit.engine.cuts.tags import NO_GROUP, hash_of_nulls
from evensplit.engine.cuts.units import joined_units
from evensplit.engine.exchange import Records
from evensplit.engine.runner import Handle, Runner
from evensplit.engine.survey import survey
from evensplit.engine.table import Partition, Table
from evensplit.guards.roles import Roles
from evensplit.structs import struct


@struct
class Mismatch:
    """A column in which a later table differs from the first. None means that it is absent."""

    column: str
    first: str | None
    later: str | None
    table: int


@struct
class _Blanked:
    """A column with nothing in it takes no type from the tool that wrote it."""

    partition: Partition
    empty: Collection[str]

    def read(self, columns: Sequence[str]) -> pa.Table:
        rows = self.partition.read(columns)
        for name in set(columns) & set(self.empty):
            rows = rows.set_column(list(columns).index(name), name, pa.nulls(rows.num_rows))
        return rows


@struct
class Rows:
    runner: Runner
    table: Table
    profiles: dict[str, Profile]
    lengths: list[int]
    roles: Roles
    """Only those whose columns are here."""
    stored_groups: Sequence[Handle] | None = None
    """Records with each row's "group", where the table's columns do not tell it."""

    @classmethod
    def of(cls, runner: Runner, table: Table, roles: Roles) -> Self:
        found = survey(runner, table, roles.to_survey(table.columns), roles.named("target"))
        if empty := [name for name, each in found.profiles.items() if each.kind is Kind.EMPTY]:
            blanked = runner.map(partial(_Blanked, empty=empty), table.partitions)
            table = replace(table, partitions=blanked)
        return cls(runner, table, found.profiles, found.lengths, within(roles, found.profiles))

    def __len__(self) -> int:
        return sum(self.lengths)

    @property
    def compared(self) -> list[str]:
        return self.roles.compared(list(self.profiles))

    @property
    def is_grouped(self) -> bool:
        return bool(self.roles.groups) or self.stored_groups is not None

    @cached_property
    def content(self) -> Layout:
        return layout_by_content(self.profiles, self.roles.content(self.profiles))

    @cached_property
    def marks(self) -> list[Handle]:
        """For each partition, the hash of each row's "content", and of its "group" if any."""
        groups = layout_in_order(self.profiles, self.roles.groups)
        stored = self.stored_groups or [None] * len(self.lengths)
        marks = self.runner.map(partial(_mark, self.content, groups), self.table.partitions, stored)
        return self.runner.keep(marks, "Hashing rows")

    def with_joined_groups(self) -> Self:
        """Groups that share a duplicate row count as one."""
        units = joined_units(self.runner, self.runner.map(_as_bonds, self.marks), len(self))
        return replace(self, stored_groups=self.runner.map(_as_groups, units))

    def mark(self, name: str) -> list[Handle]:
        return [self.runner.defer(getitem, marks, name) for marks in self.marks]

    def hashes(self, columns: Sequence[str]) -> list[Handle]:
        layout = layout_by_content(self.profiles, columns)
        return self.runner.map(partial(_hash, layout), self.table.partitions)

    def constant(self, value: int) -> list[Handle]:
        """For each partition, `value` for each row."""
        return [self.runner.defer(np.full, length, value, np.int16) for length in self.lengths]


def _hash(layout: Layout, partition: Partition) -> Hashes:
    return hash_rows(partition.read(list(layout)), layout)


def _mark(content: Layout, groups: Layout, partition: Partition, ledger: Records | None) -> Records:
    marks = {"content": _hash(content, partition)}
    if ledger is not None:
        marks["group"] = ledger["group"]
    elif groups:
        marks["group"] = _hash(groups, partition)
        marks["group"][marks["group"] == hash_of_nulls(groups)] = NO_GROUP
    return marks


def _as_bonds(marks: Records) -> Records:
    return {"bond": marks["content"], "group": marks["group"]}


def _as_groups(units: Hashes) -> Records:
    return {"group": units}


def within(roles: Roles, columns: Collection[str]) -> Roles:
    """The roles whose columns are all among `columns`."""
    kept = {r: v for r, v in roles.to_json().items() if set(roles.named(r)) <= set(columns)}
    return replace(Roles.from_json(kept), ignore=roles.ignore, drop=roles.drop)


def _described(profile: Profile | None) -> str | None:
    if profile is not None and profile.kind is Kind.VECTOR:
        return f"vectors of {profile.width:,} numbers"
    return None if profile is None else f"{profile.kind} values"


def join(parts: Sequence[Rows], roles: Roles) -> tuple[Rows, list[Mismatch]]:
    """One after the other, in the columns that all have and on whose kind they agree."""
    profiles, mismatches = {}, []
    for name in dict.fromkeys(name for part in parts for name in part.profiles):
        found = [part.profiles.get(name) for part in parts]
        telling = [at for at, one in enumerate(found) if one is None or one.kind is not Kind.EMPTY]
        kinds = [_described(found[at]) for at in telling]
        if None not in kinds and len(set(kinds)) <= 1:
            profiles[name] = Profile.merge([one for one in found if one is not None])
            continue
        telling = list(range(len(parts))) if None in kinds else telling
        first, *others = (_described(found[at]) for at in telling)
        differs = [(k is None) != (first is None) if None in kinds else k != first for k in others]
        at = differs.index(True)
        mismatches.append(Mismatch(name, first, others[at], telling[at + 1]))
    fields = [_field(parts, name) for name in profiles]
    table = Table(pa.schema(fields), [each for part in parts for each in part.table.partitions])
    lengths = [length for part in parts for length in part.lengths]
    return Rows(parts[0].runner, table, profiles, lengths, within(roles, profiles)), mismatches


def _field(parts: Sequence[Rows], name: str) -> pa.Field:
    filled = (part for part in parts if part.profiles[name].kind is not Kind.EMPTY)
    return next(filled, parts[0]).table.schema.field(name)
