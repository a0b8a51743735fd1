"""Columns of text become numbers and dates wherever every cell allows it."""

import contextlib
import re
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd

from fdiv.reading import versions
from fdiv.reading.cells import BOOLEANS, Cells, Series
from fdiv.reading.dates import (
    ISO_DATE,
    holds_dates,
    holds_times,
    iso_stamps,
    parse_dates,
    proven_order,
)
from fdiv.reading.integers import any_long, integer_column, integers
from fdiv.reading.layout import is_word
from fdiv.reading.names import tidy
from fdiv.reading.numerals import Numerals
from fdiv.reading.spelling import Spelling
from fdiv.reading.zones import clock_changes
from fdiv.support.errors import InputError
from fdiv.support.wording import counted, listed, quoted

_MANY_ROWS = 100_000  # past these, taking each of a column's different cells in turn is too slow


class Converted(NamedTuple):
    """`lost` has what each column hides, such as its `unit`, `answers` or `clock_changes`.

    Its `notes` are those that quote its cells.
    """

    frame: pd.DataFrame
    spelling: Spelling
    lost: dict[str, dict[str, Any]]


def _decimal_mark(
    numerals: Numerals, where: str, proven: str | None, separator: str | None
) -> tuple[str, str | None]:
    """The decimal mark of a column whose own cells do not tell, and a note if it is a guess."""
    position = numerals.ambiguous[0]
    text = numerals.cells.texts[position]
    written = "," if "," in text else "."
    point, comma = numerals.point[position], numerals.comma[position]
    fix = "pass --decimal . or --decimal , (decimal= in fdiv.read_table)"
    if len(numerals.marks) < 2:
        if proven is not None and not (proven == written and numerals.looks_grouped):
            return proven, None
        if proven is None and written == "." and separator != ";" and not numerals.looks_grouped:
            return ".", None
        if proven is None and written == "," and separator in (",", None):
            return ".", f"{quoted(text)} in {where} was read as {point:g}, not {comma:g}; or {fix}"
    raise InputError(
        f"{where} holds {quoted(text)} in row {numerals.cells.first_row(position)}, which is "
        f"{point:g} with a decimal point or {comma:g} with a decimal comma; {fix}"
    )


def _timestamps(column: Series) -> Series:
    if getattr(column.dtype, "storage", None) == "pyarrow":
        with contextlib.suppress(ValueError):  # ten times as quick, but it takes no zones
            return column.astype("timestamp[us][pyarrow]").astype("datetime64[us]")
    return iso_stamps(column, "raise")


def _at_once(column: Series, missing: tuple[str, ...]) -> "Series | None":
    """Vectors, durations, and long columns of timestamps or ids. None for any other.

    An id that is not among the first may stay untidy here; the encoding tidies what it uses.
    """
    some = column.iloc[:200].dropna().tolist()
    if some and isinstance(some[0], list | np.ndarray):
        return column
    kind = pd.api.types.infer_dtype(column)
    with contextlib.suppress(TypeError, ValueError):
        if kind == "timedelta":
            return pd.to_timedelta(column)
        if missing or kind != "string" or len(column) < _MANY_ROWS or not some:
            return None
        if all(re.fullmatch(ISO_DATE, text) for text in some):
            return _timestamps(column)
        if 2 * len(set(some)) > len(some) and all(is_word(x) and tidy(x) == x for x in some):
            return column
    return None


def _is_numeric(numerals: Numerals, cells: Cells) -> bool:
    """Booleans stay words, since the other sample may add a "maybe" to "yes" and "no"."""
    texts = numerals.cells.texts
    if numerals.unparsed or (cells.answers() and not texts):
        return False
    return not any(text.isalpha() and text[0] not in "iI" for text in texts)


def _is_boolean(cells: Cells) -> bool:
    is_full = bool(cells.texts) and cells.codes.min() >= 0
    return is_full and all(text.casefold() in BOOLEANS for text in cells.texts)


def _numbers(numerals: Numerals, mark: str | None) -> Series:
    values = numerals.values(mark)
    if any_long(values) and (exact := integers(numerals, mark)):
        return integer_column(np.array([*exact, None], object)[numerals.cells.codes].tolist())
    return pd.Series(values)


