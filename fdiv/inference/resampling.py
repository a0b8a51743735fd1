"""The resampling test behind every verdict, and the way to combine p-values.

The observed statistics count as one of the resampled ones at every step. So a p-value is exact
whenever the null hypothesis makes them exchangeable, whatever the statistics are. What may be
exchanged, such as rows, groups, blocks of time or signs, is the caller's `Null`.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import logsumexp

from fdiv.contracts import FloatArray
from fdiv.parallel import thread_map
from fdiv.support.progress import progress_bar

# From a count and a generator to so many draws under the null hypothesis, along the first axis.
Null = Callable[[int, np.random.Generator], FloatArray]


def resampling_test(
    observed: FloatArray,
    nulls: Sequence[Null],
    count: int,
    rng: np.random.Generator,
    block: int = 125,
) -> float:
    """The p-value of one or more statistics, whose large values speak against the hypothesis.

    It is the largest under any of the `nulls`, and so valid if one of them is right.
    """
    each = (np.vstack([observed, resample(null, count, rng, block)]) for null in nulls)
    return max(p_value(combined(values) if len(observed) > 1 else values[:, 0]) for values in each)


def bonferroni(p_values: Sequence[float], shares: Sequence[float]) -> float:
    """One p-value from those of tests that have these `shares` of the level.

    It is valid however the tests are related, if the shares add up to at most 1.
    """
    return min(1.0, *(p / share for p, share in zip(p_values, shares, strict=True)))


def resample(null: Null, count: int, rng: np.random.Generator, block: int = 125) -> FloatArray:
    """`count` draws, of which a thread makes a `block` at a time. Threads do not change them."""
    sizes = [min(block, count - start) for start in range(0, count, block)]

    def draw(job: tuple[int, np.random.Generator]) -> FloatArray:
        values = null(*job)
        bar.update(len(values))
        return values

    with progress_bar("Permuting", count) as bar:
        return np.concatenate(thread_map(draw, zip(sizes, rng.spawn(len(sizes)), strict=True)))


def _rounding(values: FloatArray) -> FloatArray:
    """How far exact ties may differ, as sums in single precision."""
    return np.asarray(1e-4 * (np.abs(values) + 1e-4))


def tail_share(values: FloatArray, among: FloatArray) -> FloatArray:
    """The share of `among` that is at least as large as each value, ties included."""
    below = np.sort(among).searchsorted(values - _rounding(values))
    return np.asarray((len(among) - below) / len(among))


def p_value(values: FloatArray) -> float:
    """That of the first value among them all."""
    return float(tail_share(values[:1], values)[0])


def combined(
    values: FloatArray, shares: FloatArray | None = None, among: FloatArray | None = None
) -> FloatArray:
    """One statistic from several, shape (draws, statistics): the log of the sum of share / p.

    Any one strong statistic decides, and weak ones add up. The `shares` are equal by default, and
    each p is taken `among` the values themselves.
    """
    among = values if among is None else among
    shares = np.full(values.shape[1], 1 / values.shape[1]) if shares is None else shares
    p_values = np.column_stack(list(map(tail_share, values.T, among.T)))
    # Counting cannot order the rarest values. Past the 99th percentile the tail is taken to be
    # exponential, at the rate that it falls 50-fold from the median to there.
    median, top = np.quantile(among, [0.5, 0.99], axis=0)
    tie = _rounding(top)
    scale = np.where(top - median > tie, top - median, np.ptp(among, axis=0) + tie)
    excess = np.maximum(values - top - tie, 0.0) / scale
    log_p = np.log(np.maximum(p_values, 0.01)) - math.log(50) * excess
    return np.asarray(logsumexp(np.log(shares) - log_p, axis=1))
