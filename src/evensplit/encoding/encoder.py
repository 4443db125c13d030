"""Turn rows into points. The points exist only to choose and compare rows."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from evensplit.arrays import Floats, Hashes, Ints
from evensplit.encoding.columns import Kind, as_numbers
from evensplit.encoding.hashing import NULL, find, salted
from evensplit.encoding.moments import ABOVE, BELOW, HUGE, MISSING
from evensplit.encoding.names import names_a_key
from evensplit.encoding.profile import Profile, layout_by_content, level_hashes
from evensplit.errors import InputError
from evensplit.jit import compiled
from evensplit.structs import struct

MAX_WIDTH = 16_384
MAX_CONTRAST_LEVELS = 32
SIGN_WIDTH = 16
"""A category with more levels than get contrasts becomes this many signs from a hash."""
_NEARLY_UNIQUE = 0.5
_FEW_ROWS = 10
UNIQUE = 0.01
"""A key is unique if a smaller share of rows than this repeats one."""
IDENTIFIER, FREE_TEXT = "identifier", "free text"


def exclusion(profile: Profile) -> str | None:
    """Why a column stays out of the distances, if it does."""
    if profile.kind in (Kind.EMPTY, Kind.NESTED):
        return "empty" if profile.kind is Kind.EMPTY else "nested values"
    levels, moments = profile.levels, profile.moments
    if moments is not None:
        if not (moments.low < moments.high).any() and not moments.counts[:, : BELOW + 1].any():
            return "constant"
    elif levels is not None and levels.distinct == 1 and not profile.nulls:
        return "constant"
    if levels is None or not (profile.is_whole or profile.kind is Kind.TEXT):
        return None
    if names_a_key(profile.name) and levels.repeated_share < UNIQUE and profile.rows >= _FEW_ROWS:
        return IDENTIFIER
    if profile.kind is not Kind.TEXT or levels.distinct <= _FEW_ROWS:
        return None
    values = levels.rows["value"][:200].cast(pa.large_binary()).to_pylist()
    wordy = np.mean([value.count(b" ") for value in values]) >= 4
    many = levels.distinct > MAX_CONTRAST_LEVELS
    return FREE_TEXT if levels.repeated_share < _NEARLY_UNIQUE or (wordy and many) else None


@compiled
def _place_numbers(
    values: Floats, center: Floats, factor: Floats, low: Floats, high: Floats, at: Ints, out: Floats
) -> None:
    for i in range(len(values)):
        for j in range(len(at)):
            if at[j] >= 0:
                value = np.float64(values[i, j])
                if not abs(value) <= HUGE:
                    value = center[j] if np.isnan(value) else high[j] if value > 0 else low[j]
                out[i, at[j]] = (value - center[j]) * factor[j]


@compiled
def _place_levels(levels: Ints, codes: Floats, start: int, out: Floats) -> None:
    for i in range(len(levels)):
        for j in range(codes.shape[1]):
            out[i, start + j] = codes[levels[i], j]


def _standardized(codes: Floats, counts: Any, scale: bool) -> Floats:
    """Centre and scale a code for each level, given how many rows have it."""
    centred = codes - counts @ codes / counts.sum()
    spread = np.sqrt(counts @ centred**2 / (counts.sum() - 1))
    return centred / spread if scale else centred  # type: ignore[no-any-return]


@struct
class _Numbers:
    """A null becomes the mean and an infinity the extreme; a flag column marks each."""

    name: str
    center: Floats
    factor: Floats
    low: Floats
    high: Floats
    at: Ints
    """Each element's place among the point's columns, or −1 for a constant."""
    flags: list[tuple[int, int, int, Floats]]
    """(element, MISSING or ABOVE or BELOW, place, the codes for no and yes)."""

    def place(self, column: Any, out: Floats) -> None:
        values = as_numbers(column, len(self.at))
        _place_numbers(values, self.center, self.factor, self.low, self.high, self.at, out)
        for element, what, at, codes in self.flags:
            own = values[:, element].astype(np.float64)
            marked = np.isnan(own) if what == MISSING else (own if what == ABOVE else -own) > HUGE
            out[:, at] = np.where(marked, codes[1], codes[0])


@struct
class _Contrasts:
    """Helmert contrasts, with null as the last level and an unseen level at the centre."""

    name: str
    hashes: Hashes
    codes: Floats
    start: int

    def place(self, column: Any, out: Floats) -> None:
        levels = find(level_hashes(column, Kind.TEXT), self.hashes)
        _place_levels(levels, self.codes, self.start, out)


@struct
class _Signs:
    name: str
    start: int

    def place(self, column: Any, out: Floats) -> None:
        low_bytes = level_hashes(column, Kind.TEXT).astype("<u2").view(np.uint8).reshape(-1, 2)
        out[:, self.start : self.start + SIGN_WIDTH] = np.unpackbits(low_bytes, axis=1) - 0.5


@struct
class Encoder:
    coders: list[_Numbers | _Contrasts | _Signs]
    sources: list[str]
    """The table column behind each of the point's columns."""
    excluded: dict[str, str]
    stretch: Floats | None = None
    """A further factor for each of the point's columns, to suit weights or a reference."""

    @classmethod
    def fit(
        cls, profiles: Mapping[str, Profile], names: Collection[str], standardize: bool = True
    ) -> Self:
        """An encoder for those of `names` that can be compared. Its width may be 0."""
        excluded = {name: why for name in names if (why := exclusion(profiles[name]))}
        layout = layout_by_content(profiles, [name for name in names if name not in excluded])
        numbers = {
            name: _start_numbers(profiles[name], standardize)
            for name, (kind, _) in layout.items()
            if kind is not Kind.TEXT
        }
        coders: list[_Numbers | _Contrasts | _Signs] = list(numbers.values())
        sources: list[str] = []
        for _, name, element in sorted(
            (slot, name, element)
            for name, (_, slots) in layout.items()
            for element, slot in enumerate(slots)
        ):
            start = len(sources)
            if name in numbers:
                width = _add_element(numbers[name], profiles[name], element, start, standardize)
            else:
                coder = _fit_levels(profiles[name], start, standardize)
                width = SIGN_WIDTH if isinstance(coder, _Signs) else coder.codes.shape[1]
                coders.append(coder)
            sources += [name] * width
        if len(sources) > MAX_WIDTH:
            raise InputError(
                f"The table encodes to {len(sources):,} columns, and the limit is {MAX_WIDTH:,}. "
                "Name some columns in ignore, or reduce the dimension first."
            )
        return cls(coders, sources, excluded)

    @property
    def width(self) -> int:
        return len(self.sources)

    @property
    def columns(self) -> list[str]:
        return [coder.name for coder in self.coders]

    def stretched(self, stretch: Floats) -> Self:
        return replace(self, stretch=stretch)

    def encode(self, table: pa.Table, dtype: Any = np.float32) -> Floats:
        points = np.empty((table.num_rows, self.width), dtype)
        for coder in self.coders:
            coder.place(table[coder.name], points)
        if self.stretch is not None:
            points *= self.stretch.astype(dtype)
        return points


