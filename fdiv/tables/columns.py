"""How one column becomes features: a number as itself, a date as days, labels as indicators."""

import re
from typing import Any, Literal

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.reading.cells import Cells, Floats, Series, row_name, spell
from fdiv.reading.dates import days, holds_dates, parse_dates
from fdiv.reading.durations import seconds
from fdiv.reading.frames import Table
from fdiv.reading.integers import any_long, integers
from fdiv.reading.numerals import Numerals, read_cell
from fdiv.reading.spelling import Spelling
from fdiv.reading.versions import is_padded
from fdiv.storage.pickles import FillsDefaults
from fdiv.support.errors import InputError
from fdiv.support.limits import MAX_TEXT_LENGTH
from fdiv.support.wording import quoted
from fdiv.tables.precision import rounded
from fdiv.tables.prose import Prose

MAX_INDICATORS = 64  # past so many levels, only the commonest have one, which bounds the memory


def n_indicated(n_levels: int) -> int:
    """How many have an indicator, or 0 for all. Trees read the rest from their ranks."""
    return 24 * (n_levels > MAX_INDICATORS)  # any level that either sample has often is among 24


def level_key(text: str, keep_case: bool) -> str:
    """What two spellings of one level share. A file's "01" may have been read as the number 1.

    Versions 1.1 and 1.10 stay apart.
    """
    if re.fullmatch(r"-?[0-9]{1,15}(?:\.[0-9]+)?(?: ?%)?", text) and not is_padded(text):
        return spell(read_cell(text)[0])
    return text if keep_case else text.casefold().removesuffix(".") or text


def value_key(text: str, keep_case: bool) -> str:
    """As `level_key`, but also shared by 1.10 and 1.1, TRUE, true and 1, or 0.1 and its float32."""
    key = level_key(text, keep_case)
    if not re.fullmatch(r"-?[0-9]{1,6}\.[0-9]+", key):
        return {"true": "1", "false": "0"}.get(key.casefold(), key)
    value = float(key)
    if value == float(np.float32(value)):
        return spell(float(str(np.float32(value))))
    return spell(float(f"{value:.12g}"))


