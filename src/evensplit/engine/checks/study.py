"""The passes that any comparison of cells makes: histograms, and the joint discrepancy."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.encoding.columns import Kind, as_numbers
from evensplit.encoding.encoder import Encoder, exclusion
from evensplit.encoding.sample import Sample
from evensplit.engine.checks.discrepancy import Measurement
from evensplit.engine.checks.rows import Rows
from evensplit.engine.checks.samples import design_of
from evensplit.engine.checks.terms import Terms
from evensplit.engine.runner import Handle
from evensplit.engine.table import Partition
from evensplit.kernels import resolve_bandwidth, tiles
from evensplit.quality import picture
from evensplit.quality.bins import Bins, LevelBins, NumberBins, PresenceBins, commonest
from evensplit.quality.chance import Design
from evensplit.quality.exact import PRECISE_ROWS
from evensplit.quality.score import Cloud, Contrast, Score
from evensplit.quality.tally import Pairs, Tally, placed
from evensplit.spec.estimators import Exact
from evensplit.structs import struct

FREQUENT_VALUES = 24
_PILOT_ROWS = 1000
_ENCODED_ROWS = 2**15


@struct
class Study:
    rows: Rows
    cells: Sequence[Handle]
    counts: Ints
    """The rows in each cell."""
    samples: Sequence[Sample]
    terms: Terms
    copies_together: bool

    @cached_property
    def pooled(self) -> Sample:
        return Sample.merge(self.samples)

    @cached_property
    def design(self) -> Design:
        return design_of(self.rows, self.pooled, int(self.counts.sum()), self.copies_together)

    @property
    def sampled(self) -> int | None:
        return None if self.pooled.complete else len(self.pooled.hashes)

    def binnings(
        self, nulls_only: Collection[str] = (), frequent: Mapping[str, Floats] | None = None
    ) -> list[Bins]:
        """`frequent` gives the values of a column that are to have bins of their own."""
        found: list[Bins] = []
        for name in dict.fromkeys([*self.rows.compared, *nulls_only]):
            profile, counts = self.rows.profiles[name], self.pooled.counts
            if name in nulls_only or exclusion(profile) not in (None, "constant"):
                found.append(PresenceBins(name, name))
            elif profile.kind is Kind.TEXT:
                found.append(LevelBins.fit(profile))
            else:
                for at, values in enumerate(as_numbers(self.pooled.rows[name], profile.width).T):
                    own = (frequent or {}).get(name)
                    own = commonest(values, counts, FREQUENT_VALUES) if own is None else own
                    found.append(NumberBins.fit(profile, at, values, counts, own))
        return found

    def inflations(self, binnings: Sequence[Bins]) -> list[float]:
        """How much the units raise each column's sampling variance."""
        lumps = float(self.design.lumps.sum())
        if self.design.units is None:
            return [1 + lumps] * len(binnings)
        shown = [bins for bins in binnings if bins.column in self.pooled.rows.column_names]
        found = {
            bins.name: self.design.inflation(own, isinstance(bins, NumberBins))
            for bins, own in zip(shown, placed(self.pooled.rows, shown), strict=True)
        }
        return [lumps + found.get(bins.name, max(found.values(), default=1.0)) for bins in binnings]

    def tally(self, binnings: Sequence[Bins], pairs: Pairs) -> Tally:
        runner, count = self.rows.runner, partial(_tally, len(self.counts), binnings, pairs)
        parts = runner.map(count, self.rows.table.partitions, self.cells)
        return runner.reduce(Tally.merge, parts, "Comparing columns")

    def encoder(self, without: Collection[str] = ()) -> Encoder:
        names = [name for name in self.rows.compared if name not in without]
        return Encoder.fit(self.rows.profiles, names, self.terms.standardize)

    def clouds(self, encoder: Encoder, weights: Sequence[Handle] | None = None) -> list[Handle]:
        precise = self.counts.sum() <= PRECISE_ROWS or encoder.width == 1
        encode = partial(_cloud, encoder, np.float64 if precise else np.float32)
        weights = weights or [None] * len(self.cells)
        return self.rows.runner.map(encode, self.rows.table.partitions, self.cells, weights)

    def scores(
        self,
        encoder: Encoder,
        contrasts: Sequence[Contrast],
        weights: Sequence[Handle] | None = None,
    ) -> list[Score]:
        terms = self.terms
        if not encoder.width:
            return [Score(0.0, 0.0, 0.0, terms.kernel, Exact())] * len(contrasts)
        sample = self.samples[0] if contrasts[0].aimed else self.pooled
        pilot = encoder.encode(sample.rows[:_PILOT_ROWS], np.float64)
        rng, copies = np.random.default_rng(terms.seed), sample.counts[:_PILOT_ROWS] * 1.0
        kernel = resolve_bandwidth(terms.kernel, pilot, rng, copies)
        runner, clouds = self.rows.runner, self.clouds(encoder, weights)
        task = Measurement(runner, clouds, self.counts, contrasts, pilot, kernel, terms.seed)
        return task.scores(terms.estimator)


def picture_of(encoder: Encoder, sides: Mapping[str, Sample]) -> dict[str, Any] | None:
    shown = {name: each.rows[: picture.ROWS] for name, each in sides.items() if len(each.hashes)}
    if not encoder.width or not shown:
        return None
    return picture.picture({name: encoder.encode(rows, np.float64) for name, rows in shown.items()})


def _tally(
    cell_count: int, binnings: Sequence[Bins], pairs: Pairs, partition: Partition, cells: Ints
) -> Tally:
    rows = partition.read(list(dict.fromkeys(bins.column for bins in binnings)))
    return Tally.of(rows, cells, cell_count, binnings, pairs)


def _cloud(
    encoder: Encoder, dtype: Any, partition: Partition, cells: Ints, weights: Floats | None
) -> Cloud:
    rows, points = partition.read(encoder.columns), np.empty((len(cells), encoder.width), dtype)
    for tile in tiles(len(cells), _ENCODED_ROWS):  # Columns are written one by one: stay in cache.
        points[tile] = encoder.encode(rows[tile], dtype)
    cloud = Cloud(
        points, cells.astype(np.int32), np.ones(len(cells)) if weights is None else weights
    )
    return cloud if cells.min(initial=0) >= 0 else cloud[np.flatnonzero(cells >= 0)]
