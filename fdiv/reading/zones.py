"""How far the local clock was ahead of UTC, which parsing a time with a zone forgets."""

import numpy as np
import pandas as pd

from fdiv.reading.cells import Cells, Floats, Series
from fdiv.reading.dates import days, parse_dates

_ZONE = r"(?i)\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?(.*)"


def written_offsets(texts: Series, where: str) -> Floats:
    """Each timestamp's offset from UTC, in days. It is 0 if there is none."""
    codes, zones = pd.factorize(texts.astype(str).str.extract(_ZONE)[0].fillna(""))
    midnights = Cells.of(pd.Series([f"1970-01-01 00:00{zone}" for zone in zones]))
    return np.asarray(-days(parse_dates(midnights, None, where))[codes])


def clock_changes(texts: Series, stamps: Series) -> list[tuple[float, float]]:
    """Each time from which another offset holds, and that offset. None are listed for UTC.

    `stamps` are the `texts` as they were parsed.
    """
    rows = np.flatnonzero(stamps.notna())
    # A column has zones throughout or not at all, so a long one without is spared.
    if not texts.iloc[rows[:200]].astype(str).str.extract(_ZONE)[0].fillna("").ne("").any():
        return []
    times = days(stamps)
    rows = rows[times[rows].argsort(kind="stable")]
    offsets = written_offsets(texts.iloc[rows], "")
    changes = np.flatnonzero(np.diff(offsets, prepend=0))
    return list(zip(times[rows[changes]].tolist(), offsets[changes].tolist(), strict=True))


def offsets_at(times: Floats, changes: list[tuple[float, float]]) -> Floats:
    """The offsets that `clock_changes` stand for."""
    starts, offsets = np.transpose([(-np.inf, 0.0), *changes])
    return np.asarray(offsets[starts.searchsorted(times, "right") - 1])
