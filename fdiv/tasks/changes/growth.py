"""Channels whose noise grows with their level, and which are therefore searched in logarithms.

Steady growth by a percentage is then a straight line, and no change.
"""

import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray, IntArray
from fdiv.support.limits import MIN_ROWS

_WANDERING = 0.5  # the rank correlation of neighbouring rows; skewed noise alone has far less
_CALM = 0.98  # of the steps; the rest may be jumps
_EVIDENCE = 3.0  # in log likelihood: odds of twenty to one


def relative_channels(values: FloatArray) -> IntArray:
    """The positive channels of `values` that trend or wander, and are more even in logarithms."""
    positive = np.flatnonzero(np.nanmin(values, axis=0) > 0)
    return np.array([k for k in positive if _is_relative(values[:, k])], dtype=np.intp)


def _is_relative(channel: FloatArray) -> bool:
    logs = np.log(channel[~np.isnan(channel)])
    if len(logs) < 2 * MIN_ROWS or np.ptp(logs[1:]) == 0 or np.ptp(logs[:-1]) == 0:
        return False
    if pd.Series(logs).rank().autocorr() < _WANDERING:
        return False
    logs -= logs.max()
    plain, relative = (np.abs(np.diff(y, 2)) for y in (np.exp(logs), logs))
    calm = (plain <= np.quantile(plain, _CALM)) & (relative <= np.quantile(relative, _CALM))
    # Box and Cox's likelihood ratio, for Laplace noise in the second differences.
    sizes = plain[calm].mean(), relative[calm].mean() * np.exp(logs[1:-1][calm].mean())
    return bool(calm.sum() * np.log((sizes[0] + 1e-14) / (sizes[1] + 1e-14)) > _EVIDENCE)
