"""A `StoppedModel` on every fold of its pool: the fits to average, and their held-out scores."""

import threading

import attrs
import numpy as np

from fdiv.contracts import Divergence, RatioFit, Rows, Scores, StoppedModel
from fdiv.contracts.stopped import fold_of
from fdiv.parallel import thread_map
from fdiv.registry.checks import checked_fit, checked_scores
from fdiv.rows.pool import Pool


def fold_rng(seed: int) -> np.random.Generator:
    """It gives an ensemble the outer selector's folds, so that one fit scores each of those."""
    return np.random.default_rng([seed, 3])


class Ensemble:
    """A fold is fitted when it is first needed. `held` has the pool's rows that each leaves out."""

    def __init__(self, divergence: Divergence, model: StoppedModel, pool: Pool, seed: int) -> None:
        self._divergence, self.model, self._pool, self._seed = divergence, model, pool, seed
        # With many rows, two fits on halves give nearly as good a ratio in a third of the time.
        folds = 4 if sum(pool.samples.sizes) <= 12_000 else 2
        self._splits = pool.sampling.splits(folds, fold_rng(seed))
        self.held = [held for _, held in self._splits]
        self._is_scored = [tuple(map(np.isin, pool.pilot, held)) for held in self.held]
        self._scores = Scores(*(np.empty(len(rows)) for rows in pool.pilot))
        self._fits: dict[int, RatioFit] = {}
        self._locks = [threading.Lock() for _ in self.held]

    def _fit(self, k: int) -> RatioFit:
        with self._locks[k]:
            if k not in self._fits:
                model, pool, is_scored = self.model, self._pool, self._is_scored[k]
                fold = fold_of(pool.samples, pool.sampling, *self._splits[k])
                fold = attrs.evolve(fold, indicators=pool.indicators)
                seed = self._seed * len(self.held) + k
                fit = checked_fit(model, model.fit_fold(self._divergence, fold, seed))
                rows = pool.samples.take(Rows(*map(np.compress, is_scored, pool.pilot)))
                found = checked_scores(model, fit.scores(rows), rows.sizes)
                for side, at, own in zip(self._scores, is_scored, found, strict=True):
                    side[at] = own
                self._fits[k] = fit
            return self._fits[k]

    @property
    def is_complete(self) -> bool:
        return len(self._fits) == len(self.held)

    @property
    def fits(self) -> list[RatioFit]:
        return thread_map(self._fit, range(len(self.held)))

    def scores(self, rows: Rows) -> Scores:
        """Of these rows of the pilot, each by the one fit that did not learn from it."""
        is_needed = [any(map(np.any, map(np.take, own, rows))) for own in self._is_scored]
        thread_map(self._fit, np.flatnonzero(is_needed).tolist())
        return Scores(*map(np.take, self._scores, rows))

    @property
    def held_out(self) -> Scores:
        return self.scores(Rows(*(np.arange(len(side)) for side in self._scores)))
