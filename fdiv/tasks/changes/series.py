"""A table as a series: its time labels, and its channels with their gaps left open."""

from collections.abc import Sequence
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray, IntArray
from fdiv.reading.frames import Table, as_frame, as_table
from fdiv.reading.names import fold, match
from fdiv.registry.encoders import Encoders
from fdiv.rows.clues import Clues
from fdiv.rows.scaling import scaled_series
from fdiv.rows.subjects import find_subjects
from fdiv.support.errors import FdivWarning, InputError, warn_of
from fdiv.support.limits import MIN_ROWS
from fdiv.support.wording import Topic, counted, quoted
from fdiv.tables import Encoding, encode_samples
from fdiv.tables.prose_rules import TextOptions
from fdiv.tasks.changes.clock import ticks_of
from fdiv.tasks.changes.times import Times, read_times

MIN_STEPS = 2 * MIN_ROWS  # a sample on each side of one step
MAX_CHANNELS = 1_000  # at the usual lag, a scored vector then has the most features allowed


@attrs.frozen(eq=False)
class TimeSeries:
    """`values` has shape (rows, channels), with NaN where a cell is missing.

    The rows are in order of time. `given_rows` says where each stood, and `ticks` where it lies on
    an even clock.
    """

    values: FloatArray
    names: list[str]
    times: "pd.Index[Any]"
    given_rows: IntArray
    ticks: IntArray
    notes: list[str]
    warnings: list[str]

    @property
    def observed_rows(self) -> IntArray:
        return np.flatnonzero(~np.isnan(self.values).all(axis=1))


def _subject_ids(table: Table, ignore: Sequence[str]) -> Sequence[str]:
    features = [name for name in table.names if match([name], ignore)[0] is None]
    found = find_subjects([table], 1, features, ())
    return [name for name in found.ids if name in features] if found else ()


def open_series(
    series: object,
    time: str | Literal[False] | None,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
    encoders: Encoders = None,
) -> TimeSeries:
    table = as_table(series, "series")
    columns = [columns] if isinstance(columns, str) else columns
    ignore = [ignore] if isinstance(ignore, str) else ignore
    notes: list[str] = []
    times, timing = read_times(table, time, columns or (), ignore, notes)
    data, dropped = as_frame(table.data).drop(columns=timing), set(map(fold, timing))
    if columns is not None:
        columns = [other for other in columns if fold(str(other)) not in dropped]
    ignore = [other for other in ignore if fold(str(other)) not in dropped]
    ids = [] if columns is not None else _subject_ids(as_table(data, "series"), ignore)
    encoding, (encoded,) = encode_samples(
        {"series": data},
        columns=columns,
        ignore=[*ignore, *ids],
        min_rows=MIN_STEPS,
        text=TextOptions(encoders),
    )
    encoding = Clues(ids=ids).noted_in(encoding)
    values, names = _with_gaps(encoding, np.asarray(encoded.values, dtype=float), notes)
    if len(names) > MAX_CHANNELS:
        raise InputError(
            f"series has {len(names)} channels, and the limit is {MAX_CHANNELS}; keep fewer "
            "columns, or transpose it if its rows are the channels"
        )
    # A gap is left open here, so the general note on how cells were filled does not apply.
    notes += [note for note in encoding.notes if note.topic is not Topic.GAPS_FILLED]
    order, warnings = times.order(), []
    values, ticks = values[order], np.arange(len(order))
    if (order != ticks).any():
        notes.append("the rows were put in order of time, and are counted in that order")
        warnings = _repeat_warnings(times)
    if times.days is not None and times.offsets is not None and np.isfinite(times.days).all():
        ticks = ticks_of(scaled_series(values), times.days[order], times.offsets[order])
    labels = times.labels if (np.diff(order) == 1).all() else times.labels[order]
    opened = TimeSeries(values, names, labels, order, ticks, notes, warnings)
    if (count := len(opened.observed_rows)) < MIN_STEPS:
        raise InputError(
            f"series has values in {counted(count, 'row')}, and the minimum is {MIN_STEPS}; give "
            "it more rows"
        )
    warn_of(dict.fromkeys(opened.warnings, FdivWarning))
    return opened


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


def _repeat_warnings(times: Times) -> list[str]:
    """Sorting shuffles several series together, if that is what the table holds."""
    if times.keys is None or 2 * (count := times.keys.nunique()) > len(times.keys):
        return []
    return [
        f"the series has {len(times.keys)} rows but only {counted(count, 'different time')}, and "
        "each row counts as a step; if it holds several series, give each a column of its own"
    ]
