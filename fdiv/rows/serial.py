"""Dependence in time or in groups: tests, the correlation time, and blocks that allow for it."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc, ndtri

from fdiv.contracts import FloatArray, IntArray, Sampling


def some_columns(rows: NDArray[Any]) -> FloatArray:
    """At most 64, evenly spread. Dependence in time seldom keeps to a few columns of many."""
    return np.asarray(rows[:, :: -(-rows.shape[1] // 64) or 1], dtype=float)


def is_autocorrelated(centred: FloatArray, level: float, least: float) -> NDArray[np.bool_]:
    """Which columns have a significant lag-1 autocorrelation of at least `least`."""
    products, variance = centred[1:] * centred[:-1], np.square(centred).mean(axis=0)
    # Rare values give a few large products, which the second estimate of the spread allows for.
    spread = np.sqrt(np.maximum(len(products) * variance**2, np.square(products).sum(axis=0)))
    needed = -ndtri(level / max(centred.shape[1], 1)) * spread
    return np.asarray(products.sum(axis=0) > np.maximum(needed, least * len(products) * variance))


def rank_scores(rows: FloatArray) -> FloatArray:
    """Each column's centred ranks, then their centred squares, which show its spread."""
    each = (np.unique(column, return_inverse=True, return_counts=True)[1:] for column in rows.T)
    middles = [
        ((2 * counts.cumsum() - counts) / (2 * len(rows)) - 0.5)[own] for own, counts in each
    ]
    ranks = np.column_stack(middles)
    # Rounded, so that a constant is exactly 0.
    return np.hstack([ranks, (ranks**2 - np.mean(ranks**2, axis=0)).round(12)])


def is_in_order(times: FloatArray) -> bool:
    """Whether they rise or fall throughout."""
    return bool((times[1:] >= times[:-1]).all() or (times[1:] <= times[:-1]).all())


def are_alike_within(
    groups: Sequence[IntArray],
    samples: Sequence[NDArray[Any]],
    level: float,
    trends: Sequence[FloatArray] | None = None,
) -> bool:
    """Whether a group's rows are alike in some column, by an analysis of variance on ranks.

    Each sample has its own mean, or its own cubic in the `trends`, which have a value a group.
    """
    between, within, n_between, n_within = np.zeros(1), np.zeros(1), 0, 0
    along, unevenness, n_alone, pooled = [], 0.0, 0, []
    for side, (labels, rows) in enumerate(zip(groups, samples, strict=True)):
        _, first, own, sizes = np.unique(labels, True, True, True)
        scores = rank_scores(some_columns(rows))
        pooled.append(scores)
        unevenness += np.sum(1 / sizes) - len(sizes) ** 2 / len(own)
        n_alone += int(np.sum(sizes == 1))
        means = group_means(own, scores)
        within = within + np.square(scores - means[own]).sum(axis=0)
        means, fitted = np.sqrt(sizes)[:, None] * means, 1
        if trends is not None:
            along.append(means[trends[side][first].argsort()])
            powers = np.vander(rank_scores(trends[side][first, None])[:, 0], fitted := 4)
            basis = np.linalg.qr(np.sqrt(sizes)[:, None] * powers)[0]
            means = means - basis @ (basis.T @ means)
        between = between + np.square(means).sum(axis=0)
        n_between, n_within = n_between + len(sizes) - fitted, n_within + len(own) - len(sizes)
    if min(n_between, n_within) < 1:
        return False
    # Among lone rows, a few pairs often agree in a flag by chance. Box and Andersen (1955) divide
    # the degrees of freedom for that, and one of them at the usual spread keeps the ratio finite.
    squares = np.square(np.vstack(pooled))
    n, variance = len(squares), squares.mean(axis=0)
    excess = np.maximum(np.square(squares).mean(axis=0) / (variance**2 + 1e-24) - 3, 0)
    divisor = 1 + excess * unevenness * n / (2 * n_between * n_within)
    added = divisor * n_alone / n
    ratios = between / n_between / ((within + added * variance) / (n_within + added) + 1e-12)
    if along:  # a column in which near numbers are alike follows a quantity
        ratios[is_autocorrelated(np.vstack(along), 0.01 * len(ratios), 0.3)] = 0
    return bool(fdtrc(n_between / divisor, n_within / divisor, ratios).min() * len(ratios) < level)


