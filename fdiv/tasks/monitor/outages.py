"""Stretches of a reference in which a column is far from all its other days."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.ranks import normal_scores
from fdiv.tasks.monitor.design import Design
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.sums import IS_WEEKEND, Layout, totals


class Outage(NamedTuple):
    column: int
    rows: NDArray[np.bool_]


def _far_blocks(
    values: FloatArray, blocks: IntArray, kinds: IntArray, least: float
) -> NDArray[np.bool_]:
    """Those at `least` so many deviations from the median of their kind.

    What recurs three times, as rain does, is usual.
    """
    counts = np.bincount(blocks)
    means, squares = (totals(blocks, 1 / counts[blocks]) @ np.column_stack([values, values**2])).T
    gaps = np.abs(means - pd.Series(means).groupby(kinds).transform("median").to_numpy())
    is_far = gaps > max(gaps.max() / 2, least * values.std())
    if not 0 < is_far.mean() <= 1 / 3:
        return np.zeros(len(gaps), bool)
    noise = np.maximum(squares - means**2, values.var()) / counts
    is_clear = gaps**2 > 36 * np.maximum(np.mean(gaps[~is_far] ** 2), noise / 2)
    n_runs = np.count_nonzero(np.diff(1 * is_far, prepend=0) > 0)
    return np.asarray(is_far & (n_runs <= 2 and is_clear[is_far].mean() >= 0.5))


def outages(reference: Log, periods: IntArray, *, is_dated: bool) -> list[Outage]:
    """By each input's normal score, its square and its commonest value, at which it may stick."""
    each = list(reference.split(periods).values())
    layout = Layout.of(each, is_dated=is_dated)
    cuts = np.diff(np.concatenate(list(map(layout.blocks, each)))) | np.diff(periods)
    blocks = np.append(0, np.cumsum(cuts != 0))
    hours = layout.hours(reference)[blocks.searchsorted(np.arange(blocks[-1] + 1))]
    kinds = hours // 24 if layout.by_day else (hours % 24 + 3) // 6 + 5 * IS_WEEKEND[hours]
    found = []
    for column in range(reference.frame.shape[1]):
        rows = Log(reference.frame.iloc[:, [column]], reference.times, reference.weights, None)
        inputs = Design(rows, periods, scale=False)(rows, is_reference=True)[0]
        is_far = np.zeros(len(kinds), bool)
        for scores in map(normal_scores, inputs.T[np.ptp(inputs, axis=0) > 0]):
            distinct, counts = np.unique(scores, return_counts=True)
            is_mode = 1.0 * (scores == distinct[counts.argmax()])
            # The square of an ordinary day effect has a long tail.
            for values, least in ((scores, 0.5), (is_mode, 0.5), (scores**2, 1.5)):
                is_far |= _far_blocks(values, blocks, kinds, least)
        found += [Outage(column, is_far[blocks])] * bool(is_far.any())
    return found
