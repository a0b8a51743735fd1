"""A model selector: it picks from a grid by scores on rows that the fits did not see.

The same contract serves twice. The inner tuning is over a model's hyperparameters. The outer one is
over candidate subspaces, and there each holdout reruns the whole search.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from fdiv.contracts.component import Component
from fdiv.contracts.divergence import LOG_RATIO_CEILING, LOG_RATIO_FLOOR, Divergence
from fdiv.contracts.grid import Grid
from fdiv.contracts.model import RatioModel
from fdiv.contracts.pair_sampling import PairSampling
from fdiv.contracts.samples import FloatArray, IntArray, Rows, Scores


@attrs.frozen(eq=False, kw_only=True)
class Tuning:
    """All that a selector sees. The callables give scores of shape (grid points, rows).

    Attributes:
        divergence: Its `row_losses(scores)` gives each row's loss.
        grid: The points to choose from. Among subspaces, the simplest come first.
        sizes: The two samples' numbers of rows.
        n_features: Their width.
        holdout: `holdout(train, test)` fits every grid point on the `train` positions, and scores
            the `test` ones. It may be called from several threads.
        leave_one_out: Scores every row as if it were left out. It is None where there is no
            shortcut. To use it, make `needs_leave_one_out` true.
        sampling: Gives the folds, and the mean and standard error of losses, under the groups,
            time and weights. For some of the rows, call its `take(rows)` first.
        other_models: Among candidates, the models of the last ones, each on all the features. A
            `StoppedModel` was stopped on the rows that score it, which flatters it by a few nats.
        complexity: What each candidate has stated, from 1 up. The constant has 1, and the full
            space one more than any subspace. A model's grid points all count as 1.
        partial_holdout: `partial_holdout(train, test, points)` scores only those grid points, so
            that losers can be dropped. It is None where that saves nothing. Blend only points
            that have scored every row.
    """

    divergence: Divergence
    grid: Grid
    sizes: tuple[int, int]
    n_features: int = 1
    holdout: Callable[[Rows, Rows], Scores]
    leave_one_out: Callable[[], Scores] | None = None
    sampling: PairSampling = attrs.Factory(lambda self: PairSampling.independent(self.sizes), True)
    other_models: tuple[RatioModel, ...] = ()
    complexity: FloatArray = attrs.Factory(lambda self: np.ones(self.grid.size), True)
    partial_holdout: Callable[[Rows, Rows, IntArray], Scores] | None = None


@attrs.frozen(eq=False)
class Blend:
    """Several fits as one: its log ratio is `offset` plus the weighted sum of theirs.

    Weights that undo overfitting are too cautious once the fits have also seen rows that the
    search did not. `limit` is the blend to tend to as such rows are added.
    """

    weights: FloatArray
    offset: float = 0.0
    limit: "Blend | None" = None

    def diluted(self, searched_share: float) -> "Blend":
        """The blend for fits of whose rows the search saw only this share."""
        limit, rest = self.limit or self, 1 - searched_share
        weights = self.weights + rest * (limit.weights - self.weights)
        return Blend(weights, self.offset + rest * (limit.offset - self.offset))

    def score(
        self, divergence: Divergence, scores: Sequence[FloatArray] | FloatArray
    ) -> FloatArray:
        """Combine one score array for each weight."""
        total = self.offset + self.weights @ divergence.plain_log_ratio(np.asarray(scores))
        return divergence.to_score(np.clip(total, LOG_RATIO_FLOOR, LOG_RATIO_CEILING))


@attrs.frozen(eq=False, kw_only=True)
class Selection:
    """A selector's answer.

    `loss` has shape (grid points,) and `best` is a position in it. `scores` are the held-out
    scores of the choice, shape (rows,), which the divergence is estimated from. An outer selector
    may give a `blend`, with a weight for each grid point, to be used in place of `best` alone.
    If the scores are not those of every row in order, `rows` says whose they are; each sample
    needs two. With a blend, `best` names the subspace to report.
    """

    loss: FloatArray
    best: int
    scores: Scores
    blend: Blend | None = None
    rows: Rows | None = None


@attrs.frozen(kw_only=True)
class ModelSelector(Component):
    """Subclasses give `select`."""

    @abstractmethod
    def select(self, tuning: Tuning, rng: np.random.Generator) -> Selection:
        """Choose a grid point, drawing any randomness from `rng`."""

    @property
    def needs_leave_one_out(self) -> bool:
        """Whether `select` calls `tuning.leave_one_out`."""
        return False

    @property
    def blends(self) -> bool:
        """Whether `select` may return a blend, which only an outer selector can."""
        return False

    @property
    def takes_groups(self) -> bool:
        """Whether its splits and standard errors come from `tuning.sampling`."""
        return False

    @property
    def takes_weights(self) -> bool:
        """Whether its mean losses come from `tuning.sampling`."""
        return False
