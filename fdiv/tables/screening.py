"""Columns that label rows rather than measure them, and would separate any two samples.

Values alone exclude a numeric column only if it counts the rows. Being sorted or all distinct
is normal for a measurement.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdiv.reading.cells import Cells
from fdiv.reading.frames import Table
from fdiv.reading.names import words
from fdiv.support.limits import MIN_WORD_ROWS

Parts = Sequence[NDArray[Any]]

DATED = "it holds dates or times"
SERIALS = (32874, 51136)  # 1990 to 2040, in a spreadsheet's days
SENTINELS = frozenset(
    {sign * (10**digits - 1) for sign in (1, -1) for digits in range(3, 10)}
    | {-9, -99, -99.9, -99.99, -999.9, -999.99, 999.9, 9999.9, -100, -200, -1000, -32768, -32767}
)
_MANY_IDS = 50  # with fewer values, a column such as "store_id" is a grouping
_INDEX = re.compile(r"(?:unnamed: ?\d+(?:\.\d+)?|__index_level_\d+__|\.\.\.1|row[. _]?names?)?")
_EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_PREPOSITIONS = frozenset({"to", "at", "on", "by", "per", "since", "until"})
_SPANS = frozenset({"valid", "effective", "active", "created", "updated"})  # as in "valid_to_date"
_NO_DATE = re.compile(r"(?:.to|candi|man|vali|consoli|liqui|accommo)date$")
_LENGTHS = frozenset(
    {"duration", "elapsed", "length", "lap", "split", "pace", "wait", "waiting", "delay", "spent"}
    | {"runtime", "uptime", "downtime", "total", "worked", "sleep", "hours", "net", "chip"}
)
_MOMENTS = frozenset(
    {"start", "started", "begin", "end", "ended", "at", "clock", "day", "arrival", "departure"}
    | {"timestamp", "pickup", "dropoff", "sunrise", "bedtime"}
)
# Spreadsheet serials, yyyymmdd, and seconds to nanoseconds since 1970: about 1950 to 2100.
_DATE_RANGES = [(18e3, 74e3), (19e6, 21.1e6), *((1e8 * k, 4.2e9 * k) for k in (1, 1e3, 1e6, 1e9))]


def _names_a_date(parts: list[str]) -> bool:
    """ "order_date" does, but not "sales_to_date", "balance_at_date" or "candidate_salary"."""
    for k, part in enumerate(parts):
        is_phrase = k > 1 and parts[k - 1] in _PREPOSITIONS and parts[k - 2] not in _SPANS
        is_other_word = _NO_DATE.search(part) or (part == "update" and k + 1 < len(parts))
        if part.endswith(("date", "datetime", "timestamp")) and not (is_phrase or is_other_word):
            return True
    return parts[1:] == ["at"]


@lru_cache(maxsize=4096)
def name_suggests(name: str) -> str | None:
    """What a column's name says it is: "id", "numbering", "date", "prose", or None."""
    parts = words(name) or [""]
    if {"id", "uuid", "guid", "identifier"} & {parts[0], parts[-1]} or parts in (["idx"], ["key"]):
        return "id"
    if _names_a_date(parts):
        return "date"
    if parts[-1] in ("#", "no", "nr", "num", "number", "row", "serial"):
        return "numbering"
    if parts[-1].removesuffix("s") in ("comment", "note", "remark", "description"):
        return "prose"
    return None


def all_whole(values: NDArray[Any]) -> bool:
    return bool((values == np.round(values)).all())


def is_spare(table: Table, position: int) -> str | None:
    """Why a column may go even if the other samples lack it, if it may."""
    name = table.names[position].strip().casefold()
    nameless = _INDEX.fullmatch(name)
    if len(table.names) == 1 or not (nameless or name in ("index", "level_0")):
        return None
    column = table.column(position)
    if column.isna().all():
        return "it is empty" if len(column) else None
    if column.dtype.kind in "iuf":
        values = column.dropna().to_numpy(dtype=float)
        # Frames joined end to end repeat their index.
        following = (values[1:] == values[:-1] + 1).sum() > len(values) / 2
        saved = all_whole(values) and (column.is_unique or bool(following))
    else:
        saved = column.astype(str).is_unique
    return "it is a saved index" if saved else None


def _counts_rows(parts: Parts) -> bool:
    steps = [np.diff(part) for part in parts]
    if all(len(step) >= 4 and (step == 1).all() for step in steps):
        return True
    pooled, every = np.concatenate(parts), np.concatenate(steps)
    if len(pooled) < 20:
        return False
    if (every > 0).all() and (every == 1).mean() > 0.7:  # some rows were filtered out
        return True
    # Rows that were numbered, then shuffled or split.
    return any(
        all(np.ptp(part) == len(part) - 1 == len(np.unique(part)) - 1 for part in group)
        for group in ([pooled], parts)
    )


