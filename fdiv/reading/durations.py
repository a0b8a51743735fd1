"""Lengths of time, such as "00:32:28", and how they are told from times of day."""

import re

import pandas as pd

from fdiv.reading.cells import NO_NUMBER, Cells, Floats

_DURATION = re.compile(
    r"-?(?:\d{1,5} days?,? \+?)?\d{1,5}:[0-5]\d(?::[0-5]\d)?(?:[.,]\d{1,9})?"
    r"|P(?=.*\d)(?:\d{1,5}D)?T(?:\d{1,5}H)?(?:\d{1,5}M)?(?:\d{1,5}(?:\.\d{1,9})?S)?"
)
_CLOCK = re.compile(r"([01]?\d|2[0-4]):\d\d(?::\d\d(?:[.,]\d+)?)?")


def is_duration(text: str) -> bool:
    return _DURATION.fullmatch(text) is not None


def seconds(cells: Cells) -> Floats | None:
    """Each row's, or None unless every cell is a duration. "3:25" is minutes and seconds."""
    if not any(map(is_duration, cells.texts[:: len(cells.texts) // 20 + 1])):
        return None
    cells = cells.without(NO_NUMBER)
    texts = ["0:00" if text == "0" else text for text in cells.texts]
    if not all(map(is_duration, texts)):
        return None
    full = (re.sub(r"^(-?)(\d+:[\d.,]+)$", r"\g<1>0:\2", text) for text in texts)
    lengths = pd.to_timedelta([re.sub(r",(?=\d)", ".", text) for text in full], errors="coerce")
    return None if lengths.hasnans else cells.spread(lengths.total_seconds().to_numpy())


def clock_hours(cells: Cells) -> Floats | None:
    """Each row's hour, or None unless every cell could be a time of day."""
    cells = cells.without(NO_NUMBER)
    found = [_CLOCK.fullmatch(text) for text in cells.texts]
    return cells.spread([float(each[1]) for each in found if each]) if all(found) else None
