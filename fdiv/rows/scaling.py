"""The scale of two samples' features, which a few gross outliers (`wild` values) must not set."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, Samples, Sampling
from fdiv.numerics.scales import WILD_LIMIT, Scaler, mean_and_deviation, standardised
from fdiv.rows.sources import RowSource
from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)

_TRIM_ONE_IN = 50  # rows at each end; any more are a tail, and no gross errors


def learn_scaling(
    pilot: Samples, sources: Sequence[RowSource], *, scale: bool, weights: FloatArray | None = None
) -> Scaler:
    """Use the mean and standard deviation of the pilot rows of both samples together.

    Where a few wild values make up most of it, the rest set the scale. `sources` holds the rows
    beyond the pilot, if there are any.
    """
    center, spread = mean_and_deviation(np.concatenate(pilot), weights)
    flat = np.flatnonzero(spread == 0)
    n_rows = sum(source.n_rows for source in sources)
    if len(flat) and n_rows > sum(pilot.sizes):
        # A rare value may have missed the pilot.
        squares = sum(
            each.total(lambda x: np.square(x[:, flat] - center[flat]).sum(0)) for each in sources
        )
        spread[flat] = np.sqrt(squares / n_rows)

    active = np.flatnonzero(spread > 0)
    if not scale:
        return Scaler(np.zeros_like(center), np.ones_like(center), active)
    return _made_robust(Scaler(center, np.where(spread > 0, spread, 1.0), active), pilot)


def _robust_moments(values: FloatArray, deviation: float) -> tuple[float, float] | None:
    """The mean and deviation without a few wild values, if those make up most of the variance."""
    values = np.sort(values)
    trim = 1 + len(values) // _TRIM_ONE_IN
    # A fill value counts as one value, in up to a tenth of the cells.
    low, high = values.searchsorted(values[0], "right"), values.searchsorted(values[-1])
    ends = (max(trim, n) if n <= 0.1 * len(values) else trim for n in (low, len(values) - high))
    first, last = values[next(ends)], values[-1 - next(ends)]
    if first == last:  # a column that is nearly all one value
        first, last = (
            values[low] if values[0] < first else first,
            values[high - 1] if values[-1] > last else last,
        )
    if not (reach := last / 2 - first / 2) > 0:
        return None
    with np.errstate(over="ignore"):
        relative = (values / 2 - first / 2) / reach
    is_sparse = values[len(values) // 8] == values[-1 - len(values) // 8]
    # Three ranges of the trimmed values are 14 deviations from the middle of a normal column. A
    # sparse column's rare values may differ far more: a faint pixel is 1, and a bright one 255.
    fence = 300.0 if is_sparse else 3.0
    rest = relative[np.abs(relative - 0.5) <= 0.5 + fence]
    center, scale = first + reach * (2 * rest.mean()), reach * (2 * rest.std())
    # A small inflation hides nothing, and the plain deviation then stands.
    return (center, scale) if 1.5 * scale < deviation else None


def _made_robust(scaling: Scaler, pilot: Samples) -> Scaler:
    """One fill value such as 9999 would otherwise squeeze all the other rows into a point."""
    sides, n = [side for side in pilot if len(side)], sum(pilot.sizes)
    if n < 8:  # there is no bulk to stand out from
        return scaling
    ends = np.array([f(side, axis=0) for side in sides for f in (np.min, np.max)], float)
    # Sorting is spared unless a value is far enough out to hold most of the variance: five
    # deviations, or three if it is in many cells.
    reach = np.abs(ends / 2 - scaling.center / 2).max(axis=0)
    repeats = sum(np.count_nonzero((x == ends.min(0)) | (x == ends.max(0)), axis=0) for x in sides)
    far = np.where(repeats > n / _TRIM_ONE_IN + 2, 1.4, min(2.5, 0.3 * np.sqrt(n)))
    suspects = np.flatnonzero(reach > far * scaling.scale)
    center, scale, wild = scaling.center.copy(), scaling.scale.copy(), []
    for feature in suspects:
        values = np.concatenate([side[:, feature] for side in sides], dtype=float)
        if rest := _robust_moments(values, scale[feature]):
            center[feature], scale[feature] = rest
            wild += [feature] * int(reach[feature] > WILD_LIMIT / 2 * scale[feature])
    return Scaler(center, scale, scaling.active, np.array(wild, dtype=np.intp))


def winsorized(rows: NDArray[Any]) -> NDArray[Any]:
    """`rows` in their own units, with each wild value pulled in to `WILD_LIMIT` deviations."""
    some = np.asarray(rows[Sampling(len(rows)).subsample(4_000_000 // rows.shape[1], 0)], float)
    scaling = learn_scaling(Samples(some, some[:0]), (), scale=True)
    if not len(wild := scaling.wild):
        return rows
    rows, reach = rows.astype(float), WILD_LIMIT * scaling.scale[wild]
    rows[:, wild] = rows[:, wild].clip(scaling.center[wild] - reach, scaling.center[wild] + reach)
    return rows


def pooled_scaling(pilot: Samples, sources: tuple[RowSource, RowSource]) -> Scaler:
    """Scale by the standard deviation of all the rows of both samples together.

    Wild values do not set it, even those that the pilot missed.
    """
    rough = learn_scaling(pilot, sources, scale=True)

    def powers(block: NDArray[Any]) -> FloatArray:
        scaled = rough(block)
        both = scaled, scaled.clip(-WILD_LIMIT, WILD_LIMIT)
        return np.array([[own.sum(axis=0) for own in both], [(x * x).sum(axis=0) for x in both]])

    total = sources[0].total(powers) + sources[1].total(powers)
    mean, square = total / (sources[0].n_rows + sources[1].n_rows)
    deviation, tamed = np.sqrt(square - mean**2)
    # A rare flag lies many deviations out, and is not wild.
    missed = [
        feature
        for feature in rough.active[deviation > 1.1 * tamed]
        if len(np.unique(np.concatenate([side[:, feature] for side in pilot]))) > 2
    ]
    scale, wild = rough.scale.copy(), np.union1d(rough.wild, missed).astype(np.intp)
    scale[rough.active] *= deviation
    scale[wild] = rough.scale[wild]
    return attrs.evolve(rough, scale=scale, wild=wild)


def scaled_series(values: FloatArray) -> FloatArray:
    """Each channel less its median, over its deviation without wild cells. Gaps stay NaN."""
    values = values.copy()
    for channel in values.T:
        if (seen := ~np.isnan(channel)).any():
            scaled = standardised(winsorized(channel[seen, None])[:, 0])
            channel[seen] = scaled - np.median(scaled)
    return values
