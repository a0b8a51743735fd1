"""Each row's tick on an even clock, so that a season keeps its phase.

It would lose it where rows are absent or repeated, and where the clocks go forward or back.
"""

import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray, IntArray


def ticks_of(values: FloatArray, days: FloatArray, offsets: FloatArray) -> IntArray:
    """For rows in the order of their `days` in UTC, which the local time exceeds by `offsets`.

    What people do follows the local clock, and what the sun does follows UTC. So the ticks move
    with the local clock if that makes the daily pattern clearer. An hour then repeats in autumn.
    """
    even = (ticks for times in (days, days + offsets) if (ticks := _even(times)) is not None)
    ticks, step = next(even, np.arange(len(days))), np.median(np.diff(days))
    if not (0 < step < 0.5 and np.ptp(offsets) > 1e-6):
        return ticks
    shifts, day = np.round((offsets - offsets.min()) / step, 2), round(1 / step)
    # The clocks may move by a part of a step, as by an hour among rows two hours apart.
    local = [ticks + rounded(shifts).astype(np.intp) for rounded in (np.floor, np.ceil)]
    frame = pd.DataFrame(values)
    swings = frame - frame.rolling(day, center=True, min_periods=1).mean()

    def deviance(own: IntArray) -> float:
        left = swings - swings.groupby(own % day).transform("mean")
        return float(left.count() @ np.log(left.var().fillna(0) + 1e-12))

    best = min(filter(_is_nearly_one_to_one, local), key=deviance, default=ticks)
    # A gain of under 6 may be chance, and is too little to pass for a change.
    return best - best.min() if deviance(best) < deviance(ticks) - 6 else ticks


def _even(times: FloatArray) -> IntArray | None:
    """None unless the times lie on an even clock, and skip or repeat few of its ticks."""
    steps = np.diff(times)
    if not (usual := np.quantile(steps, 0.5, method="lower")) > 0:
        return None
    # Months, and days where clocks change, are only about even.
    counts = steps / steps[(steps > 0) & (steps < 1.5 * usual)].mean()
    if np.abs(counts - np.maximum(np.rint(counts), steps != 0)).max() > 0.2:
        return None
    ticks = np.append(0, np.rint(counts).cumsum()).astype(np.intp)
    return ticks if _is_nearly_one_to_one(ticks) else None


def _is_nearly_one_to_one(ticks: IntArray) -> bool:
    """With more skipped, as with weekends, or more repeated, the rows are a clock of their own."""
    return bool(np.ptp(ticks) < 1.15 * len(ticks) and len(np.unique(ticks)) > 0.98 * len(ticks))


def by_tick(values: FloatArray, ticks: IntArray) -> FloatArray:
    """The mean of each tick's rows, or NaN if it has none."""
    return pd.DataFrame(values).groupby(ticks).mean().reindex(range(ticks.max() + 1)).to_numpy()


def first_rows(ticks: IntArray, wanted: IntArray) -> IntArray:
    """Where the clock first reaches each of the `wanted` ticks."""
    return np.searchsorted(np.maximum.accumulate(ticks), wanted)
