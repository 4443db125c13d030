"""The second pass: a few hashes and times for each row, on which all guards then work."""

from collections.abc import Mapping, Sequence
from functools import partial
from operator import getitem
from typing import Self

import numpy as np
import pyarrow as pa

from evensplit.arrays import Hashes
from evensplit.encoding.columns import Kind
from evensplit.encoding.hashing import NULL, Layout, hash_rows, salted, value_codes
from evensplit.encoding.profile import layout_in_order
from evensplit.encoding.sample import Sample
from evensplit.engine.cuts.job import Job
from evensplit.engine.exchange import Records, take
from evensplit.engine.frames import take_rows
from evensplit.engine.keys import repeated, straddling
from evensplit.engine.runner import Handle, Runner
from evensplit.engine.table import Partition
from evensplit.errors import GuardError, quoted
from evensplit.guards.classes import MAX_CLASSES, Classes
from evensplit.guards.clock import Clock
from evensplit.guards.identity import Identity
from evensplit.guards.recomputed import WITNESSES, column_hashes
from evensplit.structs import struct

NO_GROUP = np.uint64(0)
_SAMPLE_ROWS = (1024, 8192)
_SAMPLE_VALUES = 2**19


@struct
class _Summary:
    samples: dict[str, Sample]
    without_group: int

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        samples = {n: Sample.merge([part.samples[n] for part in parts]) for n in parts[0].samples}
        return cls(samples, sum(part.without_group for part in parts))


@struct
class _Tagger:
    identity: Identity
    groups: Layout
    classes: Layout
    clocks: Mapping[str, Clock]
    sample_rows: int

    def tag(self, partition: Partition) -> tuple[Records, _Summary]:
        identity = self.identity
        known_by = {**identity.bond, **identity.extra}
        layouts = (identity.content, known_by, identity.key, self.groups, self.classes)
        names = [
            *(name for each in layouts for name in each),
            *(c.name for c in self.clocks.values()),
        ]
        rows = partition.read(list(dict.fromkeys(names)))
        content = hash_rows(rows, identity.content)
        bond = content if identity.bond == identity.content else hash_rows(rows, identity.bond)
        tags = {"content": content, "bond": bond, "identity": bond}
        samples = {"content": Sample.of(rows.select(identity.content), content, self.sample_rows)}
        if identity.key:
            tags["identity"] = hash_rows(rows, identity.key)
        else:
            if identity.extra:
                tags["identity"] = bond + hash_rows(rows, identity.extra)
            samples["witnesses"] = Sample.of(rows.select(known_by), tags["identity"], WITNESSES)
        if self.classes:
            tags["class"] = hash_rows(rows, self.classes)
            samples["classes"] = Sample.of(rows.select(self.classes), tags["class"], MAX_CLASSES)
        without_group = 0
        if self.groups:
            tags["group"] = hash_rows(rows, self.groups)
            null = tags["group"] == hash_of_nulls(self.groups)
            tags["group"][null], without_group = NO_GROUP, int(null.sum())
        for role, clock in self.clocks.items():
            tags[role] = clock.ticks(rows[clock.name])
        return tags, _Summary(samples, without_group)


def hash_of_nulls(layout: Layout) -> np.uint64:
    return hash_rows(pa.table({name: pa.nulls(1) for name in layout}), layout)[0]  # type: ignore[no-any-return]


@struct
class Tags:
    parts: list[Handle]
    """For each partition: "content", "bond" and "identity", and where they apply, "group",
    "class" (its number), "time" and "label_time"."""
    identity: Identity
    sample: Sample
    classes: Classes
    witnesses: Records


def tag_rows(
    job: Job, identity: Identity, stratify: Sequence[str], clocks: Mapping[str, Clock]
) -> Tags:
    runner, roles, profiles = job.runner, job.ask.roles, job.profiles
    width = sum(profiles[name].width for name in identity.content)
    tagger = _Tagger(
        identity,
        layout_in_order(profiles, roles.groups),
        layout_in_order(profiles, stratify),
        clocks,
        int(np.clip(_SAMPLE_VALUES // max(width, 1), *_SAMPLE_ROWS)),
    )
    tagged = runner.keep(runner.map(tagger.tag, job.ask.table.partitions), "Hashing rows")
    summary = runner.reduce(_Summary.merge, [runner.defer(getitem, each, 1) for each in tagged])
    classes = Classes.of(stratify, summary.samples.get("classes"), job.rows)
    parts = runner.keep(runner.map(partial(_numbered, classes), tagged))
    if roles.groups:
        job.guards["groups"] = {"columns": list(roles.groups), "null_keys": summary.without_group}
    witnesses: Records = {}
    if roles.key:
        _refuse_repeated_key(job, identity.key, parts)
    else:
        drawn, known_by = summary.samples["witnesses"], {**identity.bond, **identity.extra}
        witnesses = dict(
            zip((f"column {n}" for n in known_by), column_hashes(drawn.rows, known_by), strict=True)
        )
        witnesses["identity"] = drawn.hashes
    return Tags(parts, identity, summary.samples["content"], classes, witnesses)


def _numbered(classes: Classes, tagged: tuple[Records, _Summary]) -> Records:
    tags = tagged[0]
    return tags | {"class": classes.numbers(tags["class"])} if "class" in tags else tags


def field_of(job: Job, parts: Sequence[Handle], name: str) -> list[Handle]:
    return job.runner.map(getitem, parts, [name] * len(parts))


def within_groups(job: Job, tags: Tags, column: str) -> bool:
    """Whether each of a column's values lies in one group, and so stays whole anyway."""
    if not job.ask.roles.groups:
        return False
    read = partial(_values_by_group, column, job.profiles[column].kind)
    return not straddling(
        job.runner, job.runner.map(read, job.ask.table.partitions, tags.parts), job.rows
    )[0]


def _values_by_group(column: str, kind: Kind, partition: Partition, tags: Records) -> Records:
    codes = value_codes(partition.read([column])[column], kind)
    return take({"key": salted(codes, 0), "side": group_or_content(tags)}, codes != NULL)


def group_or_content(tags: Records) -> Hashes:
    return np.where(tags["group"] == NO_GROUP, tags["content"], tags["group"])


def values_behind(
    runner: Runner,
    partitions: Sequence[Handle],
    columns: Sequence[str],
    hashes: Sequence[Handle],
    wanted: Hashes,
) -> list[object]:
    """For a message: the values in `columns` of the rows whose hash is one of `wanted`."""
    look = partial(_values_behind, columns, wanted)
    found = runner.compute(runner.map(look, partitions, hashes))
    return sorted({repr(value): value for values in found for value in values}.values(), key=repr)


def _values_behind(
    columns: Sequence[str], wanted: Hashes, partition: Partition, hashes: Hashes
) -> list[object]:
    rows = np.flatnonzero(np.isin(hashes, wanted))[:100]
    if not len(rows):
        return []
    values = zip(
        *(column.to_pylist() for column in take_rows(partition.read(columns), rows).columns),
        strict=True,
    )
    return [value if len(columns) > 1 else value[0] for value in values]


def _refuse_repeated_key(job: Job, key: Layout, parts: Sequence[Handle]) -> None:
    hashes = field_of(job, parts, "identity")
    count, examples = repeated(job.runner, hashes, job.rows)
    if count:
        values = values_behind(job.runner, job.ask.table.partitions, list(key), hashes, examples)
        raise GuardError(
            f"key={quoted(key)} must identify a row, but {count:,} of its values repeat, such as "
            f"{quoted(values)}. If it names an entity "
            "with several rows, pass it as groups; otherwise remove the repeats or add a column."
        )
