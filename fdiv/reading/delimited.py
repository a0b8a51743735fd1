"""Delimited text to a frame of cells: the head shows the layout, and pandas parses the rest."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import attrs
import pandas as pd

from fdiv.reading.body import Body, native_mark
from fdiv.reading.layout import HEAD_ROWS, Layout, find_layout
from fdiv.reading.names import check_width, tidy
from fdiv.reading.numerals import is_number
from fdiv.reading.separators import find_separator, is_prose, lines_of, records, spaced_out
from fdiv.reading.spelling import Spelling
from fdiv.reading.text import Text
from fdiv.support.errors import InputError


class Parsed(NamedTuple):
    """The cells below the header. pandas read numbers with the decimal `mark`, if there is one."""

    body: pd.DataFrame
    layout: Layout
    separator: str | None = None
    mark: str | None = None
    guessed_encoding: str | None = None


@contextlib.contextmanager
def _long_cells() -> Iterator[None]:
    """The csv module's limit on a cell is the whole process's, so it is put back."""
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _head(text: Text) -> list[str]:
    """The first blocks, with lines to spare for cells that hold several."""
    found, lines = [], 0
    for block in text.blocks():
        found.append(block)
        if (lines := lines + block.count("\n")) > 2 * HEAD_ROWS:
            break
    start = "".join(found)[:4096]
    if re.search(r"[\x01-\x08]", start) or re.match(r"\s*(?:\{\s*\"|\[\s*[{\[]|<[?!])", start):
        raise InputError(f"{text.path} is not a table in text; save it as CSV, Parquet or .xlsx")
    return found


def _has_row_names(header: list[str], body: list[list[str]], separator: str) -> bool:
    """Whether each row starts with a label of its own, over which the header has no cell."""
    labels = [row[0] for row in body]
    if not body or any(len(row) != len(header) + 1 or not row[-1] for row in body):
        return False
    # With commas, one cell too many is more often a decimal comma without quotes.
    counting = labels == [str(number + 1) for number in range(len(body))]
    return len(set(labels)) == len(labels) and (
        separator != "," or counting or not any(map(is_number, labels))
    )


def _laid_out(
    rows: list[list[str]], separator: str, header: bool | None, usual: Spelling, path: Path
) -> tuple[Layout, int, list[list[str]]]:
    """The layout, the table's width, and the first rows of data, tidied and of one length."""
    # The commonest length among the lower rows; a title may be longer or shorter.
    lengths = [len(row) for row in rows if any(row)] or [1]
    width = Counter(lengths[len(lengths) // 2 :][::-1] + lengths[:1]).most_common(1)[0][0]
    check_width(width, str(path))
    span = max(lengths)
    head = [([tidy(cell) for cell in row] + [""] * span)[:span] for row in rows]
    layout = find_layout(head, header, expected=usual.header)
    if (names := layout.header) is not None:
        length = max(position + 1 for position, name in enumerate(names) if name or not position)
        body = [row for row in rows[layout.start :] if any(row)]
        if _has_row_names(rows[layout.start - 1], body, separator):
            names = ["", *names]  # R writes no name above its row names
            length += 1
        written = max(len(row) for row in rows[: layout.start] if row)
        spare = not any(any(row[written:]) for row in head[layout.start :])
        width = max(length, width if spare else min(width, written))
        layout = attrs.evolve(layout, header=[*names, *[""] * width][:width])
    return layout, width, head[layout.start :]


@_long_cells()
def read_delimited(path: Path, header: bool | None, given: Spelling, usual: Spelling) -> Parsed:
    notes: list[str] = []
    separator, text = given.separator, Text.of(path, given.encoding, usual.encoding)
    top = "".join(first := _head(text))
    if text.is_guessed:
        notes.append(
            f"the text is not UTF-8, and was read as {text.encoding}; if labels look garbled, name "
            "its encoding with --encoding (encoding= in fdiv.read_table)"
        )
    if path.suffix.lower() == ".txt" and not (separator or header) and is_prose(top):
        texts = [line for line in "".join(text.blocks()).split("\n") if line.strip()]
        layout = Layout(None, 0, [*notes, "each line was read as one text"])
        encoding = text.encoding if text.is_guessed else None
        return Parsed(pd.DataFrame(texts, dtype=object), layout, guessed_encoding=encoding)
    if declared := re.match(r'"?sep=([\t -!#-~])"?[,;\t]*\n', top):
        separator, top = separator or declared[1], top[declared.end() :]
    decimal = given.decimal or usual.decimal
    separator = separator or find_separator(top, decimal, usual.separator, notes)
    top = spaced_out(top) if separator == " " else top
    if not top.strip():
        raise InputError(f"{path} is empty: it has no rows")
    rows = list(islice(records(lines_of(top), separator), HEAD_ROWS))
    layout, width, head = _laid_out(rows, separator, header, usual, path)
    # Dropping the lines above here keeps pandas from counting them in its own way.
    above = records(lines_of(top), separator)
    list(islice(above, layout.start))
    skipped = "".join(islice(lines_of(top), above.line_num))
    top = top[len(skipped) :]
    # pandas would count lines in its own way where there are quotes in the titles.
    is_simple = above.line_num == layout.start and (layout.start == 1 or '"' not in skipped)
    is_direct = text.is_plain and is_simple and not declared and separator != " " and bool(top)

    def blocks() -> Iterator[str]:
        yield top
        for block in islice(text.blocks(), len(first), None):
            yield spaced_out(block, is_top=False) if separator == " " else block

    mark, lines = native_mark(head, separator, decimal), above.line_num + bool(declared)
    body = Body(
        text,
        blocks,
        separator,
        head,
        mark,
        width,
        layout.start,
        lines,
        skipped if is_direct else None,
        separator == " " or f"{separator} " in top,
    )
    frame = body.read(max([width, *map(len, rows[layout.start :])]))
    notes += layout.notes + body.notes
    layout = attrs.evolve(layout, notes=notes, blank_rows=layout.blank_rows + body.blank_at_end)
    return Parsed(frame, layout, separator, mark, text.encoding if text.is_guessed else None)
