"""Send rows to their chunks, run the method on each, and bring the sides back.

A unit's chunk comes from its hash. Chunks that are each balanced stay balanced together, so no
spatial shuffle is needed.
"""

from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from evensplit.arrays import Hashes, Ints, Mask
from evensplit.encoding.hashing import find
from evensplit.engine.cuts.census import classes_of
from evensplit.engine.cuts.points import Pointer
from evensplit.engine.exchange import (
    Records,
    bucket_of,
    concatenate,
    exchange,
    origins,
    positions,
    send_back,
    take,
)
from evensplit.engine.runner import Handle, Runner
from evensplit.engine.table import Partition
from evensplit.methods.assigning import Recipe, assign
from evensplit.methods.chunk import Background, Chunk, Outcome
from evensplit.methods.dealing import count_prices, settle
from evensplit.methods.request import Aim, merge_details
from evensplit.structs import struct
from evensplit.units import FREE, Units

_BUCKET_BYTES = 2**26
_FEW_CHUNKS = 16
_RESERVE = 512
"""Units that each chunk offers for the last trades, which make the table's sizes exact."""


@struct
class Work:
    """What every chunk is told."""

    recipe: Recipe
    pointer: Pointer | None
    chunks: int
    side_count: int
    seed: int
    spread: bool
    start: int | None = None
    """The origin of the row that the user named as a start."""
    sends_pinned: bool = True
    background: Background | None = None

    def read(self, partition: Partition, rows: Records, wanted: Mask) -> Records:
        """The wanted `rows`, with what the method needs of the partition."""
        names = ["unit", "pin", "class", *(["content"] if self.spread else [])]
        records = {name: rows[name] for name in names if name in rows}
        chosen = None if wanted.all() else np.flatnonzero(wanted)
        records = records if chosen is None else take(records, chosen)
        return records | self.pointer.read(partition, chosen) if self.pointer else records

    def chunk(
        self, rows: Records, units: Units, unit: Ints, quotas: Ints, number: int, aim: Aim | None
    ) -> Chunk:
        """`rows` are in canonical order, and `unit` numbers their units."""
        fixed = np.empty(len(units), np.int64)
        fixed[unit] = rows["pin"]
        points = rows.get("points", np.empty((len(unit), 0), np.float32))
        outcome = None
        if self.pointer is not None and (target := self.pointer.target) is not None:
            columns = np.array(self.pointer.encoder.sources) == target.name
            outcome = Outcome(rows["outcome"], target.levels is not None, columns)
        if "weight" in rows and (counted := rows["weight"] > 0).any():
            aim = Aim(points[counted], rows["weight"][counted] / rows["weight"].sum())
        start = (
            unit[rows["origin"] == self.start]
            if self.start is not None and "origin" in rows
            else unit[:0]
        )
        rng = np.random.default_rng([self.seed, number])
        first = int(start[0]) if len(start) else None
        return Chunk(
            points,
            unit,
            units,
            fixed,
            quotas,
            rng,
            self.spread,
            outcome,
            aim,
            first,
            self.background,
        )


def in_canonical_order(rows: Records) -> tuple[Ints, Ints]:
    """An order that only the rows' values decide, and the unit number of each row in it."""
    order = np.argsort(rows["unit"])
    units = rows["unit"][order]
    unit = np.concatenate([[0], np.cumsum(units[1:] != units[:-1])])[: len(units)]
    if "content" in rows and len(unit) and unit[-1] + 1 < len(unit):
        bits = np.uint64(int(unit[-1]).bit_length() + 1)
        keys = unit.astype(np.uint64) << (np.uint64(64) - bits) | rows["content"][order] >> bits
        order = order[np.argsort(keys)]
    return order, unit


@struct
class _Report:
    details: dict[str, Any]
    tally: Ints
    """The newly placed rows, by class and side."""
    reserve: Records
    """Some placed units: a record of "unit", "side", "class" and "count" for each class in each."""


class _Solved(NamedTuple):  # Dask can tell the size of a tuple, and so spill it.
    answers: Records
    reports: list[_Report]


@struct
class Placement:
    sides: list[Handle]
    """For each partition."""
    details: dict[str, Any]


