"""Periods in the spectrum, where a season is a comb of lines above a smooth background."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, median_filter
from scipy.optimize import minimize_scalar
from scipy.special import chdtrc

from fdiv.contracts import FloatArray

CYCLES = 6  # a pattern seen fewer times is a run of changes
_PADDING = 16  # points of the spectrum to a bin
_MAX_HARMONICS = 256  # later harmonics add little
_HARMONIC_PENALTY = 2.5  # an empty one scores 1, so a needless multiple of the period loses
TINY = 1e-12  # of a standardised channel's variance: rounding


def _tapered_differences(values: FloatArray) -> FloatArray:
    """Differences with tapered ends, in whose spectrum no trend or line leaks far."""
    steps = np.diff(values, axis=0)
    # Tukey's window, written out since scipy.signal is slow to import.
    inward = 1 - np.abs(np.linspace(-1, 1, len(steps)))
    taper = np.sin(np.pi / 2 * np.minimum(inward / 0.25, 1)) ** 2
    return np.asarray((steps - steps.mean(axis=0)) * taper[:, None])


def _power(steps: FloatArray, padding: int = 1) -> FloatArray:
    return np.asarray(np.abs(np.fft.rfft(steps, padding * (len(steps) + 1), axis=0)) ** 2)


def _power_at(steps: FloatArray, frequencies: FloatArray) -> FloatArray:
    turns = -2j * np.pi * np.arange(len(steps))
    return np.array([np.abs(np.exp(turns * each) @ steps) ** 2 for each in frequencies])


def _background(power: FloatArray) -> FloatArray:
    medians = [median_filter(each, 21, mode="mirror") for each in power.T]
    return np.asarray(np.transpose(medians) / np.log(2) + TINY * power.max(axis=0) + TINY)


def _neg_log_p(ratio: FloatArray) -> FloatArray:
    """Minus the log of the chance of such a ratio of power to background."""
    # The median of 21 bins is as steady as the mean of 10, so the ratio is F(2, 20).
    return np.asarray(10.0 * np.log1p(ratio / 10.0))


def likeliest_period(values: FloatArray) -> float | None:
    """The period whose comb best covers the lines of the channel that has the sharpest one."""
    n, steps = len(values), _tapered_differences(values)
    background = _background(coarse := _power(steps))
    lead = int((coarse / background)[CYCLES - 1 :].max(axis=0).argmax())
    power = _power(steps[:, lead], _PADDING)
    bins = np.arange(len(power)) / _PADDING
    noise = np.interp(bins, range(len(background)), background[:, lead])
    peaks = power == maximum_filter1d(power, 4 * _PADDING + 1)
    lines = np.flatnonzero(peaks & (power > 8.0 * noise) & (bins > CYCLES - 0.5))
    if not len(lines):
        return None
    # Differencing has scaled the power, and that is undone.
    strength = power[lines] / np.sin(np.pi * bins[lines] / n) ** 2
    # Of the lines that are about as strong as any, the lowest is the nearest to the fundamental.
    line = bins[lines[np.argmax(strength >= strength.max() / 4)]]
    # Three cycles are enough for a multiple of a period that is seen often, as a week is of a day.
    fewest = 3 if line > 3 * CYCLES else CYCLES
    multiples = np.arange(1, min(int(line / (fewest - 0.5)), 32) + 1)
    cycles = ((line + np.linspace(-0.25, 0.25, 51)) / multiples[:, None]).ravel()
    orders = np.arange(1, _MAX_HARMONICS + 1)
    comb = np.rint(np.outer(cycles, orders) * _PADDING).astype(np.intp)
    # A line's flanks and side lobes are not lines.
    worth = _neg_log_p(power / noise) * maximum_filter1d(peaks, _PADDING + 1) - _HARMONIC_PENALTY
    worth = np.append(worth, 0.0)[np.minimum(comb, len(worth))]
    is_multiple = np.repeat(multiples > 1, len(cycles) // len(multiples))
    # A multiple of the period must gain more than the luckiest of many empty harmonics gives.
    best = (worth.cumsum(axis=1).max(axis=1) - 8.0 * is_multiple).argmax()
    used = np.argsort(-worth[best], kind="stable")[:8]
    used = used[worth[best, used] >= min(worth[best].max(), _HARMONIC_PENALTY)]
    return _refined_period(steps[:, lead], n / cycles[best], used + 1.0, noise[comb[best, used]])


def _refined_period(
    steps: FloatArray, rough: float, harmonics: FloatArray, noise: FloatArray
) -> float:
    """The likeliest period nearby. A whole number wins unless it is clearly worse."""

    def misfit(period: float) -> float:
        return -float(_power_at(steps, harmonics / period) @ (1 / noise))

    reach = 0.3 * rough**2 / len(steps) / harmonics.max()  # within the main lobe of every line
    bounds = max(rough - reach, 2), max(rough, 2) + reach
    best = minimize_scalar(misfit, bounds=bounds, options={"xatol": reach / 1000})
    whole = float(max(round(rough), 2))
    return whole if misfit(whole) < best.fun + 5.0 else float(best.x)


def is_significant(values: FloatArray, pattern: FloatArray, period: float) -> NDArray[np.bool_]:
    """For each channel, whether the first so many harmonics are more than noise would give."""
    n, width = values.shape
    frequencies = np.arange(1, min(int(period / 2), _MAX_HARMONICS) + 1) / period
    # The fold has taken noise with it, from one bin in as many as there are cycles.
    background = _background(_power(_tapered_differences(values - pattern))) / (1 - 2 * period / n)
    noise = background[np.minimum(np.rint(n * frequencies).astype(np.intp), len(background) - 1)]
    totals = _neg_log_p(_power_at(_tapered_differences(values), frequencies) / noise).cumsum(axis=0)
    chance = chdtrc(2 * np.arange(1, len(totals) + 1)[:, None], 2 * totals).min(axis=0)
    # One false season in a thousand series, over all periods and channels.
    return np.asarray(chance < 1e-3 / (n * width))
