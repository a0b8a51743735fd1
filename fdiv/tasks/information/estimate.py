"""Information from the paired ratio: a model's own estimate, or bounds from held-out rows."""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np

from fdiv._estimator import Estimator
from fdiv.contracts import (
    LOG_RATIO_FLOOR,
    FloatArray,
    InformationModel,
    IntArray,
    Paired,
    PairedModel,
)
from fdiv.numerics.scales import Scaler
from fdiv.parallel import thread_map
from fdiv.registry.checks import checked_array
from fdiv.support.errors import InputError
from fdiv.support.limits import MIN_ROWS
from fdiv.tasks.joint_ratio import JointRatio, capable, class_counts, rows_to_fit


class Estimate(NamedTuple):
    """Both kinds of information, each column's squared-loss one, and the rows fitted on."""

    shannon: float
    squared: float
    by_column: FloatArray
    n_rows: int
    notes: list[str]


def estimate_information(data: Paired, estimator: Estimator, seed: int) -> Estimate:
    if (model := capable(estimator, InformationModel)) is None:
        return _cross_fitted(data, estimator, seed)
    found = model.information(data, estimator.max_rows, seed)
    shannon, squared, n_rows = checked_array(model, found, (3,), "estimates of information")
    return Estimate(shannon, squared, column_information(data, estimator, seed), int(n_rows), [])


def column_information(data: Paired, estimator: Estimator, seed: int) -> FloatArray:
    """The squared-loss information of each column of x on its own."""
    if (model := capable(estimator, InformationModel)) is None:
        return _cross_fitted(data, estimator, seed).by_column
    found = model.column_information(data, estimator.max_rows, seed)
    return checked_array(model, found, (int(data.sources.max()) + 1,), "columns' information")


def without_heavy_tails(data: Paired, estimator: Estimator) -> Paired:
    """Heavy-tailed columns as normal scores, which leave the information as it is.

    The others keep their shape, which a model may depend on. A paired model scales by itself.
    """
    if not estimator.scale or capable(estimator, PairedModel):
        return data
    x, y = (np.array(side, float) for side in (data.x, data.y))
    for side in (x, y):
        for j, warp in Scaler.learn(side).warps.items():
            side[:, j] = warp(side[:, j])
    return data._replace(x=x, y=np.where(data.labels, data.y, y))


def held_out_ratio(data: Paired, train: IntArray, estimator: Estimator, seed: int) -> JointRatio:
    """The ratio of the `train` rows, which knows every label of the others."""
    if len(train) < MIN_ROWS or data.sampling.take(train).n_units < 2:
        raise InputError(
            f"x has {len(data.y)} rows in {data.sampling.n_units} independent sets, which are too "
            "few for this method to hold some out; give more, or use method='lsmi'"
        )
    return JointRatio.learn(estimator, data.take(train), class_counts(data), seed)


def _bounds(joint: FloatArray, shuffled: FloatArray) -> tuple[float, float]:
    """Lower bounds on both kinds of information, from held-out log ratios.

    A ratio clipped to 0 at one observed pair would ruin the first, so each bound takes the best of
    a few ways to temper the ratio. They include the constant, whose bound is 0.
    """
    shannon = squared = 0.0
    floors, caps, powers = (-28, -8, -4, -2), (1.5, 3, 6, 28), (0.5, 0.75, 1, 1.3, 1.7)
    for low, high, power in itertools.product(floors, caps, powers):
        logs, other = (power * np.clip(side, low, high) for side in (joint, shuffled))
        # One observed pair counts among the shuffled, or missing the large ratios would pay.
        own = np.exp(logs).mean()
        ratios = np.append(np.exp(other), own)
        # Donsker and Varadhan's bound, and Pearson's at the best affine map of the ratio.
        shannon = max(shannon, logs.mean() - np.log(ratios.mean()))
        gap, spread = own - ratios.mean(), ratios.var()
        # Under a higher cap, a single pair would decide the mean of the ratio.
        if high <= 6 and gap > 0 and spread > 1e-12:
            slope = min(gap / spread, 2 / ratios.mean())
            squared = max(squared, slope * gap - slope**2 * spread / 2)
    return float(shannon), float(squared)


def _column_bound(ratio: JointRatio, held: Paired, others: FloatArray, column: int) -> float:
    """The ratio averaged over `others` in every other column is a function of this one and y."""
    x, y, is_own = held.x[:500], held.y[:500], held.sources == column
    rows = np.where(is_own, x, others[:, None]).reshape(-1, x.shape[1])
    shape = len(others), len(x)
    own, *shuffled = (
        np.logaddexp.reduce(
            ratio.paired(rows, np.tile(np.roll(y, k, 0), (len(others), 1))).reshape(shape)
        )
        - np.log(len(others))
        for k in range(min(5, len(x)))
    )
    return _bounds(own, np.concatenate(shuffled))[1] if shuffled else 0.0


def _cross_fitted(data: Paired, estimator: Estimator, seed: int) -> Estimate:
    data = without_heavy_tails(rows_to_fit(data, estimator, seed), estimator)
    if (n := len(data.y)) < 2 * MIN_ROWS:
        raise InputError(
            f"x has {n} rows, and a ratio method needs {2 * MIN_ROWS} to hold some out; "
            "give more rows, or use method='lsmi'"
        )
    joint, shuffled, folds = [], [], []
    for train, test in data.sampling.splits(3):
        ratio, held = held_out_ratio(data, train, estimator, seed), data.take(test)
        joint.append(ratio.paired(held.x, held.y))
        shifts = range(1, min(9, len(test)))  # the mean of r² needs more pairs than that of log r
        shuffled += [ratio.paired(held.x, np.roll(held.y, k, axis=0)) for k in shifts]
        folds.append(partial(_column_bound, ratio, held, data.x[train[:6]]))
    own, other = np.maximum(np.concatenate(joint), LOG_RATIO_FLOOR), np.concatenate(shuffled)
    shannon, squared = _bounds(own, other)
    # No column says more than all of them do.
    by_column = np.full(data.sources.max() + 1, squared)
    if squared and len(by_column) > 1:
        each = thread_map(lambda j: np.mean([bound(j) for bound in folds]), range(len(by_column)))
        by_column = np.minimum(each, squared)
    # Checking a ratio's size takes some 20 shuffled pairs that pass for observed ones.
    if shannon < max(np.log(len(other) / 20), 1e-9) or own.mean() <= shannon:
        return Estimate(shannon, squared, by_column, n, [])
    note = (
        f"{n} rows can confirm only {shannon:.3g} nats, so the information is the method's mean "
        "log ratio on held-out rows, which is no lower bound"
    )
    return Estimate(float(own.mean()), squared, by_column, n, [note])
