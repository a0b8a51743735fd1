"""p(x, y) / p(x) p(y) by any ratio method: the observed pairs against the same rows shuffled."""

import itertools
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtri
from scipy.stats import rankdata

from fdiv._errors import InputError
from fdiv._estimator import Estimator, Method
from fdiv._fitted import Fitted
from fdiv._limits import MIN_ROWS
from fdiv._sources import pilot_rows
from fdiv.contracts import FloatArray, IntArray
from fdiv.tasks._pair import plain_log_ratio
from fdiv.tasks._paired_rows import PairedRows

_SHUFFLES = 8
_FOLDS = 3


def ratio_method(method: Method, own: str) -> Estimator | None:
    """The estimator that `method` names, or None for the task's `own` method."""
    return None if isinstance(method, str) and method == own else Estimator.from_config(method)


@attrs.frozen(eq=False)
class JointRatio:
    """`classes` gives the number of labels in each column of y, or 0 for numbers."""

    classes: tuple[int, ...]
    fit: Fitted

    @classmethod
    def learn(
        cls, estimator: Estimator, x: FloatArray, y: FloatArray, classes: tuple[int, ...], seed: int
    ) -> "JointRatio":
        shuffled = np.random.default_rng([seed, 5]).permutation(y)
        return cls(
            classes, estimator.fit(_join(x, y, classes), _join(x, shuffled, classes), seed=seed)
        )

    def paired(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        """The log ratio of each row."""
        return plain_log_ratio(self.fit, _join(x, y, self.classes))

    def crossed(self, x: NDArray[Any], values: FloatArray) -> FloatArray:
        """The log ratio of each row with each value of y, shape (rows, values)."""
        return np.column_stack([self.paired(x, np.tile(value, (len(x), 1))) for value in values])


def _join(x: NDArray[Any], y: FloatArray, classes: tuple[int, ...]) -> FloatArray:
    parts = (y[:, [j]] == np.arange(k) if k > 2 else y[:, [j]] for j, k in enumerate(classes))
    return np.hstack([x, *parts], dtype=float)


def class_counts(data: PairedRows) -> tuple[int, ...]:
    return tuple(0 if levels is None else len(levels) for levels in data.target.levels)


def rows_to_fit(data: PairedRows, estimator: Estimator, seed: int) -> IntArray:
    """At most the method's `max_rows`, in random order."""
    rows = pilot_rows(len(data.y), estimator.max_rows, seed, 0)
    return np.random.default_rng([seed, 6]).permutation(rows)


def _bounds(joint: FloatArray, shuffled: FloatArray) -> tuple[float, float]:
    """Lower bounds on both kinds of information, from held-out log ratios.

    A ratio clipped to 0 at one observed pair would ruin the first, so each bound takes the best of
    a few ways to temper the ratio. They include the constant, whose bound is 0.
    """
    shannon = squared = 0.0
    for low, high, power in itertools.product((-8, -4, -2), (1.5, 3, 6), (0.5, 0.75, 1, 1.3, 1.7)):
        own, other = (power * np.clip(side, low, high) for side in (joint, shuffled))
        # Donsker and Varadhan's bound, and Pearson's at the best affine map of the ratio.
        shannon = max(shannon, own.mean() - logsumexp(other) + np.log(len(other)))
        gap, spread = np.exp(own).mean() - np.exp(other).mean(), np.exp(other).var()
        if gap > 0 and spread > 1e-12:
            slope = min(gap / spread, 2 / np.exp(other).mean())
            squared = max(squared, slope * gap - slope**2 * spread / 2)
    return float(shannon), float(squared)


def information_by_method(
    data: PairedRows, estimator: Estimator, seed: int
) -> tuple[float, float, int]:
    """Shannon and squared-loss information, cross-fitted, and the number of rows used."""
    rows, classes = rows_to_fit(data, estimator, seed), class_counts(data)
    if len(rows) < 2 * MIN_ROWS:
        raise InputError(
            f"x has {len(rows)} rows, and a ratio method needs {2 * MIN_ROWS} to hold some out; "
            "give more rows, or use method='lsmi'"
        )
    # Increasing maps leave the information as it is, and this one removes heavy tails.
    x, scores = (ndtri(rankdata(v[rows], axis=0) / (len(rows) + 1)) for v in (data.x, data.y))
    y = np.where(classes, data.y[rows], scores)
    joint, shuffled = [], []
    for fold in range(_FOLDS):
        held = np.arange(len(rows)) % _FOLDS == fold
        ratio = JointRatio.learn(estimator, x[~held], y[~held], classes, seed)
        joint.append(ratio.paired(x[held], y[held]))
        shifts = range(1, min(_SHUFFLES + 1, held.sum()))
        shuffled += [ratio.paired(x[held], np.roll(y[held], k, axis=0)) for k in shifts]
    return *_bounds(np.concatenate(joint), np.concatenate(shuffled)), len(rows)
