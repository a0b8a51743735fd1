"""A `StoppedModel` on every fold of its pool: the fits to average, and their held-out scores."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts import Divergence, FloatArray, RatioFit, Rows, Scores, StoppedModel
from fdiv.contracts.stopped import fold_of
from fdiv.parallel import thread_map
from fdiv.registry.checks import checked_fit, checked_scores
from fdiv.rows.pool import Pool


class Ensemble(NamedTuple):
    """`held_out` scores each row of the pilot by the one fit that did not learn from it.

    `held` has the rows of the pool that each fit left out.
    """

    fits: list[RatioFit]
    held_out: Scores
    held: list[Rows]


def fit_ensembles(
    divergence: Divergence, models: Sequence[StoppedModel], pool: Pool, seed: int
) -> list[Ensemble]:
    samples, sampling = pool.samples, pool.sampling
    # With many rows, two fits on halves average to nearly as good a ratio, in a third of the time.
    folds = 4 if sum(samples.sizes) <= 12_000 else 2
    splits = sampling.splits(folds, np.random.default_rng([seed, 13]))
    scored = [Rows(*map(np.flatnonzero, map(np.isin, pool.pilot, held))) for _, held in splits]

    def fitted(job: tuple[StoppedModel, int]) -> tuple[RatioFit, Scores]:
        model, k = job
        fold = attrs.evolve(fold_of(samples, sampling, *splits[k]), indicators=pool.indicators)
        fit = checked_fit(model, model.fit_fold(divergence, fold, seed * len(splits) + k))
        rows = samples.take(Rows(*map(np.take, pool.pilot, scored[k])))
        return fit, checked_scores(model, fit.scores(rows), rows.sizes)

    def in_order(side: int, parts: Sequence[Scores]) -> FloatArray:
        order = np.concatenate([rows[side] for rows in scored]).argsort()
        return np.concatenate([part[side] for part in parts])[order]

    done = iter(thread_map(fitted, [(model, k) for model in models for k in range(len(splits))]))
    found = []
    for _ in models:
        fits, parts = zip(*(next(done) for _ in splits), strict=True)
        scores = Scores(in_order(0, parts), in_order(1, parts))
        found.append(Ensemble(list(fits), scores, [held for _, held in splits]))
    return found
