"""Count rows by chunk, class and side, so that quotas are known before any method runs."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np

from evensplit.arrays import Hashes, Ints
from evensplit.encoding.hashing import factorize, find
from evensplit.engine.exchange import Records, bucket_of
from evensplit.engine.runner import Handle, Runner
from evensplit.structs import struct
from evensplit.units import FREE


@struct
class Census:
    free: Ints
    """Rows yet to be placed, by chunk and class."""
    fixed: Ints
    """Rows with a side, by class and side."""
    least_unit: Hashes
    greatest_unit: Hashes
    """In each class. They are equal if one unit holds it."""
    some_free_units: Hashes
    """All of them, unless there are more than twice as many as sides and classes."""

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.sum([part.free for part in parts], axis=0),
            np.sum([part.fixed for part in parts], axis=0),
            np.min([part.least_unit for part in parts], axis=0),
            np.max([part.greatest_unit for part in parts], axis=0),
            np.unique(np.concatenate([part.some_free_units for part in parts])),
        )


def classes_of(records: Records) -> Ints:
    return records["class"] if "class" in records else np.zeros(len(records["unit"]), np.int32)


def table_of(rows: Ints, columns: Ints, shape: tuple[int, int]) -> Ints:
    cells = rows.astype(np.int64) * shape[1] + columns
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)


def take_census(
    runner: Runner, parts: Sequence[Handle], chunks: int, classes: int, sides: int
) -> Census:
    """`parts` hold each row's "unit", "pin" and, if there are classes, "class"."""
    counted = runner.map(partial(_count, chunks, classes, sides), parts)
    return runner.reduce(Census.merge, counted, "Counting units")


def _count(chunks: int, class_count: int, sides: int, rows: Records) -> Census:
    units, classes, free = rows["unit"], classes_of(rows), rows["pin"] == FREE
    least = np.full(class_count, 2**64 - 1, np.uint64)
    greatest = np.zeros(class_count, np.uint64)
    np.minimum.at(least, classes, units)
    np.maximum.at(greatest, classes, units)
    fixed = table_of(classes[~free], rows["pin"][~free], (class_count, sides))
    if not free.all():
        units, classes = units[free], classes[free]
    enough = 2 * (sides + class_count)
    some = np.unique(units[: 8 * enough])
    some = some if len(some) > enough else units[factorize(units)[1]]
    by_chunk = table_of(bucket_of(units, chunks), classes, (chunks, class_count))
    return Census(by_chunk, fixed, least, greatest, some[: enough + 1].copy())


def repinned(runner: Runner, parts: Sequence[Handle], units: Hashes, sides: Ints) -> list[Handle]:
    """Fix the side of these units, unless it is fixed already."""
    order = np.argsort(units)
    return runner.keep(runner.map(partial(_repin, units[order], sides[order]), parts))


def _repin(units: Hashes, sides: Ints, rows: Records) -> Records:
    at = find(rows["unit"], units)
    pins = np.where((at >= 0) & (rows["pin"] == FREE), sides[at], rows["pin"])
    return rows | {"pin": pins.astype(np.int16)}
