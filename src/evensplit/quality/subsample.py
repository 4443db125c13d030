"""The exact value on a few rows of each side, repeated. It is biased upwards by about 1/size."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from evensplit.arrays import Floats
from evensplit.encoding.buffers import from_numpy
from evensplit.encoding.columns import Kind, as_numbers
from evensplit.encoding.hashing import hash_rows, salted
from evensplit.encoding.sample import Sample
from evensplit.errors import InputError
from evensplit.quality import exact
from evensplit.quality.score import Cloud, Contrast, Draws
from evensplit.structs import struct


@struct
class Subsamples:
    size: int
    repeats: int
    width: int
    decay: float
    seed: int

    def summarise(self, sides: Sequence[tuple[int, ...]], cloud: Cloud) -> list[Sample]:
        """For each side, enough rows for all the repeats, chosen by hash."""
        rows = np.column_stack([cloud.points, cloud.weights])
        table = pa.table(
            {"row": pa.FixedSizeListArray.from_arrays(from_numpy(rows.ravel()), self.width + 1)}
        )
        hashes = salted(hash_rows(table, {"row": (Kind.VECTOR, range(self.width + 1))}), self.seed)
        members = (np.flatnonzero(np.isin(cloud.cells, side)) for side in sides)
        limit = 4 * self.size * self.repeats
        return [Sample.of(table.take(from_numpy(at)), hashes[at], limit) for at in members]

    merge = staticmethod(Sample.merge_each)

    def evaluate(self, repeat: int, base: int, aimed: bool, sides: list[Sample]) -> Floats:
        """(discrepancy, spread) between draws from the side `base` and the next one."""
        rng = np.random.default_rng([self.seed, repeat])
        first, second = (self._draw(side, rng) for side in sides[base : base + 2])
        rows = np.vstack([first, second])
        cells = np.repeat(np.arange(2, dtype=np.int32), [len(first), len(second)])
        cloud = Cloud(rows[:, :-1], cells, rows[:, -1])
        if not cloud.masses(2).all():
            raise InputError(f"A subsample of {self.size:,} rows had no weight. Raise its size.")
        sums = exact.cell_sums(cloud, None, 2, self.decay)
        found = exact.estimate(sums, cloud.masses(2), [Contrast("", (0,), (1,), aimed)], self.decay)
        return np.concatenate([found.discrepancy, found.spread])

    def _draw(self, side: Sample, rng: np.random.Generator) -> Floats:
        ends = np.cumsum(side.counts)
        drawn = rng.choice(ends[-1], min(self.size, ends[-1]), replace=False)
        return as_numbers(side.rows["row"], self.width + 1)[np.searchsorted(ends, drawn, "right")]

    def finish(self, results: Sequence[Floats]) -> Draws:
        values, spreads = np.reshape(results, (-1, self.repeats, 2)).transpose(2, 0, 1)
        return Draws(values, spreads, np.arange(self.repeats))
