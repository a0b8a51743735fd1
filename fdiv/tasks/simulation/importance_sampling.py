"""Fresh draws where a posterior is, when few of the prior's draws fall there.

That takes the prior's density, which its draws show only if their normal scores are jointly normal:
the columns are then independent or plainly correlated, and none bounds another. Each round draws
from a mixture that is fitted to the last round's weighted draws (Cappé and others 2008).
"""

import itertools
from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from scipy.special import chdtrc, ndtr, softmax

from fdiv.contracts import FloatArray, Sampling
from fdiv.numerics.dequantize import dequantize
from fdiv.numerics.em import GaussianMixture, fit_mixture
from fdiv.numerics.ranks import NormalScores
from fdiv.numerics.whitening import covariance, symmetric_whitening

_FITTED_DRAWS = 1000  # effective draws that a proposal is fitted to; weights are tempered to that


def _effective_size(logs: FloatArray) -> float:
    return Sampling(len(logs), softmax(logs)).effective_rows()


def is_normal(white: FloatArray) -> bool:
    """Whether every pair of columns fills a grid of equal chances evenly, by Pearson's test."""
    bins = 8
    cells = np.minimum(ndtr(white) * bins, bins - 1).astype(np.intp)
    pairs, expected = list(itertools.combinations(cells.T, 2)), len(white) / bins**2
    counts = (np.bincount(a * bins + b, minlength=bins**2) for a, b in pairs)
    chi_square = max((np.square(own - expected).sum() / expected for own in counts), default=0.0)
    return bool(chdtrc(bins**2 - 1, chi_square) * max(len(pairs), 1) > 1e-3)


def has_void(given: FloatArray, synthetic: FloatArray, probes: FloatArray) -> bool:
    """Whether some probe has many `synthetic` rows nearer to it than any of `given`.

    This finds a bound that cuts off only a corner, or that no two columns show. Each probe is also
    moved far out, where its neighbourhood is a half-space.
    """
    min_rows = 20  # so many are there by chance once in 2²⁰
    center, scale = given.mean(axis=0), given.std(axis=0)
    given, synthetic, probes = ((rows - center) / scale for rows in (given, synthetic, probes))
    for block in np.array_split(np.vstack([probes, 100 * probes]), len(probes) // 10):
        radii = cdist(block, given, "sqeuclidean").min(axis=1, keepdims=True)
        if (cdist(block, synthetic, "sqeuclidean") < radii).sum(axis=1).max() >= min_rows:
            return True
    return False


def _from_scores(ordered: FloatArray, scores: FloatArray) -> FloatArray:
    """Each column's quantiles at these normal scores. A column of few values takes only those."""
    columns = []
    for known, levels in zip(ordered.T, ndtr(scores).T, strict=True):
        at = levels * len(known) - 0.5
        is_discrete = 2 * np.count_nonzero(np.diff(known)) < len(known)
        columns.append(np.interp(np.rint(at) if is_discrete else at, np.arange(len(known)), known))
    return np.column_stack(columns)


def _proposal(scores: FloatArray, logs: FloatArray, rng: np.random.Generator) -> GaussianMixture:
    wanted = min(_FITTED_DRAWS, len(logs) / 4)
    if _effective_size(logs) < wanted:
        logs = logs * brentq(lambda power: _effective_size(power * logs) - wanted, 0.0, 1.0)
    # The halves are resampled apart, so that no validation draw is a copy of a fitted one.
    train, validation = (
        scores[at][Sampling(len(at), softmax(logs[at])).resampled(2 * _FITTED_DRAWS, rng)]
        for at in Sampling(len(logs)).divide(2 * len(logs) // 3, rng)
    )
    shares, means, covariances = fit_mixture(train, validation)
    # A wider copy of each component keeps the importance weights bounded.
    return GaussianMixture(
        np.concatenate([0.8 * shares, 0.2 * shares]),
        np.concatenate([means, means]),
        np.concatenate([covariances, 4 * covariances]),
    )


def _narrowest_share(scores: FloatArray, weights: FloatArray) -> float:
    """The share of the prior's draws under the narrowest marginal, which only they give a shape."""
    ranks = ndtr(scores)
    return min(float(np.sqrt(12 * weights @ np.square(ranks - weights @ ranks)).min()), 1.0)


def posterior_draws(
    log_ratio: Callable[[FloatArray], FloatArray], draws: FloatArray, wanted: int, seed: int
) -> tuple[FloatArray, FloatArray, float]:
    """Draws from the prior or made like them, their weights, and their effective number."""
    rng, given = np.random.default_rng([seed, 17]), log_ratio(draws)
    best = resampled = draws, softmax(given), _effective_size(given)
    # Too few of the prior's draws would not show a bound between two columns.
    if best[2] >= wanted or len(draws) < 1000 or not np.ptp(draws, axis=0).all():
        return best
    subsample = draws[Sampling(len(draws)).subsample(100_000, rng)]
    dequantized = dequantize(subsample, rng)
    maps = [NormalScores.learn(column, None) for column in dequantized.T]

    def to_scores(rows: FloatArray) -> FloatArray:
        return np.column_stack([own(v) for v, own in zip(rows.T, maps, strict=True)])

    shape = covariance(prior_scores := to_scores(dequantized))
    if not is_normal(prior_scores @ symmetric_whitening(shape, 1e-12)):
        return best
    prior = GaussianMixture(np.ones(1), np.zeros((1, len(shape))), shape[None])
    scores, logs, ordered = to_scores(dequantize(draws, rng)), given, np.sort(draws, axis=0)
    count = int(np.clip(4 * wanted, 20_000, 200_000))  # about a third of them are effective
    last, most, probes = 0.0, best[2], []
    for _ in range(8):  # each round narrows the draws some twenty times, in volume
        proposal = _proposal(scores, logs, rng)
        scores = proposal.sample(count, rng)
        fresh = _from_scores(ordered, scores)
        probes.append(fresh[Sampling(count).subsample(50, rng)])
        logs = log_ratio(fresh) + prior.log_density(scores) - proposal.log_density(scores)
        weights, reached = softmax(logs), _effective_size(logs)
        if reached > most:
            under = max(len(draws) * _narrowest_share(scores, weights), 1.0)
            best, most = (fresh, weights, min(reached, under)), reached
        if reached >= wanted or min(last, reached) > _FITTED_DRAWS:
            break
        last = reached
    synthetic = _from_scores(ordered, prior.sample(len(subsample), rng))
    return resampled if has_void(subsample, synthetic, np.vstack(probes)) else best
