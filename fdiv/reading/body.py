"""The rows below a text file's header. pandas parses them, and cheap checks verify that.

Only if a check fails are the rows walked one by one, to say which is at fault.
"""

import csv
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from fdiv.reading import versions
from fdiv.reading.cells import BOOLEANS, MISSING, Series
from fdiv.reading.integers import any_long
from fdiv.reading.layout import TRAILER_ROWS, Row
from fdiv.reading.numerals import is_number, read_cell
from fdiv.reading.separators import lines_of, records
from fdiv.reading.text import BlockFile, Text
from fdiv.support.errors import InputError
from fdiv.support.wording import counted

# Before 3.1, pandas may get a number's last digit wrong unless asked not to.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT: dict[str, Any] = {"float_precision": "round_trip"} if _OLD_PANDAS else {}
_MARKERS = sorted({form for word in MISSING for form in (word, word.upper())} | {"NaN"})
_NO_MARK = "\x01"  # as the decimal mark, it lets pandas convert whole numbers only
_MARK_ROWS = 50  # enough to prove a decimal mark
_QUOTE_ADVICE = 'close it, or write the quote twice inside a quoted cell, as in """a"'


def _proven(cells: Sequence[str]) -> set[str]:
    readings = np.isnan([read_cell(cell)[:2] for cell in cells]).reshape(-1, 2)
    only = np.ravel((readings[:, ::-1] & ~readings).any(axis=0))
    return {mark for mark, is_proven in zip(".,", only, strict=True) if is_proven}


def native_mark(head: Sequence[Row], separator: str, given: str | None) -> str | None:
    """The decimal mark, if it is so sure that pandas may convert the numbers."""
    marks = _proven([cell for row in head[:_MARK_ROWS] for cell in row[:100]])
    if "," in marks or given == ",":
        return "," if marks == {","} and separator != "," and given != "." else None
    return "." if marks or separator == "," else None


