"""A condition's levels or ends, moved to where a change really stops, and said in round numbers."""

import math
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.findings.finding import Condition, Mask
from fdiv.findings.pooled import PooledSample

_TOLERANCE = 1.5  # nats that a rounder or an open end may cost


def roundest(value: float, is_close: Callable[[float], bool]) -> float:
    """`value` with as few digits as `is_close` allows."""
    first = -math.floor(math.log10(abs(value))) if value else 0
    tries = (round(value * half, first + k) / half for k in range(-1, 13) for half in (1, 2))
    return next((x for x in tries if math.isfinite(x) and is_close(x)), value) + 0.0


def _gains(pooled: PooledSample, score: FloatArray, weights: FloatArray) -> FloatArray:
    """What each row's label gains in log likelihood, if its log ratio is its `score` and not 0."""
    share = np.average(pooled.side == 0, weights=weights)
    mixture = np.log(share * np.exp(score.clip(-30, 30)) + 1 - share)
    return np.asarray(weights * (np.where(pooled.side == 0, score, 0.0) - mixture))


def _levels(pooled: PooledSample, at: int, condition: Condition, gains: FloatArray) -> Condition:
    bins, cells = pooled.bins[at], pooled.marginals[at].cells
    totals = np.bincount(cells, gains, bins.size)
    now = np.full(bins.size, condition.negated)
    now[cells] = condition.holds(bins.rule, pooled.values[:, at])
    chosen = np.where(np.abs(totals) > 3.0, totals > 0, now)  # 3 nats are odds of 20 to 1
    # The rare levels cannot be named, so they go with the side that makes the shorter list.
    present = np.bincount(cells, minlength=bins.size) > 0
    chosen[~present] = chosen[-2] = 2 * chosen[present].sum() > present.sum()
    return bins.condition(chosen) if 0 < chosen[present].sum() < present.sum() else condition


def _range(name: str, values: FloatArray, gains: FloatArray) -> Condition | None:
    distinct, places = np.unique(values, return_inverse=True)
    before = np.append(0.0, np.bincount(places, gains).cumsum())
    end = int((before - np.minimum.accumulate(before))[1:].argmax()) + 1
    start = int(before[:end].argmin())
    low = high = None
    if before[start] < -_TOLERANCE:
        low = roundest(
            float(distinct[start]),
            lambda x: (
                x <= distinct[end - 1]
                and before[distinct.searchsorted(x)] <= before[start] + _TOLERANCE
            ),
        )
    if before[-1] < before[end] - _TOLERANCE:
        high = roundest(
            float(distinct[end - 1]),
            lambda x: (
                x >= distinct[start]
                and before[distinct.searchsorted(x, "right")] >= before[end] - _TOLERANCE
            ),
        )
    if low is None and high is None:
        return None
    if end == start + 1:
        low = high = float(distinct[start])
    return Condition(name, low=low, high=high)


def rounded_ends(condition: Condition, values: FloatArray, slack: float) -> Condition:
    """A range in round numbers, each of whose ends has moved past `slack` values at most."""
    ordered = np.sort(values)

    def end(value: float | None, side: Literal["left", "right"]) -> float | None:
        if value is None or condition.low == condition.high:
            return value
        rank = int(ordered.searchsorted(value, side))
        return roundest(value, lambda x: abs(int(ordered.searchsorted(x, side)) - rank) <= slack)

    low, high = end(condition.low, "left"), end(condition.high, "right")
    return Condition(condition.column, low=low, high=high)


def refined(
    pooled: PooledSample, condition: Condition, score: FloatArray, weights: FloatArray
) -> Iterator[Condition]:
    """Better forms of a condition, the best first. Only rows with `weights` count."""
    if all(np.bincount(pooled.side, weights)):
        yield from by_gains(pooled, condition, _gains(pooled, score, weights), weights > 0)


def by_gains(
    pooled: PooledSample, condition: Condition, gains: FloatArray, rows: Mask
) -> Iterator[Condition]:
    """As `refined`, from what each of these rows gains in log likelihood by being inside."""
    at = pooled.names.index(condition.column)
    values = pooled.values[:, at]
    if pooled.rules[at].kind == "text":
        yield _levels(pooled, at, condition, gains)
    elif not condition.missing and (rows := ~np.isnan(values) & rows).any():
        yield from filter(None, [_range(condition.column, values[rows], gains[rows])])
        yield rounded_ends(condition, values[rows], 0.005 * rows.sum())
