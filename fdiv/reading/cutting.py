"""What is not data among a sheet's rows: blanks, comments, repeated headers, totals, footnotes."""

import re
from typing import Any

import numpy as np
import pandas as pd

from fdiv.reading.cells import Cells, Series, spell
from fdiv.reading.layout import HEAD_ROWS, TRAILER_ROWS, Layout, is_value, is_word
from fdiv.reading.names import default_names, distinct_names
from fdiv.reading.numerals import Numerals, read_cell
from fdiv.support.wording import counted, quoted

_SUMMARY = re.compile(
    r"(?:(?:grand |sub)?totals?|totaal|totale|sum|summe|gesamt|mean|average|合计|合計|итого):?",
    re.IGNORECASE,
)


def _summaries(cell: object, above: Series, mark: str) -> tuple[bool, bool]:
    """Whether the cell is the sum, and the mean, of those above, to the digits that it shows."""
    if above.dtype.kind in "iuf":
        values = above.to_numpy(float)
    else:
        values = Numerals.of(Cells.of(above)).values(mark)
    if not len(values := values[np.isfinite(values)]):
        return False, False
    text = spell(cell)
    stated = Numerals.of(Cells.of(pd.Series([cell], dtype=object))).values(mark)[0]
    last = re.search(r"([.,])(\d+)\D*$", text)
    is_grouped = last and isinstance(cell, str) and last[1] != mark and len(last[2]) == 3
    half = 0.5 * 0.1 ** ((len(last[2]) if last and not is_grouped else 0) + 2 * text.endswith("%"))
    with np.errstate(over="ignore", invalid="ignore"):
        # Subtotals among the rows double the sum.
        figures = np.array([1, 0.5, 1 / len(values)]) * values.sum()
        # The rows above a total may have been rounded for display.
        is_near = np.abs(figures - stated) <= np.maximum(half, 1e-3 * abs(stated))
    return bool(is_near[:2].any() and abs(stated) > np.abs(values).max()), bool(is_near.any())


def _is_summary(row: Series, above: pd.DataFrame) -> bool:
    """Whether one of its numbers is a sum, which no row has by chance, or most are means."""
    readings: dict[Any, Any] = {at: read_cell(spell(x))[:2] for at, x in row.dropna().items()}
    found = [
        np.any([_summaries(row[at], above.iloc[:, int(at)], mark) for mark in ".,"], axis=0)
        for at, own in readings.items()
        if not np.isnan(own).all()
    ]
    sums, means = np.reshape(found, (-1, 2)).sum(axis=0)
    return bool(sums or 2 * means > len(found) or not found)


def _trailer(body: pd.DataFrame, blank: pd.DataFrame, notes: list[str]) -> list[str]:
    """The labels of the totals and footnotes at the end of `body`, the last one first."""
    found: list[tuple[str, bool]] = []
    usual = (~blank.iloc[:HEAD_ROWS]).sum(axis=1).median()
    for row in range(len(body) - 1, max(len(body) - TRAILER_ROWS, 0), -1):
        filled = (~blank.iloc[row]).to_numpy().nonzero()[0]
        label = spell(body.iat[row, filled[0]])
        if not is_word(label):
            break
        above = [spell(cell) for cell in body.iloc[max(row - HEAD_ROWS, 0) : row, filled[0]]]
        among_values = 2 * sum(map(is_value, above[-9:])) > len(above[-9:])
        prose = among_values or re.search(r"^[#*(`]|:| .* .* ", label)
        footnote = len(filled) == 1 and filled[0] == 0 and (usual > 1 or label == "```") and prose
        if label in above or not (footnote or _SUMMARY.fullmatch(label)):
            break
        found.append((label, bool(footnote or among_values)))
    # A label such as "average" may be a level like any other. Then so are those above it.
    end = len(body) - len(found)
    while found and not found[-1][1]:
        steps = np.diff(body.index[:end][-HEAD_ROWS:].append(body.index[end : end + 1]))
        is_apart = steps[-1] > 1 and (steps[:-1] == 1).all()
        if is_apart or _is_summary(body.iloc[end], body.iloc[:end]):
            break
        notes.append(
            f"the row labelled {quoted(found.pop()[0])} is kept as data, since its numbers are "
            "not the sums or means of those above; if it is a summary, delete it"
        )
        end += 1
    return [label for label, _ in found]


def _blanks(body: pd.DataFrame) -> pd.DataFrame:
    blank = body.isna()
    for label, column in body.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            if spaces := [text for text in column.cat.categories if str(text).isspace()]:
                blank[label] |= column.isin(spaces)
        elif isinstance(column.dtype, pd.StringDtype):
            blank[label] |= column.str.isspace().eq(True)
        elif column.dtype.kind == "O":
            blank[label] |= column.astype(str).str.strip().eq("")
    return blank


def cut_table(body: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, list[str], dict[str, str]]:
    """The rows of data under their names, the notes, and any unit that stood below a name."""
    notes, blank, header = list(layout.notes), _blanks(body), layout.header
    empty = blank.all(axis=1)
    if count := int(empty.sum()) + layout.blank_rows:
        notes.append(f"skipped {counted(count, 'blank row')}")
    is_text = [dtype.kind == "O" for dtype in body.dtypes]
    if len(is_text) > 1 and is_text[0] and (alone := blank.iloc[:, 1:].all(axis=1) & ~empty).any():
        comments = body.index[alone][body[0][alone].astype(str).str.startswith("# ")]
        if len(comments):
            notes.append(f"skipped {counted(len(comments), 'comment')} among the rows")
            empty.loc[comments] = True
    named = {position: name for position, name in enumerate(header or ()) if name}
    if named and len(is_text) > 1 and all(is_text[position] for position in named):
        again = ~empty
        for position, name in named.items():
            if again.any():
                again &= body[position].eq(name)
        if again.any():
            notes.append(f"skipped {counted(int(again.sum()), 'repeat')} of the header")
            empty |= again
    if empty.any():
        body, blank = body[~empty], blank[~empty]
    if trailer := _trailer(body, blank, notes):
        # What looks like a footnote may be a cell of a column that must not be shown.
        first = quoted(trailer[-1]) if _SUMMARY.fullmatch(trailer[-1]) else "a footnote"
        notes.append(f"skipped {counted(len(trailer), 'row')} below the table, from {first}")
        body, blank = body.iloc[: -len(trailer)], blank.iloc[: -len(trailer)]
    keep = [i for i, bare in enumerate(blank.all()) if not bare or i in named]
    names = default_names(len(keep))
    if header is not None:
        names = distinct_names(header[i] or f"Unnamed: {place}" for place, i in enumerate(keep))
    units = dict(enumerate(layout.units))
    table = body.copy(deep=False) if len(keep) == len(is_text) else body.iloc[:, keep]
    table.columns, table.index = pd.Index(names), pd.RangeIndex(len(table))
    return (
        table,
        notes,
        {name: units[i] for name, i in zip(names, keep, strict=True) if units.get(i)},
    )
