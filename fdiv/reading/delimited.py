"""Delimited text to a frame of raw cells: find the separator, then let pandas parse."""

import csv
import gzip
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd

from fdiv.reading.layout import HEAD_ROWS, Layout, find_layout
from fdiv.reading.names import check_width, tidy
from fdiv.reading.numerals import is_number, read_cell
from fdiv.reading.spelling import Spelling
from fdiv.support.errors import InputError
from fdiv.support.wording import counted

_SEPARATORS = "\t;|,"
# Before 3.1, pandas may get a number's last digit wrong unless asked not to.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}


def _decode(path: Path, encoding: str | None, usual: str | None) -> str:
    from bs4.dammit import UnicodeDammit  # slow to import, and needed only here

    data = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    if not data.strip(b"\0\xef\xbb\xbf\xfe\xff"):  # at most a byte-order mark
        raise InputError(f"{path} is empty: it has no rows")
    first = encoding or json.detect_encoding(data)  # UTF-8, -16 or -32
    # The wrong single-byte page garbles labels, but keeps them apart and the numbers intact.
    decoded = UnicodeDammit(data, user_encodings=[first, usual or "cp1252", "latin-1"])
    text, declared = decoded.unicode_markup or "", decoded.detector.sniffed_encoding or first
    if (encoding or first != "utf-8") and decoded.original_encoding != declared:
        raise InputError(
            f"{path} is not a table in {first} text; name its encoding with --encoding (encoding= "
            "in fdiv.read_table)"
        )
    text = text.removeprefix("\ufeff").replace("\0", "").removesuffix("\x1a")
    if re.search(r"[\x01-\x08]", text[:4096]) or re.match(r"\s*(?:\{\s*\"|\[\s*[{\[]|<[?!])", text):
        raise InputError(f"{path} is not a table in text; save it as CSV, Parquet or .xlsx")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _records(text: str, separator: str) -> Iterator[list[str]]:
    lines = (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _spaced(text: str) -> str:
    """Columns lined up with spaces and tabs, as fields with spaces between them."""
    text = re.sub(r"(?m) +$", "", text.replace("\t", " "))
    # numpy.savetxt puts "# " before the header. Any other comment is quoted, to stay one cell.
    top = re.match(r"(?:#.*\n)*?(# )(.*)\n([^#].*)", text)
    if top and len(top[2].split()) == len(top[3].split()):
        text = text[: top.start(1)] + text[top.end(1) :]
    return re.sub(
        r"(?m)^#.*", lambda line: '"# ' + line[0].replace('"', "").lstrip("# ") + '"', text
    )


def _score(text: str, separator: str) -> tuple[int, float] | None:
    """The numbers that `separator` sets free and the share of rows of one width, if it splits."""
    try:
        rows = [row for row in islice(_records(text, separator), HEAD_ROWS) if any(row)]
    except csv.Error:
        return None
    rows = [row for row in rows if not row[0].startswith(("#", "```"))] or rows
    lower = rows[len(rows) // 2 :]
    if not lower or 2 * sum(len(row) > 1 for row in lower) < len(lower):
        return None
    widths = Counter(map(len, rows))
    cells = [cell for row in lower[:10] for cell in row[:200]]
    numbers = sum(is_number(tidy(cell)) for cell in cells if "\t" not in cell.strip())
    if separator == " ":
        # Spaces also stand inside the cells of a single column: "New York", "1 360", "5 kg".
        one_name = len(rows[0]) == 1 and max(widths) < 4
        if 2 * numbers <= len(cells) or one_name or len(set(map(len, lower))) > 1:
            return None
    return numbers, max(widths.values()) / len(rows)


def _find_separator(text: str, decimal: str | None, notes: list[str]) -> str:
    scores = {mark: score for mark in _SEPARATORS if (score := _score(text, mark))}
    lines = [line.strip() for line in text[:20_000].split("\n")[:HEAD_ROWS] if line.strip()]
    separator = max(scores, key=scores.__getitem__, default="\t")
    numbers, share = scores.get(separator, (0, 0.0))
    if not numbers or share < 1:
        spaced = _score(_spaced(text[:5_000_000]), " ")
        if spaced and (not numbers or (spaced[0] >= numbers and spaced[1] > share)):
            return " "
    if separator == "," and all(map(is_number, lines[1:-1] or lines[-1:])):
        # Lines such as "1,5" are one column with decimal commas, or two of whole numbers.
        if "," in lines[0] and not is_number(lines[0]):
            return ","
        uneven = any("," not in line or re.search(r",0\d", line) for line in lines)
        if decimal == "," or (uneven and decimal is None):
            return "\t"
        if decimal is None and not any("." in line for line in lines):
            notes.append(
                f"lines such as {lines[0]!r} were read as separate columns; if each is one number, "
                "pass --decimal , (decimal=',' in fdiv.read_table)"
            )
    return separator


def _has_plain_numbers(rows: list[list[str]], separator: str) -> bool:
    """Whether the point is surely the decimal mark, so that pandas may convert the numbers."""
    readings = [read_cell(cell) for row in rows[:50] for cell in row[:100]]
    if any(np.isnan(point) and not np.isnan(comma) for point, comma, _ in readings):
        return False
    return separator == "," or any(np.isnan(c) and not np.isnan(p) for p, c, _ in readings)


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


def _check_widths(text: str, separator: str, layout: Layout, width: int, path: Path) -> int:
    """Refuse rows with more cells than the table has. Returns the length of the longest row."""
    longest, short = width, []
    for number, row in enumerate(islice(_records(text, separator), layout.start, None)):
        if len(row) > width:
            longest = max(longest, len(row))
            if any(map(str.strip, row[width:])):
                raise InputError(
                    f"{path}: row {layout.start + number + 1} of the file has {len(row)} cells "
                    f"where the table has {width}; quote cells that hold {separator!r}, or name "
                    "the separator with --separator (separator= in fdiv.read_table)"
                )
        elif len(row) < width and any(row) and (len(row) > 1 or is_number(row[0])):
            short.append(layout.start + number + 1)
    if short:
        layout.notes.append(
            f"{counted(len(short), 'row')} ended early, first row {short[0]} of the file; "
            "the absent cells are missing values"
        )
    return longest


def read_delimited(
    path: Path, separator: str | None, header: bool | None, given: Spelling, usual: Spelling
) -> tuple[pd.DataFrame, Layout, str]:
    """The cells below the header, the layout, and the separator."""
    notes: list[str] = []
    text = _decode(path, given.encoding, usual.encoding)
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', text):
        separator, text = separator or declared[1], text[declared.end() :]
    separator = separator or _find_separator(text, given.decimal or usual.decimal, notes)
    if separator == " ":
        text = _spaced(text)
    records = list(islice(_records(text, separator), HEAD_ROWS))
    if not text.strip():
        raise InputError(f"{path} is empty: it has no rows")
    # The commonest length among the lower rows; a title may be longer or shorter.
    lengths = [len(row) for row in records if any(row)] or [1]
    width = Counter(lengths[len(lengths) // 2 :][::-1] + lengths[:1]).most_common(1)[0][0]
    check_width(width, str(path))
    span = max(lengths)
    head = [[tidy(cell) for cell in row] + [""] * (span - len(row)) for row in records]
    layout = find_layout(head, header, expected=usual.header)
    names = layout.header
    if names is not None:
        length = max(position + 1 for position, name in enumerate(names) if name or not position)
        body = [row for row in records[layout.start :] if any(row)]
        if _has_row_names(records[layout.start - 1], body, separator):
            names = ["", *names]  # R writes no name above its row names
            length += 1
        written = max(len(row) for row in records[: layout.start] if row)
        spare = not any(any(row[written:]) for row in head[layout.start :])
        width = max(length, width if spare else min(width, written))
    layout = attrs.evolve(layout, notes=notes + layout.notes)
    longest = _check_widths(text, separator, layout, width, path)
    plain = given.decimal != "," and usual.decimal != ","
    plain = plain and _has_plain_numbers(head[layout.start :], separator)
    # Dropping the lines above here keeps pandas from counting them in its own way.
    reader = csv.reader(lines := io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for _ in islice(reader, layout.start):
        pass
    first = separator.join(f"c{position}" for position in range(longest))
    frame = pd.read_csv(
        io.BytesIO(f"{first}\n{lines.read()}".encode()),
        sep=separator,
        index_col=False,
        dtype=None if plain else object,
        keep_default_na=False,
        na_values=[""],
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
        **_EXACT,
    )
    if names is not None:
        layout = attrs.evolve(layout, header=[*names, *[""] * width][:width])
    return frame.iloc[:, :width].set_axis(range(width), axis=1), layout, separator
