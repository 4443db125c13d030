"""Passes that summarise a table."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Self

import numpy as np

from evensplit.encoding.columns import as_numbers
from evensplit.encoding.hashing import Layout, hash_rows, salted
from evensplit.encoding.names import names_a_key
from evensplit.encoding.profile import Profile
from evensplit.encoding.sample import Sample
from evensplit.engine.frames import take_rows
from evensplit.engine.runner import Runner
from evensplit.engine.table import Partition, Table
from evensplit.structs import struct


@struct
class Survey:
    profiles: dict[str, Profile]
    lengths: list[int]
    """The rows in each partition."""

    @property
    def rows(self) -> int:
        return sum(self.lengths)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        names = parts[0].profiles
        profiles = {name: Profile.merge([part.profiles[name] for part in parts]) for name in names}
        return cls(profiles, [length for part in parts for length in part.lengths])


def survey(
    runner: Runner, table: Table, columns: Sequence[str], count_levels: Collection[str] = ()
) -> Survey:
    """Profile `columns`. Numbers get levels too if they are named like keys or listed here."""
    counted = {name: name in count_levels or names_a_key(name) for name in columns}
    parts = runner.map(partial(_survey_partition, counted), table.partitions)
    return runner.reduce(Survey.merge, parts, "Profiling columns")


def _survey_partition(counted: dict[str, bool], partition: Partition) -> Survey:
    rows = partition.read(list(counted))
    profiles = {name: Profile.of(name, rows[name], count) for name, count in counted.items()}
    return Survey(profiles, [rows.num_rows])


def sample(
    runner: Runner,
    table: Table,
    layout: Layout,
    limit: int,
    seed: int = 0,
    weights: str | None = None,
) -> Sample:
    """Up to `limit` distinct rows, in the columns of `layout`."""
    parts = runner.map(partial(_sample_partition, layout, limit, seed, weights), table.partitions)
    return runner.reduce(Sample.merge, parts, "Sampling rows")


def _sample_partition(
    layout: Layout, limit: int, seed: int, weights: str | None, partition: Partition
) -> Sample:
    rows, mass = partition.read(list(layout)), None
    if weights is not None:
        mass = as_numbers(partition.read([weights])[weights])[:, 0].astype(np.float64)
        rows, mass = take_rows(rows, np.flatnonzero(mass > 0)), mass[mass > 0]
    return Sample.of(rows, salted(hash_rows(rows, layout), seed), limit, mass)
