"""What tables show of their sampling where nothing was declared: subjects, dates and row labels."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import attrs
import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray
from fdiv.reading.dates import days, holds_times
from fdiv.reading.frames import Table
from fdiv.reading.names import match, words
from fdiv.rows.serial import is_in_order
from fdiv.rows.subjects import find_subjects, index_levels, named_columns
from fdiv.support.errors import InputError
from fdiv.support.wording import Note, quoted
from fdiv.tables import Encoding
from fdiv.tables.alignment import as_names
from fdiv.tables.columns import RawColumn
from fdiv.tables.declarations import Declared, RowOptions
from fdiv.tables.screening import DATED, name_suggests, why_no_measurement


class Clues(NamedTuple):
    """Where the subjects and the dates stand, for messages. The `ids` must be no features."""

    subjects: str = ""
    dates: str = ""
    ids: Sequence[str] = ()

    def noted_in(self, encoding: Encoding) -> Encoding:
        """With a note on each of the ids, which it was made to ignore."""
        why = "is left out: it is an id; name it in --columns (columns=) to use it"
        notes = (Note(f"column {quoted(name)} {why}", column=name) for name in self.ids)
        return attrs.evolve(encoding, notes=(*notes, *encoding.notes))


def with_clues(
    tables: Sequence[Table],
    declared: Sequence[Declared],
    options: RowOptions,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
    n_checked: int | None = None,
) -> tuple[list[Declared], Clues]:
    """`declared` with the subjects, dates and positions that the first `n_checked` tables show."""
    declared, clues, n_checked = list(declared), Clues(), n_checked or len(tables)
    if not all(own.n_rows for own in declared):  # which the encoding refuses
        return declared, clues
    forced, names = [] if columns is None else as_names(columns), tables[0].names
    ignored = match(ignore, names)
    features = forced or [name for at, name in enumerate(names) if at not in ignored]
    if options.groups is None and (found := find_subjects(tables, n_checked, features, forced)):
        clues = Clues(found.where, ids=[name for name in found.ids if name in features])
        if found.groups is not None:
            declared = [
                attrs.evolve(own, subjects=groups)
                for own, groups in zip(declared, found.groups, strict=True)
            ]
    if options.time is None and all(own.groups is None for own in declared):
        where, dates = _dates(tables, n_checked, forced)
        positions = _positions(tables, declared)
        declared = [
            attrs.evolve(own, dates=times, positions=places)
            for own, times, places in zip(declared, dates, positions, strict=True)
        ]
        clues = clues._replace(dates=where)
    return declared, clues


def _date_columns(
    tables: Sequence[Table], forced: Sequence[str]
) -> Iterator[tuple[str, list[RawColumn | None]]]:
    """The index, and the columns that are left out of the features if they hold dates."""
    yield from (("the index", level) for _, level in index_levels(tables))
    first = tables[0]
    for name, dtype in zip(first.names, first.dtypes(), strict=True) if first.named else ():
        is_wanted = len(first.names) == 1 or match([name], forced)[0] is not None
        may_be = dtype.kind not in "biufcm" or name_suggests(name) == "date"
        if may_be and not is_wanted and not {"birth", "born", "dob"}.intersection(words(name)):
            yield f"column {quoted(name)}", named_columns(tables, name)


def _days(column: RawColumn) -> FloatArray | None:
    """Numbers in the order of its dates, if it has one that can be read in every row."""
    name, found = column.table.names[column.position], None
    head = attrs.evolve(column.table, data=column.series.iloc[:1000].to_frame(), names=[name])
    first = RawColumn(head, 0, column.spelling)
    with suppress(InputError):
        if isinstance(column.series.dtype, pd.PeriodDtype):
            found = days(column.in_full().series.dt.start_time)
        elif column.kind in "iuf":
            if why_no_measurement(name, [np.nan_to_num(first.numbers())]) == DATED:
                found = column.in_full().numbers()
        elif first.dated and (column.kind == "M" or not holds_times(first.cells)):
            found = column.in_full().days()
    return None if found is None or np.isnan(found).any() else found


def _dates(
    tables: Sequence[Table], n_checked: int, forced: Sequence[str]
) -> tuple[str, list[FloatArray | None]]:
    """Where the dates stand, and each table's: the first that are in order, or else the first."""
    found: list[tuple[str, list[FloatArray | None]]] = []
    for where, columns in _date_columns(tables, forced):
        dates = [_days(own) if own else None for own in columns]
        if all(own is not None and np.ptp(own) for own in dates[:n_checked]):
            if where == "the index" or is_in_order(np.asarray(dates[0])):
                return where, dates
            found.append((where, dates))
    return found[0] if found else ("", [None] * len(tables))


def _positions(tables: Sequence[Table], declared: Sequence[Declared]) -> list[FloatArray | None]:
    """The rows' places in the one table that two were split from, if their labels show that."""
    labels = [table.index for table in tables]
    is_numbered = all(
        own.dtype.kind in "iu" and len(own) == side.n_rows and own.is_monotonic_increasing
        for own, side in zip(labels, declared, strict=True)
    )
    if len(labels) == 2 and is_numbered and labels[0].intersection(labels[1]).empty:
        return [own.to_numpy(float) for own in labels]
    return [None] * len(tables)
