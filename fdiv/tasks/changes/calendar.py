"""Columns such as `year` and `month`, which tell the time and are no channels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray, IntArray
from fdiv.reading.frames import Table
from fdiv.reading.names import fold
from fdiv.tables.columns import RawColumn

# From the largest unit down, each with its other names.
_UNITS = {
    "year": ("yr",),
    "quarter": ("qtr",),
    "month": ("mon", "mnth"),
    "week": ("wk",),
    "day": (),
    "hour": ("hr",),
    "minute": (),
}
_UNIT_OF = {name: unit for unit, others in _UNITS.items() for name in (unit, *others)}
_OF_A_DATE = ["year", "month", "day", "hour", "minute"]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


class CalendarColumn(NamedTuple):
    unit: str
    name: str
    numbers: IntArray


def calendar_columns(table: Table, free: list[int]) -> list[CalendarColumn]:
    """The `free` columns that are named for a unit of time and full of whole numbers."""
    found = []
    for position in free:
        if unit := _UNIT_OF.get(fold(name := table.names[position])):
            source = RawColumn(table, position, table.spelling)
            numbers = source.numbers() if source.numeric else _month_numbers(source.series)
            # No count of time is so large, and infinity is left for the encoding to refuse.
            if (numbers == np.rint(numbers)).all() and np.abs(numbers).max() < 1e9:
                found.append(CalendarColumn(unit, name, numbers.astype(np.intp)))
    return sorted(found, key=lambda column: list(_UNITS).index(column.unit))


def _month_numbers(cells: "pd.Series[Any]") -> FloatArray:
    names = cells.astype(str).str.strip().str[:3].str.lower()
    return np.asarray(names.map({name: k + 1 for k, name in enumerate(_MONTHS)}), dtype=float)


def calendar_labels(columns: list[CalendarColumn]) -> "tuple[pd.Index[Any], pd.Index[Any]] | None":
    """Labels and their ranks, if two or more columns together give each row a time of its own.

    The labels are dates if the columns spell them, and otherwise text such as "2024-3".
    """
    if len(columns) < 2:
        return None
    keys = pd.MultiIndex.from_arrays([column.numbers for column in columns])
    # Without the year, January may come before December or after it.
    is_sorted = keys.is_monotonic_increasing or keys.is_monotonic_decreasing
    if not (keys.is_unique and (is_sorted or columns[0].unit == "year")):
        return None
    ranks = pd.Index(keys.argsort().argsort())
    if [column.unit for column in columns] == _OF_A_DATE[: len(columns)]:
        parts = pd.DataFrame({"day": 1} | {column.unit: column.numbers for column in columns})
        if (dates := pd.to_datetime(parts, errors="coerce")).notna().all():
            return pd.DatetimeIndex(dates), ranks
    return pd.Index(["-".join(map(str, key)) for key in keys]), ranks


def repeated_by(columns: list[CalendarColumn], times: "pd.Index[Any]") -> list[str]:
    """The names of the columns that only repeat a part of these dates, counted from any start."""
    if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex):
        return []
    dates = times.to_timestamp() if isinstance(times, pd.PeriodIndex) else times

    def part(unit: str) -> FloatArray:
        return np.asarray(
            dates.isocalendar().week if unit == "week" else getattr(dates, unit), float
        )

    return [name for unit, name, numbers in columns if np.ptp(numbers - part(unit)) == 0]