@attrs.define(eq=False, slots=False)
class RawColumn:
    """One column of one sample, parsed on demand and at most once."""

    table: Table
    position: int
    spelling: Spelling

    def __attrs_post_init__(self) -> None:
        self.series: Series = self.table.column(self.position)
        self.where = f"{self.table.name} column {quoted(self.table.names[self.position])}"
        self.kind = self.series.dtype.kind
        self._cells: Cells | None = None
        self._numerals: Numerals | None = None
        self._texts: list[str] | None = None
        self.vectors: NDArray[Any] | None = None  # of its `texts`, if learning a rule gave them
        if self.kind == "c":
            raise InputError(f"{self.where} holds complex numbers; pass their two parts as columns")

    @property
    def categorical(self) -> bool:
        """Whether the user declared the column's values to be labels."""
        return isinstance(self.series.dtype, pd.CategoricalDtype)

    @property
    def cells(self) -> Cells:
        """The distinct cells."""
        if self._cells is None:
            name, series = self.table.names[self.position], self.series
            if written := self.table.origin.lost_from(name, series).get("texts"):
                series = series.astype(object).replace(dict(written))
            self._cells = Cells.of(series, self.spelling.missing)
        return self._cells

    @property
    def texts(self) -> list[str]:
        """The distinct cells as they were written, but cut at the limit."""
        if self._texts is None:
            codes, rows = np.unique(self.cells.codes, return_index=True)
            each = zip(self.series.iloc[rows[codes >= 0]].tolist(), self.cells.texts, strict=True)
            self._texts = [(x if isinstance(x, str) else own)[:MAX_TEXT_LENGTH] for x, own in each]
        return self._texts

    @property
    def n_cut(self) -> int:
        """How many rows hold a text that is past the limit."""
        is_cut = np.array([len(text) > MAX_TEXT_LENGTH for text in self.cells.texts], bool)
        return int(self.cells.counts[is_cut].sum())

    @property
    def numerals(self) -> Numerals:
        """The cells read as numbers."""
        if self._numerals is None:
            self._numerals = Numerals.of(self.cells)
        return self._numerals

    @property
    def numeric(self) -> bool:
        """Whether every cell is a number or missing."""
        return self.kind in "biufm" or not self.numerals.unparsed

    @property
    def dated(self) -> bool:
        """Whether it holds dates or times, as such or in text."""
        return self.kind == "M" or (self.kind not in "biufm" and holds_dates(self.cells))

    def in_full(self) -> "RawColumn":
        """This column with all the sample's rows, if the table has only some."""
        found = self.table.in_full and self.table.in_full(self.table.names[self.position])
        return RawColumn(found, 0, self.spelling) if found else self

    def lost(self) -> dict[str, Any]:
        """What its numbers do not show: their `unit`, the `answers` taken as gaps, any `guess`."""
        found = self.table.origin.lost_from(self.table.names[self.position], self.series)
        if self.kind in "biufmM":
            return found
        return found | {
            "answers": self.cells.answers(),
            "unit": self.numerals.unit or found.get("unit"),
        }

    def seconds(self) -> Floats | None:
        """One a row, if its cells are durations in text."""
        return None if self.kind in "biufmM" else seconds(self.cells)

    def unparsed_error(self) -> InputError:
        """The error for a cell that is no number, in a column of numbers."""
        cells, position = self.numerals.cells, self.numerals.unparsed[0]
        return InputError(
            f"{self.where} should hold numbers, but has {quoted(cells.texts[position])} in "
            f"{row_name(self.table.index, cells.first_row(position))}; correct it, declare it with "
            "--missing (missing= in fdiv.read_table), or leave the column out with --ignore "
            "(ignore=)"
        )

    def numbers(self) -> Floats:
        """One number a row, NaN where missing. A duration is in seconds."""
        if not self.numeric:
            if (lengths := self.seconds()) is None:
                raise self.unparsed_error()
            return lengths
        if self.kind in "biufm":
            series = self.series.dt.total_seconds() if self.kind == "m" else self.series
            values: Floats = np.asarray(series.to_numpy(dtype=float, na_value=np.nan))
        else:
            values = self.numerals.values(self.spelling.decimal)
        if self.spelling.missing:
            values = np.where(self.spelling.marked(values), np.nan, values)
        if (infinite := np.isinf(values)).any():
            row = row_name(self.table.index, int(infinite.argmax()))
            raise InputError(f"{self.where} holds infinity in {row}; remove or replace it")
        return values

    def long_integers(self, numbers: Floats) -> list[int] | None:
        """The distinct values, if all are stored as integers and some of its `numbers` are long."""
        is_exact = self.kind not in "fm" and any_long(numbers)
        return integers(self.numerals, self.spelling.decimal) if is_exact else None

    def less(self, offset: int) -> Floats:
        """`numbers`, with the `offset` taken away before any digit is lost."""
        values = self.numbers()
        if not offset or not (exact := self.long_integers(values)):
            return values - float(offset) if offset else values
        moved = self.numerals.cells.spread([float(value - offset) for value in exact])
        return np.where(np.isnan(values), np.nan, moved)

    def days(self) -> Floats:
        """One date a row, as days since 1970; NaN where missing."""
        if self.kind == "M":
            return days(self.series)
        return days(parse_dates(self.cells, self.spelling.day_first, self.where))


