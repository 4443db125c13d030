"""Means and variances that are exact, so the order of summation cannot change them.

Each sum is one long fixed-point number, kept as 32-bit digits in 64-bit cells.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from evensplit.arrays import Floats, Ints
from evensplit.jit import compiled
from evensplit.structs import struct

_DIGITS = 68
_POINT = 1075  # The bit that stands for 1.
_LOW_BITS = 2**32 - 1
HUGE = 1e150
"""Larger values count as infinite, because their squares would be."""
MISSING, ABOVE, BELOW, FRACTIONAL, FINITE = range(5)


@compiled
def _add(digits: Ints, slot: int, power: int, value: float) -> None:
    bits = np.float64(value).view(np.int64)
    exponent = (bits >> 52) & 0x7FF
    mantissa = (bits & (2**52 - 1)) | (np.int64(exponent > 0) << 52)
    sign = (bits >> 63) | 1
    at, shift = exponent >> 5, exponent & 31
    upper = mantissa >> (32 - shift)
    digits[slot, power, at] += sign * ((mantissa << shift) & _LOW_BITS)
    digits[slot, power, at + 1] += sign * (upper & _LOW_BITS)
    digits[slot, power, at + 2] += sign * (upper >> 32)


@compiled
def _accumulate(values: Floats, digits: Ints, counts: Ints, low: Floats, high: Floats) -> None:
    for i in range(len(values)):
        for j in range(values.shape[1]):
            value = np.float64(values[i, j])
            if abs(value) <= HUGE:
                low[j], high[j] = min(low[j], value), max(high[j], value)
                counts[j, FRACTIONAL] += value != np.floor(value)
                # Dekker's product: the square, and what rounding took from it.
                square, scaled = value * value, value * (2.0**27 + 1)
                head = scaled - (scaled - value)
                tail = value - head
                _add(digits, j, 0, value)
                _add(digits, j, 1, square)
                _add(digits, j, 1, ((head * head - square) + 2 * head * tail) + tail * tail)
            else:
                counts[j, MISSING if np.isnan(value) else ABOVE if value > 0 else BELOW] += 1


def _carried(digits: Ints) -> Ints:
    kept = digits.copy()
    kept[..., :-1] &= _LOW_BITS
    kept[..., 1:] += digits[..., :-1] >> 32
    return kept


def _as_integer(digits: Ints) -> int:
    return sum(int(digits[at]) << 32 * at for at in np.flatnonzero(digits).tolist())


@struct
class Moments:
    """A summary of each column of a matrix. All but `counts` cover the finite values only."""

    digits: Ints
    counts: Ints
    """Columns × (MISSING, ABOVE, BELOW, FRACTIONAL, FINITE)."""
    low: Floats
    high: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        width = values.shape[1]
        padded = width + 16  # Or the arrays of two threads may share a cache line.
        digits = np.zeros((width, 2, _DIGITS), np.int64)
        counts = np.zeros((padded, 5), np.int64)[:width]
        low, high = np.full(padded, np.inf)[:width], np.full(padded, -np.inf)[:width]
        values = np.ascontiguousarray(values).view()
        values.flags.writeable = False
        _accumulate(values, digits, counts, low, high)
        counts[:, FINITE] = len(values) - counts[:, :FRACTIONAL].sum(axis=1)
        return cls(digits, counts, low, high)

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.sum([_carried(part.digits) for part in parts], axis=0),
            np.sum([part.counts for part in parts], axis=0),
            np.min([part.low for part in parts], axis=0),
            np.max([part.high for part in parts], axis=0),
        )

    @cached_property
    def _means_and_scatters(self) -> Floats:
        results = []
        for digits, count in zip(self.digits, self.counts[:, FINITE].tolist(), strict=True):
            total, squares, n = _as_integer(digits[0]), _as_integer(digits[1]), max(count, 1)
            scatter = max((squares * n << _POINT) - total * total, 0) / (n << 2 * _POINT)
            results.append((total / (n << _POINT), scatter))
        return np.array(results).reshape(-1, 2)

    @property
    def mean(self) -> Floats:
        return self._means_and_scatters[:, 0]

    @property
    def scatter(self) -> Floats:
        """Σ(x − mean)²."""
        return self._means_and_scatters[:, 1]
