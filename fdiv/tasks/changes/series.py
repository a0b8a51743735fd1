"""A table as a series: its time labels, and its channels with their gaps left open."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray, IntArray
from fdiv.reading.dates import holds_times, parse_dates
from fdiv.reading.frames import Table, as_frame, as_table
from fdiv.reading.names import fold, match
from fdiv.support.errors import FdivWarning, InputError, warn_of
from fdiv.support.limits import MIN_ROWS
from fdiv.support.wording import Topic, counted, listed, quoted
from fdiv.tables import Encoding, encode_samples
from fdiv.tables.columns import RawColumn
from fdiv.tasks.changes.calendar import (
    calendar_columns,
    calendar_labels,
    repeated_by,
)

MIN_STEPS = 2 * MIN_ROWS  # a sample on each side of one step
MAX_CHANNELS = 1_000  # at the usual lag, a scored vector then has the most features allowed
_CLOCK_NAMES = frozenset({"t", "time", "timestamp", "date", "year", "month", "week", "day", "step"})


@attrs.frozen(eq=False)
class TimeSeries:
    """`values` has shape (rows, channels), with NaN where a cell is missing."""

    values: FloatArray
    names: list[str]
    times: "pd.Index[Any]"
    notes: list[str]
    warnings: list[str]

    @property
    def observed_rows(self) -> IntArray:
        return np.flatnonzero(~np.isnan(self.values).all(axis=1))

    @property
    def ticks(self) -> IntArray:
        """Each row's place on an even clock, if its dates skip a few ticks of one; else its number.

        A season keeps its phase across the rows that are not there.
        """
        rows, times = np.arange(len(self.values)), self.times
        if not isinstance(times, pd.DatetimeIndex | pd.PeriodIndex) or times.hasnans:
            return rows
        steps = np.diff(times.asi8).astype(float)
        if steps.min() <= 0:
            return rows
        # Months, and days where clocks change, are only about even.
        counts = steps / steps[steps < 1.5 * np.quantile(steps, 0.5, method="lower")].mean()
        if np.abs(counts - np.maximum(np.rint(counts), 1)).max() > 0.2:
            return rows
        ticks = np.append(0, np.rint(counts).cumsum()).astype(np.intp)
        # With more skipped, as with weekends, the rows are a clock of their own.
        return ticks if ticks[-1] < (1 + 0.15) * len(rows) else rows


def open_series(
    series: object, time: str | None, columns: Sequence[str] | None, ignore: Sequence[str]
) -> TimeSeries:
    table = as_table(series, "series")
    columns = [columns] if isinstance(columns, str) else columns
    ignore = [ignore] if isinstance(ignore, str) else ignore
    notes: list[str] = []
    times, timing = _times(table, time, columns or (), ignore, notes)
    data, dropped = as_frame(table.data).drop(columns=timing), set(map(fold, timing))
    if columns is not None:
        columns = [other for other in columns if fold(str(other)) not in dropped]
    ignore = [other for other in ignore if fold(str(other)) not in dropped]
    encoding, (encoded,) = encode_samples(
        {"series": data}, columns=columns, ignore=ignore, min_rows=MIN_STEPS
    )
    values, names = _with_gaps(encoding, np.asarray(encoded.values, dtype=float), notes)
    if len(names) > MAX_CHANNELS:
        raise InputError(
            f"series has {len(names)} channels, and the limit is {MAX_CHANNELS}; keep fewer "
            "columns, or transpose it if its rows are the channels"
        )
    # A gap is left open here, so the general note on how cells were filled does not apply.
    notes += [note for note in encoding.notes if note.topic is not Topic.GAPS_FILLED]
    opened = TimeSeries(values, names, times, notes, _order_warnings(times))
    if (count := len(opened.observed_rows)) < MIN_STEPS:
        raise InputError(
            f"series has values in {counted(count, 'row')}, and the minimum is {MIN_STEPS}; give "
            "it more rows"
        )
    warn_of(dict.fromkeys(opened.warnings, FdivWarning))
    return opened


def _times(
    table: Table, time: str | None, chosen: Sequence[str], ignore: Sequence[str], notes: list[str]
) -> tuple["pd.Index[Any]", list[str]]:
    """The rows' labels, and the columns that tell the time. A `chosen` unit stays a channel."""
    clock = _time_column(table, time, ignore)
    taken = [clock, *match([str(name) for name in (*ignore, *chosen)], table.names)]
    units = calendar_columns(table, [k for k in range(len(table.names)) if k not in taken])
    times, timing = table.index, []
    if clock is not None:
        times, timing = _labels(table, clock, notes), [table.names[clock]]
        notes.append(f"column {quoted(timing[0])} labels the times")
    elif len(units) < len(table.names) and (labels := calendar_labels(units)) is not None:
        timing = [column.name for column in units]
        use = "only tell the time" if _is_labelled(table) else "label the times"
        notes.append(f"columns {listed(timing)} {use}")
        return times if _is_labelled(table) else labels, timing
    if (again := repeated_by(units, times)) and len(again) + len(timing) < len(table.names):
        notes.append(f"the times already give {listed(again)}, so that is no channel")
        timing += again
    return times, timing


