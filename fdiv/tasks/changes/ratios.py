"""The method's ratio between two stretches of a series."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np
from scipy.sparse.linalg import lsqr

from fdiv._estimator import Estimator
from fdiv.contracts import FeatureModel, FloatArray, RatioModel, Samples, Sampling
from fdiv.fitting.pipeline import Outcome, fit_arrays
from fdiv.inference.features import FeatureSet
from fdiv.numerics.scales import standardised
from fdiv.registry.recipe import has_candidates
from fdiv.results.dataset import estimates
from fdiv.support.errors import ConfigWarning, FdivWarning, OverlapWarning, PoorFitWarning, warn_of
from fdiv.support.limits import MIN_ROWS

LogRatio = Callable[[FloatArray], FloatArray]


class Learner(NamedTuple):
    """A series as `vectors`, and what fits a log ratio to two sets of them, once flattened."""

    vectors: FloatArray
    fit: Callable[[FloatArray, FloatArray], LogRatio]

    def both_ways(self) -> "Learner":
        def fit(first: FloatArray, second: FloatArray) -> LogRatio:
            return partial(_balanced, self.fit(first, second), self.fit(second, first))

        return Learner(self.vectors, fit)


def _balanced(forth: LogRatio, back: LogRatio, rows: FloatArray) -> FloatArray:
    # Clipped, so that one odd row cannot drag a change.
    return np.asarray((forth(rows).clip(-3.0, 3.0) - back(rows).clip(-3.0, 3.0)) / 2)


def sole_model(estimator: Estimator) -> RatioModel | None:
    """A model's capability serves only if nothing competes with it."""
    return None if has_candidates(estimator) else estimator.model


def flat(vectors: FloatArray) -> FloatArray:
    return vectors.reshape(len(vectors), -1)


def learner_on(estimator: Estimator, vectors: FloatArray, seed: int) -> Learner:
    """Fixed features are computed once, and a fit is then one solve, at the middle ridge."""
    if not isinstance(model := sole_model(estimator), FeatureModel):
        return Learner(vectors, partial(_log_ratio, estimator, seed))
    pooled = flat(vectors[Sampling(len(vectors)).batch(2000, seed)])
    features = FeatureSet([model], pooled, seed).transform(flat(vectors))
    return Learner(standardised(features), partial(_least_squares, float(np.median(model.ridge))))


def _log_ratio(estimator: Estimator, seed: int, *sides: FloatArray) -> LogRatio:
    return _narrowed(estimator, sides, seed).predictor.plain_log_ratio


def _least_squares(ridge: float, *sides: FloatArray) -> LogRatio:
    """A `FeatureModel`'s fit of the labels ±1, which is (r - 1) / (r + 1) for the ratio r."""
    sizes, middle = list(map(len, sides)), np.mean([side.mean(axis=0) for side in sides], axis=0)
    roots = np.repeat(np.sqrt(0.5 / np.array(sizes)), sizes)
    design, labels = np.vstack(sides) - middle, np.repeat([1.0, -1.0], sizes)
    slope = lsqr(roots[:, None] * design, roots * labels, damp=ridge**0.5)[0]
    return lambda rows: 2 * np.arctanh(((rows - middle) @ slope).clip(-0.9, 0.9))


def fitted(
    estimator: Estimator, sides: list[FloatArray], seed: int, *quiet: type[FdivWarning]
) -> Outcome:
    fit = fit_arrays(estimator, sides, seed)
    # Sides that do not overlap are what is being looked for, and most stretches do not differ.
    quiet = (OverlapWarning, PoorFitWarning, *quiet)
    warn_of({text: kind for text, kind in fit.warnings.items() if kind not in quiet})
    return fit


def _narrowed(estimator: Estimator, sides: Sequence[FloatArray], seed: int) -> Outcome:
    """These vectors may have fewer features than the score's, which the settings were meant for."""
    if estimator.n_components:
        sizes = [min(size, sides[0].shape[1]) for size in estimator.n_components]
        estimator = attrs.evolve(estimator, n_components=sizes)
    return fitted(estimator, list(sides), seed, ConfigWarning)


def fit_both_ways(estimator: Estimator, sides: Samples, seed: int) -> tuple[list[Outcome], float]:
    """A model of one ratio takes whatever is new to it for the denominator's, so both are fitted.

    The number is their mean divergence.
    """
    fits = [_narrowed(estimator, each, seed) for each in (sides, sides[::-1])]
    return fits, sum(estimates(fit)["divergence"] for fit in fits) / 2


def fit_sides(
    estimator: Estimator, seed: int, before: FloatArray, after: FloatArray, between: FloatArray
) -> tuple[FloatArray, float]:
    """The log ratio of `before` to `after` at the vectors `between`, and their mean divergence."""
    if min(len(before), len(after)) < MIN_ROWS:
        return np.zeros(len(between)), np.nan
    fits, divergence = fit_both_ways(estimator, Samples(before, after), seed)
    if not len(between):
        return np.zeros(0), divergence
    forth, back = (fit.predictor.plain_log_ratio for fit in fits)
    return _balanced(forth, back, between), divergence
