"""A sample that no row order or file layout changes: the distinct rows with the lowest hashes."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from evensplit.arrays import Array, Hashes
from evensplit.encoding.columns import decoded, take_values, whole
from evensplit.encoding.hashing import factorize
from evensplit.structs import struct


@struct
class Sample:
    rows: pa.Table
    hashes: Hashes
    """Ascending, so any first few rows are a sample too."""
    counts: Array
    """How often each row occurs in the whole table, or its total weight."""
    limit: int
    complete: bool
    """Whether every distinct row is here."""

    @classmethod
    def of(cls, table: pa.Table, hashes: Hashes, limit: int, weights: Array | None = None) -> Self:
        # Where few rows repeat, only the lowest hashes need counting.
        low = np.flatnonzero(hashes <= min(2**64 * 4 * limit // (len(hashes) + 1), 2**64 - 1))
        numbers, first = factorize(hashes[low])
        if len(first) <= limit and len(low) < len(hashes):
            low = np.arange(len(hashes))
            numbers, first = factorize(hashes)
        counts = np.bincount(numbers, None if weights is None else weights[low], len(first))
        kept = np.argsort(hashes[low[first]])[:limit]
        at = low[first[kept]]
        columns = {
            name: decoded(take_values(whole(table[name]), at)) for name in table.schema.names
        }
        return cls(pa.table(columns), hashes[at], counts[kept], limit, len(first) <= limit)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        parts = [part for part in parts if len(part.hashes)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        merged = cls.of(
            pa.concat_tables([part.rows for part in parts], promote_options="permissive"),
            np.concatenate([part.hashes for part in parts]),
            parts[0].limit,
            np.concatenate([part.counts for part in parts]),
        )
        complete = merged.complete and all(part.complete for part in parts)
        counts = merged.counts.astype(parts[0].counts.dtype)
        return cls(merged.rows, merged.hashes, counts, merged.limit, complete)

    @classmethod
    def merge_each(cls, parts: Sequence[Sequence[Self]]) -> list[Self]:
        """For partitions that each give several samples."""
        return [cls.merge(each) for each in zip(*parts, strict=True)]

    @property
    def distinct(self) -> int:
        """How many distinct rows the table has; an estimate unless `complete`."""
        if self.complete:
            return len(self.hashes)
        return max(round((self.limit - 1) * 2**64 / int(self.hashes[-1])), self.limit + 1)

    @property
    def repeated_share(self) -> float:
        """The share of rows that have a copy."""
        return float(self.counts[self.counts > 1].sum() / max(self.counts.sum(), 1))
