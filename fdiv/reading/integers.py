"""Integers past 2⁵³, such as SIM numbers and times in nanoseconds, which floats would merge."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.reading.cells import Cells, Series

LONG = 2**53


def any_long(values: NDArray[Any]) -> bool:
    """Whether some value is too large for floats to tell it from the next integer."""
    low, high = (f.reduce(values, axis=None, initial=0) for f in (np.fmin, np.fmax))
    return max(-float(low), float(high)) >= LONG


def integers(cells: Cells) -> list[int] | None:
    """The value of each text, if all are plain integers."""
    found = [re.fullmatch(r"'?([-+]?[0-9]{1,300})(?:\.0)?", text) for text in cells.texts]
    return [int(each[1]) for each in found if each] if all(found) else None


def integer_column(values: Sequence[int | None]) -> Series:
    """In the plainest type that holds them all: int64, Int64 if there are gaps, or Python's own."""
    known = [value for value in values if value is not None]
    if max(map(abs, known), default=0) >= 2**63:
        return pd.Series(values, dtype=object)
    return pd.Series(values, dtype="int64" if len(known) == len(values) else "Int64")
