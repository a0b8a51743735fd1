"""What tells the time in a table: its rows' labels, and their order."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray, IntArray
from fdiv.reading.dates import days, holds_times, parse_dates
from fdiv.reading.frames import Table
from fdiv.reading.names import fold, match
from fdiv.support.errors import InputError
from fdiv.support.wording import listed, quoted
from fdiv.tables.columns import RawColumn
from fdiv.tables.declarations import column_of
from fdiv.tables.local_time import utc_offsets
from fdiv.tasks.changes.calendar import calendar_columns, calendar_labels, repeated_by

_CLOCK_NAMES = frozenset({"t", "time", "timestamp", "date", "year", "month", "week", "day", "step"})


class Times(NamedTuple):
    """`keys` sort as the times do, if that is known. Dates have `days` in UTC, and `offsets`."""

    labels: "pd.Index[Any]"
    keys: "pd.Index[Any] | None" = None
    days: FloatArray | None = None
    offsets: FloatArray | None = None

    def order(self) -> IntArray:
        """The rows from the earliest. Those of one time keep their order, or all are reversed."""
        rows = np.arange(len(self.labels))
        if self.keys is None or (known := self.keys.dropna()).is_monotonic_increasing:
            return rows
        if known.is_monotonic_decreasing:
            return rows[::-1]
        if self.keys.hasnans:
            raise InputError(
                f"series is not in order of time, and row {self.keys.isna().argmax()} has no time; "
                "give it one, or leave the row out"
            )
        return np.asarray(self.keys.argsort(kind="stable"))


def read_times(
    table: Table,
    time: str | Literal[False] | None,
    chosen: Sequence[str],
    ignore: Sequence[str],
    notes: list[str],
) -> tuple[Times, list[str]]:
    """The times, and the columns that tell them. A `chosen` unit stays a channel."""
    is_sought = time is None or time is False
    clock = _found_column(table, chosen, ignore) if is_sought else _given(table, str(time))
    timing = [] if clock is None else clock.table.names[clock.position : clock.position + 1]
    timing = [table.names[at] for at in match(timing, table.names) if at is not None]
    taken = match([str(name) for name in (*timing, *ignore, *chosen)], table.names)
    units = calendar_columns(table, [k for k in range(len(table.names)) if k not in taken])
    times = _of_index(table) if clock is None else _of_column(clock, notes)
    if timing:
        notes.append(f"column {quoted(timing[0])} labels the times")
    elif not clock and len(units) < len(table.names) and (spelt := calendar_labels(units)):
        timing = [column.name for column in units]
        use = "only tell the time" if _is_labelled(table) else "label the times"
        notes.append(f"columns {listed(timing)} {use}")
        if not _is_labelled(table):
            times = _of_labels(*spelt)
        return Times(times.labels) if time is False else times, timing
    if (again := repeated_by(units, times.labels)) and len(again + timing) < len(table.names):
        notes.append(f"the times already give {listed(again)}, so that is no channel")
        timing += again
    return Times(times.labels) if time is False else times, timing


def _given(table: Table, time: str) -> RawColumn:
    if (column := column_of(table, str(time))) is None:
        raise InputError(
            f"series has no column {quoted(str(time))} to take the times from; its columns are "
            f"{listed(table.names)}"
        )
    if len(table.names) == 1 and match([str(time)], table.names) == [0]:
        raise InputError(f"series has only its time column {quoted(str(time))}; add values")
    return RawColumn(column, 0, table.spelling)


def _found_column(table: Table, chosen: Sequence[str], ignore: Sequence[str]) -> RawColumn | None:
    """If the rows have no labels, the first column that tells the time."""
    if _is_labelled(table) or table.bare or len(table.names) == 1:
        return None
    ignored = match([str(name) for name in ignore], table.names)
    sources = [
        RawColumn(table, position, table.spelling)
        for position in range(len(table.names))
        if position not in ignored
    ]
    dated = [source for source in sources if source.dated]
    if chosen:
        # Other dates that were left out, such as those of birth, must not show in the result.
        wanted = match([str(name) for name in chosen], table.names)
        dated = [own for own in dated if own.position in wanted or _dates_the_rows(own)]
    return next(iter(dated or filter(_is_clock, sources)), None)


def _dates_the_rows(source: RawColumn) -> bool:
    if fold(source.table.names[source.position]) in _CLOCK_NAMES:
        return True
    keys = _of_column(source, []).keys
    return keys is not None and (
        keys.dropna().is_monotonic_increasing or keys.dropna().is_monotonic_decreasing
    )


def _is_labelled(table: Table) -> bool:
    return table.index.dtype.kind not in "iu" or table.index.name is not None


def _is_clock(source: RawColumn) -> bool:
    """Named as one, and either in order or counting evenly. Other numbers may be durations."""
    if not (fold(source.table.names[source.position]) in _CLOCK_NAMES and source.numeric):
        return False
    steps, even = np.diff(source.numbers()), np.diff(np.sort(source.numbers()))
    return bool((steps > 0).all() or (steps < 0).all() or 0 < even.min() > 0.99 * even.max())


def _of_index(table: Table) -> Times:
    """An index orders the rows if it holds times, and not if it only names them."""
    index = table.index
    if index.nlevels > 1 or not _is_labelled(table):
        return Times(index)
    alone = attrs.evolve(table, data=index.to_frame(), names=[str(index.name or "index")])
    source = RawColumn(alone, 0, table.spelling)
    is_time = isinstance(index, pd.PeriodIndex | pd.TimedeltaIndex)
    if is_time or source.dated or _is_clock(source):
        return _of_column(source, [])._replace(labels=index)
    return Times(index)


def _of_labels(labels: "pd.Index[Any]", keys: "pd.Index[Any]") -> Times:
    if not isinstance(labels, pd.DatetimeIndex | pd.PeriodIndex):
        return Times(labels, keys)
    dates = labels.to_timestamp() if isinstance(labels, pd.PeriodIndex) else labels
    return Times(labels, keys, days(pd.Series(dates)), np.zeros(len(labels)))


def _of_column(source: RawColumn, notes: list[str]) -> Times:
    """Dates in text are parsed, unless that would take a guess."""
    labels = pd.Index(source.series)
    is_ordered = isinstance(labels, pd.CategoricalIndex) and source.series.cat.ordered
    if source.kind in "iufm" or isinstance(labels, pd.PeriodIndex) or is_ordered:
        return _of_labels(labels, labels)
    if source.kind != "M" and (not source.dated or holds_times(source.cells)):
        if source.numeric:
            return Times(labels, pd.Index(source.numbers()))
        notes.append("the times are neither dates nor numbers, so the rows keep their order")
        return Times(labels)
    try:
        stamps = pd.DatetimeIndex(labels if source.kind == "M" else _parsed(source))
    except InputError as error:
        notes.append(f"the times are kept as text, since {error}")
        return Times(labels, _either_way(source, error))
    offsets, local = utc_offsets(source), stamps
    if stamps.tz is None and (moves := np.nan_to_num(offsets)).any():
        local = stamps + pd.to_timedelta(np.rint(moves * 86_400).astype(np.int64), "s")
        notes.append("the times are labelled as the local clock showed them, without their offsets")
    return Times(local, stamps, days(pd.Series(stamps)), offsets)


def _parsed(source: RawColumn, *, day_first: bool | None = None) -> "pd.Index[Any]":
    order = source.spelling.day_first if day_first is None else day_first
    return pd.Index(parse_dates(source.cells, order, source.where))


def _either_way(source: RawColumn, doubt: InputError) -> "pd.Index[Any] | None":
    """The keys of dates whose day and month could be either way round, if the order is clear."""
    try:
        readings = [_parsed(source, day_first=first) for first in (True, False)]
    except InputError:
        return None
    for keys in readings:
        if keys.dropna().is_monotonic_increasing or keys.dropna().is_monotonic_decreasing:
            return keys
    if (readings[0].argsort(kind="stable") != readings[1].argsort(kind="stable")).any():
        raise doubt
    return readings[0]
