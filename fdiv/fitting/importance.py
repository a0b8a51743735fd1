"""Which columns a fit relies on, and which differ marginally."""

import numpy as np
from scipy.special import expit

from fdiv.contracts import FloatArray, IntArray, PairSampling, Samples, Sampling
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.predictor import Predictor
from fdiv.numerics.ranks import largest_gap
from fdiv.parallel import thread_map


def marginal_rows(n_features: int) -> int:
    """How many of a sample's rows `marginal_differences` reads at most."""
    # With 2000 rows, chance leaves a distance of about 0.03. A narrow table can afford more.
    return max(2000, 1_000_000 // max(n_features, 1))


def column_measures(outcome: Outcome) -> tuple[FloatArray, FloatArray]:
    """Each column's importance to the ratio, and its marginal difference."""
    encoding, rng = outcome.encoding, np.random.default_rng([outcome.seed, 4])
    columns = np.array(encoding.sources)[outcome.predictor.scaling.active]
    marginal = np.zeros(len(encoding.columns))
    np.maximum.at(marginal, columns, marginal_differences(outcome.pilot, outcome.sampling, rng))
    importance = column_importance(
        outcome.predictor, outcome.pilot, outcome.sampling, columns, marginal, rng
    )
    return importance, marginal


def marginal_differences(
    samples: Samples, sampling: PairSampling, rng: np.random.Generator
) -> FloatArray:
    """Each feature's Kolmogorov-Smirnov distance: the largest gap between its two ECDFs."""
    few = samples.take(
        sampling.thinned(min(marginal_rows(samples.n_features), max(samples.sizes)), rng)
    )
    numerator, denominator = (np.sort(side.T) for side in few)
    return np.array(list(map(largest_gap, numerator, denominator)), float)


def column_importance(
    predictor: Predictor,
    samples: Samples,
    sampling: PairSampling,
    columns: IntArray,
    marginal: FloatArray,
    rng: np.random.Generator,
) -> FloatArray:
    """Permutation importance: each column's share of the squared change in r/(1 + r).

    `columns` gives the column of each feature; `marginal` is by column, as is the answer.
    """
    importance = np.zeros(len(marginal))
    if not predictor.members:
        return importance
    # Few rows, since they are scored again for every column.
    rows = np.concatenate(samples.take(sampling.thinned(200, rng)))
    change = rows[Sampling(len(rows)).order(rng)] - rows
    projections = [member.project(rows) for member in predictor.members]

    def probability(projected: list[FloatArray]) -> FloatArray:
        score = predictor.score_projected(projected, len(rows))
        return np.asarray(expit(predictor.divergence.plain_log_ratio(score)))

    before = probability(projections)

    def squared_change(column: int) -> float:
        features, moved = np.flatnonzero(columns == column), []
        for member, projected in zip(predictor.members, projections, strict=True):
            if member.basis is None:
                moved.append(projected.copy())
                moved[-1][:, features] += change[:, features]
            else:
                moved.append(projected + change[:, features] @ member.basis[:, features].T)
        return float(np.mean((probability(moved) - before) ** 2))

    shuffled = _columns_to_shuffle(predictor, columns, marginal)
    importance[shuffled] = thread_map(squared_change, shuffled)
    total = importance.sum()
    return importance / total if total > 0 else importance


def _columns_to_shuffle(
    predictor: Predictor, columns: IntArray, marginal: FloatArray, most: int = 200
) -> IntArray:
    """All that the fit reads, unless it reads very many directly, which would cost columns²."""
    bases = [member.basis for member in predictor.members if member.basis is not None]
    used = np.unique(columns[np.vstack([np.zeros(len(columns)), *bases]).any(axis=0)])
    if len(bases) == len(predictor.members):
        return used
    most_different = np.argsort(-marginal, kind="stable")[:most]
    if len(used) > most:
        loading = np.bincount(columns, np.square(np.vstack(bases)).sum(axis=0))
        used = np.argsort(-loading, kind="stable")[:most]
    return np.union1d(used, most_different)
