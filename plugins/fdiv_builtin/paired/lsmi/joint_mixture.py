"""A log ratio from a Gaussian mixture of x and y together, over its own two marginals.

A component may be as thin as the rows are, so this ratio has no cap.
"""

from collections.abc import Callable

import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.em import fit_mixture
from fdiv.numerics.ranks import NormalScores
from fdiv.numerics.scales import Scaler
from fdiv.numerics.whitening import covariance, principal_whitening

# From rows, and the positions of those to learn the scale from, to all the rows on that scale.
Scale = Callable[[FloatArray, IntArray], FloatArray]


def standard_scale(rows: FloatArray, train: IntArray) -> FloatArray:
    return Scaler.learn(rows[train], warp=False)(rows)


def rank_scale(rows: FloatArray, train: IntArray) -> FloatArray:
    # Held-out rows get no ranks of their own: equal ranks would look like an exact function.
    return np.column_stack([NormalScores.learn(column[train])(column) for column in rows.T])


def canonical_variates(
    x: FloatArray, y: FloatArray, train: IntArray
) -> tuple[FloatArray, FloatArray]:
    """The pairs of projections that correlate by more than chance; at least one."""
    left, right = (
        (v - v[train].mean(axis=0)) @ principal_whitening(covariance(v[train]), 1e-10)
        for v in (x, y)
    )
    u, correlations, v = np.linalg.svd(left[train].T @ right[train] / len(train), False)
    # The largest that independent columns reach (Wachter 1980).
    a, b = left.shape[1] / len(train), right.shape[1] / len(train)
    count = max(1, np.count_nonzero(correlations > np.sqrt(a * (1 - b)) + np.sqrt(b * (1 - a))))
    return left @ u[:, :count], right @ v[:count].T


def mixture_log_ratio(
    scale: Scale, x: FloatArray, y: FloatArray, train: IntArray, validation: IntArray
) -> FloatArray:
    """That of each row. The columns must have no ties."""
    x, y = scale(x, train), scale(y, train)
    if x.shape[1] + y.shape[1] > 12:  # a wider mixture spends its rows on covariances
        x, y = canonical_variates(x, y, train)
    wide, narrow = (x, y) if x.shape[1] >= y.shape[1] else (y, x)
    rows, d = np.hstack([wide, narrow]), wide.shape[1]
    joint = fit_mixture(rows[train], rows[validation])
    conditional = joint.log_density(rows) - joint.marginal(slice(d)).log_density(wide)
    # A poor conditional density lowers the mean, but a poor marginal would raise it. So the
    # narrower side, which is the easier to fit, also gets a mixture of its own.
    mixtures = joint.marginal(slice(d, None)), fit_mixture(narrow[train], narrow[validation])
    marginals = [mixture.log_density(narrow) for mixture in mixtures]
    return conditional - max(marginals, key=lambda logs: logs[validation].mean())