def _count(column: Series, letter: str) -> int:
    """How often the letter stands in a column's cells."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        each = np.array([str(text).count(letter) for text in column.cat.categories])
        return int(each @ column.value_counts(sort=False).to_numpy()) if each.any() else 0
    if pd.api.types.infer_dtype(column) != "string":
        return 0
    holding = column[column.str.contains(letter, regex=False, na=False)]
    return int(holding.str.count(re.escape(letter)).sum())


def _repeats_words(cells: Sequence[str]) -> bool:
    return 2 * len(set(cells)) < len(cells) and not any(map(is_number, set(cells)))


def _is_misread(column: Series) -> bool:
    """pandas types a long file in pieces, which may disagree, and rounds integers beside a gap."""
    if column.dtype.kind == "f":
        values = column.to_numpy()
        return any_long(values) and not (values > np.floor(values)).any()
    is_object = column.dtype == np.dtype(object)
    return is_object and pd.api.types.infer_dtype(column).startswith("mixed")


@attrs.define
class Body:
    """`blocks()` gives the text, which follows `start` rows and `first_line` lines of the file.

    If pandas may read the file itself, which it does on several cores, `above` is those lines.
    """

    text: Text
    blocks: Callable[[], Iterator[str]]
    separator: str
    head: Sequence[Row]
    mark: str | None
    width: int
    start: int
    first_line: int
    above: str | None
    is_padded: bool
    notes: list[str] = attrs.Factory(list)
    blank_at_end: int = 0
    _separators: int = 0

    def _tallied(self, longest: int) -> Iterator[str]:
        """The text under a header of numbers, without the blank lines at its end."""
        self._separators, held = 0, "\n"
        yield self.separator.join(map(str, range(longest)))
        for block in self.blocks():
            codes = np.frombuffer(block.encode(errors="replace"), np.uint8)
            self._separators += int(np.count_nonzero(codes == ord(self.separator)))
            if rows := block.rstrip("\n"):
                yield from (held, rows)
                held = ""
            held += block[len(rows) :]
        self.blank_at_end = max(len(held) - 1, 0)
        yield "\n"

    def _parsed(self, longest: int, **options: Any) -> pd.DataFrame:
        options = {"na_values": [""]} | _EXACT | options
        source: Any = BlockFile(self._tallied(longest))
        if self.above is not None:
            source, names = self.text.path, list(map(str, range(longest)))
            options |= {"header": None, "names": names, "skiprows": self.first_line}
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame: pd.DataFrame = pd.read_csv(
                source,
                compression=None,
                sep=self.separator,
                decimal=self.mark or _NO_MARK,
                index_col=False,
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=self.is_padded or self.text.has_quotes,  # it is slower
                **options,
            )
        return frame.rename(columns=int)

    def _converted(self, longest: int, *, with_markers: bool) -> pd.DataFrame:
        columns = dict(enumerate(zip(*self.head[:_MARK_ROWS], strict=True)))
        numeric = {k for k, own in columns.items() if k < self.width and any(map(is_number, own))}
        filled = {k for k, own in columns.items() if k < self.width and {*own} - {"", *_MARKERS}}
        markers = {
            str(k): _MARKERS if with_markers and k in filled else [""] for k in range(longest)
        }
        # "1,360" beside "955" may be no decimal, whatever the other columns prove.
        unsure = (k for k in numeric if self.mark == "," and not _proven(columns[k]))
        texts = {str(k): object for k in unsure if any("," in cell for cell in columns[k])}
        # As categories, labels are checked and tidied once each, and not once a row.
        labels = {str(k): "category" for k in filled - numeric if _repeats_words(columns[k])}
        written = [k for k in sorted(filled) if self._needs_its_text(k)]
        dtypes = texts | labels | dict.fromkeys(map(str, written), object)
        frame = self._parsed(longest, na_values=markers, dtype=dtypes)
        for k in written:  # asked for categories, pandas 3.1 would make numbers of them
            frame[k] = frame[k].astype("category")
        if again := [k for k in range(frame.shape[1]) if _is_misread(frame[k])]:
            frame[again] = self._parsed(longest, usecols=again, dtype=object)
        return frame

    def _needs_its_text(self, position: int) -> bool:
        """A version 1.10 may lie far below the head, and another file add "unknown" to "true"."""
        cells = {row[position] for row in self.head}
        dotted = [cell.replace(",", ".") for cell in cells if cell[-1:].isdigit()]
        if versions.have_form(dotted):
            # Many values of one decimal each are measurements, which pandas reads much faster.
            return len(dotted) <= 20 or any("." in cell[:-2] for cell in dotted)
        return not BOOLEANS.isdisjoint(map(str.casefold, cells))

    def read(self, longest: int) -> pd.DataFrame:
        """`longest` is the most cells, empty ones included, in a row of the head."""
        try:
            frame = self._converted(longest, with_markers=True)
        except UnicodeError:
            raise self.text.refusal() from None
        except pd.errors.ParserError:
            self.above = None
            longest = max(longest, self._walk())
            frame = self._converted(longest, with_markers=True)
        else:
            if not self._adds_up(frame):
                self._walk()
        if self._has_bare_rows(frame):
            frame = self._converted(longest, with_markers=False)
        return frame.iloc[:, : self.width]

    def _adds_up(self, frame: pd.DataFrame) -> bool:
        """Whether each row is one line, with the table's cells and no more."""
        if frame.iloc[:, self.width :].notna().any(axis=None):
            return False
        texts = [own for _, own in frame.items() if self.text.has_quotes and own.dtype.kind == "O"]
        if any(_count(column, "\n") for column in texts):
            return False
        # pandas refuses a long row, and fills a short one with gaps.
        if not frame[self.width - 1].hasnans or self.separator == " ":
            return not frame[self.width - 1].hasnans
        total = self._separators
        if self.above is not None:
            total = self.text.count(self.separator) - self.above.count(self.separator)
        total -= sum(_count(column, self.separator) for column in texts)
        return total == (frame.shape[1] - 1) * len(frame)

    def _has_bare_rows(self, frame: pd.DataFrame) -> bool:
        """Whether a row of markers such as NA could pass for a blank, a comment or a note."""
        bare = np.ones(len(frame), bool)
        for position in range(1, self.width):
            if not (bare := bare & frame[position].isna().to_numpy()).any():
                return False
        first = frame[0][bare]
        if first.hasnans or first.dtype.kind != "O":
            return first.hasnans
        return bool(bare[-TRAILER_ROWS:].any() or first.astype(str).str.startswith("# ").any())

    def _walk(self) -> int:
        """Refuse stray quotes and rows with too many cells. Returns the longest row's length."""
        longest, short, seen, line = self.width, [], list[str](), self.first_line + 1

        def lines() -> Iterator[str]:
            for block in self.blocks():
                for each in lines_of(block):
                    seen.append(each)
                    yield each
            seen.append("")  # only a quote that is still open asks for this

        for number, row in enumerate(records(lines(), self.separator), self.start + 1):
            if len(seen) > 1 and self._swallows_rows(seen):
                raise InputError(
                    f"{self.text.path}: a quote in line {line} of the file is not closed there, "
                    f"and would swallow the lines below it; {_QUOTE_ADVICE}"
                )
            line += len(seen)
            seen.clear()
            longest = max(longest, len(row))
            if any(map(str.strip, row[self.width :])):
                raise InputError(
                    f"{self.text.path}: row {number} of the file has {len(row)} cells where the "
                    f"table has {self.width}; quote cells that hold {self.separator!r}, or name "
                    "the separator with --separator (separator= in fdiv.read_table)"
                )
            if len(row) < self.width and any(row) and (len(row) > 1 or is_number(row[0])):
                short.append(number)
        if short:
            self.notes.append(
                f"{counted(len(short), 'row')} ended early, first row {short[0]} of the file; "
                "the absent cells are missing values"
            )
        return longest

    def _swallows_rows(self, lines: list[str]) -> bool:
        """Whether these lines, which make one row, are quoted wrongly or are rows each."""
        if not lines[-1]:
            return True
        try:
            list(
                records((re.sub(r'" +', '"', line) for line in lines), self.separator, strict=True)
            )
        except csv.Error:
            return True
        split = records((line.replace('"', "") for line in lines), self.separator)
        rows = [[cell.strip() for cell in row] for row in split if len(row) == self.width]
        columns = enumerate(zip(*self.head[:9], strict=True))
        if numeric := [k for k, own in columns if k < self.width and any(map(is_number, own))]:
            fitting = (
                all(is_number(x[k]) or x[k].casefold() in MISSING for k in numeric) for x in rows
            )
            return sum(fitting) > 1
        if self.width == 1:
            return sum(row in rows for row in map(list, self.head)) > len(self.head) / 4
        return len(rows) > max(2, len(lines) / 2)
