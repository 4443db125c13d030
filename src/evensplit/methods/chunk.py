"""One chunk of a table, as a method sees it."""

from functools import cached_property

import numpy as np

from evensplit.arrays import Floats, Ints, Mask
from evensplit.methods.landmarks import Landmarks
from evensplit.methods.request import Aim
from evensplit.structs import struct
from evensplit.units import FREE, Units


@struct
class Outcome:
    values: Floats
    """Each row's number or class number; NaN where it is unknown."""
    is_class: bool
    columns: Mask
    """Which of the points' columns encode it."""


@struct
class Background:
    """This chunk's share of rows that have a side and were not sent."""

    landmarks: Landmarks
    sums: Floats
    """By side, as `Landmarks.sums` gives them."""
    rows: Floats


@struct
class Chunk:
    points: Floats
    """The rows, unit by unit. A very large unit is represented by some of its rows."""
    unit: Ints
    """Each point's unit."""
    units: Units
    fixed: Ints
    """Each unit's side if that is settled, else FREE."""
    quotas: Ints
    """The rows of the free units, by class and side."""
    rng: np.random.Generator
    spread: bool = False
    """Whether the rows of a unit may differ from each other."""
    outcome: Outcome | None = None
    aim: Aim | None = None
    start: int | None = None
    """The unit that holds the row which the user named as a start."""
    background: Background | None = None

    @cached_property
    def free(self) -> Ints:
        return np.flatnonzero(self.fixed == FREE)

    @cached_property
    def free_units(self) -> Units:
        return self.units if len(self.free) == len(self.units) else self.units.subset(self.free)

    @cached_property
    def mass(self) -> Floats:
        """How many rows each point stands for."""
        return (self.units.sizes / np.bincount(self.unit))[self.unit]

    def means(self, values: Floats) -> Floats:
        """The mean over each free unit of a value, or of a row of values, per point."""
        if len(self.units) < len(values):
            lengths = np.bincount(self.unit)
            starts = np.cumsum(lengths) - lengths
            if self.spread:
                values = (np.add.reduceat(values, starts).T / lengths).T.astype(values.dtype, "C")
            else:
                values = values[starts]
        return values if len(self.free) == len(values) else values[self.free]
