"""Times cut into periods: a fixed length, a calendar's unit, or a number of rows."""

import re
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from fdiv.contracts import FloatArray, IntArray
from fdiv.reading.dates import days
from fdiv.support.errors import ConfigError, InputError
from fdiv.support.limits import MAX_PERIODS, MIN_ROWS, is_whole
from fdiv.support.wording import brief

_MICROSECONDS = 86_400e6  # in a day
_SLACK = 1e-3 / 86_400  # a millisecond, by which a time in days may miss the edge that it lies on
EPOCH_UNITS = {"s": 86_400.0, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}  # in a day
_FIXED = offsets.Tick, offsets.Day
_ENDING = offsets.Week, offsets.MonthEnd, offsets.QuarterEnd, offsets.YearEnd
_BEGINNING = offsets.MonthBegin, offsets.QuarterBegin, offsets.YearBegin
_OLD_NAMES = {"M": "MS", "Q": "QS", "Y": "YS", "H": "h", "d": "D", "w": "W"}  # still often typed


def stamps(times: FloatArray) -> NDArray[Any]:
    """Days since 1970 as dates, to the millisecond."""
    return pd.to_datetime(np.rint(times * _MICROSECONDS / 1000), unit="ms").to_numpy("M8[ms]")


def checked_every(every: object) -> int | str:
    """A number of rows, or a frequency under pandas' own name for it."""
    if is_whole(every, MIN_ROWS, 2**62):
        return int(every)
    refusal = ConfigError(
        f"every must be a length such as '7D' or '6h', a calendar's 'W', 'MS', 'QS' or 'YS', or a "
        f"number of rows of at least {MIN_ROWS}, not {brief(every)}"
    )
    if isinstance(every, str):
        every = re.sub(r"(?<![A-Za-z-])[A-Za-z]$", lambda x: _OLD_NAMES.get(x[0], x[0]), every)
    try:
        offset = to_offset(every)  # type: ignore[call-overload]
    except (TypeError, ValueError, OverflowError) as error:
        raise refusal from error
    if not isinstance(offset, _FIXED + _ENDING + _BEGINNING) or offset.n < 1:
        raise refusal
    return str(offset.freqstr)


def shown(time: float, *, is_dated: bool) -> str:
    """For a message. A stray date may lie outside pandas' range."""
    seconds = round(np.clip(time * 86_400, -1e18, 1e18))
    return str(np.datetime64(seconds, "s")) if is_dated else f"{time:g}"


@attrs.frozen
class Periods:
    """They are numbered from 0, which holds the `origin`: the time of the first row."""

    every: int | str
    origin: float

    def _edges(self, last: float, name: str) -> FloatArray:
        offset = to_offset(str(self.every))
        if isinstance(offset, _FIXED):
            length = offset.nanos / 1000 / _MICROSECONDS
            self._check(count := int((last - self.origin + _SLACK) // length) + 1, name)
            return self.origin + length * np.arange(count + 1)
        # A unit that pandas names by its last day starts on the day after the one before.
        lag = pd.Timedelta(days=int(isinstance(offset, _ENDING)))
        first, end = pd.DatetimeIndex(stamps(np.array([self.origin, last]))).normalize() - lag
        edges = pd.date_range(offset.rollback(first), end, freq=offset)
        return days(pd.Series(edges.insert(len(edges), edges[-1] + offset) + lag))

    def _check(self, count: int, name: str) -> None:
        if count > MAX_PERIODS:
            raise InputError(
                f"every={self.every!r} cuts the {name} into {count} periods, and the limit is "
                f"{MAX_PERIODS}; choose longer periods, or correct any stray date"
            )

    def cut(self, times: FloatArray, first: int, name: str) -> tuple[IntArray, FloatArray]:
        """Each of the ordered times' period, and the starts of the periods from the `first`.

        Periods of time have one start more, which is the end of the last.
        """
        if isinstance(self.every, int):
            self._check(first + -(-len(times) // self.every), name)
            return first + np.arange(len(times)) // self.every, times[:: self.every]
        edges = self._edges(times[-1], name)
        self._check(len(edges) - 1, name)
        return np.maximum(edges.searchsorted(times + _SLACK, "right") - 1, first), edges[first:]


def epoch_unit(times: FloatArray) -> str:
    """The unit in which most times lie from 1990 to 2100, if they count from 1970; else ""."""
    # 2024010109 is an hour, though as seconds it would be in 2034.
    as_digits = pd.Series(times[:1000]).map("{:.0f}".format).str[:10]
    if pd.to_datetime(as_digits, format="%Y%m%d%H", errors="coerce").notna().all():
        return ""
    middle = np.median(times)
    return next((unit for unit, day in EPOCH_UNITS.items() if 7305 <= middle / day < 47_482), "")
