"""What the order of rows shows: nothing, a sort by some column, a trend, or serial dependence.

Independent rows that were sorted have neighbours that are alike, in the sort key and in every
column that follows it. What tells a series is a likeness that the key does not explain.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from fdiv.contracts import FloatArray, IntArray
from fdiv.rows.serial import (
    correlation_time,
    group_means,
    is_autocorrelated,
    rank_scores,
    some_columns,
)


class Order(Enum):
    RANDOM = auto()
    SORTED = auto()
    TREND = auto()  # a drift, or a sort by something that is no column
    SERIAL = auto()


def order_of(parts: Sequence[NDArray[Any]], level: float) -> Order:
    """`parts` are blocks of columns. Of x and y, one alone does no harm by being serial."""
    heads = [np.asarray(part[:2000], dtype=float) for part in parts]
    each = [rank_scores(some_columns(head)) for head in heads]
    if len(heads[0]) < 10 or not all(_neighbours_are_alike(own, level) for own in each):
        return Order.RANDOM
    runs, has_fine_key = _sorted_runs(np.hstack(heads))
    scores = np.hstack(each)
    if has_fine_key:
        # A stricter level, since blocks of sorted rows would leave a test little power.
        return Order.SERIAL if _reverts(scores, runs, level / 4) else Order.SORTED
    scores = _within(scores, runs)
    if not _neighbours_are_alike(scores, level):
        return Order.SORTED
    is_brief = correlation_time(scores[:, scores.any(axis=0)]) < len(scores) / 30
    if not is_brief:
        cubics = np.linalg.qr(np.vander(np.linspace(-1, 1, len(scores)), 4))[0]
        if not _neighbours_are_alike(scores - cubics @ (cubics.T @ scores), level):
            return Order.TREND
    # Rows that stand by class make steps: a few if one or two small classes look like a brief
    # dependence, and otherwise as many as a table may have classes.
    steps = _steps(scores, min(len(scores) // 60, 4 if is_brief else 12))
    # Steps that are fitted freely take much of a real dependence too, so any sign of it counts.
    is_left = _neighbours_are_alike(_within(scores, steps), 0.2, least=0.0)
    return Order.SERIAL if is_left else Order.TREND


def _within(scores: FloatArray, runs: IntArray) -> FloatArray:
    """Less the mean of each run. Rounded, so that a column that is constant in them is 0."""
    return np.asarray((scores - group_means(runs, scores)[runs]).round(9))


def _steps(scores: FloatArray, n_cuts: int) -> IntArray:
    """Each row's run, by binary segmentation."""
    n, totals = len(scores), np.vstack([0 * scores[:1], scores.cumsum(axis=0)])
    cuts = np.array([0, n])
    for _ in range(n_cuts):
        free = np.setdiff1d(np.arange(n), cuts)
        start, end = cuts[(run := cuts.searchsorted(free)) - 1], cuts[run]
        share = (free - start) / (end - start)
        gaps = totals[free] - totals[start] - share[:, None] * (totals[end] - totals[start])
        gains = np.square(gaps).sum(axis=1) / (share * (end - free))
        cuts = np.union1d(cuts, free[gains.argmax()])
    return cuts.searchsorted(np.arange(n), "right") - 1


def _neighbours_are_alike(centred: FloatArray, level: float, least: float = 0.1) -> bool:
    """In one column, or a little in all. A correlation below 0.1 hardly affects a test."""
    if is_autocorrelated(centred, level / 2, least).any():
        return True
    varying = centred[:, centred.any(axis=0)]
    products = (varying[1:] * varying[:-1] / np.square(varying).mean(axis=0)).sum(axis=1)
    needed = -ndtri(level / 2) * np.sqrt(products @ products)
    return bool(products.sum() > max(needed, least / 2 * varying.size))


def _sorted_runs(rows: FloatArray) -> tuple[IntArray, bool]:
    """Each row's run of ties in the sort keys, and whether a key with few ties orders the runs."""
    rises, falls = rows[1:] > rows[:-1], rows[1:] < rows[:-1]
    within = np.ones(len(rises), bool)
    # A column is the next key if it moves only one way within the runs so far.
    while (is_key := rises[within].any(axis=0) != falls[within].any(axis=0)).any():
        changes = (rises[:, is_key] | falls[:, is_key]) & within[:, None]
        is_coarse = 2 * changes.sum(axis=0) <= within.sum()
        if not is_coarse.any():
            break
        within &= ~changes[:, is_coarse].any(axis=1)
    return np.append(0, np.cumsum(~within)), bool(is_key.any())


def _reverts(scores: FloatArray, runs: IntArray, level: float) -> bool:
    """Whether two neighbours tend to lie both above, or both below, the rows on either side.

    Those of a stationary series do. Noise adds nothing to that on average, and a smooth function
    of the sort key takes from it.
    """
    lag = int(np.clip(np.median(np.bincount(runs)[runs]) // 40, 2, 25))
    at = np.arange(lag, len(scores) - lag - 1)
    at = at[runs[at - lag] == runs[at + 1 + lag]]
    products = (scores[at] - scores[at - lag]) * (scores[at + 1] - scores[at + 1 + lag])
    # Products that are `lag` apart share a term, which adds half to the variance of their sum.
    spread = np.sqrt(1.5 * np.square(products).sum(axis=0))
    return bool((products.sum(axis=0) > -ndtri(level / scores.shape[1]) * spread).any())
