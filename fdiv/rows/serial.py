"""Serial dependence: a test for it, the correlation time, and blocks of time that allow for it."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.support.limits import MIN_GROUPS


def _some_columns(rows: NDArray[Any]) -> FloatArray:
    """At most 64, evenly spread. Dependence in time seldom keeps to a few columns of many."""
    return np.asarray(rows[:, :: -(-rows.shape[1] // 64) or 1], dtype=float)


def _is_autocorrelated(centred: FloatArray, level: float, least: float) -> NDArray[np.bool_]:
    """Which columns have a significant lag-1 autocorrelation of at least `least`."""
    products, variance = centred[1:] * centred[:-1], np.square(centred).mean(axis=0)
    # Rare values give a few large products, which the second estimate of the spread allows for.
    spread = np.sqrt(np.maximum(len(products) * variance**2, np.square(products).sum(axis=0)))
    needed = -ndtri(level / max(centred.shape[1], 1)) * spread
    return np.asarray(products.sum(axis=0) > np.maximum(needed, least * len(products) * variance))


def looks_serial(rows: NDArray[Any]) -> bool:
    """Whether neighbouring rows fall on the same side of a column's median too often."""
    head = _some_columns(rows[:1000])
    middle = np.partition(head, len(head) // 2, axis=0)[len(head) // 2]
    signs = (head > middle).astype(float) - (head < middle)
    # The level is under 1% for two samples. A correlation below 0.1 hardly affects a test.
    return bool(_is_autocorrelated(signs - signs.mean(axis=0), level=0.004, least=0.1).any())


def correlation_time(rows: FloatArray) -> float:
    """1 + 2 Σ autocorrelations, of the ranks or their squares in whichever column has the most."""
    n, longest = len(rows), 1.0
    for column in rows.T:
        _, own, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks = ((counts.cumsum() - counts / 2) / n - 0.5)[own]
        both = np.column_stack([ranks, ranks**2 - np.mean(ranks**2)])
        # A lenient level: once time is declared, missing a dependence is the worse mistake.
        for values in both.T[_is_autocorrelated(both, 0.1 / rows.shape[1], 0.0)]:
            lagged = np.fft.irfft(np.abs(np.fft.rfft(values, 2 * n)) ** 2)[: n - n % 2]
            # Geyer's initial monotone sequence: add pairs of lags until noise takes one below 0.
            pairs = lagged.reshape(-1, 2).sum(axis=1) / lagged[0]
            count = int(np.argmin(np.append(pairs > 0, False)))
            # Centring takes about this share out of a short series' correlations.
            kept = max(1 - 4 * count / n, 0.5)
            longest = max(longest, (2 * np.minimum.accumulate(pairs[:count]).sum() - 1) / kept)
    return longest


def _in_order(groups: IntArray, time: IntArray, rows: FloatArray) -> tuple[IntArray, FloatArray]:
    """Each row's group, numbered in order of their mean times, and the groups' mean rows."""
    own = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(own)
    own = np.argsort(np.bincount(own, time) / sizes, kind="stable").argsort()[own]
    return own, np.column_stack([np.bincount(own, each) / np.bincount(own) for each in rows.T])


def in_blocks(
    sampling: Sampling, time: NDArray[Any], rows: NDArray[Any], first_label: int
) -> tuple[Sampling, bool]:
    """The sampling with blocks of time as units, and whether the series outlasts its dependence.

    Groups, and rows of one time, are never cut. If they do not follow one another, they stay the
    units.
    """
    ranks = np.unique(time, return_inverse=True)[1]
    whole = ranks if sampling.units is None else sampling.units
    steps, means = _in_order(whole, ranks, _some_columns(rows))
    n, excess = len(means), correlation_time(means) - 1
    # A block of four correlation times misses an eighth of the variance.
    count = max(int(n // max(4.0 * excess, 1.0)), MIN_GROUPS)
    if count >= n or not excess:
        alone = sampling.units is None and n == sampling.n_rows
        units = first_label + steps if sampling.units is None else sampling.units
        return sampling if alone else attrs.evolve(sampling, units=units, steps=steps), True
    # The gap between blocks removes most of the rest.
    gap = min(round(0.7 * excess), n // count // 3)
    blocks = attrs.evolve(sampling, units=first_label + steps * count // n, steps=steps, gap=gap)
    # A random walk's dependence seems to last over a third of the series, and others' seldom does.
    return blocks, excess < n / 3
