"""Where the table starts on a sheet: below titles, a header and a row of units.

The lower rows show which columns hold numbers or dates. A header is a row that has words there.
"""

import re
from collections.abc import Sequence

import attrs
import numpy as np

from fdiv.reading.cells import NO_NUMBER
from fdiv.reading.dates import is_date
from fdiv.reading.durations import is_duration
from fdiv.reading.numerals import is_number, read_cell
from fdiv.support.wording import counted, quoted

HEAD_ROWS = 200  # more than any title takes, with enough below it to show the columns' kinds
TRAILER_ROWS = 10  # more than the totals and footnotes below a table take

_UNIT = re.compile(
    r"[(\[].*[)\]]|:?-+:?|%|°.?|deg ?[cf]?|[kmcμun]?(?:g|m|l|s|w|v|hz|pa|mol)[23]?(?:/\w+)?"
    r"|h|min|sec|days?|years?|yrs?|units?|pcs|count|ppm|ppb|lbs?|in|ft|usd|eur|[$€£]",
    re.IGNORECASE,
)

Row = Sequence[str]


@attrs.frozen
class Layout:
    """The header's cells (None without one) and the position of the first row of data.

    `units` is a row that describes the columns. `blank_rows` counts those outside the body.
    """

    header: Row | None
    start: int
    notes: list[str]
    units: Row = ()
    blank_rows: int = 0


def is_value(text: str) -> bool:
    return is_number(text) or is_date(text) or is_duration(text)


def is_word(text: str) -> bool:
    return text.casefold() not in NO_NUMBER and not is_value(text)


def _is_comment(row: Row) -> bool:
    return bool(re.match(r"#(?: |#)|```|//", row[0]))


def _is_units(row: Row) -> bool:
    filled = [cell for cell in row if cell]
    return not any(map(is_value, filled)) and 2 * sum(
        bool(_UNIT.fullmatch(cell)) for cell in filled
    ) > len(filled)


def _typed_columns(body: Sequence[Row]) -> list[int]:
    """The columns that mostly hold numbers or dates."""
    typed = []
    for position, column in enumerate(zip(*body, strict=True)):
        cells = [cell for cell in column if cell.casefold() not in NO_NUMBER][-9:]
        if cells and 2 * sum(map(is_value, cells)) >= len(cells):
            typed.append(position)
    return typed


def _is_numbered_header(row: Row, body: Sequence[Row], typed: Sequence[int]) -> bool:
    """Whether `row` names columns by rising numbers (0, 1, 2, or years), unlike the rows below."""
    columns = [position for position in typed if is_number(row[position])]
    if len(columns) < 2 or not body:
        return False
    values = np.array([[np.fmin(*read_cell(r[i])[:2]) for i in columns] for r in [row, *body[:9]]])
    values[np.isinf(values)] = np.nan
    steps = np.diff(np.clip(values, -1e300, 1e300))
    rising = np.asarray((steps > 0).all(axis=1))
    years = np.asarray(((values >= 1900) & (values <= 2100)).all(axis=1))
    if not rising[0]:
        return False
    if len(columns) >= 10 and not rising[1:].any():
        return True
    if not all(row[position].isdecimal() for position in columns):
        return False
    if years[0]:
        return not years[1:].any()
    if np.ptp(steps[0]) or (steps[1:4] == steps[0]).all(axis=1).any():
        return False
    fractional = (values[1:] % 1 > 0).any(axis=0).all()
    counting = values[0, :2].tolist() == [0, 1] and (fractional or not row[0] or len(columns) > 3)
    return bool(counting or len(columns) >= 5)