def _start_numbers(profile: Profile, standardize: bool) -> _Numbers:
    moments = profile.moments
    assert moments is not None
    varies = (moments.low < moments.high) & (moments.scatter > 0)
    spread = np.sqrt(np.where(varies, moments.scatter, 1) / max(profile.rows - 1, 1))
    factor = 1 / spread if standardize else np.ones_like(spread)
    at = np.where(varies, 0, -1)
    return _Numbers(profile.name, moments.mean.copy(), factor, moments.low, moments.high, at, [])


def _add_element(coder: _Numbers, profile: Profile, element: int, start: int, scale: bool) -> int:
    assert profile.moments is not None
    at = start
    if coder.at[element] >= 0:
        coder.at[element] = at
        at += 1
    for what in (MISSING, ABOVE, BELOW):
        count = profile.moments.counts[element, what]
        # One flag serves a vector that is missing as a whole.
        flagged = element > 0 and what == MISSING and count == profile.nulls
        if 0 < count < profile.rows and not flagged:
            counts = np.array([profile.rows - count, count])
            codes = _standardized(np.array([[0.0], [1.0]]), counts, scale)
            coder.flags.append((element, what, at, codes[:, 0]))
            at += 1
    return at - start


def _fit_levels(profile: Profile, start: int, scale: bool) -> _Contrasts | _Signs:
    levels = profile.levels
    assert levels is not None
    if levels.distinct > MAX_CONTRAST_LEVELS:
        return _Signs(profile.name, start)
    values = levels.rows["value"].to_pylist()
    declared = {value: at for at, value in enumerate(profile.order)}
    order = sorted(range(len(values)), key=lambda at: (declared.get(values[at], 0), values[at]))
    hashes, counts = levels.hashes[order], levels.counts[order]
    if profile.nulls:
        hashes = np.append(hashes, salted(np.array([NULL]), 0))
        counts = np.append(counts, profile.nulls)
    level, contrast = np.ogrid[: len(hashes), 1 : len(hashes)]
    helmert = np.where(level < contrast, 1 / contrast, -1.0 * (level == contrast))
    by_hash = np.argsort(hashes)
    codes = np.vstack([_standardized(helmert, counts, scale)[by_hash], np.zeros(len(hashes) - 1)])
    return _Contrasts(profile.name, hashes[by_hash], codes, start)
