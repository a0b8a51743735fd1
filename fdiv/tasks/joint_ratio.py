"""p(x, y) / p(x) p(y) by any ratio method: the observed pairs against the same rows shuffled."""

import itertools
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray, Paired, PairSampling
from fdiv.fitting.pipeline import fit_arrays
from fdiv.fitting.predictor import Predictor
from fdiv.numerics.ranks import normal_scores
from fdiv.storage.pickles import FillsDefaults
from fdiv.support.errors import InputError, warn_of
from fdiv.support.limits import MIN_ROWS


def ratio_method(method: Method, own: str) -> Estimator | None:
    """The estimator that `method` names, or None for the task's `own` method."""
    return None if isinstance(method, str) and method == own else Estimator.from_config(method)


@attrs.frozen(eq=False, getstate_setstate=False)
class JointRatio(FillsDefaults):
    """`classes` gives the number of labels in each column of y, or 0 for numbers.

    The `recipe` is needed only to save it.
    """

    classes: tuple[int, ...]
    recipe: Estimator | None = attrs.field(default=None, kw_only=True)
    predictor: Predictor

    @classmethod
    def learn(
        cls, recipe: Estimator, data: Paired, classes: tuple[int, ...], seed: int
    ) -> "JointRatio":
        shuffled = data.y[data.sampling.order([seed, 5])]
        sides = [_join(data.x, y, classes) for y in (data.y, shuffled)]
        # A shuffled pair keeps its x, and so its unit.
        fit = fit_arrays(recipe, sides, seed, None, PairSampling(data.sampling, data.sampling))
        warn_of(fit.warnings)
        return cls(classes, fit.predictor, recipe=recipe)

    def paired(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        """The log ratio of each row."""
        return self.predictor.plain_log_ratio(_join(x, y, self.classes))

    def crossed(self, x: NDArray[Any], values: FloatArray) -> FloatArray:
        """The log ratio of each row with each value of y, shape (rows, values)."""
        return np.column_stack([self.paired(x, np.tile(value, (len(x), 1))) for value in values])


def _join(x: NDArray[Any], y: FloatArray, classes: tuple[int, ...]) -> FloatArray:
    columns = (y[:, [j]] == np.arange(k) if k > 2 else y[:, [j]] for j, k in enumerate(classes))
    return np.hstack([x, *columns], dtype=float)


def rows_to_fit(data: Paired, estimator: Estimator, seed: int) -> Paired:
    """At most the method's `max_rows`, in random order."""
    return data.take(data.sampling.pilot(estimator.max_rows, [seed, 0, 0], [seed, 6]))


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


def information_by_method(
    data: Paired, classes: tuple[int, ...], estimator: Estimator, seed: int
) -> tuple[float, float, int, list[str]]:
    """Shannon and squared-loss information, cross-fitted; the number of rows used; and notes."""
    data = rows_to_fit(data, estimator, seed)
    if (n := len(data.y)) < 2 * MIN_ROWS:
        raise InputError(
            f"x has {n} rows, and a ratio method needs {2 * MIN_ROWS} to hold some out; "
            "give more rows, or use method='lsmi'"
        )
    # Increasing maps leave the information as it is, and this one removes heavy tails.
    x, scores = normal_scores(data.x), normal_scores(data.y)
    data = data._replace(x=x, y=np.where(classes, data.y, scores))
    joint, shuffled = [], []
    for train, test in data.sampling.splits(3):
        ratio, held = JointRatio.learn(estimator, data.take(train), classes, seed), data.take(test)
        joint.append(ratio.paired(held.x, held.y))
        shifts = range(1, min(9, len(test)))  # the mean of r² needs more pairs than that of log r
        shuffled += [ratio.paired(held.x, np.roll(held.y, k, axis=0)) for k in shifts]
    own, other = np.concatenate(joint), np.concatenate(shuffled)
    shannon, squared = _bounds(own, other)
    # Checking a ratio's size takes some 20 shuffled pairs that pass for observed ones.
    if shannon < np.log(len(other) / 20) or own.mean() <= shannon:
        return shannon, squared, n, []
    note = (
        f"{n} rows can confirm only {shannon:.3g} nats, so the information is the method's mean "
        "log ratio on held-out rows, which is no lower bound"
    )
    return float(own.mean()), squared, n, [note]
