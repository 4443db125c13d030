"""A time column as plain numbers, and the user's moments and durations on the same scale."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from math import isfinite
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa

from evensplit.arrays import Array
from evensplit.encoding.buffers import from_numpy, to_numpy
from evensplit.encoding.columns import Kind, as_dates, as_numbers, decoded
from evensplit.errors import InputError
from evensplit.spec.moment import RunMoment
from evensplit.structs import struct

Tick: TypeAlias = int | float
NEVER = 2**63 - 1
_SECONDS = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "D": 86_400, "w": 604_800}
_PLAIN_LENGTH = re.compile(rf"(\d{{1,6}})({'|'.join(_SECONDS)})")


@struct
class Clock:
    name: str
    unit: str | None = None
    """"us" or "ns" for dates, and None for a numeric clock."""
    zone: str | None = None
    whole: bool = True
    """Whether ticks are int64 and not float64."""

    @classmethod
    def of(cls, name: str, type: pa.DataType, kind: Kind, example: Any = None) -> Self:
        """`example` is some of the values; dates written as text show their zone only there."""
        if kind not in (Kind.DATE, Kind.NUMBER):
            raise InputError(
                f"Column {name!r} holds {kind} values, which have no order in time. Convert it to "
                "dates or numbers, or write it as 2024-01-31 or 2024-01-31T12:00:00."
            )
        if kind is Kind.NUMBER or isinstance(type, pa.BaseExtensionType):
            return cls(name, whole=kind is Kind.DATE or pa.types.is_integer(type))
        type = as_dates(example).type if example is not None else type
        unit = "ns" if getattr(type, "unit", None) == "ns" else "us"
        return cls(name, unit, getattr(type, "tz", None))

    def ticks(self, column: Any) -> Array:
        """A null is later than any time."""
        if not self.whole:
            values = as_numbers(column)[:, 0]
            return np.where(np.isnan(values), np.inf, values)
        array = decoded(column)
        factor = 1
        if self.unit is not None and array.null_count < len(array):
            array = as_dates(array)
            if self.unit == "ns" and array.type.unit != "ns":
                factor = 1000  # Applied here, where a date such as 9999-12-31 can saturate.
            array = array.cast(
                pa.timestamp("us" if factor > 1 else self.unit, array.type.tz), safe=False
            )
        ticks = to_numpy(array.cast(pa.int64()), NEVER)
        if factor > 1:
            limit = NEVER // factor
            ticks = np.where(ticks >= limit, NEVER, np.clip(ticks, -limit, limit) * factor)
        return ticks

    def show(self, tick: Any) -> str | Tick:
        if self.unit is None:
            return int(tick) if self.whole else float(tick)
        micro, nano = divmod(int(tick), 1000) if self.unit == "ns" else (int(tick), 0)
        unit, tick = ("ns", int(tick)) if nano else ("us", micro)
        try:
            moment = from_numpy(np.array([tick])).view(pa.timestamp(unit, self.zone))[0].as_py()
        except (
            OverflowError,
            KeyError,
            ValueError,
        ):  # An odd year or zone. pandas is slow to load.
            from pandas import Timestamp

            moment = Timestamp(tick, unit=unit, tz=self.zone)
        return str(moment.isoformat())

    def moment(self, argument: str, value: Any) -> Tick | None:
        """A naive moment is read in the column's zone."""
        if isinstance(value, RunMoment):
            if self.unit is None:
                return None
            value = value.moment if self.zone else value.moment.replace(tzinfo=None)
        if value is None or self.unit is None:
            return None if value is None else self._number(argument, value)
        moment, nano = self._as_datetime(argument, value)
        if moment.tzinfo is not None and not self.zone:
            raise InputError(
                f"{argument}={value!r} has a time zone, but {self.name!r} has none. "
                "Give both a zone, or neither."
            )
        offset = moment.utcoffset() or timedelta()
        micro = np.datetime64(moment.replace(tzinfo=None), "us") - np.timedelta64(offset, "us")
        nanoseconds = int(micro.view(np.int64)) * 1000 + nano
        return max(min(nanoseconds if self.unit == "ns" else nanoseconds // 1000, NEVER), -NEVER)

    def _as_datetime(self, argument: str, value: Any) -> tuple[datetime, int]:
        """With its nanoseconds. A run's own moment needs no pandas, which is slow to load."""
        if (
            isinstance(value, datetime)
            and bool(value.tzinfo) == bool(self.zone)
            and not hasattr(value, "nanosecond")
        ):
            return value, 0
        from pandas import NaT, Timestamp

        with suppress(ValueError):
            year = isinstance(value, int) and 1000 <= value <= 9999
            moment = NaT if isinstance(value, Real) and not year else Timestamp(str(value))
            if moment.tzinfo is None and self.zone:
                moment = moment.tz_localize(self.zone)
            if moment is not NaT and not (isinstance(value, str) and not value[:4].isdigit()):
                return moment.to_pydatetime(warn=False), int(moment.nanosecond)
        raise InputError(f"{argument}={value!r} is not a date. Write it as 2024-01-31T12:00.")

    def duration(self, argument: str, value: Any) -> Tick:
        if value is None:
            return 0
        if self.unit is None:
            length = self._number(argument, value)
        else:
            length = self._elapsed(argument, value)
        if length < 0:
            raise InputError(f"{argument}={value!r} is negative. Give a length of time.")
        return length

    def _elapsed(self, argument: str, value: Any) -> int:
        if value == 0:
            return 0
        # The usual forms need no pandas, which is slow to load.
        plain = isinstance(value, str) and _PLAIN_LENGTH.fullmatch(value)
        length = timedelta(seconds=int(plain[1]) * _SECONDS[plain[2]]) if plain else value
        if type(length) is timedelta:
            ticks = length // timedelta(microseconds=1) * (1000 if self.unit == "ns" else 1)
            if ticks < NEVER:
                return ticks
        from pandas import Timedelta

        has_unit = isinstance(value, str) and any(letter.isalpha() for letter in value)
        if has_unit or isinstance(value, timedelta | np.timedelta64):
            try:
                text = value.strip() if has_unit else None
                length = Timedelta(
                    text[:-1] + text[-1].upper() if text and text[-1] in "dw" else value
                )
                return int(length.as_unit(self.unit).asm8.view(np.int64))
            except (ValueError, AttributeError):
                pass
        raise InputError(
            f"{argument}={value!r} is not a length of time, and {self.name!r} holds dates. "
            'Give a timedelta, or text such as "7d" or "36h".'
        )

    def _number(self, argument: str, value: Any) -> Tick:
        if isinstance(value, bool) or not isinstance(value, Real) or not isfinite(value):
            raise InputError(
                f"{argument}={value!r} must be a number, because {self.name!r} is a numeric clock."
            )
        return int(value) if self.whole and value % 1 == 0 else float(value)  # type: ignore[call-overload]