def _header_row(rows: dict[int, Row], typed: Sequence[int], expected: bool) -> int | None:
    """Which of the rows that are not blank is the header, if any."""
    numbers = list(rows)
    lower = zip(*(rows[number] for number in numbers[len(numbers) // 2 :]), strict=True)
    occupied = [position for position, column in enumerate(lower) if any(column)]
    used = len(occupied)

    def variety(row: Row) -> int:
        return len({row[position] for position in occupied} - {""})

    best: int | None = None
    values_seen = 0
    for place, number in enumerate(numbers[:60]):
        row, below = rows[number], [rows[later] for later in numbers[place + 1 :]]
        if best is not None and values_seen and row == rows[best]:
            break  # the header again, as where files were joined
        filled = {position for position, cell in enumerate(row) if cell}
        if 2 * len(filled) < used or (len(filled) == 1 and used > 1 and row[0]):
            continue  # a title
        others = [other for other in below if other != row]
        text = [position for position in filled if position not in typed]
        recurring = sum(any(row[i] == other[i] for other in others) for i in text)
        if not typed:
            if _is_comment(row) or (len(filled) < used - 1 and below):
                continue
            return number if 2 * recurring <= len(text) and (expected or len(below) > 9) else None
        words = sum(is_word(row[position]) for position in typed)
        values = sum(is_value(row[position]) for position in typed)
        if words > values or (words == values > 0 and not recurring and best is None):
            if best is None or _is_comment(rows[best]):
                best = number
            elif not (_is_comment(row) or recurring):
                gain = variety(row) - variety(rows[best])
                # Of two full rows of words the lower names the columns, unless it gives units
                # or could be a row of data with one mistyped number.
                apart = number > best + 1 or (words > 1 and not _is_units(row))
                best = number if gain > 0 or (gain == 0 and apart) else best
        elif best is None and not values_seen and _is_numbered_header(row, below, typed):
            return number
        elif best is None and not values_seen and not any(row[: max(typed) + 1]):
            # R and pandas write no name above the rows' numbers, which may be the only numbers.
            is_counting = [other[0] for other in below[:3]] in (["0", "1", "2"], ["1", "2", "3"])
            best = number if is_counting or not recurring else None
        elif values:
            # Lines such as "Rows,30" above a narrow table look like data, but end in a gap.
            values_seen += 1
            gap_ahead = any(n + 1 not in rows for n in numbers[place : place + 5][:-1])
            if values_seen > 5 or not gap_ahead:
                break
    return best


def _gives_units(row: Row, typed: Sequence[int], body: Sequence[Row]) -> bool:
    """Whether the row below the header describes the columns, and is not data with gaps."""
    labels = [row[position] for position in typed]
    text = {i: cell for i, cell in enumerate(row) if cell.strip("-:") and i not in typed}
    if not any(labels) or any(map(is_value, row)):
        return False
    if any(other[i] == cell for i, cell in text.items() for other in body if other is not row):
        return False
    words = sum(map(is_word, labels))
    return words > 1 or (_is_units(row) and (words > 0 or not text))


def find_layout(head: Sequence[Row], header: bool | None, *, expected: bool = True) -> Layout:
    """Find the header in a sheet's first rows (tidied text, all of one length).

    `expected` says whether to assume one where the cells cannot tell.
    """
    rows = {number: row for number, row in enumerate(head) if any(row)}
    if not rows:
        return Layout(None, len(head), [])
    lower = list(rows.values())[len(rows) // 2 :]
    typed = _typed_columns(lower)
    found = None if header is False else _header_row(rows, typed, expected)

    def is_title(row: Row) -> bool:
        alone = sum(map(bool, row)) == 1 and bool(typed) and is_word(row[0]) and len(row) > 1
        return _is_comment(row) or (alone and not any(row[0] == other[0] for other in lower))

    top = next((number for number, row in rows.items() if not is_title(row)), min(rows))
    if found is None and header:
        found = top
    notes = []
    if above := [row for number, row in rows.items() if number < (top if found is None else found)]:
        first = quoted(next(cell for cell in above[0] if cell))
        notes.append(f"skipped {counted(len(above), 'row')} above the table, from {first}")
    if found is None:
        if header is None:
            notes.append(
                "no header was found, so the first row is data and the columns are x0, x1, ...; "
                "if it holds names, pass --header (header=True in fdiv.read_table)"
            )
        return Layout(None, top, notes, blank_rows=top - len(above))
    names, start = list(rows[found]), found + 1
    names[0] = re.sub(r"^# (?!of )", "", names[0])  # as numpy.savetxt writes it
    if header is None and any(is_value(names[position]) for position in typed):
        notes.append(
            "the first row holds numbers but was read as the header; "
            "if it is data, pass --no-header (header=False in fdiv.read_table)"
        )
    if start in rows and _gives_units(rows[start], typed, lower):
        notes.append("skipped a row of units below the header")
        units = [cell.strip("()[]:- ") if _UNIT.fullmatch(cell) else "" for cell in rows[start]]
        return Layout(names, start + 1, notes, units, found - len(above))
    return Layout(names, start, notes, blank_rows=found - len(above))
