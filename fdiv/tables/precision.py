"""How exactly a column's numbers are to be taken.

Any model can tell 0.1 from 0.10000000149, so a column that holds one value in two such forms is
rounded. Integers that are too long for floats are moved towards zero, which loses nothing.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdiv.reading.cells import Floats

DOUBLE_DIGITS = "11 digits"  # which leaves five for the errors of arithmetic
SINGLE_DIGITS = "6 digits"


def _to_digits(values: Floats, digits: int) -> Floats:
    """To so many significant digits, but keeping all those before the point."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.maximum(digits - 1 - np.floor(np.log10(np.abs(values))), 0)
        found = np.rint(values * scale) / scale
    return np.where(np.isfinite(found), found, values)


def _is_residue(values: Floats) -> NDArray[np.bool_]:
    """Where a sum such as 0.1 + 0.2 - 0.3 has left a few last bits in place of zero."""
    bits = np.frexp(values)[0] * 256
    return np.asarray((np.abs(values) < 1e-12) & (values != 0) & (bits == np.rint(bits)))


def rounded(values: NDArray[Any], precision: str) -> NDArray[Any]:
    """To so many digits, or in that floating-point type, unless it cannot hold them."""
    if precision in (DOUBLE_DIGITS, SINGLE_DIGITS):
        values = np.asarray(values, float)
        return np.where(
            _is_residue(values), 0.0, _to_digits(values, 11 if precision == DOUBLE_DIGITS else 6)
        )
    with np.errstate(over="ignore"):
        found = values.astype(precision, copy=False)
    return found if found is values or not np.isinf(found).any() else values


def of_types(dtypes: Sequence[Any]) -> str:
    """The coarsest float that only some samples have."""
    plain = {
        np.dtype(getattr(own, "numpy_dtype", own) if own.kind == "f" else float) for own in dtypes
    }
    sizes = {own.itemsize: own.name for own in plain}
    return sizes[min(sizes)] if len(sizes) > 1 else ""


def may_have_twins(ordered: NDArray[Any]) -> NDArray[np.bool_]:
    """A quick look at rows of sorted values. Where it is False, `of_values` finds nothing."""
    if ordered.dtype.kind != "f":
        return np.zeros(len(ordered), bool)
    with np.errstate(over="ignore"):
        gaps = np.diff(ordered)
    is_near = gaps < np.maximum(2.5e-7 * np.abs(ordered[:, 1:]), 1e-12)
    return np.asarray((is_near & (gaps > 0)).any(axis=1))


def of_values(values: Floats) -> str:
    """The precision at which two forms of one value are equal, if the column has such twins.

    Rounding merges runs of neighbours. Most rows in those must be twins and not merely dense.
    """
    values, counts = np.unique(np.asarray(values, float), return_counts=True)
    causes: dict[str, Callable[[Floats, NDArray[np.intp]], NDArray[np.bool_]]] = {
        SINGLE_DIGITS: partial(_differ_by_single_noise, counts),
        "float32": _were_single,
        DOUBLE_DIGITS: _differ_by_noise,
    }
    for precision, are_twins in causes.items():
        starts = np.unique(rounded(values, precision), return_index=True)[1]
        if len(starts) < len(values):
            rows = np.add.reduceat(counts, starts) * (np.diff(starts, append=len(values)) > 1)
            if 2 * rows[are_twins(values, starts)].sum() > rows.sum():
                return precision
    return ""


def _differ_by_single_noise(
    counts: NDArray[np.intp], values: Floats, starts: NDArray[np.intp]
) -> NDArray[np.bool_]:
    """Whether each run is neighbours in float32 that both recur, as chance neighbours do not."""
    ends = np.append(starts[1:], len(values)) - 1
    is_tight = values[ends] - values[starts] <= 2.5e-7 * np.abs(values[ends])
    # From 10,000 on, six digits are too few to show that a run stands alone.
    is_single = (values == rounded(values, "float32")) & (np.abs(values) < 1e4)
    return np.asarray(is_tight & np.logical_and.reduceat(is_single & (counts >= 5), starts))


def _were_single(values: Floats, starts: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether each run holds what float32 makes of a number: 0.10000000149, or 0.33333334."""
    single = rounded(values, "float32")
    is_long = (values != _to_digits(values, 6)) & (values != np.rint(values))
    is_image = is_long & (values == single) & (values != _to_digits(values, 8))
    # Written as text it has at most nine digits, where the original has them all.
    is_printed = is_long & (values == _to_digits(values, 9))
    is_printed[is_printed] = values[is_printed] == single[is_printed].astype(str).astype(float)
    image, printed, full = (
        np.logical_or.reduceat(own, starts)
        for own in (is_image, is_printed, values != _to_digits(values, 13))
    )
    return np.asarray(image | (printed & full))


def _differ_by_noise(values: Floats, starts: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether each run is a few values within 1e-12, some with more digits than anyone writes."""
    ends = np.append(starts[1:], len(values)) - 1
    is_tight = values[ends] - values[starts] <= 1e-12 * np.abs(values[ends])
    is_noisy = np.logical_or.reduceat(values != _to_digits(values, 14), starts)
    # Where small values are usual, none is a stray zero.
    is_small = (np.abs(values) < 1e-9) & (values != 0) & ~_is_residue(values)
    is_zero = (rounded(values[starts], DOUBLE_DIGITS) == 0) & ~is_small.any()
    return np.asarray(((is_tight & is_noisy) | is_zero) & (ends - starts < 32))


def offset_of(values: Collection[int]) -> int:
    """Their leading digits, if they share so many that floats would blur the rest; else 0."""
    low, high = min(values), max(values)
    if not high - low < min(abs(low) >> 20, 10**15):
        return 0
    unit = int(10 ** len(str(high - low)))
    return low // unit * unit
