"""A model that learns step by step, with early stopping on validation rows.

Those rows must follow groups and time, so the core makes the folds. It averages the folds' log
ratios, which is more accurate than one more fit on all the rows, and costs nothing.
"""

from abc import abstractmethod
from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts.divergence import Divergence
from fdiv.contracts.grid import Params
from fdiv.contracts.model import RatioFit, WeightedModel
from fdiv.contracts.pair_sampling import PairSampling
from fdiv.contracts.samples import Rows, Samples, Weights
from fdiv.contracts.sampling import Sampling, unweighted


class Indicators(NamedTuple):
    """Which features are indicators, by their positions. One is on where it is above 0.

    `categories` has those of each column's levels. `gaps` pairs a feature with the indicator
    that its cell was missing. Each of the `ranks` has a value of its own for each level of a column
    with too many for indicators.
    """

    categories: tuple[tuple[int, ...], ...] = ()
    gaps: tuple[tuple[int, int], ...] = ()
    ranks: tuple[int, ...] = ()


@attrs.frozen(eq=False, kw_only=True)
class Fold:
    """The training rows, and the validation rows for early stopping, which are `watched`."""

    train: Samples
    watched: Samples
    weights: Weights | None = None
    watched_weights: Weights | None = None
    indicators: Indicators = attrs.Factory(Indicators)

    def representative(self) -> "Fold":
        """The same fold in rows that need no weights."""
        return Fold(
            train=unweighted(self.train, self.weights),
            watched=unweighted(self.watched, self.watched_weights),
            indicators=self.indicators,
        )


def fold_of(samples: Samples, sampling: PairSampling, train: Rows, held: Rows) -> Fold:
    # Validation rows are scored at every step, and more would stop a model no better.
    few = Rows(*(rows[Sampling(len(rows)).subsample(10_000, 0)] for rows in held))
    training, validation = samples.take(train), samples.take(few)
    return Fold(
        train=training,
        watched=validation,
        weights=sampling.take(train).weights(training),
        watched_weights=sampling.take(few).weights(validation),
    )


def lone_fold(samples: Samples, sampling: PairSampling, seed: int) -> Fold:
    rng = np.random.default_rng([seed, 12])
    return fold_of(samples, sampling, *sampling.splits(5, rng)[0])


@attrs.frozen(kw_only=True)
class StoppedModel(WeightedModel):
    """A model with early stopping. Subclasses give `fit_fold`, and have no grid.

    The core makes folds that follow groups and time, averages their fits, and gives it a pool of a
    large sample. A learner that cannot weigh rows takes `fold.representative()`.
    """

    @abstractmethod
    def fit_fold(self, divergence: Divergence, fold: Fold, seed: int) -> RatioFit:
        """Learn from `fold.train`. Validation rows may decide when to stop, and little else."""

    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> RatioFit:
        """One fit, with a fifth of these rows for validation. They are taken as independent."""
        sampling = PairSampling(*map(Sampling, samples.sizes, weights or (None, None)))
        return self.fit_fold(divergence, lone_fold(samples, sampling, seed), seed)
