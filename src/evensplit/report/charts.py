"""Where the marks of each chart go, in percent of its frame, so that text never scales with it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, zip_longest
from math import ceil, floor, inf, log10
from typing import Any

from evensplit.result.facts import Record
from evensplit.result.wording import moment
from evensplit.structs import struct

RUNS = 100
_LEAST_IMBALANCE = 1e-3
_TICKS = 5
_THRESHOLD_AT = 60
"""Where a meter has its threshold, so that those of a table line up."""


@struct
class Bar:
    label: str
    shares: Sequence[float]
    lengths: Sequence[float]


@struct
class Mark:
    name: str
    x: float
    y: float
    """From the top."""


@struct
class Block:
    side: str
    title: str
    x: float
    y: float
    width: float
    height: float


def distribution(column: Record) -> list[Bar]:
    """A column's two distributions on one scale, with the nulls as a last bar."""
    chart = column["chart"] or {"labels": [], "shares": [[], []]}
    pairs = list(zip(chart["labels"], zip(*chart["shares"], strict=True), strict=True))
    if any(column["nulls"]):
        pairs.append(("(null)", column["nulls"]))
    longest = max((max(shares) for _, shares in pairs), default=0) or 1
    return [
        Bar(label, shares, [round(100 * share / longest, 1) for share in shares])
        for label, shares in pairs
    ]


def meter(score: float | None, threshold: float | None) -> dict[str, float] | None:
    if score is None or not threshold:
        return None
    length = _THRESHOLD_AT * score / threshold
    return {"length": round(min(max(length, 0), 100), 1), "threshold": _THRESHOLD_AT}


def scatter(points: Mapping[str, Sequence[Sequence[float | None]]]) -> list[Mark]:
    """The sides take turns, so that neither covers the other."""
    sides = [
        [(side, x, y) for x, y in own if x is not None and y is not None]
        for side, own in points.items()
    ]
    mixed = [point for turn in zip_longest(*sides) for point in turn if point]
    xs, ys = _spread([x for _, x, _ in mixed]), _spread([-y for _, _, y in mixed])
    return [Mark(side, x, y) for (side, _, _), x, y in zip(mixed, xs, ys, strict=True)]


def _spread(values: Sequence[float]) -> list[float]:
    """A few far points go to the edge of the frame, or they would squeeze the rest into a dot."""
    if len(set(values)) < 2:
        return [50.0] * len(values)
    ordered, far = sorted(values), len(values) // 100
    low, high = ordered[far], ordered[-1 - far]
    room = (high - low) / 4 or inf
    low, high = max(low - room, ordered[0]), min(high + room, ordered[-1])
    return [round(min(max(4 + 92 * (v - low) / (high - low), 0), 100), 1) for v in values]


def timeline(times: Record) -> dict[str, Any]:
    """Rows by period, the sides stacked."""
    periods = list(zip(*times["counts"].values(), strict=True))
    tallest, width = max(*map(sum, periods), 1), 100 / len(periods)
    blocks = []
    for at, (counts, ends) in enumerate(zip(periods, pairwise(times["edges"]), strict=True)):
        top, when = 100.0, " to ".join(map(moment, ends))
        for side, rows in zip(times["counts"], counts, strict=True):
            if rows:
                height = 100 * rows / tallest
                top -= height
                box = (round(each, 2) for each in (at * width, top, 0.88 * width, height))
                blocks.append(Block(side, f"{side}: {rows:,} rows, {when}", *box))
    return {"blocks": blocks, "tallest": tallest}


def trend(runs: Sequence[Record]) -> dict[str, Any]:
    """Imbalance by run, on a logarithmic scale that always holds 1, a random split's value."""
    levels = {
        at: log10(max(run["imbalance"], _LEAST_IMBALANCE))
        for at, run in enumerate(runs)
        if run["imbalance"] is not None
    }
    low, high = floor(min([0, *levels.values()])), ceil(max([0.1, *levels.values()]))
    step = ceil((high - low) / _TICKS)

    def y(level: float) -> float:
        return round(95 - 90 * (level - low) / (high - low), 1)

    marks = {
        at: Mark(runs[at]["status"], round(100 * (at + 0.5) / len(runs), 2), y(level))
        for at, level in levels.items()
    }
    return {
        "points": [(mark, runs[at]) for at, mark in marks.items()],
        "lines": [(marks[at - 1], mark) for at, mark in marks.items() if at - 1 in marks],
        "ticks": {10.0**power: y(power) for power in range(low, high + 1) if power % step == 0},
    }
