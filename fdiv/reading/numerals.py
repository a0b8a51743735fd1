"""Numbers as people write them: "1,360.5", "1.360,5", "(12)", "$5", "7 %", "3 kg", "yes".

Every cell is read both ways, with a decimal point and with a decimal comma. Most cells allow
only one reading, and so are evidence for the few, such as "1.360", that allow two.
"""

import re
from collections.abc import Sequence

import attrs
import numpy as np

from fdiv.reading.cells import NO_NUMBER, Cells, Floats

_BOOLEANS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽])"
_FORMATTED = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_CURRENCY}|(?:USD|EUR|GBP|CHF|JPY)(?= ))? ?(?P<inner>-?)"
    r"(?P<body>[.,]?\d(?:[\d.,' ]*\d)?[.,]?(?:[eE][-+]?\d+)?)(?P<trailing>-?)"
    rf"(?P<after> ?(?:%|{_CURRENCY}|°[CF]?)| [^\W\d_][\w/]{{0,7}}|[kmcμ][gml])?"
)
_FORMS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_INFINITY = re.compile(r"[-+]?(?:inf|infinity|∞)", re.IGNORECASE)
_CURRENCY_SIGNS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥"}
_TYPOGRAPHY = str.maketrans("−–’", "--'")


def read_cell(text: str) -> tuple[float, float, str]:
    """The value with a decimal point and with a decimal comma (NaN if none), and the unit."""
    text = text.translate(_TYPOGRAPHY).removeprefix("'")
    if _INFINITY.fullmatch(text):
        return (-np.inf, -np.inf, "") if text[0] == "-" else (np.inf, np.inf, "")
    bracketed = text.startswith("(") and text.endswith(")")
    parts = _FORMATTED.fullmatch(text[1:-1] if bracketed else text)
    if parts is None:
        return np.nan, np.nan, ""
    unit = (parts["before"] or "") + (parts["after"] or "").strip()
    sign = -1 if bracketed or "-" in parts["sign"] + parts["inner"] + parts["trailing"] else 1

    def value(mark: str) -> float:
        if not _FORMS[mark].fullmatch(parts["body"]):
            return np.nan
        digits = re.sub(rf"[^-+\deE{mark}]", "", parts["body"]).replace(mark, ".")
        return sign * float(digits) / (100 if unit == "%" else 1)

    return value("."), value(","), unit


def unit_key(unit: str) -> str:
    """What two spellings of one unit share. "mW" and "MW" are two units."""
    key = _CURRENCY_SIGNS.get(unit, unit)
    if re.fullmatch("[KMGT]b", key):
        return f"{key[0]}bit"
    if len(key) == 2 and key[0] in "mM":
        return key[0] + key[1].casefold()
    return key.casefold().removesuffix("s") if len(key) > 2 else key.casefold()


def is_number(text: str) -> bool:
    """Whether `text` is a number in either convention."""
    point, comma, _ = read_cell(text)
    return point == point or comma == comma


def _read_plain(texts: Sequence[str]) -> tuple[Floats, Floats] | None:
    """Both readings at C speed, for the usual column: digits and one kind of decimal mark."""
    joined = "\n".join(texts)
    if re.search(r"[^-+0-9eE.,\n]", joined) or ("." in joined and "," in joined):
        return None
    try:
        values = np.array(joined.replace(",", ".").split("\n"), dtype=float)
    except ValueError:
        return None
    if "." not in joined and "," not in joined:
        return values, values.copy()
    mark = "," if "," in joined else "."
    if all(_GROUPED.fullmatch(text) for text in texts if mark in text):
        return None
    none = np.full(len(values), np.nan)
    return (none, values) if mark == "," else (values, none)


@attrs.frozen(eq=False)
class Numerals:
    """Both readings of each distinct cell of a column, NaN where there is none.

    `unit` is the column's. If its cells disagree there is none, and `units` has them all.
    """

    cells: Cells
    point: Floats
    comma: Floats
    unit: str = ""
    units: tuple[str, ...] = ()

    @classmethod
    def of(cls, cells: Cells) -> "Numerals":
        """Read `cells`. One whose unit is not the column's is not a number."""
        cells = cells.without(NO_NUMBER)
        point, comma, unit = cells.stored.copy(), cells.stored.copy(), ""
        marked: dict[str, str] = {}
        written = np.flatnonzero(np.isnan(cells.stored))
        texts = [cells.texts[position] for position in written]
        if all(text.casefold() in _BOOLEANS for text in texts) and len(cells.texts) <= 12:
            if np.isin(cells.stored[~np.isnan(cells.stored)], (0, 1)).all():
                point[written] = comma[written] = [_BOOLEANS[text.casefold()] for text in texts]
        elif (plain := _read_plain(texts)) is not None:
            point[written], comma[written] = plain
        elif any(map(is_number, texts[:: len(texts) // 200 + 1])):
            point[written], comma[written], units = zip(*map(read_cell, texts), strict=True)
            marked = {unit_key(each): each for each in sorted(set(units) - {""})}
            # A currency sign is often left off some cells, and any unit off a zero. But "5 %" or
            # "5 kg" beside "5" is unclear.
            bare = np.delete(np.fmin(point, comma), written[list(map(bool, units))])
            uniform = not np.nan_to_num(bare).any()
            if len(marked) == 1 and (uniform or re.fullmatch(_CURRENCY, max(marked))):
                unit = max(marked.values())
            strange = written[[bool(found and not unit) for found in units]]
            point[strange] = comma[strange] = np.nan
        return cls(cells, point, comma, unit, tuple(marked.values()))

    @property
    def unparsed(self) -> list[int]:
        """The positions in `cells.texts` of what is not a number."""
        return [int(i) for i in np.flatnonzero(np.isnan(self.point) & np.isnan(self.comma))]

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell proves."""
        point, comma = ~np.isnan(self.point), ~np.isnan(self.comma)
        return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}

    @property
    def ambiguous(self) -> list[int]:
        """The positions in `cells.texts` of the cells with two readings."""
        differ = (self.point < self.comma) | (self.point > self.comma)
        return [int(i) for i in np.flatnonzero(differ)]

    @property
    def looks_grouped(self) -> bool:
        """Whether "1.360" stands beside "955". A writer that pads decimals would pad both."""
        texts = self.cells.texts
        padded = any(texts[position].endswith("0") for position in self.ambiguous)
        return padded and bool(((self.point == self.comma) & (self.point != 0)).any())

    def values(self, decimal: str | None) -> Floats:
        """One number a row. `decimal` settles what the column's own cells do not."""
        marks = self.marks
        mark = marks.pop() if len(marks) == 1 else decimal
        first, second = (self.comma, self.point) if mark == "," else (self.point, self.comma)
        return self.cells.spread(np.where(np.isnan(first), second, first))
