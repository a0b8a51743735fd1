"""Seasons: patterns that come back at a fixed period, which need not be a whole number of rows.

The spectrum proposes a period, and the series is folded at it. The fold is kept if its lines stand
out from what it leaves, and if it holds from one part of the series to another.

It needs six cycles, or three if it is a multiple of a frequent period, as a week is of a day. Up to
three are found. A staircase of even steps is none, since it does not come back.
"""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.ndimage import maximum_filter1d, median_filter, uniform_filter1d

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.segments.spectrum import CYCLES, TINY, is_significant, likeliest_period


@attrs.frozen(eq=False)
class Season:
    """The sum of the patterns, shape (rows, channels). It is 0 in a channel that has none."""

    periods: tuple[float, ...]
    pattern: FloatArray

    @property
    def cycle(self) -> int:
        """The longest period, in whole rows."""
        return round(max(self.periods))

    @property
    def channels(self) -> IntArray:
        """Those that have a pattern, the largest first."""
        sizes = self.pattern.std(axis=0)
        return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]


def find_season(values: FloatArray, known: float | None) -> Season | None:
    """Of standardised `values` without gaps. A `known` period is folded without a test."""
    periods, pattern = [], np.zeros_like(values)
    if known:
        periods, pattern = [known], fold(values, known)
    while len(periods) < 3 and len(values) >= 36:
        rest = values - pattern
        if (period := likeliest_period(rest)) is None:
            break
        found = fold(rest, period)
        real = is_significant(rest, found, period) & _cross_validates(rest, found, period)
        real &= ~_is_side_band(found, pattern)
        if not real.any():
            break
        periods, pattern = [*periods, period], pattern + found * real
    return Season(tuple(periods), pattern) if periods else None


def _is_side_band(found: FloatArray, earlier: FloatArray) -> NDArray[np.bool_]:
    """A pattern that grows or fades has lines within two bins of those of its period."""
    new, old = (np.abs(np.fft.rfft(x, axis=0)) for x in (found, earlier))
    beside = np.take_along_axis(maximum_filter1d(old, 5, axis=0), new.argmax(axis=0)[None], 0)[0]
    return np.asarray(beside >= new.max(axis=0) / 4)


def fold(values: FloatArray, period: float) -> FloatArray:
    """The pattern of that period, about a moving level. Steps and spikes hardly enter it."""
    mean_by_phase = _PhaseMean(len(values), period)
    pattern = mean_by_phase.medians(values - _level(values, period))
    for _ in range(4):
        residual = values - pattern - _level(values - pattern, period, median_filter)
        # Huber's weights, at 1.7 deviations.
        limit = 2.5 * np.median(np.abs(residual), axis=0)
        pattern = pattern + mean_by_phase(np.clip(residual, -limit, limit))
    noise = np.diff(np.clip(residual, -2 * limit, 2 * limit), axis=0).var(axis=0) / 2
    return mean_by_phase(pattern, noise)


class _PhaseMean:
    """Replaces each row by the mean of the rows at its phase."""

    def __init__(self, n: int, period: float) -> None:
        rows = np.arange(n)
        whole = period == round(period)
        # 256 bins interpolate a sine to 1 part in 10,000.
        bins = round(period) if whole else int(max(period, min(n // CYCLES, 256)))
        phase = rows % period * (bins / period)
        _, member, counts = np.unique(np.floor(phase + 1e-9), False, True, True)
        self._member = member
        self._mean = sparse.csr_array((1 / counts[member], (member, rows)))
        # Between whole periods a bin's rows differ in phase, so the means are interpolated.
        count = len(counts)
        knots = self._mean @ phase
        place = np.interp(
            phase, np.r_[knots[-1] - bins, knots, knots[0] + bins], range(-1, count + 1)
        )
        self._below = np.floor(place).astype(np.intp)
        self._above, self._share = (self._below + 1) % count, (place - self._below)[:, None]

    def medians(self, values: FloatArray) -> FloatArray:
        return pd.DataFrame(values).groupby(self._member).transform("median").to_numpy()

    def __call__(self, values: FloatArray, noise: FloatArray | None = None) -> FloatArray:
        """Given each row's `noise`, the means keep only the harmonics that are more than that."""
        means = np.asarray(self._mean @ values)
        if noise is not None:
            harmonics = np.fft.rfft(means, axis=0)
            # One empty harmonic in twenty has three times the power of noise.
            chance = 3.0 * noise * len(means) ** 2 / len(values)
            harmonics *= np.maximum(1 - (chance / (np.abs(harmonics) ** 2 + TINY)) ** 2, 0)
            harmonics[0] = 0
            means = np.fft.irfft(harmonics, len(means), axis=0)
        return np.asarray(means[self._below] * (1 - self._share) + means[self._above] * self._share)


def _level(
    values: FloatArray, period: float, running: Callable[..., Any] = uniform_filter1d
) -> FloatArray:
    """The mean over one period about each row; near the ends, that of the nearest whole period."""
    width = round(period)
    means = np.column_stack([running(channel, width) for channel in values.T])
    last = len(values) - 1 - (width - 1) // 2
    return np.asarray(means[np.arange(len(values)).clip(width // 2, last)])


def _cross_validates(values: FloatArray, pattern: FloatArray, period: float) -> NDArray[np.bool_]:
    """For each channel, whether the even parts of the series predict the odd ones, and back.

    A staircase of even steps passes that, as a sawtooth, but climbs by as much in each cycle.
    """
    n, width, level = len(values), round(period), _level(values, period)
    swings, mean_by_phase = values - level, _PhaseMean(n, period)
    # With 24 parts, a pattern that shows in only half of the series still passes.
    length = period * np.ceil(n / period / 24)
    odd = (np.arange(n) // length % 2 == 1)[:, None]
    predicted = np.where(odd, mean_by_phase(swings * ~odd), mean_by_phase(swings * odd))
    starts = np.arange(0, n - length / 2, length).astype(np.intp)
    both, own, other = np.add.reduceat(
        [swings * predicted, swings**2, predicted**2], starts, axis=1
    )
    match = both / np.sqrt(own * other + TINY)
    # Random levels of even length reach 3 standard errors.
    agree = match.mean(axis=0) * np.sqrt(len(match) - 1) > 3.5 * match.std(axis=0)
    climb = np.median(np.abs(level[width:] - level[:-width]), axis=0)
    swing = np.ptp(uniform_filter1d(pattern, max(1, width // 16), axis=0), axis=0)
    return np.asarray(agree & (swing > 1.5 * climb))
