"""Channels whose noise grows with their level, and which are therefore searched in logarithms.

Steady growth by a percentage is then a straight line, and no change.
"""

import numpy as np
import pandas as pd
from scipy.stats import linregress

from fdiv.contracts import FloatArray, IntArray
from fdiv.support.limits import MIN_ROWS

_ROUNDING = 1e-12  # of the largest value


def relative_channels(values: FloatArray) -> IntArray:
    """The positive channels of `values` that trend or wander, and whose noise is relative."""
    positive = np.flatnonzero(np.nanmin(values, axis=0) > 0)
    return np.array([k for k in positive if _is_relative(values[:, k])], dtype=np.intp)


def _is_relative(channel: FloatArray) -> bool:
    logs = np.log(channel[~np.isnan(channel)])
    if len(logs) < 2 * MIN_ROWS or np.ptp(logs[1:]) == 0 or np.ptp(logs[:-1]) == 0:
        return False
    # Skewed noise alone has far less rank correlation.
    if pd.Series(logs).rank().autocorr() < 0.5:
        return False
    logs -= logs.max()
    # On a log scale, a few jumps count for little among the second differences.
    noise, level = np.log(np.abs(np.diff(np.exp(logs), 2)) + _ROUNDING), logs[1:-1]
    if np.ptp(noise) == 0 or np.ptp(level) == 0:
        return False
    power = linregress(level, noise)
    # Noise grows as a power of the level: 0 if it is added, a half for counts, 1 if it is relative.
    if power.slope - power.stderr > 0.5:
        return True
    # Over a narrow range the noise cannot tell, but the logarithms may be plainly straighter.
    rows = np.arange(len(logs))
    plain, relative = (linregress(rows, y).stderr + _ROUNDING for y in (np.exp(logs), logs))
    gain = len(logs) * (np.log(plain / relative) - logs.mean())
    return bool(power.slope + 2 * power.stderr > 1 and gain > 3.0)