@attrs.frozen(getstate_setstate=False)
class Column(FillsDefaults):
    """The rule for one column.

    `fill` replaces a missing number or date. `flagged` adds a feature that is 1 where the cell
    is missing. Two levels share one indicator; more have one each. Of very many, which are then
    in order of frequency, only the first `indicated` do, and one more feature gives the rank.
    Numbers were written in `unit`, lose any `offset`, and are rounded to any `precision`.
    With `keep_zeros` the levels are versions, so 1.10 is not 1.1. If it `is_respelt`, the
    samples use the spellings of one level differently. A number with `codes`, which are in order
    of frequency, is followed by the features that it would have with those as its levels.
    The kind "text" is labels. Free text is "prose", which `prose` turns into a vector.
    """

    name: str
    kind: Literal["number", "date", "text", "prose"] = "number"
    fill: float = 0.0
    flagged: bool = False
    levels: tuple[str, ...] = ()
    keep_case: bool = False
    indicated: int = 0
    unit: str = ""
    precision: str = ""
    offset: int = 0
    keep_zeros: bool = False
    is_respelt: bool = False
    codes: tuple[float, ...] = ()
    prose: Prose | None = None

    def key(self, text: str) -> str:
        """What the spellings of one of this column's levels share."""
        return (level_key if self.keep_zeros else value_key)(text, self.keep_case)

    @property
    def features(self) -> list[str]:
        """The names of this column's features."""
        names = (
            [f"{self.name}[{k}]" for k in range(self.prose.width)] if self.prose else [self.name]
        )
        shown = [str(int(code) + self.offset) for code in self.codes]
        if self.kind == "text":
            names, shown = [], list(self.levels if len(self.levels) > 2 else self.levels[1:])
        names += [f"{self.name}={level}" for level in shown[: self.indicated or None]]
        names += [f"{self.name} (rarity)"] * bool(self.indicated)
        return [*names, f"{self.name} (missing)"] if self.flagged else names

    def _indicate(self, places: NDArray[np.intp], out: Floats) -> None:
        """Write the indicators and any rank of the levels at these places; -1 is none of them."""
        n_levels = len(self.levels or self.codes)
        ranks = np.where(places < 0, n_levels, places)
        rows = np.flatnonzero(ranks < (self.indicated or n_levels))
        out[rows, ranks[rows]] = 1
        if self.indicated:
            out[:, self.indicated] = np.log1p(ranks)

    def write_numbers(self, values: Floats, out: Floats) -> None:
        """Fill `out`, which is zero, from numbers as `read` gives them."""
        out[:, 0] = np.where(np.isnan(values), self.fill, values)
        if self.codes:
            self._indicate(pd.Index(self.codes).get_indexer(pd.Index(values)), out[:, 1:])
        if self.flagged:
            out[:, -1] = np.isnan(values)

    def write(self, source: RawColumn, out: Floats) -> tuple[int, list[str]]:
        """Fill `out` (rows, features), which is zero. Returns the missing count and new levels."""
        unseen: list[str] = []
        if self.prose:
            codes, vectors = source.cells.codes, source.vectors
            vectors = self.prose(source.texts, source.where) if vectors is None else vectors
            missing = codes < 0
            out[~missing, : self.prose.width] = vectors[codes[~missing]]
            if self.flagged:
                out[:, -1] = missing
        elif self.kind == "text":
            cells = source.cells
            known = {self.key(text): i for i, text in enumerate(self.levels)}
            known |= {text: i for i, text in enumerate(self.levels)}
            places = [known.get(text, known.get(self.key(text), -1)) for text in cells.texts]
            unseen = [text for text, place in zip(cells.texts, places, strict=True) if place < 0]
            codes, missing = np.array([*places, -1])[cells.codes], cells.codes < 0
            if len(self.levels) == 2:
                out[:, 0] = np.where(codes < 0, 0.5, codes)
            elif len(self.levels) > 2:
                self._indicate(codes, out)
            if self.flagged:
                out[:, -1] = missing
        else:
            values = source.days() if self.kind == "date" else source.less(self.offset)
            values = rounded(values, self.precision) if self.precision else values
            missing = np.isnan(values)
            self.write_numbers(values, out)
        return int(missing.sum()), unseen

    def read(self, features: NDArray[Any]) -> Floats:
        """Undo `write`: a number, or a level's position (-1 if unknown); NaN where missing.

        Free text cannot be undone, and is 0.
        """
        values = np.zeros(len(features)) if self.prose else features[:, 0].astype(float)
        if self.levels and self.indicated:
            values = np.rint(np.expm1(features[:, self.indicated]))
            values[values == len(self.levels)] = -1
        elif len(self.levels) > 2:
            values = np.where(features.any(axis=1), features.argmax(axis=1), -1.0)
        return np.where(self.flagged & (features[:, -1] == 1), np.nan, values)
