"""A column that is not plainly numeric, as its distinct cells. Parsing then costs one pass each."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.reading.names import tidy

Floats: TypeAlias = NDArray[np.float64]
Series: TypeAlias = "pd.Series[Any]"

MISSING = frozenset(
    {"", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
# Among words these can be real answers. Among numbers or dates they cannot.
ANSWERS = frozenset({"none", "missing", "unknown"})
NO_NUMBER = MISSING | ANSWERS | {"-", "--", "---", "–", "—", ".", ".."}
BOOLEANS = frozenset({"true", "false"})


def spell(value: object) -> str:
    """One cell as text. Whole numbers lose their point, so that 3 and 3.0 are one level."""
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, bytes):
        return tidy(value.decode(errors="replace"))
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return f"{value:.0f}" if value else "0"
    return tidy(str(value))


@attrs.frozen(eq=False)
class Cells:
    """`codes` (rows,) points into `texts`, or is -1 where a cell is missing.

    `stored` holds the value of each distinct cell that was a number and not text, else NaN.
    """

    codes: NDArray[np.intp]
    texts: list[str]
    stored: Floats

    @classmethod
    def of(cls, column: Series, missing: Collection[str] = ()) -> "Cells":
        """Split `column`, with the usual markers and those in `missing` taken as missing."""
        try:
            codes, uniques = pd.factorize(column)
        except (TypeError, NotImplementedError):  # cells that hold lists or dicts
            codes, uniques = pd.factorize(column.map(str, na_action="ignore"))
        values = uniques.tolist()
        texts = [spell(value) for value in values]
        numeric = (int, float, Decimal, np.integer, np.floating, np.bool_)
        stored = [
            # An integer too long for a float is left to be read from its text.
            float(value) if isinstance(value, numeric) and len(text) < 300 else np.nan
            for value, text in zip(values, texts, strict=True)
        ]
        markers = MISSING | {tidy(marker).casefold() for marker in missing}
        return cls(codes, texts, np.array(stored, dtype=float)).without(markers)

    def without(self, markers: Collection[str]) -> "Cells":
        """These cells with `markers` (in lower case) made missing."""
        keep = np.array([text.casefold() not in markers for text in self.texts], dtype=bool)
        if keep.all():
            return self
        moved = np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1)
        texts = [text for text, kept in zip(self.texts, keep, strict=True) if kept]
        return Cells(moved[self.codes], texts, self.stored[keep])

    @property
    def counts(self) -> NDArray[np.intp]:
        """How many rows hold each text."""
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def distinct(self) -> "Cells":
        """One row for each text."""
        return Cells(np.arange(len(self.texts)), self.texts, self.stored)

    def answers(self) -> dict[str, int]:
        """How many rows hold each word that marks a gap among numbers."""
        found: Counter[str] = Counter()
        for text, count in zip(self.texts, self.counts.tolist(), strict=True):
            if text.casefold() in ANSWERS:
                found[text.casefold()] += count
        return dict(found)

    def spread(self, values: Floats | Sequence[float]) -> Floats:
        """One value a text becomes one value a row, with NaN where the cell is missing."""
        return np.append(np.asarray(values, dtype=float), np.nan)[self.codes]

    def first_row(self, position: int) -> int:
        """Where `texts[position]` first stands."""
        return int(np.argmax(self.codes == position))


def row_name(index: "pd.Index[Any]", position: int) -> str:
    """A row for a message, by its label."""
    label: Hashable = index[position : position + 1].tolist()[0]
    return f"row {label!r}" if isinstance(label, str) else f"row {label}"
