"""Sums of smooth features over a chunk's units, ready for trading."""

from typing import Self

import numpy as np

from evensplit.arrays import Array, Floats, Ints
from evensplit.kernels import tiles
from evensplit.methods.chunk import Chunk
from evensplit.methods.dealing import Sums
from evensplit.methods.landmarks import Landmarks, add_rows
from evensplit.structs import struct
from evensplit.units import Units

_MOVABLE = 4.5
"""The error to cancel grows with √(units × features), and this many times that may move."""
_ALL_MOVABLE = 16_384
MOST_MOVABLE = 28_000
"""The features of more units would cost more than they gain."""


@struct
class Market:
    """The free units that may be traded, and the slot that each point's features are summed in.

    Each such unit has a slot. The other units share one for each part, and the fixed ones one for
    each side, so their features are never stored.
    """

    chunk: Chunk
    traded: Ints
    """Positions among the free units."""
    units: Units
    slots: Ints
    sizes: Array
    """The rows in each slot."""
    part_count: int

    @classmethod
    def of(cls, chunk: Chunk, parts: Ints, part_count: int, features: int) -> Self:
        free = chunk.free_units
        count = int(
            np.clip(_MOVABLE * np.sqrt(free.sizes.sum() * features), _ALL_MOVABLE, MOST_MOVABLE)
        )
        traded = np.arange(len(free))
        if count < len(free) and chunk.background is None:
            traded = np.sort(chunk.rng.choice(len(free), count, replace=False))
        slot = len(traded) + part_count + chunk.fixed
        slot[chunk.free] = len(traded) + parts
        slot[chunk.free[traded]] = np.arange(len(traded))
        slots = len(traded) + part_count + chunk.quotas.shape[1]
        sizes: Array = np.bincount(slot, chunk.units.sizes, slots)
        if chunk.background is not None:
            sizes[-len(chunk.background.rows) :] += chunk.background.rows
        return cls(chunk, traded, free.subset(traded), slot[chunk.unit], sizes, part_count)

    def kernel_features(self, landmarks: Landmarks, points: Floats) -> Floats:
        """Each slot's sum of Nyström features, less what the chunk's mean or aim would give."""
        sums = landmarks.sums(points, self.slots, len(self.sizes), self.chunk.mass)
        if (background := self.chunk.background) is not None:
            sums[-len(background.sums) :] += background.sums
        if (aim := self.chunk.aim) is None:
            mean = np.ones(len(sums), sums.dtype) @ sums / float(self.sizes.sum())
        else:
            mean = landmarks.sums(aim.points, np.zeros(len(aim.points), int), 1, aim.weights)[0]
        features = np.empty((len(sums), landmarks.whitening.shape[1]), np.float32)
        for tile in tiles(len(sums)):
            expected = np.outer(self.sizes[tile].astype(sums.dtype), mean)
            np.matmul(sums[tile] - expected, landmarks.whitening, out=features[tile])
        return features

    def value_features(self, values: Floats) -> Floats:
        """The same for given values, a row for each point."""
        mass = self.chunk.mass.astype(np.float32)
        sums = np.zeros((len(self.sizes), values.shape[1]), np.float32)
        add_rows(values, mass @ values / mass.sum(), self.slots, mass, sums)
        return sums

    def scaled(self, features: Floats, to: float = 1) -> Floats:
        """In place, so that a traded row's variance is `to`."""
        traded = features[: len(self.traded)]
        variance = float(np.vdot(traded, traded)) / self.sizes[: len(traded)].sum()
        features *= (to / variance) ** 0.5 if variance > 1e-20 else 0
        return features

    def sums(self, features: Floats, parts: Ints, side_of_part: Ints, stakes: Floats) -> Sums:
        """With the traded units in `parts`. The parts of a side share its fixed rows' error."""
        traded = len(self.traded)
        vectors, errors = features[:traded], features[traded : traded + self.part_count].copy()
        fixed = features[traded + self.part_count :]
        errors += fixed[side_of_part] / np.bincount(side_of_part)[side_of_part, None]
        add_rows(vectors, np.zeros_like(errors[0]), parts, np.ones(traded, np.float32), errors)
        return Sums(vectors, errors, stakes)

    def quotas_left(self, quotas: Array, parts: Ints) -> Array:
        """What the traded units must supply, given all free units' `parts`."""
        everyone = self.chunk.free_units.tally(parts, quotas.shape)
        return quotas - everyone + self.units.tally(parts[self.traded], quotas.shape)
