"""Counts of rows by cell and bin: for each column, and for some pairs of columns."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Self

import numpy as np
import pyarrow as pa

from evensplit.arrays import Ints
from evensplit.encoding.columns import as_numbers
from evensplit.jit import compiled
from evensplit.quality.bins import Bins, NumberBins
from evensplit.structs import struct

GRADES = 4
"""In a pair, each column is cut into this many parts. One more grade stands for null."""


@compiled
def _count(cells: Ints, bins: Ints, counts: Ints) -> None:
    for i in range(len(cells)):
        if cells[i] >= 0:
            counts[cells[i], bins[i]] += 1


@compiled
def _count_pair(cells: Ints, first: Ints, second: Ints, counts: Ints) -> None:
    flat, side = counts.reshape(-1), GRADES + 1
    for i in range(len(cells)):
        if cells[i] >= 0:
            flat[np.uint64((cells[i] * side + first[i]) * side + second[i])] += 1


def placed(rows: pa.Table, binnings: Sequence[Bins]) -> Iterator[Ints]:
    """Each row's bin under each binning."""
    for name, group in groupby(binnings, key=lambda bins: bins.column):
        own, column = list(group), rows[name]
        if isinstance(own[0], NumberBins):
            column = as_numbers(column, own[0].width)
        yield from (bins.place(column) for bins in own)


@struct
class Pairs:
    members: list[tuple[int, int]]
    """Positions among the binnings."""
    grades: dict[int, Ints]
    """For each member, the grade of each of its bins."""
    candidates: int
    """How many pairs these were chosen from."""


@struct
class Tally:
    columns: list[Ints]
    """For each binning, cells × bins."""
    pairs: Ints
    """Pairs × cells × grades × grades."""

    @classmethod
    def of(
        cls, rows: pa.Table, cells: Ints, cell_count: int, binnings: Sequence[Bins], pairs: Pairs
    ) -> Self:
        columns = [np.zeros((cell_count, bins.size), np.int64) for bins in binnings]
        graded = {}
        for at, bins in enumerate(placed(rows, binnings)):
            _count(cells, bins, columns[at])
            if at in pairs.grades:
                graded[at] = pairs.grades[at].take(bins)
        tables = np.zeros((len(pairs.members), cell_count, GRADES + 1, GRADES + 1), np.int64)
        for (first, second), table in zip(pairs.members, tables, strict=True):
            _count_pair(cells, graded[first], graded[second], table)
        return cls(list(columns), tables[..., :GRADES, :GRADES])

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        by_column = zip(*(part.columns for part in parts), strict=True)
        pairs = np.sum([part.pairs for part in parts], axis=0)
        return cls([np.sum(counts, axis=0) for counts in by_column], pairs)
