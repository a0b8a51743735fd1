"""Which character stands between the cells, found from the head of a file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from fdiv.reading.layout import HEAD_ROWS
from fdiv.reading.names import tidy
from fdiv.reading.numerals import is_number

_SEPARATORS = "\t;|,"


def lines_of(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))


def records(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def spaced_out(text: str, *, is_top: bool = True) -> str:
    """Columns lined up with spaces and tabs, as fields with spaces between them."""
    text = re.sub(r"(?m) +$", "", text.replace("\t", " "))
    # numpy.savetxt puts "# " before the header. Any other comment is quoted, to stay one cell.
    top = re.match(r"(?:#.*\n)*?(# )(.*)\n([^#].*)", text)
    if is_top and top and len(top[2].split()) == len(top[3].split()):
        text = text[: top.start(1)] + text[top.end(1) :]
    return re.sub(
        r"(?m)^#.*", lambda line: '"# ' + line[0].replace('"', "").lstrip("# ") + '"', text
    )


def _score(text: str, separator: str) -> tuple[int, float] | None:
    """The numbers that `separator` sets free and the share of rows of one width, if it splits."""
    try:
        rows = [row for row in islice(records(lines_of(text), separator), HEAD_ROWS) if any(row)]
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


def is_prose(text: str) -> bool:
    """Whether its lines, the first included, are sentences that no separator splits evenly."""
    lines = [line for line in islice(lines_of(text), HEAD_ROWS) if line.strip()]
    sizes = [len(re.findall(r"[^\W\d] [^\W\d]", line)) for line in lines]
    if len(lines) < 5 or not sizes[0] or 2 * sum(size >= 3 for size in sizes) < len(lines):
        return False
    scores = (_score(text, mark) for mark in _SEPARATORS)
    return not any(score and (score[0] >= 5 or score[1] > 0.8) for score in scores)


def find_separator(text: str, decimal: str | None, usual: str | None, notes: list[str]) -> str:
    """The `usual` one stands if it splits this text too."""
    if usual and _score(spaced_out(text) if usual == " " else text, usual):
        return usual
    scores = {mark: score for mark in _SEPARATORS if (score := _score(text, mark))}
    lines = [line.strip() for line in text[:20_000].split("\n")[:HEAD_ROWS] if line.strip()]
    separator = max(scores, key=scores.__getitem__, default="\t")
    numbers, share = scores.get(separator, (0, 0.0))
    if not numbers or share < 1:
        spaced = _score(spaced_out(text[:5_000_000]), " ")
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
                "its lines were split at their commas into columns; if each is one number, "
                "pass --decimal , (decimal=',' in fdiv.read_table)"
            )
    return separator
