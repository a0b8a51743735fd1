"""How strongly counts by cell tell two samples apart, in units of χ², and in which cells.

Counts have the shape (2, ..., cells). Only the shares within each sample matter.
"""

import numpy as np

from fdiv.contracts import FloatArray

_AIC_PENALTY = 2.0  # for each parameter
_TINY = 1e-12  # keeps logs and shares of nothing finite


def _x_log_x(x: FloatArray) -> FloatArray:
    return np.asarray(x * np.log(np.maximum(x, _TINY)))


def _first_share(counts: FloatArray) -> FloatArray:
    first, second = counts.sum(axis=-1, keepdims=True)
    return np.asarray(np.minimum(np.maximum(first / (first + second + _TINY), _TINY), 1 - _TINY))


def g_by_cell(counts: FloatArray) -> FloatArray:
    """Each cell's part of the G statistic, which is never negative."""
    (first, second), share = counts, _first_share(counts)
    fitted = _x_log_x(first) + _x_log_x(second) - _x_log_x(first + second)
    return np.asarray(2 * (fitted - first * np.log(share) - second * np.log1p(-share)))


def g_statistic(inside: FloatArray, totals: FloatArray) -> FloatArray:
    """The G statistic of some rows against the rest. Both are by sample, along the first axis."""
    return np.asarray(g_by_cell(np.stack([inside, totals - inside], axis=-1)).sum(axis=-1))


def trend(counts: FloatArray, positions: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The score test of a log ratio that is linear in the `positions`, and its slope.

    With positions of shape (cells, k), both have a last axis of k tests.
    """
    both, share = counts[0] + counts[1], _first_share(counts)
    sizes = both.sum(axis=-1, keepdims=True)
    if positions.ndim == 1:
        share, sizes = share[..., 0], sizes[..., 0]
    total = both @ positions
    spread = both @ np.square(positions) - np.square(total) / (sizes + _TINY)
    excess = counts[0] @ positions - share * total
    slope = excess / (share * (1 - share) * np.maximum(spread, 0.0) + 1e-6)
    return excess * slope, slope


def _by_cell(counts: FloatArray) -> FloatArray:
    cells, free = g_by_cell(counts), (counts[0] + counts[1] != 0).sum(axis=-1) - 1
    everywhere = cells.sum(axis=-1) - _AIC_PENALTY * np.maximum(free, 0)
    in_a_few = np.maximum(cells - 5.0, 0).sum(axis=-1)  # chance passes 5 in one cell of forty
    return np.asarray(np.maximum(everywhere, in_a_few))


def evidence(counts: FloatArray, positions: FloatArray | None = None) -> FloatArray:
    """The best of a change in many cells, in a few, in location and in spread, less its cost."""
    if positions is None:
        return _by_cell(counts)
    trends = trend(counts, positions[:, None] ** np.arange(1, 3))[0]
    return np.asarray(np.maximum(_by_cell(counts), trends.max(axis=-1) - _AIC_PENALTY))


def smoothed_log_ratios(counts: FloatArray) -> FloatArray:
    """Each cell's, with add-one smoothing, for counts of shape (2, cells)."""
    share = _first_share(counts)
    return np.asarray(np.log((counts[0] / share + 1.0) / (counts[1] / (1 - share) + 1.0)))


def log_ratios(counts: FloatArray, positions: FloatArray | None = None) -> FloatArray:
    """Each cell's, under the change that has the most `evidence`, with noise shrunk away."""
    most = _by_cell(counts)
    found = smoothed_log_ratios(counts) * (1 - 1 / np.maximum(g_by_cell(counts), 1))
    for shape in () if positions is None else (positions, np.square(positions)):
        statistic, slope = trend(counts, shape)
        if statistic - _AIC_PENALTY > most:
            most = statistic - _AIC_PENALTY
            found = slope * (shape - np.average(shape, weights=counts.sum(axis=0)))
    return np.asarray(found)
