"""Logistic regression whose ridges are set by the evidence, one for each group of terms.

Telling the samples apart by maximum likelihood is the efficient way to fit a log ratio, and its
loss is bounded, as the Jensen-Shannon divergence is. The ridges follow MacKay's updates on each
Newton step's quadratic model, so tuning them takes no folds and no extra passes over the rows.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.special import expit

from fdiv.contracts import FloatArray, IntArray, Loss, Weights
from fdiv.numerics import newton


class Labels:
    """Which rows are the numerator's, when the samples are stacked with it first."""

    def __init__(self, sizes: tuple[int, int], weights: Weights | None = None) -> None:
        self.sizes, self.totals = sizes, newton.totals(sizes, weights)
        self.is_numerator: FloatArray = np.repeat([1.0, 0.0], sizes)
        self.prior_log_odds = float(np.log(self.totals[0] / self.totals[1]))
        self._weights = None if weights is None else np.concatenate(weights)

    def _weighted(self, values: FloatArray, rows: IntArray | slice = slice(None)) -> FloatArray:
        return values if self._weights is None else values * self._weights[rows]

    def probability(self, log_ratio: FloatArray) -> FloatArray:
        return np.asarray(expit(log_ratio + self.prior_log_odds))

    def row_losses(
        self, probability: FloatArray, rows: IntArray | slice = slice(None)
    ) -> FloatArray:
        """The weighted negative log-likelihood of each row, or of each of `rows`."""
        missed = np.abs(1 - self.is_numerator[rows] - probability) + 1e-15
        return self._weighted(-np.log(missed), rows)

    def residuals(self, probability: FloatArray) -> FloatArray:
        """Minus the slope of each row's loss."""
        return self._weighted(self.is_numerator - probability)

    def curvatures(self, probability: FloatArray, floor: float = 1e-10) -> FloatArray:
        return self._weighted(probability * (1 - probability) + floor)

    def loss(self, log_ratio: FloatArray) -> Loss:
        """Each row's loss, with its derivatives by the log ratio."""
        probability = self.probability(log_ratio)
        return Loss(
            self.row_losses(probability), -self.residuals(probability), self.curvatures(probability)
        )

    @property
    def null_loss(self) -> float:
        """The summed loss of the constant ratio."""
        return -sum(total * float(np.log(total / sum(self.totals))) for total in self.totals)


class Posterior(NamedTuple):
    coefficients: FloatArray
    ridges: FloatArray
    root: FloatArray  # R, with R Rᵀ the coefficients' covariance
    log_ratio: FloatArray
    gain: float  # in log-likelihood over the constant, less the effective number of parameters


def _inverse_factor(matrix: FloatArray) -> FloatArray:
    """R with R Rᵀ the inverse of a positive definite matrix."""
    factor, failed = scipy.linalg.lapack.dpotrf(matrix)
    if failed:
        values, vectors = np.linalg.eigh(matrix)
        return np.asarray(vectors / np.sqrt(np.maximum(values, 1e-12 * values[-1])))
    return np.asarray(scipy.linalg.lapack.dtrtri(factor)[0])


class _Evidence:
    """MacKay's fixed-point iteration for the groups' ridges. Group 0 is all but free.

    `ridges`, `root` and the degrees of `freedom` belong to the last Newton step.
    """

    root: FloatArray
    freedom: FloatArray

    def __init__(self, groups: IntArray) -> None:
        self._groups, self._sizes = groups, np.bincount(groups)
        self._precision = np.where(self._sizes > 1, 2.0 * self._sizes, 1.0)
        self._precision[0] = 1e-6
        self.ridges: FloatArray = self._precision[groups]

    def update(self, theta: FloatArray, packed: FloatArray) -> FloatArray:
        groups, precision, hessian = self._groups, self._precision, packed[:-1, :-1]
        target = hessian @ theta - packed[-1, :-1]
        for _ in range(3):
            self.ridges = precision[groups]
            root = self.root = _inverse_factor(hessian + np.diag(self.ridges))
            variances = np.bincount(groups, np.einsum("ij,ij->i", root, root))
            self.freedom = self._sizes - precision * variances
            squares = np.bincount(groups, (root @ (target @ root)) ** 2) + 1e-30
            # The extra freedom switches off a group that fits only noise, and the least ridge
            # keeps the fit finite on separable rows.
            precision[1:] = ((self.freedom + 0.15) / squares)[1:].clip(0.02, 1e7)
        return self.ridges

    def step(self, hessian: FloatArray, gradient: FloatArray, theta: FloatArray) -> FloatArray:
        """Newton's step, from the factor that `update` has left."""
        return np.asarray(-self.root @ (gradient @ self.root))


def fit_logistic(
    terms: NDArray[Any], groups: IntArray, labels: Labels, start: FloatArray | None = None
) -> Posterior:
    """Fit `terms`, shape (rows, terms). `start` is a guess at each row's log ratio.

    Terms in single precision take half the time.
    """
    diagonal = np.diag_indices(terms.shape[1])

    def log_ratios(theta: FloatArray) -> FloatArray:
        return np.asarray(terms @ theta.astype(terms.dtype), float)

    def expansion(loss: Loss) -> FloatArray:
        packed = newton.expansion(terms, loss)
        packed[diagonal] *= 1 + 16 * float(np.finfo(terms.dtype).eps)  # positive despite rounding
        return packed

    def expand(theta: FloatArray) -> FloatArray:
        return expansion(labels.loss(log_ratios(theta)))

    evidence, theta = _Evidence(groups), np.zeros(terms.shape[1])
    if start is None:
        # The first steps from a flat start misjudge the terms, and a group once off stays off.
        for _ in range(2):
            theta, _ = newton.minimize(expand, evidence.ridges, theta, quadratic=True)
    else:
        # The loss's quadratic model about the guess, written about θ = 0.
        value, slope, curvature = labels.loss(start)
        model = expansion(Loss(value, slope - curvature * start, curvature))
        evidence.update(theta, model)
        theta = evidence.step(model[:-1, :-1], model[-1, :-1], theta)
    theta, _ = newton.minimize(
        expand,
        evidence.ridges,
        theta,
        step_tolerance=0.3,  # a χ² well within the coefficients' own uncertainty
        find_step=evidence.step,
        update_ridge=evidence.update,
        max_evaluations=25,
        advice=None,  # any step is a usable fit, even if the ridges still move
    )
    log_ratio = log_ratios(theta)
    loss = labels.row_losses(labels.probability(log_ratio)).sum()
    gain = float(labels.null_loss - loss - evidence.freedom.sum())
    return Posterior(theta, evidence.ridges, evidence.root, log_ratio, gain)