def correlation_time(rows: FloatArray) -> float:
    """1 + 2 Σ autocorrelations, of the ranks or their squares in whichever column has the most."""
    n, longest, scores = len(rows), 1.0, rank_scores(rows)
    # A lenient level: once there is an order of time, missing a dependence is the worse mistake.
    for values in scores.T[is_autocorrelated(scores, 0.1, 0.0)]:
        lagged = np.fft.irfft(np.abs(np.fft.rfft(values, 2 * n)) ** 2)[: n - n % 2]
        # Geyer's initial monotone sequence: add pairs of lags until noise takes one below 0.
        pairs = lagged.reshape(-1, 2).sum(axis=1) / lagged[0]
        count = int(np.argmin(np.append(pairs > 0, False)))
        # Centring takes about this share out of a short series' correlations.
        kept = max(1 - 4 * count / n, 0.5)
        longest = max(longest, (2 * np.minimum.accumulate(pairs[:count]).sum() - 1) / kept)
    return longest


def group_means(groups: IntArray, rows: FloatArray) -> FloatArray:
    """The mean row of each group. They are numbered from 0, and one without rows has zeros."""
    totals = np.column_stack([np.bincount(groups, each) for each in rows.T])
    return np.asarray(totals / np.maximum(np.bincount(groups), 1)[:, None])


def in_order(
    groups: IntArray | None, time: NDArray[Any], rows: NDArray[Any]
) -> tuple[IntArray, FloatArray]:
    """Each row's group, or else its time, numbered in order of time; and the mean rows of those."""
    own = ranks = np.unique(time, return_inverse=True)[1]
    if groups is not None:
        own = np.unique(groups, return_inverse=True)[1]
        own = np.argsort(np.bincount(own, ranks) / np.bincount(own), kind="stable").argsort()[own]
    return own, group_means(own, some_columns(rows))


def _layout(n: int, excess: float, least: int) -> tuple[int, int]:
    """The number of blocks for `n` steps, and the gap between them."""
    # A block of four correlation times misses an eighth of the variance.
    count = max(int(n // max(4.0 * excess, 1.0)), least)
    # The gap removes most of the rest.
    return count, min(round(0.7 * excess), n // count // 3)


def in_blocks(
    sampling: Sampling, time: NDArray[Any], rows: NDArray[Any], first_label: int, least: int
) -> tuple[Sampling, bool]:
    """The sampling in at `least` so many blocks of time, and whether it outlasts its dependence.

    Groups, and rows of one time, are never cut. If they do not follow one another, they stay the
    units.
    """
    steps, means = in_order(sampling.units, time, rows)
    n, excess = len(means), correlation_time(means) - 1
    count, gap = _layout(n, excess, least)
    if count >= n or not excess:
        alone = sampling.units is None and n == sampling.n_rows
        units = first_label + steps if sampling.units is None else sampling.units
        return sampling if alone else attrs.evolve(sampling, units=units, steps=steps), True
    blocks = attrs.evolve(sampling, units=first_label + steps * count // n, steps=steps, gap=gap)
    # A random walk's dependence seems to last over a third of the series, and others' seldom does.
    return blocks, excess < n / 3


def in_shared_blocks(
    sampling: Sequence[Sampling],
    times: Sequence[FloatArray],
    samples: Sequence[NDArray[Any]],
    least: int,
    *,
    is_split: bool,
) -> list[Sampling] | None:
    """Two samples of one stretch of time, in blocks that both have; None if too few can be cut.

    What the two have in common cancels within a block, so it is the correlation time of their
    difference that counts. If one table `is_split` into them, a difference that changes slowly
    along it is taken for a real one.
    """
    cut, pooled = len(times[0]), np.unique(np.concatenate(times), return_inverse=True)[1]
    n = int(pooled.max()) + 1
    # The shortest spells, from four rows of the smaller sample, that mostly have rows of both.
    spells = min(n, min(map(len, times)) // 4)
    while spells >= least:
        places = np.split(pooled * spells // n, [cut])
        both = np.intersect1d(places[0], places[1])
        if len(both) >= least and min(np.isin(own, both).mean() for own in places) >= 0.75:
            break
        spells //= 2
    else:
        return None
    scores = np.split(rank_scores(np.vstack(list(map(some_columns, samples)))), [cut])
    first, second = (group_means(own, rows)[both] for own, rows in zip(places, scores, strict=True))
    excess = correlation_time(first - second) - 1
    # Blocks are swapped whole, which under a dozen of them cannot be in enough ways.
    dozen = max(least, 12)
    count, gap = _layout(spells, excess, min(dozen, spells) if is_split else 1)
    steps = places if excess or spells < n else [None, None]
    if steps[0] is not None and count < dozen:
        return None
    return [
        attrs.evolve(side, units=own * count // spells, steps=step, gap=gap)
        for side, own, step in zip(sampling, places, steps, strict=True)
    ]
