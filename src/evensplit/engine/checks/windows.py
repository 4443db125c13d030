"""The reference as a run of windows in time, each about as large as the new rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.encoding.columns import as_numbers
from evensplit.engine.checks.rows import Rows
from evensplit.engine.runner import Handle
from evensplit.engine.table import Partition
from evensplit.engine.timeline import Timeline
from evensplit.quality.limits import MIN_ROWS
from evensplit.structs import struct

OLD, NEW = 0, 1
LEAST_HISTORY = 2.5
"""How many times as many rows as are new the reference must have."""
LEAST_WINDOWS = 2
_MOST_WINDOWS = 52
_WANTED_WINDOWS = 8


@struct
class Windows:
    """Cell 0 is the oldest rows, a cell for each window follows, and the last is the new rows."""

    starts: Floats
    cells: Sequence[Handle]

    def __len__(self) -> int:
        return len(self.starts)

    def of(self, moments: Floats) -> Ints:
        return _window_of(self.starts, moments)


def windows_of(rows: Rows, cells: Sequence[Handle], old: int, new: int) -> Windows:
    """`cells` are OLD or NEW. There are no windows without a clock, or with too little history."""
    runner, column, none = rows.runner, rows.roles.time, Windows(np.zeros(0), cells)
    if column is None or old < LEAST_HISTORY * new:
        return none
    moments = runner.keep(runner.map(partial(_moments, column), rows.table.partitions))
    timeline = Timeline.of(runner, runner.map(_known_and_old, moments, cells))
    known = len(timeline)
    size = max(min(new, known // _WANTED_WINDOWS), MIN_ROWS)
    ranks = np.arange(known - size, size - 1, -size)[:_MOST_WINDOWS]
    if not len(ranks):
        return none
    starts = np.unique(timeline.tick_at(ranks))
    starts = starts[timeline.count_before(starts) >= max(size // 2, MIN_ROWS)]
    if len(starts) < LEAST_WINDOWS:
        return none
    return Windows(starts, runner.keep(runner.map(partial(_cells, starts), moments, cells)))


def _moments(column: str, partition: Partition) -> Floats:
    return as_numbers(partition.read([column])[column])[:, 0]


def _known_and_old(moments: Floats, cells: Ints) -> Floats:
    return moments[(cells == OLD) & np.isfinite(moments)]  # type: ignore[no-any-return]


def _window_of(starts: Floats, moments: Floats) -> Ints:
    return np.searchsorted(starts, moments, "right") * np.isfinite(moments)


def _cells(starts: Floats, moments: Floats, cells: Ints) -> Ints:
    others = np.where(cells == NEW, len(starts) + 1, cells)
    return np.where(cells == OLD, _window_of(starts, moments), others).astype(np.int16)
