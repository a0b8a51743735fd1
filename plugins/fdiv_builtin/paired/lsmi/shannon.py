"""Shannon information from a log-linear ratio: log r(x, y) = φ(x)ᵀ A ψ(y) - log Z(x).

y is cut into fine bins, so that Z(x) is a finite sum and A is a multinomial regression. The mean
log ratio is then the information that the model captures. Each row and column of A has a prior
variance, set by MacKay's evidence updates, which switch off the functions that the data do not
support. The training mean is too high by about half the effective number of parameters over n.
"""

from functools import lru_cache
from typing import NamedTuple

import attrs
import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.special import chdtri

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics import newton
from fdiv.numerics.dependence.bases import cosine_basis
from fdiv.numerics.gaussian import blocks, normalize
from fdiv.numerics.ranks import normal_scores

MIN_LOG_RATIO = -10.0  # the least log ratio of a row: about 1 in 20,000, past any pilot's reach
BINS = 96  # each Newton step costs rows × bins; sharper relations are left to a mixture
_CONTRASTS = 30  # with more classes than this, only the predicted contrasts are kept


class TargetBins(NamedTuple):
    """Each row's bin, each bin's share of the rows, and ψ of shape (bins, functions)."""

    codes: IntArray
    shares: FloatArray
    functions: FloatArray


