"""What one pass over a column shows. The profiles of partitions merge into that of the table."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

from evensplit.encoding.buffers import from_numpy
from evensplit.encoding.columns import Kind, as_numbers, kind_of, list_widths, parsed_dates, whole
from evensplit.encoding.hashing import NULL, Layout, salted, value_codes
from evensplit.encoding.moments import FRACTIONAL, MISSING, Moments
from evensplit.encoding.sample import Sample
from evensplit.errors import InputError
from evensplit.structs import struct

MAX_LEVELS = 4096


@struct
class Profile:
    name: str
    kind: Kind
    rows: int
    nulls: int
    moments: Moments | None = None
    """For numbers, dates and vectors."""
    levels: Sample | None = None
    """Distinct values, nulls aside, in the column "value". For text, and on request."""
    order: tuple[Any, ...] = ()
    """The levels that an ordered category declares."""

    @classmethod
    def of(cls, name: str, column: Any, count_levels: bool = False) -> Self:
        kind, array = kind_of(column.type), whole(column)
        if array.null_count == len(array):
            return cls(name, Kind.EMPTY, len(array), len(array))
        widths = list_widths(array) if kind is Kind.VECTOR else {1}
        if kind is Kind.NESTED or len(widths) > 1 or widths == {0}:
            return cls(name, Kind.NESTED, len(array), array.null_count)
        levels = None
        if kind is Kind.TEXT or (count_levels and kind is not Kind.VECTOR):
            levels = _levels(array, kind)
        order = ()
        if pa.types.is_dictionary(array.type) and array.type.ordered:
            order = tuple(array.dictionary[:MAX_LEVELS].to_pylist())
        if kind is Kind.TEXT:
            assert levels is not None
            if parsed_dates(levels.rows["value"]) is None or parsed_dates(array) is None:
                nulls = array.is_null().true_count
                return cls(name, kind, len(array), nulls, None, levels, order)
            kind = Kind.DATE
        moments = Moments.of(as_numbers(array, widths.pop()))
        nulls = int(moments.counts[:, MISSING].min())
        if nulls == len(array):
            return cls(name, Kind.EMPTY, nulls, nulls)
        return cls(name, kind, len(array), nulls, moments, levels, order)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        name = parts[0].name
        rows, nulls = sum(part.rows for part in parts), sum(part.nulls for part in parts)
        filled = [part for part in parts if part.kind is not Kind.EMPTY]
        kinds = {part.kind for part in filled}
        if not filled:
            return cls(name, Kind.EMPTY, rows, nulls)
        if Kind.NESTED in kinds or len({part.width for part in filled}) > 1:
            return cls(name, Kind.NESTED, rows, nulls)
        counted = [part.levels for part in filled if part.levels is not None]
        some_dates = kinds == {Kind.TEXT, Kind.DATE} and len(counted) == len(filled)
        if len(kinds) > 1 and not some_dates:
            raise InputError(
                f"Column {name!r} holds {' and '.join(sorted(kinds))} values in different parts "
                "of the data. Give it one type everywhere."
            )
        levels = Sample.merge(counted) if len(counted) == len(filled) else None
        order = max((part.order for part in filled), key=len)
        if Kind.TEXT in kinds:
            return cls(name, Kind.TEXT, rows, nulls, None, levels, order)
        moments = Moments.merge([part.moments for part in filled if part.moments is not None])
        moments.counts[:, MISSING] += rows - sum(part.rows for part in filled)
        return cls(name, kinds.pop(), rows, nulls, moments, levels, order)

    @property
    def width(self) -> int:
        return 1 if self.moments is None else len(self.moments.low)

    @property
    def is_whole(self) -> bool:
        """Whether it holds whole numbers only."""
        moments = self.moments if self.kind is Kind.NUMBER else None
        return moments is not None and not moments.counts[0, FRACTIONAL]

    def digests(self) -> list[tuple[float, float]]:
        """For each element, numbers that depend on its values alone."""
        if self.moments is not None:
            return list(zip(self.moments.mean.tolist(), self.moments.scatter.tolist(), strict=True))
        if self.levels is None:
            return [(np.inf, self.nulls)]
        return [(np.inf, float((self.levels.hashes * self.levels.counts.astype(np.uint64)).sum()))]


def level_hashes(column: Any, kind: Kind | None = None) -> Any:
    """Each value's hash, as `Profile.levels` holds it."""
    return salted(value_codes(column, kind), 0)


def _levels(array: pa.Array, kind: Kind) -> Sample:
    codes = value_codes(array, kind)
    if not (present := codes != NULL).all():
        array, codes = array.filter(from_numpy(present)), codes[present]
    return Sample.of(pa.table({"value": array}), salted(codes, 0), MAX_LEVELS)


def layout_by_content(profiles: Mapping[str, Profile], names: Collection[str]) -> Layout:
    """Slots in an order that the values decide, so that names and column order do not matter."""
    elements = sorted(
        (digest, name, at) for name in names for at, digest in enumerate(profiles[name].digests())
    )
    slots = {name: [0] * profiles[name].width for name in names}
    for slot, (_, name, at) in enumerate(elements):
        slots[name][at] = slot
    return {name: (profiles[name].kind, slots[name]) for name in names}


def layout_in_order(profiles: Mapping[str, Profile], names: Sequence[str]) -> Layout:
    """Slots in the order given, for keys that must hash alike from run to run."""
    kinds = {name: profiles[name].kind for name in names}
    return {
        name: (Kind.NESTED if kind is Kind.VECTOR else kind, [slot])
        for slot, (name, kind) in enumerate(kinds.items())
    }
