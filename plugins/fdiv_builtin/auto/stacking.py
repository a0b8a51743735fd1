"""Weights for several candidates' held-out log ratios, by the logistic loss.

All gains are in nats of held-out log-likelihood, summed over the rows.
"""

import numpy as np

from fdiv.contracts import Blend, FloatArray
from fdiv.numerics import newton
from fdiv.numerics.bounded import bounded_minimum
from fdiv.numerics.logistic import Labels

_STRETCH = 1.3  # the largest weight
_RIDGE = 0.5  # alike candidates stay solvable


def _bounded_step(hessian: FloatArray, gradient: FloatArray, theta: FloatArray) -> FloatArray:
    """Newton's step for a free offset, then weights that may stretch a candidate only a little."""
    low, high = np.zeros_like(theta), np.full_like(theta, _STRETCH)
    low[0], high[0] = -np.inf, np.inf
    return bounded_minimum(hessian, gradient, theta, low, high) - theta


def fit_blend(log_ratios: FloatArray, labels: Labels) -> tuple[Blend, float]:
    """The likeliest offset and bounded, non-negative weights, and their gain over the constant."""
    terms = np.vstack([np.ones(log_ratios.shape[1]), log_ratios]).T
    ridges = np.append(0.0, np.full(len(log_ratios), _RIDGE))
    theta, _ = newton.minimize(
        lambda theta: newton.expansion(terms, labels.loss(terms @ theta)),
        ridges,
        np.zeros(len(ridges)),
        step_tolerance=1e-3,
        find_step=_bounded_step,
        advice=None,
    )
    loss = labels.row_losses(labels.probability(terms @ theta)).sum() + ridges @ theta**2 / 2
    return Blend(theta[1:], float(theta[0])), float(labels.null_loss - loss)


def calibrate(log_ratios: FloatArray, labels: Labels) -> tuple[list[Blend], FloatArray]:
    """`fit_blend` of each row alone, all at once. Newton's steps from 0 need no damping."""
    offset, scale = np.zeros((2, len(log_ratios)))
    squares = np.square(log_ratios)
    for _ in range(25):
        probability = labels.probability(offset[:, None] + scale[:, None] * log_ratios)
        residuals, curvatures = labels.residuals(probability), labels.curvatures(probability)
        total, pull = curvatures.sum(axis=1), residuals.sum(axis=1)
        mean = np.einsum("ij,ij->i", curvatures, log_ratios) / total
        spread = np.einsum("ij,ij->i", curvatures, squares) - total * mean**2 + _RIDGE
        slope = np.einsum("ij,ij->i", residuals, log_ratios) - mean * pull - _RIDGE * scale
        step = np.clip(scale + slope / spread, 0, _STRETCH) - scale
        offset, scale = offset + pull / total - mean * step, scale + step
        if (spread * step**2 + pull**2 / total).max() < 1e-3:
            break
    probability = labels.probability(offset[:, None] + scale[:, None] * log_ratios)
    loss = labels.row_losses(probability).sum(axis=1) + _RIDGE * scale**2 / 2
    return list(map(Blend, scale[:, None], offset.tolist())), labels.null_loss - loss


def add_complementary(
    weights: FloatArray, log_ratios: FloatArray, labels: Labels, needed: float
) -> tuple[Blend, bool]:
    """Rescale the blend, add by forward selection those that gain `needed`, and say if any did."""
    blend, _ = fit_blend((weights @ log_ratios)[None], labels)
    weights = weights * blend.weights[0]
    added = False
    for _ in range(3):  # each costs a final fit
        current = weights @ log_ratios
        probability = labels.probability(blend.offset + current)
        root = np.sqrt(labels.curvatures(probability))
        known = np.linalg.qr(np.column_stack([root, root * current]))[0]
        new = log_ratios * root
        new -= new @ known @ known.T
        slope = np.maximum(new @ (labels.residuals(probability) / root), 0)
        gains = slope**2 / (2 * np.einsum("ij,ij->i", new, new) + 2)
        if gains.max() < needed:
            break
        blend, _ = fit_blend(np.vstack([current, log_ratios[gains.argmax()]]), labels)
        weights = weights * blend.weights[0]
        weights[gains.argmax()] += blend.weights[1]
        added = True
    return Blend(weights, blend.offset), added
