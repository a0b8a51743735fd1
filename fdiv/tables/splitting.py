"""Two samples from one table, by the value in one column."""

import pandas as pd

from fdiv.reading.cells import MISSING, Cells
from fdiv.reading.dates import holds_dates, parse_dates
from fdiv.reading.names import match, tidy
from fdiv.reading.numerals import Numerals
from fdiv.reading.spelling import ATTRS_KEY
from fdiv.support.errors import InputError
from fdiv.support.wording import counted, listed, quoted
from fdiv.tables.columns import level_key


def _matching(cells: Cells, value: str) -> list[bool]:
    """Which distinct cells are `value`: as spelt, else as a level, a number or a date."""
    if value in cells.texts and len(value) <= 2:
        return [text == value for text in cells.texts]
    key = level_key(value, keep_case=False)
    hits = [level_key(text, keep_case=False) == key for text in cells.texts]
    if any(hits):
        return hits
    wanted = Cells.of(pd.Series([value]))
    distinct = cells.distinct()
    if holds_dates(wanted) and holds_dates(cells):
        day = parse_dates(wanted, None, "--split").iloc[0]
        return list(parse_dates(distinct, None, "the --split column") == day)
    return list(Numerals.of(distinct).values(None) == Numerals.of(wanted).values(None)[0])


def split_table(
    frame: pd.DataFrame, column: str, value: str, name: str
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of a frame from `read_table` where `column` is `value`, and the others.

    Both lose the column and keep their row labels.
    """
    position = match([column], list(frame.columns))[0]
    if position is None:
        raise InputError(
            f"{name} has no column {quoted(column)} to split by; it has {listed(frame.columns, 30)}"
        )
    column, value = frame.columns[position], tidy(value)
    cells = Cells.of(frame[column])
    absent = cells.codes < 0
    chosen = absent if value.casefold() in MISSING else cells.spread(_matching(cells, value)) == 1
    if chosen.all() or not chosen.any():
        raise InputError(
            f"{'every' if chosen.any() else 'no'} row of {name} has {quoted(value)} in column "
            f"{quoted(column)}, so one sample would be empty; its values are {listed(cells.texts)}"
        )
    rest = frame.drop(columns=column)
    first, second = rest[chosen], rest[~chosen]
    notes = []
    if count := int((absent & ~chosen).sum()):
        notes.append(f"includes {counted(count, 'row')} where {quoted(column)} is missing")
    # The notes on reading the file are told once, with the first sample.
    second.attrs = {ATTRS_KEY: frame.attrs[ATTRS_KEY] | {"notes": notes, "doubts": []}}
    return first, second
