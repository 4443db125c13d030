"""Bins for a column's values. Counts in them add up across partitions. Bin 0 holds the nulls."""

from datetime import datetime, timedelta
from typing import Any, Self, TypeAlias

import numpy as np

from evensplit.arrays import Array, Floats, Hashes, Ints, Mask
from evensplit.encoding.buffers import from_numpy, to_numpy
from evensplit.encoding.columns import Kind, whole
from evensplit.encoding.hashing import NULL, find, salted, value_codes
from evensplit.encoding.profile import Profile
from evensplit.jit import compiled
from evensplit.structs import struct

_QUANTILES = 48
_CHART_BARS = 20
_LABEL_LENGTH = 60
_EDGE_SLOTS = 256


def label(value: Any) -> str:
    """A value as short text."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return text if len(text) <= _LABEL_LENGTH else text[: _LABEL_LENGTH - 1] + "…"


@compiled
def _place(values: Floats, edges: Floats) -> Ints:
    """A binary search without branches. `edges` is padded with NaN, which nothing reaches."""
    bins = np.empty(len(values), np.int16)
    for i in range(len(values)):
        value, at = values[i], np.uint64(0)
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            at += np.uint64(step) * np.uint64(edges[at + np.uint64(step - 1)] <= value)
        bins[i] = (at + np.uint64(1)) * np.uint64(value == value)
    return bins


def commonest(values: Floats, counts: Array, limit: int) -> Floats:
    """Up to `limit` finite values that repeat, the most frequent first."""
    finite = np.isfinite(values)
    distinct, inverse = np.unique(values[finite], return_inverse=True)
    totals = np.bincount(inverse, counts[finite], len(distinct))
    top = np.argsort(-totals, kind="stable")[:limit]
    return distinct[top[totals[top] > 1]]


@struct
class NumberBins:
    """Ranges of about equal shares, and a bin of its own for each frequent value."""

    column: str
    name: str
    """The column's name, with the element's position if it holds vectors."""
    kind: str
    element: int
    width: int
    edges: Floats
    """Bin i + 2 starts at edge i."""
    frequent: Floats

    @classmethod
    def fit(
        cls, profile: Profile, element: int, values: Floats, counts: Array, frequent: Floats
    ) -> Self:
        finite = np.flatnonzero(np.isfinite(values))
        order = finite[np.argsort(values[finite])]
        shares = np.cumsum(counts[order]) / max(counts[order].sum(), 1)
        ranks = np.searchsorted(shares, np.arange(1, _QUANTILES) / _QUANTILES)
        quantiles = values[order[ranks]] if len(order) else np.zeros(0)
        frequent = np.unique(frequent[: (_EDGE_SLOTS - _QUANTILES) // 2])
        edges = np.unique(np.concatenate([quantiles, frequent, np.nextafter(frequent, np.inf)]))
        name = f"{profile.name}[{element}]" if profile.kind is Kind.VECTOR else profile.name
        kind = "date" if profile.kind is Kind.DATE else "number"
        return cls(profile.name, name, kind, element, profile.width, edges, frequent)

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    @property
    def single(self) -> Mask:
        """Which of the bins after the nulls hold one value."""
        return np.append(False, np.isin(self.edges, self.frequent))

    def place(self, numbers: Floats) -> Ints:
        """`numbers` is the column as rows × elements."""
        padded = np.full(_EDGE_SLOTS, np.nan)
        padded[: len(self.edges)] = self.edges
        values = np.ascontiguousarray(numbers[:, self.element], np.float64).view()
        values.flags.writeable = False
        return _place(values, padded)

    def show(self, value: float) -> str:
        if self.kind == "date" and abs(value) < 6e10:
            moment = datetime(1970, 1, 1) + timedelta(seconds=round(value))
            return str(moment).removesuffix(" 00:00:00")
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"

    def chart(self, counts: Ints) -> tuple[list[str], Ints]:
        """Labels and counts of a few bars, from sides × bins counts without the nulls."""
        filled = np.flatnonzero(counts.any(axis=0))
        bars = np.arange(len(filled))
        if len(filled) > _CHART_BARS:
            shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).sum(axis=0)[filled]
            bars = ((np.cumsum(shares) - shares / 2) / shares.sum() * _CHART_BARS).astype(int)
        runs = np.split(filled, np.flatnonzero(np.diff(bars)) + 1)
        single = self.single
        labels = [self._range(run[0], run[-1], single) for run in runs]
        return labels, np.transpose([counts[:, run].sum(axis=1) for run in runs])

    def _range(self, first: int, last: int, single: Mask) -> str:
        if first == last and single[first]:
            return self.show(self.edges[first - 1])
        if last == len(self.edges):
            return f"≥ {self.show(self.edges[first - 1])}" if first else "any"
        high = self.show(self.edges[last])
        return f"{self.show(self.edges[first - 1])} to {high}" if first else f"< {high}"


@struct
class LevelBins:
    """A bin for each known level, the most frequent first, and a last one for any others."""

    column: str
    name: str
    hashes: Hashes
    places: Ints
    labels: list[str]
    kind = "category"

    @classmethod
    def fit(cls, profile: Profile) -> Self:
        levels = profile.levels
        assert levels is not None
        order = np.argsort(-levels.counts, kind="stable")
        labels = [
            label(value) for value in levels.rows["value"].take(from_numpy(order)).to_pylist()
        ]
        places = np.append(np.argsort(order), len(order)).astype(np.int16) + 1
        return cls(profile.name, profile.name, levels.hashes, places, labels)

    @property
    def size(self) -> int:
        return len(self.labels) + 2

    def place(self, column: Any) -> Ints:
        codes = value_codes(column, Kind.TEXT)
        return self.places[find(salted(codes, 0), self.hashes)] * (codes != NULL)  # type: ignore[no-any-return]

    def chart(self, counts: Ints) -> tuple[list[str], Ints]:
        """The levels that differ most are always among the bars."""
        shares = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))[:, :-1]
        differing = np.argsort(-np.abs(shares[0] - shares[1]), kind="stable")[: _CHART_BARS // 2]
        ranked = dict.fromkeys([*differing.tolist(), *range(min(len(self.labels), _CHART_BARS))])
        shown = sorted(list(ranked)[: _CHART_BARS - 1])
        rest = counts.sum(axis=1) - counts[:, shown].sum(axis=1)
        labels = [self.labels[at] for at in shown]
        if rest.any():
            return [*labels, "(others)"], np.column_stack([counts[:, shown], rest])
        return labels, counts[:, shown]


@struct
class PresenceBins:
    """For keys, free text and nested values, of which only the nulls can be compared."""

    column: str
    name: str
    kind = "other"
    size = 2

    def place(self, column: Any) -> Ints:
        missing = to_numpy(whole(column).is_null(nan_is_null=True))
        return (~missing).astype(np.int16)


Bins: TypeAlias = NumberBins | LevelBins | PresenceBins
