"""Logistic regression whose ridges are set by the evidence, one for each group of terms.

Telling the samples apart by maximum likelihood is the efficient way to fit a log ratio, and its
loss is bounded, as the Jensen-Shannon divergence is. The ridges follow MacKay's updates on each
Newton step's quadratic model, so tuning them takes no folds and no extra passes over the rows.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg

from fdiv.contracts import FloatArray, IntArray, Weights
from fdiv.numerics import newton

_MAX_STEPS = 25  # a bound; every step is a usable fit
_UPDATES_PER_STEP = 3  # of the ridges, which take no pass over the rows
_MIN_RIDGE, _MAX_RIDGE = 0.02, 1e7  # from finite on separable rows to switched off
# Extra degrees of freedom charged to each group, so that one that fits only noise is switched off.
_PARSIMONY = 0.15
_TOLERANCE = 0.3  # of a step's χ²: well within the coefficients' own uncertainty
# The first steps from a flat start misjudge the terms, and a group once off tends to stay off.
_STEPS_BEFORE_UPDATES = 2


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
        return 0.5 + 0.5 * np.tanh(0.5 * (log_ratio + self.prior_log_odds))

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


def fit_logistic(
    terms: FloatArray, groups: IntArray, labels: Labels, start: FloatArray | None = None
) -> Posterior:
    """Fit `terms`, shape (rows, terms). `start` is a guess at each row's log ratio.

    Every step lowers the penalised loss, so the last is a usable fit even if the ridges still move.
    """
    members = np.bincount(groups)
    precision = np.where(members > 1, 2.0 * members, 1.0)
    precision[0] = 1e-6
    log_ratio = np.zeros(len(terms)) if start is None else start
    theta, rooted = np.zeros(terms.shape[1]), np.empty(terms.shape[::-1])
    probability = labels.probability(log_ratio)
    loss = float(labels.row_losses(probability).sum()) if start is None else np.inf
    for step in range(_MAX_STEPS):
        warming = start is None and step < _STEPS_BEFORE_UPDATES
        weight = labels.curvatures(probability)
        np.multiply(terms.T, np.sqrt(weight), out=rooted)
        hessian = rooted @ rooted.T
        target = terms.T @ (weight * log_ratio + labels.residuals(probability))
        for _ in range(_UPDATES_PER_STEP):
            ridges = precision[groups]
            root = _inverse_factor(hessian + np.diag(ridges))
            proposal = root @ (target @ root)
            freedom = members - precision * np.bincount(groups, np.einsum("ij,ij->i", root, root))
            if warming:
                break
            size = np.bincount(groups, proposal**2) + 1e-30
            precision[1:] = ((freedom + _PARSIMONY) / size)[1:].clip(_MIN_RIDGE, _MAX_RIDGE)

        before, previous = loss + ridges @ theta**2 / 2, log_ratio
        for _ in range(20):
            log_ratio = terms @ proposal
            probability = labels.probability(log_ratio)
            loss = float(labels.row_losses(probability).sum())
            if loss + ridges @ proposal**2 / 2 <= before + 1e-9:
                break
            proposal = (proposal + theta) / 2
        theta = proposal
        if not warming and weight @ (log_ratio - previous) ** 2 < _TOLERANCE:
            break
    return Posterior(theta, ridges, root, log_ratio, labels.null_loss - loss - float(freedom.sum()))
