"""Integers past 2⁵³, such as SIM numbers and times in nanoseconds, which floats would merge."""

import re
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.reading.cells import Series
from fdiv.reading.numerals import Numerals

LONG = 2**53
_INTEGER = re.compile(
    r"'?([-+]?(?:[0-9]{1,300}|[1-9][0-9]{0,2}(?:[,.' ][0-9]{3}){1,99}))(?:[.,]0)?"
)


def any_long(values: NDArray[Any]) -> bool:
    """Whether some value is too large for floats to tell it from the next integer."""
    low, high = (f.reduce(values, axis=None, initial=0) for f in (np.fmin, np.fmax))
    return max(-float(low), float(high)) >= LONG


def integers(numerals: Numerals, decimal: str | None) -> list[int] | None:
    """The value of each distinct cell, if all are written as integers."""
    found = list(map(_INTEGER.fullmatch, numerals.cells.texts))
    values = attrs.evolve(numerals, cells=numerals.cells.distinct()).values(decimal)
    exact = [int(re.sub("[,.' ]", "", each[1])) for each in found if each]
    # "1.360" may have been a decimal.
    return exact if all(found) and list(map(float, exact)) == values.tolist() else None


def integer_column(values: Sequence[int | None]) -> Series:
    """In the plainest type that holds them all: int64, Int64 if there are gaps, or Python's own."""
    known = [value for value in values if value is not None]
    if max(map(abs, known), default=0) >= 2**63:
        return pd.Series(values, dtype=object)
    return pd.Series(values, dtype="int64" if len(known) == len(values) else "Int64")
