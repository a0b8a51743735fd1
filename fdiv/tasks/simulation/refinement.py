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
from fdiv.numerics.ranks import NormalScores
from fdiv.numerics.whitening import covariance, symmetric_whitening
from fdiv.tasks.information.joint_mixture import NormalMixture, grown
from fdiv.tasks.information.rivals import untied

_LEAST_DRAWS = 1000  # of the prior; fewer would not show a bound between two columns
_READ_DRAWS = 100_000  # of them show its shape closely enough, and they are sorted
_BINS, _CHANCE = 8, 1e-3  # a side, in the test of each pair; and that of a false alarm in any
_PROBES, _VOID = 50, 20  # a round's; so many rows in a void are there by chance once in 2²⁰
_FAR = 100.0  # times a probe's distance from the middle, which is well past any draw
_ROUNDS = 8  # each narrows the draws some twenty times, in volume
_FOLLOWED = 1000  # effective draws that a mixture is fitted to; the weights are flattened to that
_PER_WANTED, _ROUND_DRAWS = 4, (20_000, 200_000)  # about a third of a round's draws count
_WIDE_SHARE, _WIDER = 0.2, 4.0  # of the draws, and times the variance: tails keep weights bounded


def _effective(logs: FloatArray) -> float:
    return Sampling(len(logs), softmax(logs)).effective_rows()


def is_normal(white: FloatArray) -> bool:
    """Whether every pair of columns fills a grid of equal chances evenly, by Pearson's test."""
    cells = np.minimum(ndtr(white) * _BINS, _BINS - 1).astype(np.intp)
    pairs, due = list(itertools.combinations(cells.T, 2)), len(white) / _BINS**2
    counts = (np.bincount(a * _BINS + b, minlength=_BINS**2) for a, b in pairs)
    misfit = max((np.square(own - due).sum() / due for own in counts), default=0.0)
    return bool(chdtrc(_BINS**2 - 1, misfit) * max(len(pairs), 1) > _CHANCE)


def has_void(given: FloatArray, like: FloatArray, probes: FloatArray) -> bool:
    """Whether some probe has many rows of `like` nearer to it than any of `given`.

    This finds a bound that cuts off only a corner, or that no two columns show. Each probe is also
    moved far out, where its neighbourhood is a half-space.
    """
    center, scale = given.mean(axis=0), given.std(axis=0)
    given, like, probes = ((rows - center) / scale for rows in (given, like, probes))
    for block in np.array_split(np.vstack([probes, _FAR * probes]), len(probes) // 10):
        radii = cdist(block, given, "sqeuclidean").min(axis=1, keepdims=True)
        if (cdist(block, like, "sqeuclidean") < radii).sum(axis=1).max() >= _VOID:
            return True
    return False


def _values(ordered: FloatArray, scores: FloatArray) -> FloatArray:
    """Each column's quantiles at these normal scores. A column of few values takes only those."""
    columns = []
    for known, levels in zip(ordered.T, ndtr(scores).T, strict=True):
        at = levels * len(known) - 0.5
        is_discrete = 2 * np.count_nonzero(np.diff(known)) < len(known)
        columns.append(np.interp(np.rint(at) if is_discrete else at, np.arange(len(known)), known))
    return np.column_stack(columns)


def _proposal(scores: FloatArray, logs: FloatArray, rng: np.random.Generator) -> NormalMixture:
    wanted = min(_FOLLOWED, len(logs) / 4)
    if _effective(logs) < wanted:
        logs = logs * brentq(lambda power: _effective(power * logs) - wanted, 0.0, 1.0)
    # The halves are resampled apart, so that no watched draw is a copy of a fitted one.
    train, watched = (
        scores[at][Sampling(len(at), softmax(logs[at])).resampled(2 * _FOLLOWED, rng)]
        for at in Sampling(len(logs)).divide(2 * len(logs) // 3, rng)
    )
    shares, means, covariances = grown(train, watched)
    return NormalMixture(
        np.concatenate([(1 - _WIDE_SHARE) * shares, _WIDE_SHARE * shares]),
        np.concatenate([means, means]),
        np.concatenate([covariances, _WIDER * covariances]),
    )


def _narrowest(scores: FloatArray, weights: FloatArray) -> float:
    """The share of the prior's draws under the narrowest margin, which only they give a shape."""
    ranks = ndtr(scores)
    return min(float(np.sqrt(12 * weights @ np.square(ranks - weights @ ranks)).min()), 1.0)


def refined_draws(
    log_ratio: Callable[[FloatArray], FloatArray], draws: FloatArray, wanted: int, seed: int
) -> tuple[FloatArray, FloatArray, float]:
    """Draws from the prior or made like them, their weights, and their effective number."""
    rng, given = np.random.default_rng([seed, 17]), log_ratio(draws)
    best = resampled = draws, softmax(given), _effective(given)
    if best[2] >= wanted or len(draws) < _LEAST_DRAWS or not np.ptp(draws, axis=0).all():
        return best
    read = untied(some := draws[Sampling(len(draws)).subsample(_READ_DRAWS, rng)], rng)
    maps = [NormalScores.learn(column, None) for column in read.T]

    def scored(rows: FloatArray) -> FloatArray:
        return np.column_stack([own(v) for v, own in zip(rows.T, maps, strict=True)])

    shape = covariance(plain := scored(read))
    if not is_normal(plain @ symmetric_whitening(shape, 1e-12)):
        return best
    prior = NormalMixture(np.ones(1), np.zeros((1, len(shape))), shape[None])
    scores, logs, ordered = scored(untied(draws, rng)), given, np.sort(draws, axis=0)
    count, last, most = int(np.clip(_PER_WANTED * wanted, *_ROUND_DRAWS)), 0.0, best[2]
    probes = []
    for _ in range(_ROUNDS):
        proposal = _proposal(scores, logs, rng)
        scores = proposal.draw(count, rng)
        fresh = _values(ordered, scores)
        probes.append(fresh[Sampling(count).subsample(_PROBES, rng)])
        logs = log_ratio(fresh) + prior.explain(scores)[1] - proposal.explain(scores)[1]
        weights, reached = softmax(logs), _effective(logs)
        if reached > most:
            under = max(len(draws) * _narrowest(scores, weights), 1.0)
            best, most = (fresh, weights, min(reached, under)), reached
        if reached >= wanted or min(last, reached) > _FOLLOWED:
            break
        last = reached
    like = _values(ordered, prior.draw(len(some), rng))
    return resampled if has_void(some, like, np.vstack(probes)) else best
