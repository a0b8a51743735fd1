"""How a file spells its values, and the conversion of its raw cells to numbers and dates.

The spelling of the fitted files is kept, because a query of a few rows may not show its own.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from fdiv.reading.cells import Cells, Floats, Series
from fdiv.reading.dates import holds_dates, holds_times, parse_dates, proven_order
from fdiv.reading.numerals import Numerals, read_cell
from fdiv.support.errors import InputError
from fdiv.support.wording import counted, listed, quoted

ATTRS_KEY = "fdiv"


@attrs.frozen(kw_only=True)
class Spelling:
    """What is known of a file's conventions; None where nothing is."""

    decimal: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    header: bool = True
    missing: tuple[str, ...] = ()

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Spelling":
        """The inverse of `attrs.asdict`, also after a trip through JSON."""
        return attrs.evolve(cls(**fields), missing=tuple(fields.get("missing", ())))

    @classmethod
    def shared(cls, spellings: Sequence["Spelling"]) -> "Spelling":
        """What several files do not disagree on."""

        def agreed(field: str) -> Any:
            values = {getattr(spelling, field) for spelling in spellings} - {None}
            return values.pop() if len(values) == 1 else None

        return cls(
            decimal=agreed("decimal"),
            day_first=agreed("day_first"),
            encoding=agreed("encoding"),
            header=any(spelling.header for spelling in spellings),
            missing=tuple(dict.fromkeys(m for spelling in spellings for m in spelling.missing)),
        )

    def completed(self, usual: "Spelling") -> "Spelling":
        """How to read text that is still unconverted: by this spelling, else by the `usual` one."""
        day_first = usual.day_first if self.day_first is None else self.day_first
        return attrs.evolve(usual, decimal=self.decimal or usual.decimal, day_first=day_first)

    def marked(self, values: Floats) -> np.ndarray[Any, np.dtype[np.bool_]]:
        """Where `values` equal a number that stands for a missing cell."""
        readings = [read_cell(marker)[:2] for marker in self.missing]
        if self.decimal == ",":
            readings = [(comma, point) for point, comma in readings]
        numbers = np.array([second if np.isnan(first) else first for first, second in readings])
        with np.errstate(over="ignore"):
            return np.isin(
                values, numbers.astype(values.dtype if values.dtype.kind == "f" else float)
            )


def _settle(
    numerals: Numerals, where: str, proven: str | None, separator: str | None, notes: list[str]
) -> str:
    """The decimal mark of a column whose own cells do not tell, given the one others prove."""
    position = numerals.disputed[0]
    text = numerals.cells.texts[position]
    written = "," if "," in text else "."
    point, comma = numerals.point[position], numerals.comma[position]
    fix = "pass --decimal . or --decimal , (decimal= in fdiv.read_table)"
    if len(numerals.marks) < 2:
        if proven is not None and not (proven == written and numerals.looks_grouped):
            return proven
        if proven is None and written == "." and separator != ";" and not numerals.looks_grouped:
            return "."
        if proven is None and written == "," and separator in (",", None):
            notes.append(
                f"{quoted(text)} in {where} was read as {point:g}, not {comma:g}; or {fix}"
            )
            return "."
    raise InputError(
        f"{where} holds {quoted(text)} in row {numerals.cells.first_row(position)}, which is "
        f"{point:g} with a decimal point or {comma:g} with a decimal comma; {fix}"
    )


def convert(
    frame: pd.DataFrame, given: Spelling, usual: Spelling, separator: str | None, notes: list[str]
) -> tuple[pd.DataFrame, Spelling]:
    """Turn columns of text into numbers and dates wherever every cell allows it.

    `given` holds the caller's options, and `usual` what to assume where the file does not tell.
    """
    missing = given.missing + usual.missing
    columns: dict[str, Any] = {str(name): column for name, column in frame.items()}
    cells = {
        name: Cells.of(column, missing)
        for name, column in columns.items()
        if column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype)
    }
    numbers = {name: Numerals.of(column) for name, column in cells.items()}
    numbers = {
        name: column
        for name, column in numbers.items()
        # Booleans stay words, since the other sample may add a "maybe" to "yes" and "no".
        if not column.strays
        and not any(t.isalpha() and t[0] not in "iI" for t in column.cells.texts)
    }
    marks = {mark for column in numbers.values() for mark in column.marks}
    if separator and any(c.dtype.kind == "f" and (c % 1 > 0).any() for c in columns.values()):
        marks.add(".")
    proven = marks.pop() if len(marks) == 1 else None
    decimal = given.decimal or proven or usual.decimal
    for name, numerals in numbers.items():
        mark = decimal
        if numerals.disputed and len(numerals.marks) != 1 and given.decimal is None:
            mark = _settle(numerals, f"column {quoted(name)}", decimal, separator, notes)
        columns[name] = pd.Series(numerals.values(mark), index=frame.index)
        if numerals.unit:
            how = "as fractions of 1" if numerals.unit == "%" else f"without {numerals.unit!r}"
            notes.append(f"column {quoted(name)} was read as numbers, {how}")

    dates = {n: c for n, c in cells.items() if n not in numbers and holds_dates(c)}
    dates = {name: column for name, column in dates.items() if not holds_times(column)}
    orders = {proven_order(column.texts) for column in dates.values()} - {None}
    options = (given.day_first, orders.pop() if len(orders) == 1 else None, usual.day_first)
    day_first = next((option for option in options if option is not None), None)
    for name, column in cells.items():
        if name not in numbers:
            columns[name] = _dates_or_text(columns[name], column, name in dates, day_first)

    found = attrs.evolve(given, decimal=decimal, day_first=day_first, missing=missing)
    if missing:
        count = sum(int((c.codes < 0).sum()) for c in cells.values()) - sum(
            int((Cells.of(frame[name]).codes < 0).sum()) for name in cells
        )
        for name, column in columns.items():
            if column.dtype.kind in "iuf" and (hits := found.marked(column.to_numpy())).any():
                columns[name], count = column.mask(hits), count + int(hits.sum())
        notes.append(f"{counted(count, 'cell')} holding {listed(missing)} were read as missing")
    elif not cells:
        return frame, found
    return pd.DataFrame(columns, index=frame.index), found


def _dates_or_text(column: Series, cells: Cells, dated: bool, day_first: bool | None) -> Series:
    if dated:
        try:
            return parse_dates(cells, day_first, "").set_axis(column.index)
        except InputError:
            pass  # dates are left out unless asked for, and the error is raised then
    texts = np.array([*cells.texts, None], dtype=object)
    return pd.Series(texts[cells.codes], index=column.index)