def _time_column(table: Table, time: str | None, ignore: Sequence[str]) -> int | None:
    """The column asked for; else, if the rows have no labels, the first that tells the time."""
    if time is not None:
        (position,) = match([str(time)], table.names)
        if position is None:
            raise InputError(
                f"series has no column {quoted(str(time))} to take the times from; its columns "
                f"are {listed(table.names)}"
            )
        if len(table.names) == 1:
            raise InputError(f"series has only its time column {quoted(str(time))}; add values")
        return position
    if _is_labelled(table) or table.bare or len(table.names) == 1:
        return None
    ignored = match([str(name) for name in ignore], table.names)
    sources = [
        RawColumn(table, position, table.spelling)
        for position in range(len(table.names))
        if position not in ignored
    ]
    dated = [source for source in sources if source.dated]
    return next((source.position for source in dated or filter(_is_clock, sources)), None)


def _is_labelled(table: Table) -> bool:
    return table.index.dtype.kind not in "iu" or table.index.name is not None


def _is_clock(source: RawColumn) -> bool:
    named = fold(source.table.names[source.position]) in _CLOCK_NAMES
    return named and source.numeric and bool((np.diff(source.numbers()) > 0).all())


def _labels(table: Table, position: int, notes: list[str]) -> "pd.Index[Any]":
    """A column as labels. Dates in text are parsed, unless that would take a guess."""
    source = RawColumn(table, position, table.spelling)
    if source.kind != "M" and source.dated and not holds_times(source.cells):
        try:
            return pd.Index(parse_dates(source.cells, table.spelling.day_first, source.where))
        except InputError as error:
            notes.append(f"the times are kept as text, since {error}")
    return pd.Index(source.series)


def _with_gaps(
    encoding: Encoding, encoded: FloatArray, notes: list[str]
) -> tuple[FloatArray, list[str]]:
    """The features without the flags of missing cells, and NaN in the cells they flag."""
    if not any(rule.flagged for rule in encoding.rules):
        return encoded, list(encoding.features)
    blocks = []
    for rule, block in zip(encoding.rules, encoding.split(encoded), strict=True):
        missing = np.isnan(rule.read(block))
        blocks.append(np.where(missing[:, None], np.nan, block[:, : -1 if rule.flagged else None]))
        if rule.flagged:
            gaps = counted(int(missing.sum()), "missing cell")
            notes.append(f"column {quoted(rule.name)} has {gaps}; a gap is not taken for a change")
    plain = attrs.evolve(
        encoding, rules=tuple(attrs.evolve(r, flagged=False) for r in encoding.rules)
    )
    return np.hstack(blocks), list(plain.features)


def _order_warnings(times: "pd.Index[Any]") -> list[str]:
    timed = times.dtype.kind in "Mm" or isinstance(times, pd.PeriodIndex)
    if not timed or times.dropna().is_monotonic_increasing:
        return []
    return [
        "the series' times are not in increasing order, and its rows are taken as they stand; "
        "sort them by time if that is not what you mean"
    ]
