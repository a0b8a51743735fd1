"""Linear maps to uncorrelated coordinates."""

import numpy as np

from fdiv.contracts import FloatArray, Samples
from fdiv.numerics.moments import Moments


def covariance(rows: FloatArray) -> FloatArray:
    return np.atleast_2d(np.cov(rows, rowvar=False))


def spectrum(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The eigenvalues, none of which rounding has left below 0, and the axes as columns."""
    variances, axes = np.linalg.eigh(matrix)
    return np.maximum(variances, 0.0), axes


def symmetric_whitening(matrix: FloatArray, ridge: float) -> FloatArray:
    """(C + ridge I)^(-1/2), which keeps each coordinate as near as can be to its own column."""
    variances, axes = spectrum(matrix)
    return np.asarray(axes / np.sqrt(variances + ridge) @ axes.T)


def principal_whitening(matrix: FloatArray, least: float) -> FloatArray:
    """As columns, the scaled axes with at least this share of the top variance; the top is last."""
    variances, axes = np.linalg.eigh(matrix)
    keep = variances > least * variances[-1] + 1e-30
    return np.asarray(axes[:, keep] / np.sqrt(variances[keep]))


def pooled_moments(rows: FloatArray) -> Moments:
    """The principal axes of one sample, which may have more columns than rows."""
    return Moments(Samples(rows[:1], rows[1:]))
