"""Shimodaira's (2000) information criterion, for a linear or logistic fit under covariate shift.

With r the ratio and w the fit's weights it is -2 Σ r log p + 2 tr(J H⁻¹), where
J = Σ r w ∇log p ∇log pᵀ and H = -Σ w ∇² log p, plus the curvature of any penalty. A row's gradient
is its residual times its features, so the trace is a sum of r times a term for each row.

Under a shift the trace rests on a few rows at the edge. A flexible fit passes through those, so
their residuals hide its variance. By default, and in the search, there are three corrections:

- Each row's term is divided by 1 − its leverage.
- The trace moves toward the value that the model itself expects, the more so the fewer rows are
  behind it. The noise in that value is measured about an unweighted fit, since a weighted one may
  run wild off the target.
- A linear model's noise variance is taken on the target, so candidates rank by their squared error
  there.
"""

import numpy as np

from fdiv.contracts import FloatArray, Sampling
from fdiv.numerics.whitening import principal_whitening

_MIN_CURVATURE = 1e-13  # of the largest; a direction with less is one that the fit leaves free
_TINY = 1e-300  # an exact fit has a finite criterion


def _orthonormal(features: FloatArray, weights: FloatArray, penalty: FloatArray) -> FloatArray:
    """Combinations of the features in which a least-squares fit has unit curvature."""
    # Powers of one column are too nearly collinear to be squared before they are orthogonalised.
    stacked = np.vstack([features * np.sqrt(weights)[:, None], np.diag(np.sqrt(penalty))])
    scale = np.linalg.norm(stacked, axis=0) + _TINY
    _, sizes, axes = np.linalg.svd(np.linalg.qr(stacked / scale, mode="r"))
    kept = sizes > _MIN_CURVATURE * sizes[0]
    return np.asarray((axes[kept] / scale).T / sizes[kept])


def _residual_variance(features: FloatArray, outcomes: FloatArray, penalty: FloatArray) -> float:
    """The variance about an unweighted fit. A weighted one may run wild where it has no weight."""
    rows = features @ _orthonormal(features, np.ones(len(features)), penalty)
    spare = max(len(rows) - float(np.square(rows).sum()), 1.0)
    return float(np.square(outcomes - rows @ (outcomes @ rows)).sum() / spare)


def _leverages(
    features: FloatArray,
    residuals: FloatArray,
    variances: FloatArray,
    weights: FloatArray,
    penalty: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Each row's w gᵀH⁻¹g for its gradient g, and the mean of that if the model were right."""
    basis = _orthonormal(features, weights, penalty)
    rows, outputs = features @ basis, range(residuals.shape[1])
    blocks = [[rows.T * (weights * variances[:, a, b]) @ rows for b in outputs] for a in outputs]
    curvature = np.block(blocks) + np.kron(np.eye(len(outputs)), basis.T * penalty @ basis)
    roots = np.split(principal_whitening(curvature, _MIN_CURVATURE), len(outputs))
    observed, expected = np.zeros((2, len(rows)))
    for a in outputs:
        for b in outputs:
            influence = weights * (rows @ (roots[a] @ roots[b].T) * rows).sum(axis=1)
            observed += influence * residuals[:, a] * residuals[:, b]
            expected += influence * variances[:, a, b]
    return observed, expected


def _shrunk_trace(observed: FloatArray, expected: FloatArray, shares: FloatArray) -> float:
    """The trace, moved toward its expected value the fewer the rows whose `shares` make it up.

    Under a shift those are often a handful at the edge, and the fit passes through them, so that
    their residuals hide the very variance that the trace should count. The two count alike
    at 100 effective rows.
    """
    rows = Sampling(len(shares), shares).effective_rows() if shares.any() else 0.0
    return float(np.average([observed.sum(), expected.sum()], weights=[rows, 100]))


def weighted_aic(
    features: FloatArray,
    outcomes: FloatArray,
    fitted: FloatArray,
    ratio: FloatArray,
    weights: FloatArray,
    penalty: FloatArray,
    corrected: bool,
) -> float:
    """The criterion; infinite if the fit has about as many parameters as rows.

    Args:
        features: Shape (rows, coefficients), with any intercept's ones.
        outcomes, fitted: Numbers and their predictions, shape (rows,); or labels as indicators
            and their probabilities, shape (rows, classes).
        ratio, weights: r with mean 1, and w.
        penalty: For each coefficient, the λ of the λβ²/2 that the fit added to its weighted
            half squared error or log loss.
        corrected: Allow for few rows. The correction vanishes as they grow.
    """
    n, residuals = len(features), outcomes - fitted
    if is_linear := fitted.ndim == 1:
        residuals, variances = residuals[:, None], np.ones((n, 1, 1))
    else:
        # Two classes share one set of coefficients, and more have one each.
        free = slice(int(fitted.shape[1] == 2), None)
        residuals, chances = residuals[:, free], fitted[:, free, None]
        variances = chances * (np.eye(chances.shape[1]) - chances.transpose(0, 2, 1))
    observed, expected = _leverages(features, residuals, variances, weights, penalty)
    leverage = expected / (1 if is_linear else fitted.shape[1] - 1)
    if n - leverage.sum() < 1.5:
        return np.inf
    # Left out, a row would move the fit by 1 / (1 - leverage) times what the trace counts.
    counts = ratio / np.maximum(1 - leverage, _MIN_CURVATURE) if corrected else ratio
    squares = np.square(residuals[:, 0])
    trace = float(counts @ observed)
    if corrected:
        noise = (
            _residual_variance(features, outcomes, penalty / weights.mean()) if is_linear else 1.0
        )
        trace = _shrunk_trace(counts * observed, counts * expected * noise, counts * expected)
    if not is_linear:
        return float(2 * trace - 2 * ratio @ np.log((outcomes * fitted).sum(axis=1) + _TINY))
    if corrected:
        # The variance is the target's own, so that fits with different w rank by squared error.
        return float(n * np.log(2 * np.pi * (ratio @ squares + 2 * trace) / n + _TINY) + n + 2)
    variance = np.average(squares, weights=weights) + _TINY
    by_variance = ratio * weights @ np.square(squares / variance - 1) / (2 * weights.sum())
    misfit = ratio @ squares / variance + n * np.log(2 * np.pi * variance)
    return float(misfit + 2 * (trace / variance + by_variance))
