"""Dates and times of day. Recognising them never needs the order of day and month."""

import re
import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from fdiv.reading.cells import NO_NUMBER, Cells, Floats, Series
from fdiv.support.errors import InputError
from fdiv.support.wording import quoted

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_YEAR = r"(?:[12]\d{3}|\d\d)"
_ZONE = r"(?: ?(?:z|utc|gmt|[a-z]{1,3}[sde]t))?(?: ?[-+]\d\d(?::?\d\d)?|(?<=[ct])[-+]\d(?::\d\d)?)?"
_TIME = r"\d\d?(?::\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d)(?: ?[ap]m)?"
_CLOCK = rf"(?:(?:,? |t){_TIME}{_ZONE})?"
_DAY_AND_MONTH = re.compile(rf"({_DAY})([-/.]) ?({_DAY})\2 ?({_YEAR})({_CLOCK})", re.IGNORECASE)
_OTHER_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:"
    rf"[12]\d{{3}}([-/.])\d\d?\1\d\d?|[12]\d{{3}}[-/](?:0[1-9]|1[0-2])|[12]\d{{3}}-?q[1-4]"
    rf"|(?:0?[1-9]|1[0-2])/[12]\d{{3}}|\d{{4}}年\d\d?月\d\d?日|[12]\d{{7}}t\d{{6}}z?"
    rf"|{_DAY}(?:st|nd|rd|th|\.)?[- /]?{_MONTH},?[- /]?{_YEAR}"
    rf"|{_MONTH}[- /](?:{_DAY}(?:st|nd|rd|th)?,?[- /])?{_YEAR}"
    rf"){_CLOCK}",
    re.IGNORECASE,
)
_TIME_OF_DAY = re.compile(_TIME + _ZONE, re.IGNORECASE)
_NAMED_ZONE = re.compile(
    r"(?<=[\dm]) ?(utc|gmt|(?<= )[a-z]{1,3}[sde]t)(?: ?([-+])(\d\d?):?(\d\d)?)?$", re.IGNORECASE
)
# Hours from UTC. The American names are those of RFC 5322; others, such as IST, name several zones.
_OFFSETS = {"utc": 0, "gmt": 0, "wet": 0, "west": 1, "bst": 1, "cet": 1, "cest": 2, "eet": 2}
_OFFSETS |= {"eest": 3, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
_OFFSETS |= {"edt": -4, "est": -5, "cdt": -5, "cst": -6, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8}
_SHORT_YEAR = re.compile(
    rf"(.*{_MONTH}(?:[- /]{_DAY}[a-z]*)??),?[- /]?(?<!\d)(\d\d)({_CLOCK})", re.I
)
ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:\d\d)?)?"


def is_date(text: str) -> bool:
    """Whether `text` is spelt like a date or a time of day."""
    return any(form.fullmatch(text) for form in (_OTHER_DATE, _DAY_AND_MONTH, _TIME_OF_DAY))


