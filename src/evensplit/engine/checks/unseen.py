"""Which rows an earlier table lacks, by key or else by content, without collecting either."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from evensplit.arrays import Hashes, Ints
from evensplit.engine.assignment import OUTSIDE
from evensplit.engine.checks.rows import Rows
from evensplit.engine.exchange import Records
from evensplit.engine.keys import occurrences, per_key
from evensplit.engine.runner import Handle

_COARSE = 0.1
"""If a larger share of the earlier rows are copies, content does not say which row is which."""


def without_seen(rows: Rows, cells: Sequence[Handle], earlier: int, later: int) -> list[Handle]:
    """Take out of the cell `later` the rows that the cell `earlier` holds, copy for copy.

    A coarse table that does not hold all of the earlier rows is taken to be new as a whole.
    """
    runner, roles = rows.runner, rows.roles
    identity = roles.key or [*rows.compared, *roles.groups]
    keys = runner.keep(rows.hashes(list(dict.fromkeys(identity))), "Finding the new rows")
    counted = runner.map(partial(_counted, earlier, later), keys, cells)
    totals = runner.keep(per_key(runner, np.add, counted, len(rows)), "Finding the new rows")
    old, copies, gone = np.sum(
        runner.compute(runner.map(partial(_facts, earlier), totals, cells)), 0
    )
    if not roles.key and gone and copies > _COARSE * old:
        return list(cells)
    ranks = [None] * len(cells)
    if not roles.key:
        ranks = occurrences(runner, runner.map(partial(_of_cell, later), keys, cells), len(rows))
    return runner.keep(runner.map(partial(_unseen, later), cells, totals, ranks))


def _counted(earlier: int, later: int, keys: Hashes, cells: Ints) -> Records:
    marks = np.column_stack([cells == earlier, cells == later])
    return {"key": keys, "value": marks.astype(np.int32)}


def _facts(earlier: int, totals: Ints, cells: Ints) -> tuple[int, int, int]:
    """Of the earlier rows: how many there are, have a copy, and have lost one."""
    before, after = totals[cells == earlier].T
    return len(before), int((before > 1).sum()), int((after < before).sum())


def _of_cell(cell: int, keys: Hashes, cells: Ints) -> Hashes:
    return keys[cells == cell]  # type: ignore[no-any-return]


def _unseen(later: int, cells: Ints, totals: Ints, ranks: Ints | None) -> Ints:
    members, result = np.flatnonzero(cells == later), cells.copy()
    result[members[totals[members, 0] > (0 if ranks is None else ranks)]] = OUTSIDE
    return result
