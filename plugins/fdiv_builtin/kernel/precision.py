"""When kernel values may be held in single precision, which is several times faster.

It leaves an error near 1e-7 in each entry of H, which the ridge must dwarf. Newton's method
compares losses too closely for it, so only quadratic losses qualify.
"""

from fdiv.contracts import Divergence

_MIN_RIDGE_PER_CENTER = 0.999e-5  # a hundred times that error; the default grid just passes


def single_is_safe(divergence: Divergence, ridge: float, n_centers: int) -> bool:
    return divergence.quadratic and ridge >= _MIN_RIDGE_PER_CENTER * n_centers