def holds_dates(cells: Cells) -> bool:
    """Whether nearly all of a column is dates or times."""
    texts = cells.texts[:: len(cells.texts) // 200 + 1]
    verdicts = [is_date(text) for text in texts if text.casefold() not in NO_NUMBER]
    return bool(verdicts) and sum(verdicts) >= 0.8 * len(verdicts)


def holds_times(cells: Cells) -> bool:
    """Whether a column holds times without dates. "10.03.04" alone counts as a date."""
    texts = cells.without(NO_NUMBER).texts
    return all(map(_TIME_OF_DAY.fullmatch, texts)) and not all(map(_DAY_AND_MONTH.fullmatch, texts))


def proven_order(texts: Sequence[str]) -> bool | None:
    """True if some date can only be day first, False if only month first; else None."""
    pairs = [(int(m[1]), int(m[3])) for m in map(_DAY_AND_MONTH.fullmatch, texts) if m]
    day_first, month_first = any(a > 12 for a, _ in pairs), any(b > 12 for _, b in pairs)
    return None if day_first == month_first else day_first


def _colons(clock: str) -> str:
    return re.sub(r"\b(\d\d?)\.(\d\d)\.(\d\d)\b", r"\1:\2:\3", clock)


def _with_offset(text: str, where: str) -> str:
    """A zone's name as its offset. Parsers drop some names, and take "GMT+2" for west of it."""
    if (zone := _NAMED_ZONE.search(text)) is None:
        return text
    if zone[2]:
        return f"{text[: zone.start()]}{zone[2]}{int(zone[3]):02}:{zone[4] or '00'}"
    if (hours := _OFFSETS.get(zone[1].casefold())) is None:
        raise InputError(
            f"{where} holds {quoted(text)}, and {zone[1]} names no single zone; write its offset "
            "from UTC, as in +05:30"
        )
    return f"{text[: zone.start()]}{hours:+03}:00"


def _century(year: int) -> int:
    """As in POSIX, two digits stand for 1969 to 2068."""
    return year + (0 if year > 99 else 2000 if year < 69 else 1900)


def _year_first(text: str, day_first: bool | None, where: str) -> str:
    """`text` respelt so that no parser has to guess."""
    parts = _DAY_AND_MONTH.fullmatch(text)
    if parts is None:
        if month := re.fullmatch(r"([A-Za-z]+)[- /](\d\d)", text):  # a spreadsheet's "Jan-24"
            return f"1 {month[1]} {_century(int(month[2]))}"
        if (short := _SHORT_YEAR.fullmatch(text)) and is_date(text):
            return f"{short[1]} {_century(int(short[2]))}{_colons(short[3])}"
        return re.sub("[年月]", "-", text).replace("日", "") if is_date(text) else "no date"
    first, second, year = int(parts[1]), int(parts[3]), int(parts[4])
    if day_first is None and first != second:
        raise InputError(
            f"{where} holds {quoted(text)}, which is day {first} of month {second} or day {second} "
            f"of month {first}; pass --day-first or --month-first (day_first= in fdiv.read_table)"
        )
    day, month_number = (first, second) if day_first else (second, first)
    return f"{_century(year)}-{month_number:02}-{day:02}{_colons(parts[5])}"


def iso_stamps(texts: Series, errors: Literal["raise", "coerce"]) -> Series:
    """In UTC. pandas 2.2 would give a time that has no offset that of the time before it."""
    is_bare = texts.str.fullmatch(r".*\d[ Tt]\d[\d:.]*", na=False)
    stamps = pd.to_datetime(
        texts.mask(is_bare, texts + "Z"), format="ISO8601", utc=True, errors=errors
    )
    return stamps.dt.tz_localize(None)


def parse_dates(cells: Cells, day_first: bool | None, where: str) -> Series:
    """One UTC timestamp a row. `day_first` settles what the column's own cells do not."""
    cells = cells.without(NO_NUMBER)
    if holds_times(cells):
        texts = [f"1970-01-01 {_colons(text)}" for text in cells.texts]
    else:
        proven = proven_order(cells.texts)
        order = day_first if proven is None else proven
        texts = [_year_first(text, order, where) for text in cells.texts]
    texts = [_with_offset(text, where) for text in texts]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about formats; a date that fails is reported below
        stamps = pd.DatetimeIndex(iso_stamps(pd.Series(texts, dtype=object), "coerce"))
        if stamps.hasnans:
            stamps = pd.to_datetime(texts, format="mixed", utc=True, errors="coerce")
    if stamps.hasnans:
        bad = cells.texts[int(np.argmax(stamps.isna()))]
        raise InputError(f"{where} holds {quoted(bad)}, which is not a date; correct or remove it")
    return pd.Series(stamps.tz_localize(None).array.take(cells.codes, allow_fill=True))


def days(stamps: Series) -> Floats:
    """Timestamps as days since 1970, in UTC."""
    if isinstance(stamps.dtype, pd.ArrowDtype):  # its dates have no zone to ask for
        stamps = pd.to_datetime(stamps.astype(object), utc=True)
    if stamps.dt.tz is not None:
        stamps = stamps.dt.tz_convert(None)
    ticks = stamps.to_numpy(dtype="datetime64[us]", na_value=np.datetime64("NaT", "us"))
    return np.asarray((ticks - np.datetime64(0, "us")) / np.timedelta64(1, "D"), dtype=float)