def bin_target(column: FloatArray, is_label: bool, rows: IntArray) -> TargetBins:
    """Labels are their own bins. Numbers get bins of equal width in normal scores.

    The shares of labels are those among the `rows`, which may favour the rare ones.
    """
    values = column
    if not is_label:
        values = normal_scores(column)
        if len(np.unique(column[rows])) > BINS:
            reach = min(3.0, np.abs(values).max())
            values = np.digitize(values, np.linspace(-reach, reach, BINS - 1)).astype(float)
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    shares = counts / len(column)
    if is_label:
        counts = np.maximum(np.bincount(codes[rows], minlength=len(counts)), 1)
        shares = counts / counts.sum()
        contrasts = scipy.linalg.null_space(np.sqrt(shares)[None]) / np.sqrt(shares)[:, None]
        return TargetBins(codes, shares, contrasts)
    middles = np.bincount(codes, column / counts[codes]).astype(float)[:, None]
    # A few distinct values may be codes in no order, so each gets a function.
    # Others get fewer, as the Hessian grows with their square.
    waves = int(np.clip(len(rows) // 20, 2, _CONTRASTS if len(counts) <= _CONTRASTS else 14))
    return TargetBins(
        codes, shares, cosine_basis(middles[codes[rows]], waves, powers=True)(middles)
    )


@attrs.frozen(eq=False)
class LogRatio:
    """`table` is A ψᵀ, of shape (1 + functions of x, bins); its first row is the intercept."""

    table: FloatArray
    shares: FloatArray
    degrees_of_freedom: float = 0.0

    def __call__(self, features: FloatArray, codes: IntArray) -> FloatArray:
        """Each row's log r, and the mean of r² over y at its x; shape (2, rows)."""
        scores = self.table[0] + features @ self.table[1:]
        posterior, log_z = normalize(scores, self.shares)
        own = scores[np.arange(len(codes)), codes] - log_z
        return np.stack([own, np.square(posterior) @ (1 / self.shares)])


def curvature(phi: FloatArray, psi: FloatArray, posterior: FloatArray) -> FloatArray:
    """Σ_i φ_i φ_iᵀ ⊗ cov(ψ | x_i), by one product over the distinct pairs of each side."""
    p, q = phi.shape[1], psi.shape[1]
    (a, b), (k, m) = np.triu_indices(p), np.triu_indices(q)
    packed, pairs = np.zeros((len(a), len(k))), psi[:, k] * psi[:, m]
    for block in blocks(len(phi), 512):  # whose products of pairs stay in the cache
        means, own = (posterior[block] @ psi).T, np.ascontiguousarray(phi[block].T)
        packed += (own[a] * own[b]) @ (posterior[block] @ pairs - (means[k] * means[m]).T)
    rows, columns = np.zeros((p, p), int), np.zeros((q, q), int)
    rows[a, b] = rows[b, a] = np.arange(len(a))
    columns[k, m] = columns[m, k] = np.arange(len(k))
    return np.asarray(packed[rows[:, None, :, None], columns[:, None, :]].reshape(p * q, p * q))


def _likelihood(phi: FloatArray, table: FloatArray, codes: IntArray, shares: FloatArray) -> float:
    scores = phi @ table
    return float(np.sum(scores[np.arange(len(codes)), codes] - normalize(scores, shares)[1]))


def _toward_mode(
    phi: FloatArray,
    psi: FloatArray,
    codes: IntArray,
    shares: FloatArray,
    a: FloatArray,
    prior: FloatArray,
) -> tuple[FloatArray, FloatArray, float]:
    """A likelier A, each entry's effective share of a parameter, and the log likelihood.

    The prior changes next, so a rough solution will do, and its steps share one costly Hessian.
    """
    # In units of the prior's standard deviations, the penalised Hessian is at least the identity.
    root, observed = np.sqrt(prior).ravel(), phi.T @ psi[codes]

    @lru_cache(maxsize=1)
    def evaluate(theta: bytes) -> tuple[float, FloatArray, FloatArray]:
        """The loss, its gradient, and the posterior of the bins."""
        trial = (root * np.frombuffer(theta)).reshape(a.shape)
        posterior, log_z = normalize(phi @ (trial @ psi.T), shares)
        gradient = root * (phi.T @ (posterior @ psi) - observed).ravel()
        return float(log_z.sum() - np.vdot(observed, trial)), gradient, posterior

    start = a.ravel() / root
    _, gradient, posterior = evaluate(start.tobytes())
    hessian = curvature(phi, psi, posterior) * np.outer(root, root)
    hessian[np.diag_indices_from(hessian)] *= 1 + 1e-10
    inverse = scipy.linalg.lapack.dtrtri(np.linalg.cholesky(hessian + np.eye(a.size)), lower=1)[0]
    first_decrement = np.linalg.norm(inverse @ (gradient + start))

    def find_step(_hessian: FloatArray, gradient: FloatArray, _theta: FloatArray) -> FloatArray:
        # The solver does not check its last step, which overshoots if classes are separable.
        white = inverse @ gradient
        is_done = np.linalg.norm(white) < first_decrement * 0.5
        return np.zeros(a.size) if is_done else -(inverse.T @ white)

    theta, _ = newton.minimize(
        lambda theta: newton.pack(*evaluate(theta.tobytes())[:2], hessian),
        1.0,
        start,
        find_step=find_step,
        max_evaluations=12,
        advice=None,
    )
    determined = np.maximum(1 - np.square(inverse).sum(axis=0), 1e-12).reshape(a.shape)
    return (root * theta).reshape(a.shape), determined, -evaluate(theta.tobytes())[0]


def _few_contrasts(
    features: FloatArray, psi: FloatArray, codes: IntArray
) -> tuple[NDArray[np.bool_], FloatArray]:
    """For too many classes: the features that pass a χ² test, and the contrasts they predict."""
    sums = np.zeros((len(psi), features.shape[1]))
    np.add.at(sums, codes, features)
    moments = sums.T @ psi / np.sqrt(len(codes))
    useful = np.square(moments).sum(axis=1) > chdtri(psi.shape[1], 1e-3)
    return useful, psi @ np.linalg.svd(moments[useful], full_matrices=False)[2].T


def _variance_factors(
    a: FloatArray, prior: FloatArray, determined: FloatArray, gain: float
) -> tuple[FloatArray, FloatArray]:
    """MacKay's update, as a factor on the prior variances of each row and each column of A.

    `gain` is the log likelihood less the effective parameters.
    """
    # Parameters that a function must earn to stay: more while few nats are found, as by chance.
    penalty = 0.3 + 2.5 / (1 + (max(gain, 0.0) / 25) ** 2)
    by_row, by_column = (
        np.clip((a**2 / prior).sum(axis) / (determined.sum(axis) + penalty), 0.01, 50.0)
        for axis in (1, 0)
    )
    # Rows and columns share one correction, so each takes about its root.
    return by_row**0.6, by_column**0.6


def fit_log_ratio(
    features: FloatArray, bins: TargetBins, rows: IntArray, row_weight: float
) -> LogRatio:
    """Fit to orthonormal `features` of x at these `rows`, each of which counts `row_weight`."""
    n, codes, psi, n_parameters = len(rows) * row_weight, bins.codes[rows], bins.functions, 0.0
    useful = np.ones(features.shape[1], dtype=bool)
    if psi.shape[1] > _CONTRASTS:
        useful, psi = _few_contrasts(features * np.sqrt(row_weight), psi, codes)
    phi, kept = np.column_stack([np.ones(len(rows)), features]), np.flatnonzero([True, *useful])
    prior = np.outer(1 / (1 + kept), 1 / (1 + np.arange(psi.shape[1])))
    hidden = bins.functions.shape[1] - psi.shape[1]
    a, last, stalled = np.zeros_like(prior), -np.inf, 0
    for _ in range(40 if a[1:].size else 0):
        # Weighing the likelihood down is the same as tightening the prior.
        a, determined, likelihood = _toward_mode(
            phi[:, kept], psi, codes, bins.shares, a, prior * row_weight
        )
        likelihood, n_parameters = likelihood * row_weight, float(determined.sum())
        stalled = stalled + 1 if abs(likelihood - n_parameters / 2 - last) < 0.1 + 2e-4 * n else 0
        if stalled == 2:
            break
        last = likelihood - n_parameters / 2
        by_row, by_column = _variance_factors(a, prior, determined, likelihood - n_parameters)
        prior = np.clip(prior * np.outer(by_row, by_column), 1e-14, 1e6)
        # A function that is worth next to no parameters, and falling, is dropped to save time.
        alive_rows = (determined.sum(axis=1) > 0.05) | (by_row > 1) | (kept == 0)
        alive = (determined.sum(axis=0) > 0.05) | (by_column > 1)
        if alive_rows.all() and alive.all():
            continue
        # A function that tells classes apart without error has no curvature, and so looks idle.
        rest = (a * np.outer(alive_rows, alive)) @ psi.T
        if _likelihood(phi[:, kept], rest, codes, bins.shares) * row_weight < likelihood - 5:
            continue
        kept, psi = kept[alive_rows], psi[:, alive]
        a, prior = a[np.ix_(alive_rows, alive)], prior[np.ix_(alive_rows, alive)]
        if a[1:].size == 0:
            a, n_parameters = np.zeros_like(a), 0.0
            break
    table = np.zeros((phi.shape[1], len(psi)))
    table[kept] = a @ psi.T
    # Choosing a contrast among the classes spends parameters too.
    return LogRatio(table, bins.shares, n_parameters + hidden * min(psi.shape[1], len(kept) - 1))
