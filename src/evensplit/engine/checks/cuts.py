"""A split or a set of folds as the checks see it: a cell for each row."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from evensplit.arrays import Array, Ints
from evensplit.engine.assignment import OUTSIDE, sides_in
from evensplit.engine.exchange import Records
from evensplit.engine.runner import Handle, Runner
from evensplit.quality.score import Contrast
from evensplit.spec.sides import PARTS, Side
from evensplit.structs import struct

ALWAYS_TRAIN = "always train"


@struct
class Cut:
    cells: list[Handle]
    counts: Ints
    """The rows in each cell. Cells are train, validation and test, or else the folds."""
    purged: dict[str, int]
    fold: int | None = None
    """Which of several cuts this is."""
    folds: int = 0
    """How many cells are the test side in turn. One more may hold rows that always train."""

    @property
    def rotates(self) -> bool:
        return self.folds > 0

    @property
    def names(self) -> list[str]:
        if self.rotates:
            return [*(f"fold {at}" for at in range(self.folds)), ALWAYS_TRAIN][: len(self.counts)]
        return list(PARTS[:3])

    @property
    def prefix(self) -> str:
        return "" if self.fold is None else f"Fold {self.fold}: "

    @property
    def contrasts(self) -> list[Contrast]:
        """Each held-out side against the rows that train for it, unless one of them is empty."""
        cells = range(len(self.counts))
        if self.rotates:
            rest = [(*cells[:at], *cells[at + 1 :]) for at in range(self.folds)]
            every = [Contrast(f"fold {at}", base, (at,)) for at, base in enumerate(rest)]
        else:
            every = [Contrast(PARTS[at], (0,), (int(at),)) for at in (Side.TEST, Side.VALIDATION)]
        return [each for each in every if all(each.sizes(self.counts))]

    def sizes(self, fold: int | None = None) -> dict[str, int]:
        counts = self.counts.tolist()
        if self.rotates:
            counts = [sum(counts) - counts[fold or 0], 0, counts[fold or 0]]
        return dict(zip(PARTS, [*counts, sum(self.purged.values())], strict=True))


def count_cells(runner: Runner, cells: Sequence[Handle], cell_count: int) -> Ints:
    counts: Ints = np.sum(runner.compute(runner.map(partial(_count, cell_count), cells)), axis=0)
    return counts


def _count(cell_count: int, cells: Ints) -> Ints:
    return np.bincount(cells + 1, minlength=cell_count + 1)[1 : cell_count + 1]


def cut_of_sides(runner: Runner, sides: Sequence[Handle], fold: int | None = None) -> Cut:
    sides = runner.keep(sides)
    counts = count_cells(runner, sides, len(Side))
    purged = {side.label: int(counts[side]) for side in Side if side > Side.TEST and counts[side]}
    return Cut(runner.keep(runner.map(_unless_purged, sides)), counts[:3], purged, fold)


def _unless_purged(sides: Array) -> Ints:
    return np.where(sides > Side.TEST, np.int16(OUTSIDE), sides.astype(np.int16))


def cuts_of_folds(runner: Runner, ledgers: Sequence[Handle], folds: int) -> list[Cut]:
    if "fold" not in runner.compute([runner.defer(list, ledgers[0])])[0]:
        sides = (runner.map(partial(sides_in, fold=fold), ledgers) for fold in range(folds))
        return [cut_of_sides(runner, each, fold) for fold, each in enumerate(sides)]
    cells = runner.keep(runner.map(partial(_fold_cells, folds), ledgers))
    counts = count_cells(runner, cells, folds + 1)
    return [Cut(cells, counts if counts[-1] else counts[:-1], {}, folds=folds)]


def _fold_cells(folds: int, ledger: Records) -> Ints:
    known = (ledger["fold"] >= 0) & (ledger["fold"] <= folds)
    return np.where(known, ledger["fold"].astype(np.int16), np.int16(OUTSIDE))


def relabelled(runner: Runner, cells: Sequence[Handle], labels: Sequence[int]) -> list[Handle]:
    """Cell i becomes `labels[i]`."""
    return runner.map(partial(np.take, np.array([*labels, OUTSIDE], np.int16)), cells)
