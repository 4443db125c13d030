"""Columns that merely restate the clock, such as the year or the month."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evensplit.arrays import Floats
from evensplit.encoding.buffers import from_numpy, to_numpy

_FOLLOWS = 0.9
_ZONES = np.array([[-14], [0], [14]]) * 3600
"""The clock may be in UTC while the column holds the local date."""
_LAST_SECOND = 2e11
_PARTS = ("year", "iso_year", "quarter", "month", "iso_week", "day", "day_of_year")


def parts_of(seconds: Floats) -> dict[str, Floats]:
    """Zones × moments, for each part of a date. They are NaN where the moment is."""
    shifted = (seconds + _ZONES).ravel()
    unknown = ~(np.abs(shifted) < _LAST_SECOND)
    moments = from_numpy(np.where(unknown, 0, shifted).astype(np.int64)).view(pa.timestamp("s"))
    parts = {
        name: np.where(unknown, np.nan, to_numpy(getattr(pc, name)(moments))) for name in _PARTS
    }
    return {name: values.reshape(len(_ZONES), -1) for name, values in parts.items()}


def _agreeing(values: Floats, part: Floats) -> tuple[float, Floats]:
    """The share of the known values that equal the part, and those values."""
    known = ~np.isnan(values) & ~np.isnan(part[0])
    equal = (values == part).any(axis=0)
    return float(equal.sum() / max(known.sum(), 1)), values[equal]


def lost_agreement(
    old: Floats, old_parts: dict[str, Floats], new: Floats, new_parts: dict[str, Floats]
) -> float | None:
    """If the old values restate a part of the date: by how much less the new ones do."""
    losses = []
    for name in _PARTS:
        before, old_equal = _agreeing(old, old_parts[name])
        if before >= _FOLLOWS:
            after, new_equal = _agreeing(new, new_parts[name])
            # A column that is always 1 does not follow the month just because it is January.
            if np.ptp(np.append(old_equal, new_equal)) > 0:
                losses.append(0.0 if np.isnan(new).all() else max(before - after, 0.0))
    return min(losses, default=None)
