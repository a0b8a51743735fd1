"""Jumps in the ratio, as a rule such as "older than 50" makes, which smooth terms would blur.

Every cut along a coordinate gets a score test against the smooth fit. A cut becomes a term only if
it clears a level that the best of so many tests rarely reaches by chance.
"""

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.logistic import Labels, Posterior
from fdiv_builtin.auto.features import Terms


def _best_cut(
    z: FloatArray, weighted: FloatArray, residual: FloatArray, root: FloatArray
) -> tuple[float, float, float]:
    """The χ², place and width of the best step along `z`. `weighted` is curvature times terms."""
    order = np.argsort(z)
    z, n = z[order], len(z)
    # What the fitted terms already explain of a step varies slowly, so a coarse grid gives it.
    size = n // 128 + 1
    starts, whole = np.arange(0, n, size), (n - 1) // size * size
    runs = np.ones(size, weighted.dtype) @ weighted[order[:whole]].reshape(
        whole // size, size, weighted.shape[1]
    )
    below = np.cumsum(np.vstack([runs, weighted[order[whole:]].sum(axis=0)]), axis=0, dtype=float).T
    unexplained = below[0] - np.square(root.T @ below).sum(axis=0)
    variance = np.interp(np.arange(1, n + 1), np.r_[0, starts[1:], n], np.r_[0, unexplained])
    strength = np.cumsum(residual[order]) ** 2 / (np.maximum(variance, 0) + 0.25)
    cuts = np.flatnonzero(np.diff(z) > 1e-12)
    cuts = cuts[(cuts >= 5) & (cuts < n - 6)]  # the χ² needs a few rows on each side
    if not len(cuts):
        return 0.0, 0.0, 1.0
    k = cuts[strength[cuts].argmax()]
    return float(strength[k]), float(z[k] + z[k + 1]) / 2, float(z[k + 3] - z[k - 2]) / 4


def with_jumps(
    features: Terms,
    groups: IntArray,
    rows: FloatArray,
    terms: FloatArray,
    posterior: Posterior,
    labels: Labels,
) -> tuple[Terms, IntArray] | None:
    """The terms with each coordinate's clearest new jump added, or None if there is none."""
    if rows.shape[1] > 8:  # each pair of jumps adds a product term
        return None
    probability = labels.probability(posterior.log_ratio)
    curvatures = labels.curvatures(probability, 0.0).astype(terms.dtype)
    weighted = np.multiply(terms, curvatures[:, None], order="C")
    residual = labels.residuals(probability)
    cuts = [_best_cut(z, weighted, residual, posterior.root) for z in features.coordinates(rows)]
    threshold = 17.0  # a χ² of one degree; p is 4e-5 for a single cut
    new = [(k, place, width) for k, (chi2, place, width) in enumerate(cuts) if chi2 > threshold]
    if not new:
        return None
    jumps = np.vstack([features.jumps, new])
    extended = attrs.evolve(features, jumps=jumps)
    smooth = groups[: len(groups) - features.n_jump_terms]
    return extended, np.r_[smooth, smooth.max() + 1 + np.arange(extended.n_jump_terms)]
