"""Newton's method for a smooth convex loss, and the losses of a score that is linear in θ.

A loss and its first two derivatives are sums over rows, packed into one array so that they add
across blocks, threads or machines. A quadratic loss needs one such sum; any other takes a few
damped Newton steps.
"""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg

from fdiv.contracts import Divergence, FloatArray, Loss, Stream, WeightedStream, Weights
from fdiv.support.errors import ConvergenceWarning


def row_loss(divergence: Divergence, score: FloatArray, is_numerator: bool) -> Loss:
    return (divergence.numerator_loss if is_numerator else divergence.denominator_loss)(score)


def pack(value: float, gradient: FloatArray, hessian: FloatArray) -> FloatArray:
    """[[Hessian, gradient], [gradientᵀ, value]], as `minimize` takes a loss."""
    packed = np.empty((len(gradient) + 1,) * 2)
    packed[:-1, :-1], packed[-1, -1] = hessian, value
    packed[-1, :-1] = packed[:-1, -1] = gradient
    return packed


def expansion(features: FloatArray, loss: Loss, weight: float = 1.0) -> FloatArray:
    """`weight` times the rows' summed loss, packed with its derivatives as by `pack`."""
    b = features.shape[1]
    packed = np.zeros((b + 1, b + 1))
    # A constant that is broadcast over the rows needs no scan.
    distinct = loss.curvature if any(loss.curvature.strides) else loss.curvature[:1]
    low, high = distinct.min(), distinct.max()
    if high > low:
        rooted = features * np.sqrt(loss.curvature, dtype=features.dtype)[:, None]
        packed[:b, :b] = rooted.T @ rooted
    elif high > 0:
        packed[:b, :b] = features.T @ features
        packed *= high
    if loss.slope.any():
        packed[b, :b] = packed[:b, b] = np.ascontiguousarray(loss.slope, features.dtype) @ features
    packed[b, b] = loss.value.sum()
    packed *= weight
    return packed


def totals(sizes: tuple[int, int], weights: Weights | None) -> tuple[float, float]:
    """What each sample weighs in all."""
    return sizes if weights is None else weights.totals


def stream_totals(stream: Stream) -> tuple[float, float]:
    return stream.totals if isinstance(stream, WeightedStream) else stream.sizes


def weighted(loss: Loss, weights: FloatArray | None) -> Loss:
    return loss if weights is None else Loss(*(part * weights for part in loss))


def mean_expansion(
    divergence: Divergence,
    features: tuple[FloatArray, FloatArray],
    coefficients: FloatArray,
    sizes: tuple[float, float] | None = None,
    weights: Weights | None = None,
) -> FloatArray:
    """`expansion` of the two mean losses, for features that are held in memory.

    `sizes` gives the samples' totals if rows whose features are all 0 have been left out.
    """
    sizes = sizes or totals((len(features[0]), len(features[1])), weights)
    block = partial(_block_expansion, divergence, np.asarray, coefficients, sizes)
    first, second = weights or (None, None)
    return block(features[0], True, first) + block(features[1], False, second)


def _block_expansion(
    divergence: Divergence,
    features: Callable[[FloatArray], FloatArray],
    coefficients: FloatArray,
    sizes: tuple[float, float],
    block: FloatArray,
    is_numerator: bool,
    weights: FloatArray | None = None,
) -> FloatArray:
    values = features(block)
    score = values @ coefficients if coefficients.any() else np.zeros(len(values))
    loss = weighted(row_loss(divergence, score, is_numerator), weights)
    return expansion(values, loss, 1 / sizes[0 if is_numerator else 1])


def stream_expansion(
    divergence: Divergence,
    stream: Stream,
    features: Callable[[FloatArray], FloatArray],
    coefficients: FloatArray,
) -> FloatArray:
    """`expansion` of the two mean losses, making each block's features as it passes."""
    sizes = stream_totals(stream)
    return stream.total(partial(_block_expansion, divergence, features, coefficients, sizes))


def solve(matrix: FloatArray, right: FloatArray) -> FloatArray:
    """Solve a system that is positive definite but for rounding."""
    factor, failed = scipy.linalg.lapack.dpotrf(matrix)
    if failed:
        return np.asarray(scipy.linalg.pinvh(matrix) @ right)
    return np.asarray(scipy.linalg.lapack.dpotrs(factor, right)[0])


def unconstrained_step(hessian: FloatArray, gradient: FloatArray, theta: FloatArray) -> FloatArray:
    return -solve(hessian, gradient)


def minimize(
    expand: Callable[[FloatArray], FloatArray],
    ridge: float | FloatArray,
    start: FloatArray,
    *,
    quadratic: bool = False,
    tolerance: float = 1e-13,  # near rounding, so that gradients by the rows are exact
    step_tolerance: float = 0.0,
    find_step: Callable[[FloatArray, FloatArray, FloatArray], FloatArray] = unconstrained_step,
    update_ridge: Callable[[FloatArray, FloatArray], FloatArray] | None = None,
    max_evaluations: int = 200,
    advice: str | None = "a larger regularization would help",
) -> tuple[FloatArray, FloatArray]:
    """Minimise loss + Σ ridge θ²/2 by damped Newton steps. Returns θ and the penalised Hessian.

    Args:
        expand: From θ to the loss and its derivatives, as `pack` or `expansion` gives them.
        quadratic: Take one whole step.
        tolerance: It ends with the first step that promises to gain less than this, or less than
            this share of an objective above 1.
        step_tolerance: It also ends with a step whose squared length, by the loss's own Hessian,
            is less than this. For a summed log-likelihood that is a χ².
        find_step: From the Hessian, the gradient and θ to a step, which may keep to constraints.
        update_ridge: From θ and the loss's expansion there to the ridges for the next step.
        advice: Ends the warning that `max_evaluations` were not enough. None gives no warning.
    """
    ridges = np.full(start.shape, ridge)
    theta, step, best, length = start, np.zeros_like(start), np.inf, 1.0
    hessian = np.diag(ridges)
    for _ in range(max_evaluations):
        trial = theta + length * step
        packed = expand(trial)
        if not packed[-1, -1] + ridges @ trial**2 / 2 <= best:
            length /= 4
            if length < 1e-12:  # no descent is left within rounding
                return theta, hessian
            continue
        theta, length = trial, min(1.0, 4 * length)
        if update_ridge is not None:
            ridges = update_ridge(theta, packed)
        best = packed[-1, -1] + ridges @ theta**2 / 2
        gradient, hessian = packed[-1, :-1] + ridges * theta, packed[:-1, :-1] + np.diag(ridges)
        step = find_step(hessian, gradient, theta)
        is_short = step_tolerance > 0 and step @ packed[:-1, :-1] @ step < step_tolerance
        if quadratic or is_short or -gradient @ step < tolerance * max(1.0, abs(best)):
            return theta + step, hessian
    if advice is not None:
        message = f"Newton's method did not converge in {max_evaluations} steps; {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return theta, hessian


def left_out(
    divergence: Divergence,
    score: FloatArray,
    leverage: FloatArray,
    is_numerator: bool,
    weight: float | FloatArray,
) -> FloatArray:
    """Each row's score after one Newton step on the objective without that row.

    `leverage` is φᵀ (Hessian)⁻¹ φ, and `weight` is each row's share of the objective, held fixed.
    The step is exact for a quadratic loss.
    """
    loss = row_loss(divergence, score, is_numerator)
    pull = weight * leverage
    return score + loss.slope * pull / np.maximum(1 - loss.curvature * pull, 1e-12)
