"""Between the plain ratio r and the relative one, r / (α r + 1 - α)."""

import numpy as np

from fdiv.contracts import FloatArray


def relative(log_ratio: FloatArray, alpha: float) -> FloatArray:
    if alpha == 0:
        return log_ratio
    return np.asarray(-np.logaddexp(np.log(alpha), np.log1p(-alpha) - log_ratio))


def bounded(log_ratio: FloatArray, alpha: float) -> FloatArray:
    """A relative fit cannot tell the plain ratio once it is within 1% of its bound of 1/α."""
    return log_ratio if alpha == 0 else np.minimum(log_ratio, np.log(99 * (1 - alpha) / alpha))
