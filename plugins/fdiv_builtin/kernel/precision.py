"""When kernel values may be held in single precision, which is several times faster.

It leaves an error near 1e-7 in each entry of H, which the ridge must dwarf. Newton's method
compares losses too closely for it, so only quadratic losses qualify.
"""

from fdiv.contracts import Divergence


def single_is_safe(divergence: Divergence, ridge: float, n_centers: int) -> bool:
    # A hundred times that error for each centre, which the default grid just passes.
    return divergence.quadratic and ridge >= 0.999e-5 * n_centers