def why_no_measurement(name: str, parts: Parts) -> str | None:
    """Why a numeric column is no measurement, if it is not. `parts` has no missing cells."""
    parts = [np.asarray(part, dtype=float) for part in parts if len(part)]
    hint = name_suggests(name)
    low, high = min(part.min() for part in parts), max(part.max() for part in parts)
    if hint == "date" and any(start <= low and high <= end for start, end in _DATE_RANGES):
        return DATED
    if max(-low, high) > 1e30 or not all(
        all_whole(part[:20]) and all_whole(part) for part in parts
    ):
        return None
    if _counts_rows(parts):
        return "it counts the rows"
    rows = sum(map(len, parts))
    if hint == "id":
        distinct = sum(len(np.unique(part)) for part in parts)
        if distinct > max(0.5 * rows, 4 * len(parts)) or distinct > _MANY_IDS * len(parts):
            return "it is an id"
    if hint == "numbering" and sum((np.diff(part) > 0).sum() for part in parts) > 0.8 * rows > 20:
        return "it counts the rows"
    return None


def is_nearly_sorted(parts: Parts) -> bool:
    """Whether each part is in order, but for a few steps back, as a clock's at midnight."""
    steps = np.concatenate([np.diff(part[~np.isnan(part)]) for part in parts])
    return bool(min((steps < 0).sum(), (steps > 0).sum()) <= len(steps) / 20)


def is_time_of_day(name: str, hours: Parts, seconds: Parts) -> bool:
    """Whether cells such as "00:32:28" are times of day, and no durations."""
    if _LENGTHS.intersection(words(name)):
        return False
    if _MOMENTS.intersection(words(name)):
        return True
    # Most times of day are after six o'clock, and most durations under six hours.
    return bool(np.nanmedian(np.concatenate(hours)) >= 6) or is_nearly_sorted(seconds)


def looks_like_serials(parts: Parts) -> bool:
    """Whether a column could be a spreadsheet's dates: in order, and within 1990 to 2040."""
    return all(
        len(part) >= 10
        and SERIALS[0] <= part.min() < part.max() <= SERIALS[1]
        and ((part[1:] >= part[:-1]).all() or (part[1:] <= part[:-1]).all())
        for part in parts
    )


def _is_remark(text: str) -> bool:
    """Labels of several words have capitals, as in "San Francisco, CA"."""
    found = text[:1000].split()
    is_phrase = len(found) > 2 and sum(word.islower() for word in found) > 1
    return is_phrase or bool(_EMAIL.search(text[:1000]))


def _has_remarks(parts: Sequence[Cells], levels: int) -> bool:
    """Whether most levels are one-off phrases, however many rows have a few stock answers.

    Among very many, a phrase that was sent a few times is still a one-off.
    """
    counts: Counter[str] = Counter()
    for part in parts:
        counts.update(dict(zip(part.texts, part.counts.tolist(), strict=True)))
    least = MIN_WORD_ROWS if levels > _MANY_IDS else 2
    rare = [text for text, count in counts.items() if count < least]
    some = rare[:: len(rare) // 300 + 1]
    return bool(some) and float(np.mean(list(map(_is_remark, some)))) * len(rare) > levels / 2


def why_no_category(name: str, parts: Sequence[Cells], levels: int) -> str | None:
    """Why a text column with that many levels is no category, if it is not."""
    counts = np.concatenate([part.counts for part in parts])
    hint = name_suggests(name)
    # Counted within each sample, so that rows the samples share do not hide an id.
    variety = len(counts) / counts.sum()
    if (variety > 0.5 and levels > 12) or (variety > 0.9 and levels >= 5):
        return f"it looks like an id or free text ({levels} different values)"
    if hint == "id" and levels > _MANY_IDS:
        return "it is an id"
    texts = [text for part in parts for text in part.texts[:200]]
    if levels > 12 and np.mean([bool(_EMAIL.fullmatch(text)) for text in texts]) > 0.5:
        return "it holds e-mail addresses"
    sentences = np.mean([text.count(" ") for text in texts]) >= 4 and (counts == 1).mean() > 0.3
    if levels > 5 and (sentences or hint == "prose" or _has_remarks(parts, levels)):
        return "it is free text"
    return None


def sentinel(parts: Parts) -> float | None:
    """A value such as -999 that stands far from the rest of a column, if there is one."""
    parts = [part for part in parts if len(part)]
    ends = (float(min(part.min() for part in parts)), float(max(part.max() for part in parts)))
    for value in ends:
        if round(value, 2) in SENTINELS:
            rest = np.unique(np.concatenate([part[part != value] for part in parts]).astype(float))
            if len(rest) >= 5:
                gap = np.abs(rest - value).min()
                other_sign = value < 0 <= rest[0]
                if gap > (rest[-1] - rest[0]) / (50 if other_sign else 2):
                    return round(value, 2)
    return None
