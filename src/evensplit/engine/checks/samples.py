"""Samples of the rows in some cells, chosen by hash, in types that any two tables share."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from evensplit.arrays import Floats, Hashes, Ints
from evensplit.encoding.buffers import from_numpy, table_of, to_numpy
from evensplit.encoding.columns import Kind, as_numbers, decoded
from evensplit.encoding.hashing import factorize, find, salted, value_codes
from evensplit.encoding.sample import Sample
from evensplit.engine.checks.rows import Rows
from evensplit.engine.cuts.tags import NO_GROUP
from evensplit.engine.exchange import Records
from evensplit.engine.runner import Handle
from evensplit.engine.table import Partition
from evensplit.quality.chance import Design
from evensplit.structs import struct

_GROUP = "<group hash>"
_MOST_ROWS, _LEAST_ROWS, _VALUES = 16_384, 1000, 2**20
_HEAVY = 1e-3
_SLOT = 2**20  # Apart from the slots by which a split chose its rows.


@struct
class _Request:
    columns: Mapping[str, tuple[Kind, int]]
    strata: Sequence[Sequence[int]]
    limit: int
    seed: int
    clock: str | None


def sample_cells(
    rows: Rows,
    cells: Sequence[Handle],
    strata: Sequence[Sequence[int]],
    seed: int,
    clock: str | None = None,
) -> list[Sample]:
    """For each stratum of cells, distinct rows with their counts. Nested columns are left out.

    `clock` is included even if it is part of the key, and so no part of the content.
    """
    clock = None if clock in rows.content else clock
    profiles = [rows.profiles[name] for name in [*rows.content, *filter(None, [clock])]]
    columns = {p.name: (p.kind, p.width) for p in profiles if p.kind is not Kind.NESTED}
    room = _VALUES // max(sum(width for _, width in columns.values()), 1)
    limit = max(min(room, _MOST_ROWS) * 3 // max(len(strata), 3), _LEAST_ROWS)
    request, runner = _Request(columns, strata, limit, seed, clock), rows.runner
    parts = runner.map(partial(_sample, request), rows.table.partitions, rows.marks, cells)
    return runner.reduce(Sample.merge_each, parts, "Sampling rows")


def _sample(request: _Request, partition: Partition, marks: Records, cells: Ints) -> list[Sample]:
    groups = marks.get("group")
    identity = marks["content"] if groups is None else marks["content"] + groups
    hashes = salted(identity, _SLOT + request.seed)
    rows, samples = partition.read(list(request.columns)), []
    if request.clock is not None:
        hashes += salted(value_codes(rows[request.clock]), _SLOT)
    for stratum in request.strata:
        members = np.flatnonzero((cells >= min(stratum)) & (cells <= max(stratum)))
        chosen = Sample.of(table_of({"at": members}), hashes[members], request.limit)
        at = chosen.rows["at"]
        columns = {name: _plain(rows[name].take(at), *how) for name, how in request.columns.items()}
        columns[_GROUP] = from_numpy(
            np.full(len(at), NO_GROUP) if groups is None else groups[to_numpy(at)]
        )
        samples.append(replace(chosen, rows=pa.table(columns)))
    return samples


def _plain(column: pa.ChunkedArray, kind: Kind, width: int) -> pa.Array:
    if kind is Kind.TEXT:
        array = decoded(column)
        empty = array.null_count == len(array)
        return pa.nulls(len(array), pa.large_binary()) if empty else array.cast(pa.large_binary())
    values = from_numpy(as_numbers(column, width).astype(np.float64).ravel())
    return pa.FixedSizeListArray.from_arrays(values, width) if kind is Kind.VECTOR else values


def values_only(sample: Sample) -> Sample:
    return replace(sample, rows=sample.rows.drop_columns(_GROUP))


def design_of(rows: Rows, sample: Sample, total: int, copies_together: bool) -> Design:
    """The units of a random split of `total` rows, as far as `sample` shows them."""
    groups, counts = to_numpy(sample.rows[_GROUP]), sample.counts.astype(np.float64)
    heavy = _heavy_copies(rows) if copies_together and not sample.complete else np.zeros(0)
    if (groups == NO_GROUP).all() and not (copies_together and counts.max() > 1):
        return Design(counts, None, total, heavy)
    units = factorize(np.where(groups == NO_GROUP, sample.hashes, groups))[0]
    return Design(counts, units, total, heavy)


def _heavy_copies(rows: Rows) -> Floats:
    """A row that is heavy in the table is so in some partition. Those are then counted in all."""
    runner, contents = rows.runner, rows.mark("content")
    candidates = np.unique(np.concatenate(runner.compute(runner.map(_frequent, contents))))
    if not len(candidates):
        return np.zeros(0)
    counts = np.sum(runner.compute(runner.map(partial(_copies, candidates), contents)), axis=0)
    return counts[counts > max(_HEAVY * len(rows), 1)].astype(np.float64)  # type: ignore[no-any-return]


def _frequent(hashes: Hashes) -> Hashes:
    ordered, run = np.sort(hashes), max(int(_HEAVY * len(hashes)), 1)
    return np.unique(ordered[run:][ordered[run:] == ordered[:-run]])


def _copies(candidates: Hashes, hashes: Hashes) -> Ints:
    return np.bincount(find(hashes, candidates) + 1, minlength=len(candidates) + 1)[1:]
