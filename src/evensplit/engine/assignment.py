"""Where every row went, partition by partition.

A *ledger* has a record for each row of a partition. It says where the row went: "side" for a
split, "fold" for folds, or "side_0", "side_1", … for folds by time. It also has the hashes by
which a later run knows the row: "identity", and where they differ from it, "content" and "group".
"""

from collections.abc import Sequence
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np

from evensplit.arrays import Array, Mask
from evensplit.engine import frames
from evensplit.engine.exchange import Records
from evensplit.engine.runner import Handle, Runner
from evensplit.errors import InputError
from evensplit.spec.sides import Side
from evensplit.structs import struct

OUTSIDE = -1
"""The fold, or in a check the cell, of a row that takes no part."""


def sides_in(ledger: Records, fold: int | None) -> Array:
    """Each row's `Side`, as uint8."""
    if "fold" in ledger:
        return (ledger["fold"] == fold) * np.uint8(Side.TEST)  # type: ignore[no-any-return]
    return ledger["side" if fold is None else f"side_{fold}"]


def in_part(sides: Array, part: str) -> Mask:
    return sides > Side.TEST if part == "purged" else sides == Side[part.upper()]


@struct
class KeptAssignment:
    runner: Runner
    ledgers: Sequence[Handle]
    """One for each partition of the table."""
    absent: Sequence[Handle] = ()
    """Ledgers of rows that earlier runs placed and that this table lacks."""
    witnesses: Records = field(default_factory=dict)
    """A few rows, hashed column by column, by which a later run notices recomputed columns."""
    drop: Sequence[str] = ()
    source: tuple[str, Sequence[Handle]] | None = None
    """For a Dask table: its name, and the partitions as they were when it was split."""

    def sides(self, fold: int | None) -> Array:
        parts = self.runner.map(partial(sides_in, fold=fold), self.ledgers)
        return np.concatenate(self.runner.compute(parts))

    def take(self, table: Any, fold: int | None, wanted: Sequence[str]) -> list[Any]:
        if frames.is_dask(table):
            return [self._take_lazily(table, fold, part) for part in wanted]
        sides = self.sides(fold)
        rows = table.shape[0] if hasattr(table, "shape") else len(table)
        if rows != len(sides):
            raise InputError(f"This table has {rows:,} rows, but {len(sides):,} were split.")
        table = frames.without_columns(table, self.drop)
        return [frames.take_rows(table, np.flatnonzero(in_part(sides, part))) for part in wanted]

    def _take_lazily(self, table: Any, fold: int | None, part: str) -> Any:
        from dask import dataframe, delayed

        if self.source is None or table.npartitions != len(self.ledgers):
            raise InputError("This Dask table is not partitioned like the table that was split.")
        name, kept = self.source
        pieces = kept if table._name == name else table.to_delayed()
        choose = delayed(partial(_rows_in_part, fold, part, self.drop), name="take", traverse=False)
        taken = [
            choose(delayed(piece, traverse=False), delayed(ledger, traverse=False))
            for piece, ledger in zip(pieces, self.ledgers, strict=True)
        ]
        meta = frames.without_columns(table._meta, self.drop)
        return dataframe.from_delayed(taken, meta=meta, verify_meta=False)


def _rows_in_part(
    fold: int | None, part: str, drop: Sequence[str], piece: Any, ledger: Records
) -> Any:
    frame = piece.frame if isinstance(piece, frames.FramePartition) else piece
    sides = sides_in(ledger, fold)
    if len(frame) != len(sides):
        raise InputError("This Dask table is not partitioned like the table that was split.")
    return frames.without_columns(frame, drop)[in_part(sides, part)]
