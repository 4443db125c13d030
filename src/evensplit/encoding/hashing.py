"""64-bit hashes of values and rows. Stored assignments hold them, so they must never change.

Equal values hash alike whatever their type: 7 and 7.0, null and NaN, text and its category.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from evensplit.arrays import Array, Floats, Hashes, Ints
from evensplit.encoding.buffers import bytes_of, from_numpy, is_null, to_numpy
from evensplit.encoding.columns import Kind, as_numbers, decoded, kind_of, whole
from evensplit.jit import compiled

NULL = np.uint64(0x7FF8_0000_0000_0000)
_GOLDEN = np.uint64(0x9E37_79B9_7F4A_7C15)
_LAST_EXACT_FLOAT = 2**53

Layout: TypeAlias = Mapping[str, tuple[Kind, Sequence[int]]]
"""The columns of a row hash: each one's kind, and a distinct slot for each of its elements."""


@compiled
def mix(value: np.uint64) -> np.uint64:
    """SplitMix64's finaliser: a bijection that spreads every bit."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58_476D_1CE4_E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D0_49BB_1331_11EB)
    return value ^ (value >> np.uint64(31))


@compiled
def _add_codes(codes: Hashes, salt: np.uint64, sums: Hashes) -> None:
    for i in range(len(codes)):
        sums[i] += mix(mix(codes[i]) + salt)


def _salt(slot: int) -> np.uint64:
    return np.uint64((int(slot) + 1) * int(_GOLDEN) % 2**64)


def salted(codes: Hashes, slot: int) -> Hashes:
    """Fresh hashes of `codes`, unrelated to those of any other slot."""
    sums = np.zeros(len(codes), np.uint64)
    _add_codes(codes, _salt(slot), sums)
    return sums


@compiled
def _number_code(value: float) -> np.uint64:
    return NULL if np.isnan(value) else np.float64(value + 0.0).view(np.uint64)


@compiled
def _number_codes(values: Floats, codes: Hashes) -> None:
    for i in range(len(values)):
        codes[i] = _number_code(values[i, 0])


@compiled
def _add_vectors(values: Floats, salts: Hashes, sums: Hashes) -> None:
    for i in range(len(values)):
        total = np.uint64(0)
        for j in range(len(salts)):
            total += mix(mix(_number_code(values[i, j])) + salts[j])
        sums[i] += total


@compiled
def _byte_codes(offsets: Ints, data: Array, codes: Hashes) -> None:
    for i in range(len(codes)):
        code, word = np.uint64(offsets[i + 1] - offsets[i]) + _GOLDEN, np.uint64(0)
        for at in range(offsets[i + 1] - offsets[i]):
            word = word << np.uint64(8) | np.uint64(data[offsets[i] + at])
            if at & 7 == 7:
                code, word = mix(code ^ word), np.uint64(0)
        codes[i] = mix(code ^ word)


def _text_codes(array: pa.Array) -> Hashes:
    codes = np.empty(len(array), np.uint64)
    _byte_codes(*bytes_of(array), codes)
    if array.null_count:
        codes[is_null(array)] = NULL
    return codes


def value_codes(column: Any, kind: Kind | None = None) -> Hashes:
    """A code for each value: equal for equal values, and NULL for null and NaN."""
    array = whole(column)
    kind = kind or kind_of(array.type)
    if array.null_count == len(array):
        return np.full(len(array), NULL)
    if pa.types.is_dictionary(array.type):
        if kind is Kind.DATE:  # A level that no row uses need not be a date.
            return value_codes(decoded(array), kind)
        levels = np.append(value_codes(array.dictionary, kind), NULL)
        return levels[to_numpy(array.indices.cast(pa.int64()), -1)]
    if kind is Kind.TEXT:
        return _text_codes(array)
    if kind in (Kind.NESTED, Kind.VECTOR):
        texts = [None if value is None else repr(value) for value in array.to_pylist()]
        return _text_codes(pa.array(texts, pa.large_string()))
    values, codes = as_numbers(array), np.empty(len(array), np.uint64)
    _number_codes(values, codes)
    if pa.types.is_timestamp(array.type) and array.type.unit == "ns":
        ticks = to_numpy(array)  # A float has no room for these.
        codes += salted(ticks.view(np.uint64), 0) * (ticks % 1000 != 0)
    if pa.types.is_integer(array.type) or pa.types.is_decimal(array.type):
        long = np.flatnonzero(np.abs(values[:, 0]) >= _LAST_EXACT_FLOAT)
        if len(long):  # A float would merge neighbouring keys.
            codes[long] = _text_codes(array.take(from_numpy(long)).cast(pa.string()))
    return codes


def hash_rows(table: pa.Table, layout: Layout) -> Hashes:
    sums = np.zeros(table.num_rows, np.uint64)
    for name, (kind, slots) in layout.items():
        if kind is Kind.VECTOR:
            salts = np.array([_salt(slot) for slot in slots])
            _add_vectors(as_numbers(table[name], len(slots)), salts, sums)
        else:
            _add_codes(value_codes(table[name], kind), _salt(slots[0]), sums)
    return sums


def factorize(codes: Hashes) -> tuple[Ints, Ints]:
    """Number the distinct codes as they first appear: (each row's number, each number's row)."""
    table = np.zeros(1 << (2 * len(codes) - 1).bit_length(), np.int32)
    numbers, first = np.empty(len(codes), np.int64), np.empty(len(codes), np.int64)
    return numbers, first[: _number_distinct(codes, table, numbers, first)]


@compiled
def _number_distinct(codes: Hashes, table: Ints, numbers: Ints, first: Ints) -> int:
    size, found = len(table), 0
    for i in range(len(codes)):
        at = np.int64(mix(codes[i]) & np.uint64(size - 1))
        while table[at] and codes[first[table[at] - 1]] != codes[i]:
            at = (at + 1) & (size - 1)
        if not table[at]:
            first[found] = i
            found += 1
            table[at] = found
        numbers[i] = table[at] - 1
    return found


def find(codes: Hashes, among: Hashes) -> Ints:
    """The position of each code in the sorted array `among`, or −1."""
    if not len(among):
        return np.full(len(codes), -1)
    at = np.minimum(np.searchsorted(among, codes), len(among) - 1)
    return np.where(among[at] == codes, at, -1)
