"""Which classes keep their share on every side."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from evensplit.arrays import Hashes, Ints, Mask
from evensplit.encoding.columns import Kind
from evensplit.encoding.hashing import find
from evensplit.encoding.profile import Profile
from evensplit.encoding.sample import Sample
from evensplit.errors import GuardError, quoted
from evensplit.structs import struct

MAX_CLASSES = 32_768
_FEW_VALUES = 20


def is_class_valued(profile: Profile) -> bool:
    """Text, any two values, or at most 20 whole numbers that each recur. It needs `levels`."""
    if profile.levels is None or profile.kind not in (Kind.TEXT, Kind.NUMBER):
        return False
    distinct = profile.levels.distinct
    if profile.kind is Kind.TEXT:
        return distinct <= min(max(profile.rows // 2, 2), MAX_CLASSES // 2)
    return distinct <= 2 or (profile.is_whole and distinct <= min(_FEW_VALUES, profile.rows // 5))


@struct
class Classes:
    """The combinations of values in the stratified columns. Null is a value like any other."""

    columns: tuple[str, ...]
    hashes: Hashes
    labels: list[str]
    has_null: Mask

    @classmethod
    def of(cls, columns: Sequence[str], sample: Sample | None, rows: int) -> Self:
        if sample is None:
            return cls((), np.zeros(1, np.uint64), [""], np.zeros(1, bool))
        if not sample.complete or sample.distinct > max(rows // 2, 2):
            raise GuardError(
                f"Stratifying on {quoted(columns)} makes {sample.distinct:,} classes of "
                f"{rows:,} rows, too many to keep their shares. Bin the values, or leave them out "
                "of stratify: numbers are balanced anyway."
            )
        values = list(zip(*(sample.rows[name].to_pylist() for name in columns), strict=True))
        labels = [", ".join(map(_label, combination)) for combination in values]
        has_null = np.array([any(map(_is_null, combination)) for combination in values])
        return cls(tuple(columns), sample.hashes, labels, has_null)

    def __len__(self) -> int:
        return len(self.hashes)

    def numbers(self, hashes: Hashes) -> Ints:
        return find(hashes, self.hashes).astype(np.int32)

    def named(self, numbers: Sequence[int] | Ints) -> str:
        noun = "class" if len(numbers) == 1 else "classes"
        return f"{noun} {quoted(sorted(self.labels[n] for n in numbers))} of {quoted(self.columns)}"

    def to_json(self, counts: Mapping[str, Ints]) -> dict[str, object] | None:
        """`counts` has each class's rows, by side."""
        if not self.columns:
            return None
        table = {
            label: {side: int(rows[number]) for side, rows in counts.items()}
            for label, number in sorted(zip(self.labels, range(len(self)), strict=True))
        }
        return {"columns": list(self.columns), "counts": table}


def _is_null(value: object) -> bool:
    return value is None or value != value


def _label(value: object) -> str:
    if _is_null(value):
        return "<null>"
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