def place(
    runner: Runner,
    work: Work,
    partitions: Sequence[Handle],
    rows: Sequence[Handle],
    quotas: Ints,
    held_back: Hashes,
    aim: Aim | None,
) -> Placement:
    """`quotas` are by chunk, class and side. The units in `held_back` have a side and stay home."""
    per_bucket = _chunks_per_bucket(work, int(quotas.sum()))
    buckets = ceil(work.chunks / per_bucket)
    packed = runner.map(
        partial(_pack, work, per_bucket, held_back), range(len(rows)), partitions, rows
    )
    [shared] = runner.share([aim]) if aim is not None else [None]
    solved = [
        runner.defer(
            _solve_bucket,
            work,
            at * per_bucket,
            quotas[at * per_bucket :][:per_bucket],
            shared,
            pieces,
        )
        for at, pieces in enumerate(exchange(runner, packed, buckets))
    ]
    solved = runner.keep(solved, "Choosing rows")
    reports = [each for part in runner.compute(runner.map(_reports, solved)) for each in part]
    moved = _last_trades(reports, quotas.sum(axis=0), work.seed)
    answers = send_back(runner, runner.map(_answers, solved), len(rows))
    sides = runner.map(partial(_sides, *moved), rows, answers)
    details = merge_details(report.details for report in reports)
    return Placement(sides, details)


def _reports(solved: _Solved) -> list[_Report]:
    return solved.reports


def _answers(solved: _Solved) -> Records:
    return solved.answers


def _chunks_per_bucket(work: Work, rows: int) -> int:
    """Several chunks share a task on a large table. This never changes the result."""
    width = work.pointer.encoder.width if work.pointer else 0
    chunk_bytes = max(rows / work.chunks, 1) * (4 * width + 24)
    return max(min(int(_BUCKET_BYTES / chunk_bytes), work.chunks // _FEW_CHUNKS), 1)


def _pack(
    work: Work, per_bucket: int, held_back: Hashes, index: int, partition: Partition, rows: Records
) -> Records:
    sent = rows["pin"] < work.side_count if work.sends_pinned else rows["pin"] == FREE
    if len(held_back):
        sent &= find(rows["unit"], held_back) < 0
    records = work.read(partition, rows, sent)
    records["origin"] = origins(index, np.flatnonzero(sent))
    records["to"] = bucket_of(records["unit"], work.chunks) // per_bucket
    return records


def _solve_bucket(
    work: Work, first: int, quotas: Ints, aim: Aim | None, pieces: list[Records]
) -> _Solved:
    records = concatenate(pieces)
    order, unit = in_canonical_order(records)
    ends = np.searchsorted(
        bucket_of(records["unit"][order], work.chunks), first + np.arange(len(quotas) + 1)
    )
    sides, reports = np.empty(len(order), np.int16), []
    for at, quota in enumerate(quotas):
        span = slice(ends[at], ends[at + 1])
        if span.start < span.stop:
            rows, numbers = take(records, order[span]), unit[span] - unit[span.start]
            chunk = work.chunk(
                rows, Units.of(numbers, classes_of(rows)), numbers, quota, first + at, aim
            )
            placed, details = assign(chunk, work.recipe, fill_every_side=work.chunks == 1)
            sides[order[span]] = placed[numbers]
            reports.append(_report(chunk, rows["unit"], placed, details))
    return _Solved({"origin": records["origin"], "side": sides}, reports)


def _report(chunk: Chunk, hashes: Hashes, placed: Ints, details: dict[str, Any]) -> _Report:
    offered = chunk.free[:_RESERVE]
    units = chunk.units.subset(offered)
    owners = offered[units.owners]
    reserve = {
        "unit": hashes[np.searchsorted(chunk.unit, owners)],
        "side": placed[owners],
        "class": units.classes,
        "count": units.counts,
    }
    tally = chunk.free_units.tally(placed[chunk.free], chunk.quotas.shape)
    return _Report(details, tally, reserve)


def _last_trades(reports: Sequence[_Report], quotas: Ints, seed: int) -> tuple[Hashes, Ints]:
    """Chunks of large units miss their quotas by a little, which would add up."""
    missing = quotas - sum(report.tally for report in reports)
    if len(reports) < 2 or not missing.any():
        return np.empty(0, np.uint64), np.empty(0, np.int64)
    reserve = concatenate([report.reserve for report in reports])
    hashes, first, unit = np.unique(reserve["unit"], return_index=True, return_inverse=True)
    units, before = Units.of(unit, reserve["class"], reserve["count"]), reserve["side"][first]
    sides = before.copy()
    goal = units.tally(sides, quotas.shape) + missing
    settle(units, sides, goal, np.random.default_rng(seed), prices=count_prices(quotas))
    return hashes[sides != before], sides[sides != before]


def _sides(moved: Hashes, moved_to: Ints, rows: Records, pieces: list[Records]) -> Ints:
    sides = rows["pin"].copy()
    for piece in pieces:
        sides[positions(piece)] = piece["side"]
    if len(moved):
        at = find(rows["unit"], moved)
        sides[at >= 0] = moved_to[at[at >= 0]]
    return sides
