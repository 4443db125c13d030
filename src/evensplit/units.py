"""Units: rows that must stay together. Methods see units and quotas, and nothing of groups."""

from functools import cached_property
from typing import Self

import numpy as np

from evensplit.arrays import Ints
from evensplit.structs import struct

FREE = -1
"""The side of a unit that is yet to be placed."""


def bounds_of(lengths: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)])


@struct
class Units:
    """Each unit's rows by class: entries `bounds[u]` to `bounds[u + 1]`, the largest first."""

    bounds: Ints
    classes: Ints
    counts: Ints

    @classmethod
    def of(cls, unit: Ints, classes: Ints, counts: Ints | None = None) -> Self:
        """From each row's unit, numbered from 0 and ascending, and its class."""
        classes = classes.astype(np.int64)
        counts = np.ones(len(unit), np.int64) if counts is None else counts.astype(np.int64)
        if len(unit) and unit[-1] + 1 < len(unit):
            width = int(classes.max()) + 1
            cells, cell = np.unique(unit * width + classes, return_inverse=True)
            counts = np.bincount(cell, counts).astype(np.int64)
            order = np.lexsort((-counts, cells // width)) if width > 1 else slice(None)
            (unit, classes), counts = np.divmod(cells[order], width), counts[order]
        return cls(bounds_of(np.bincount(unit)), classes, counts)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def owners(self) -> Ints:
        """The unit of each entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.bounds))

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(bounds_of(self.counts)[self.bounds])

    @cached_property
    def main_class(self) -> Ints:
        return self.classes[self.bounds[:-1]]

    @cached_property
    def are_rows(self) -> bool:
        return bool(self.counts.sum() == len(self))

    def subset(self, chosen: Ints) -> Self:
        lengths = self.bounds[chosen + 1] - self.bounds[chosen]
        bounds = bounds_of(lengths)
        entries = np.repeat(self.bounds[chosen] - bounds[:-1], lengths) + np.arange(bounds[-1])
        return type(self)(bounds, self.classes[entries], self.counts[entries])

    def tally(self, sides: Ints, shape: tuple[int, ...]) -> Ints:
        """Rows by class and side."""
        cells = self.classes * shape[1] + sides[self.owners]
        return np.bincount(cells, self.counts, shape[0] * shape[1]).astype(np.int64).reshape(shape)