def convert(
    frame: pd.DataFrame,
    given: Spelling,
    usual: Spelling,
    separator: str | None,
    parsed_mark: str | None,
    notes: list[str],
) -> Converted:
    """`given` holds the caller's options, and `usual` what to assume where the file does not tell.

    The columns that are numbers already were read with `parsed_mark`, if from text.
    """
    missing = given.missing + usual.missing
    columns: dict[str, Any] = {str(name): column for name, column in frame.items()}
    texts = [
        name
        for name, column in columns.items()
        # A text file declares no categories.
        if column.dtype.kind == "O" and (separator or column.dtype.name != "category")
    ]
    done = {n: x for n in texts if (x := _at_once(columns[n], missing)) is not None}
    cells = {name: Cells.of(columns[name], missing) for name in texts if name not in done}
    for name in filter(versions.is_named, cells):
        # A spreadsheet gives a version its own decimal mark.
        if versions.have_form(dotted := [text.replace(",", ".") for text in cells[name].texts]):
            cells[name] = attrs.evolve(cells[name], texts=dotted)
    numbers = {name: Numerals.of(column) for name, column in cells.items()}
    numbers = {name: own for name, own in numbers.items() if _is_numeric(own, cells[name])}
    marks = {x for name, own in numbers.items() if not versions.is_named(name) for x in own.marks}
    floats = (column.to_numpy() for column in columns.values() if column.dtype.kind == "f")
    blocks = (own[k : k + _MANY_ROWS] for own in floats for k in range(0, len(own), _MANY_ROWS))
    if parsed_mark and any((values > np.floor(values)).any() for values in blocks):
        marks.add(parsed_mark)
    columns |= done
    lost: dict[str, dict[str, Any]] = {}
    proven = marks.pop() if len(marks) == 1 else None
    decimal = given.decimal or proven or usual.decimal
    for name, numerals in list(numbers.items()):
        written = set(numerals.cells.texts if "." in numerals.marks else ())
        # A decimal point that is declared makes numbers of them all, unless the name objects.
        is_open = versions.have_form(written) and (not given.decimal or versions.is_named(name))
        said = []
        if is_open and versions.twins(written):
            if versions.are_versions(name, [written]):
                del numbers[name]
                continue
            said.append(versions.merged(name, written))
            is_open = False
        mark, guess = decimal, None
        if numerals.ambiguous and len(numerals.marks) != 1 and given.decimal is None:
            mark, guess = _decimal_mark(numerals, f"column {quoted(name)}", decimal, separator)
            said += filter(None, [guess])
        facts: dict[str, Any] = {
            "unit": numerals.unit,
            "answers": cells[name].answers(),
            "guess": guess,
        }
        # A few labels such as "64 GB" keep their text too, in case another sample adds "1 TB".
        if numerals.unit and len(texts_read := numerals.cells.texts) <= 64:
            values = attrs.evolve(numerals, cells=numerals.cells.distinct()).values(mark)
            facts["texts"] = list(zip(values.tolist(), texts_read, strict=True))
        elif is_open and len(padded := sorted(filter(versions.is_padded, written))) <= 64:
            facts["texts"] = [(float(text), text) for text in padded]
        columns[name] = _numbers(numerals, mark).set_axis(frame.index)
        if numerals.unit:
            how = "as fractions of 1" if numerals.unit == "%" else f"without {numerals.unit!r}"
            said.append(f"column {quoted(name)} was read as numbers, {how}")
        if said or any(facts.values()):
            lost[name] = facts | {"notes": said}
        notes += said

    dates = {n: c for n, c in cells.items() if n not in numbers and holds_dates(c)}
    dates = {name: column for name, column in dates.items() if not holds_times(column)}
    orders = {proven_order(column.texts) for column in dates.values()} - {None}
    options = (given.day_first, orders.pop() if len(orders) == 1 else None, usual.day_first)
    day_first = next((option for option in options if option is not None), None)
    for name, column in cells.items():
        if separator and _is_boolean(column):
            truth = [text.casefold() == "true" for text in column.texts]
            columns[name] = pd.Series(np.array(truth)[column.codes], frame.index)
            lost[name] = {"texts": list(zip(truth, column.texts, strict=True))}
        elif name not in numbers:
            columns[name] = _dates_or_text(columns[name], column, name in dates, day_first)
    for name in texts:
        if columns[name].dtype.kind == "M" and (moves := clock_changes(frame[name], columns[name])):
            lost[name] = {"clock_changes": moves}

    found = attrs.evolve(given, decimal=decimal, day_first=day_first, missing=missing)
    if missing:
        count = sum(int((c.codes < 0).sum()) for c in cells.values()) - sum(
            int((Cells.of(frame[name]).codes < 0).sum()) for name in cells
        )
        for name, column in columns.items():
            if column.dtype.kind not in "iuf":
                continue
            values = (column if column.dtype.kind == "f" else column.astype(float)).to_numpy()
            if (hits := found.marked(values)).any():
                is_long = column.dtype.kind != "f" and any_long(values)
                columns[name] = (column.convert_dtypes() if is_long else column).mask(hits)
                count += int(hits.sum())
        notes.append(f"{counted(count, 'cell')} holding {listed(missing)} were read as missing")
    elif not texts:
        return Converted(frame, found, lost)
    return Converted(pd.DataFrame(columns, index=frame.index, copy=False), found, lost)


def _dates_or_text(column: Series, cells: Cells, dated: bool, day_first: bool | None) -> Series:
    if dated:
        try:
            return parse_dates(cells, day_first, "").set_axis(column.index)
        except InputError:
            pass  # dates are left out unless asked for, and the error is raised then
    texts = pd.Series(cells.texts, dtype=None if cells.texts else object).array
    return pd.Series(texts.take(cells.codes, allow_fill=True), column.index, copy=False)
