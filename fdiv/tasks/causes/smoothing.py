"""A penalised cubic spline of one variable, whose smoothness the restricted likelihood chooses."""

import numpy as np
import scipy.linalg
from scipy.interpolate import BSpline

from fdiv.contracts import FloatArray
from fdiv.numerics.scales import quantiles

_UNPENALISED = 2  # functions that cost nothing: the constant and the variable itself


def _knots(x: FloatArray) -> FloatArray:
    count = int(np.clip(len(x) // 8, 4, 30))  # ample, since the penalty does the smoothing
    # Two more in the tails, since the outermost intervals are by far the widest.
    inner = np.unique(quantiles(np.sort(x), np.r_[np.linspace(0, 1, count), 0.01, 0.99]))
    inner = inner[np.diff(inner, prepend=-np.inf) > 1e-4]  # or the penalty is ill-conditioned
    return np.pad(np.append(inner[:-1], x.max()), 3, mode="edge")


def _roughness(knots: FloatArray) -> FloatArray:
    """The squared changes of slope between coefficients. It is 0 for a straight line alone."""
    gaps = np.diff(knots[1:-3] + knots[2:-2] + knots[3:-1])
    slopes = np.diff(np.eye(len(gaps) + 1), axis=0) / gaps[:, None]
    # Midway between smoothness in the variable and in its ranks: sparse tails bend less dearly
    # than the ranks would have it, and crowded stretches less than the variable would.
    bends = np.diff(slopes, axis=0) * (gaps[1:] + gaps[:-1])[:, None] ** 0.25
    penalty = bends.T @ bends
    return np.asarray(penalty / np.median(np.diag(penalty)))


class Smoother:
    """Regressions on one standardised variable `x`."""

    def __init__(self, x: FloatArray) -> None:
        knots = _knots(x)
        self._splines: FloatArray = BSpline.design_matrix(x, knots, 3).toarray()
        self._penalty = _roughness(knots)

    def fit(self, target: FloatArray, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each row's fitted value and leverage. The leverages sum to the degrees of freedom."""
        weights = weights / weights.mean()
        gram = self._splines.T @ (self._splines * weights[:, None])
        both = gram + self._penalty
        # In these axes both matrices are diagonal, so every penalty is tried at once.
        eigenvalues, axes = scipy.linalg.eigh(gram, both + np.diag(1e-10 * np.diag(both) + 1e-10))
        eigenvalues, functions = eigenvalues.clip(1e-12, 1), self._splines @ axes
        priors = np.logspace(-7, 6, 40)[:, None] * np.maximum(1 - eigenvalues, 1e-14)
        priors[:, -_UNPENALISED:] = 0
        moments, precisions = functions.T @ (weights * target), eigenvalues + priors
        residual = np.maximum(weights @ target**2 - (moments**2 / precisions).sum(axis=1), 1e-12)
        complexity = np.log(precisions[:, :-_UNPENALISED] / priors[:, :-_UNPENALISED]).sum(axis=1)
        best = precisions[np.argmin((len(target) - _UNPENALISED) * np.log(residual) + complexity)]
        leverage = weights * (np.square(functions) @ (1 / best))
        # A row that is fitted exactly still needs a residual to scale.
        return functions @ (moments / best), leverage.clip(0, 0.95)
