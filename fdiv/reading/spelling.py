"""How a file spells its values.

The spelling of the fitted files is kept, because a query of a few rows may not show its own.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from fdiv.reading.cells import Floats
from fdiv.reading.numerals import read_cell
from fdiv.storage.pickles import FillsDefaults

ATTRS_KEY = "fdiv"


@attrs.frozen(kw_only=True, getstate_setstate=False)
class Spelling(FillsDefaults):
    """What is known of a file's conventions; None where nothing is.

    `header` says whether there was one. The `separator`, `stated_header` and `sheets` are only
    what the caller stated, since any file shows those as well as the fitted ones did.
    """

    decimal: str | None = None
    day_first: bool | None = None
    encoding: str | None = None
    header: bool = True
    missing: tuple[str, ...] = ()
    keep_spellings: bool = False
    separator: str | None = None
    stated_header: bool | None = None
    sheets: tuple[str | int, ...] = ()

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Spelling":
        """The inverse of `attrs.asdict`, also after a trip through JSON."""
        missing, sheets = (tuple(fields.get(name, ())) for name in ("missing", "sheets"))
        return attrs.evolve(cls(**fields), missing=missing, sheets=sheets)

    @classmethod
    def shared(cls, spellings: Sequence["Spelling"]) -> "Spelling":
        """What several files do not disagree on."""

        def agreed(field: str) -> Any:
            values = {getattr(spelling, field) for spelling in spellings} - {None}
            return values.pop() if len(values) == 1 else None

        # One file without a header does not speak for another that has one.
        stated = {spelling.stated_header for spelling in spellings} - {None}
        stated = stated and {spelling.header for spelling in spellings}
        return cls(
            decimal=agreed("decimal"),
            day_first=agreed("day_first"),
            encoding=agreed("encoding"),
            separator=agreed("separator"),
            stated_header=stated.pop() if len(stated) == 1 else None,
            sheets=tuple(dict.fromkeys(x for spelling in spellings for x in spelling.sheets)),
            header=any(spelling.header for spelling in spellings),
            keep_spellings=any(spelling.keep_spellings for spelling in spellings),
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
