"""Tilt weights by exp(βᵀx) until the weighted means of the features match a target's.

Of all weights that come within a tolerance of the means, these are the nearest in KL divergence to
the ones given (entropy balancing). β minimises the convex dual

    log Σ w exp(βᵀ(x - goal)) + Σ tolerance |β| + ridge |β|²/2.

The tolerance keeps many columns from fitting noise. The ridge keeps β finite when the goal is out
of reach, and is lowered only while enough rows still carry weight.
"""

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import ndtr, softmax

from fdiv.contracts import FloatArray, Sampling
from fdiv.tasks.weights.terms import Terms


def effective_size(weights: FloatArray) -> float:
    """Kish's effective sample size: the equally weighted rows that would be as precise."""
    return Sampling(len(weights), weights).effective_rows()


def log_cap(log_weights: FloatArray, share: float = 1.0) -> float:
    """Cap n weights at √n times their mean after capping, which leaves √n effective rows.

    The largest ratios are extrapolated from a handful of rows, and the cap's bias vanishes with n.
    These weights are a random `share` of the n.
    """
    top, root = log_weights.max(), np.sqrt(len(log_weights) * share)
    weights = np.sort(np.exp(np.maximum(log_weights - top, -600.0)))
    capped = np.arange(np.ceil(root)).astype(np.intp)
    # With the k largest capped at c, and the others summing to s, c = (k c + s) / √n.
    caps = weights.cumsum()[-1 - capped] / (root - capped)
    return float(top + np.log(caps.min()))


def noise_tolerance(n_features: int, standard_error: float, allowance: float) -> float:
    """The gap to leave in each mean so that matching noise adds `allowance` to the log variance.

    A gap of z standard errors needs a tilt of (|z| - c)₊ of them, where c is the tolerance.
    """

    def excess(c: float) -> float:
        mean_square = 2 * ((1 + c * c) * ndtr(-c) - c * np.exp(-c * c / 2) / np.sqrt(2 * np.pi))
        return float(n_features * standard_error**2 * mean_square - allowance)

    return 0.0 if excess(0.0) <= 0 else standard_error * float(brentq(excess, 0.0, 10.0))


def calibrate(
    rows: Terms,
    log_weights: FloatArray,
    goal: FloatArray,
    tolerance: FloatArray,
    least_size: float,
) -> FloatArray:
    """The tilt that comes nearest to `goal` with an effective size of at least `least_size`."""
    d = len(goal)

    # β is split into its positive and negative parts, which makes |β| smooth within bounds.
    def dual(parts: FloatArray, ridge: float) -> tuple[float, FloatArray]:
        tilt = parts[:d] - parts[d:]
        value, mean = rows.log_partition(log_weights, tilt)
        value += float(tolerance @ (parts[:d] + parts[d:]) + tilt @ (ridge / 2 * tilt - goal))
        slope = mean - goal + ridge * tilt
        return value, np.concatenate([tolerance + slope, tolerance - slope])

    parts = np.zeros(2 * d)
    for ridge in (10.0, 1.0, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4):
        # Any step of the descent is a usable tilt, and the caller reports the balance it reached.
        trial = minimize(
            dual,
            parts,
            args=(ridge,),
            jac=True,
            method="L-BFGS-B",
            bounds=[(0, None)] * (2 * d),
            options={"maxiter": 100, "maxfun": 200, "gtol": 1e-5, "ftol": 1e-13},
        ).x
        tilt = trial[:d] - trial[d:]
        if effective_size(softmax(rows.tilted(log_weights, tilt))) < least_size:
            break
        parts = trial
        if ridge * np.abs(tilt).max() < 1e-3:  # the gap that the ridge still leaves
            break
    return np.asarray(parts[:d] - parts[d:])
