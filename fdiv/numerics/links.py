"""From an estimate of the plain ratio to a score, so that one model serves any divergence."""

import numpy as np

from fdiv.contracts import (
    LOG_RATIO_CEILING,
    LOG_RATIO_FLOOR,
    Divergence,
    FloatArray,
)


def as_score(divergence: Divergence, log_ratio: FloatArray) -> FloatArray:
    """The divergence's score for an estimate of log(p_nu / p_de), which may be infinite."""
    return divergence.to_score(np.clip(log_ratio, LOG_RATIO_FLOOR, LOG_RATIO_CEILING))


def floored_log(ratio: FloatArray) -> FloatArray:
    """The finite log of a ratio that may be 0."""
    return np.asarray(np.log(np.maximum(ratio, np.exp(LOG_RATIO_FLOOR))))
