"""A ratio model: something that is fitted to two samples and then scores rows.

A model sees rows that are already scaled and projected, and never the basis. What it can do beyond
the minimum is declared by subclassing the capabilities below, several at once if need be.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts.component import Component
from fdiv.contracts.divergence import Divergence
from fdiv.contracts.grid import Grid, Params
from fdiv.contracts.samples import FloatArray, Samples, Scores, Stream, Weights

State: TypeAlias = Mapping[str, NDArray[Any]]


class RatioFit(ABC):
    """A fitted model. It must be picklable, and safe to call from several threads."""

    __slots__ = ()

    @abstractmethod
    def score(self, rows: FloatArray) -> FloatArray:
        """Finite scores of shape (rows,), on the scale of the divergence it was fitted with."""

    @property
    def penalty(self) -> float:
        """What the fit added to the divergence's mean losses before minimising them."""
        return 0.0

    def scores(self, samples: Samples) -> Scores:
        return Scores(self.score(samples.numerator), self.score(samples.denominator))


@attrs.frozen(kw_only=True)
class RatioModel(Component):
    """Subclasses give `fit`, and `grid` if they have hyperparameters.

    A model that estimates the plain ratio passes its log through `divergence.to_score`, and so
    serves every divergence. One that minimises the divergence's own losses returns its score as it
    is, and reports its `penalty`. Each axis of the grid becomes a dimension of the result.
    """

    def grid(self, samples: Samples) -> Grid:
        """The hyperparameter values to choose from on these samples."""
        return Grid()

    @abstractmethod
    def fit(self, divergence: Divergence, samples: Samples, params: Params, seed: int) -> RatioFit:
        """Fit at one grid point. The same seed on the same rows gives the same fit."""

    def holdout_scores(
        self, divergence: Divergence, train: Samples, test: Samples, grid: Grid, seed: int
    ) -> Scores:
        """Scores of `test`, shape (grid points, rows), from fits on `train`.

        Override it to share work between grid points; the outcome must equal this loop's.
        """
        each = [self.fit(divergence, train, point, seed).scores(test) for point in grid.points()]
        return Scores(*(np.stack(side) for side in zip(*each, strict=True)))

    def refusals(self, divergence: Divergence) -> list[str]:
        """The reasons, if any, why this model cannot be fitted under `divergence`."""
        return []

    def candidate_complexity(self) -> float:
        """As a `Proposal` states it, for when this model competes with subspaces."""
        return 1.0

    @property
    def takes_weights(self) -> bool:
        """Whether it can be given sampling weights, as only a `WeightedModel` can."""
        return False


@attrs.frozen(kw_only=True)
class WeightedModel(RatioModel):
    """A model that weighs its training rows. No weights means equal ones.

    If it has `optimum` or `leave_one_out_scores`, they take `weights` in the same way, and its
    `refit` may be given a `WeightedStream`. The weights are positive, and their sum for a sample is
    the number of independent rows that it is worth.
    """

    @abstractmethod
    def fit(
        self,
        divergence: Divergence,
        samples: Samples,
        params: Params,
        seed: int,
        weights: Weights | None = None,
    ) -> RatioFit:
        """Fit as if each row stood for its weight in rows."""

    def holdout_scores(
        self,
        divergence: Divergence,
        train: Samples,
        test: Samples,
        grid: Grid,
        seed: int,
        weights: Weights | None = None,
    ) -> Scores:
        """The `weights` are those of `train`."""
        if weights is None:
            return super().holdout_scores(divergence, train, test, grid, seed)
        each = [self.fit(divergence, train, at, seed, weights).scores(test) for at in grid.points()]
        return Scores(*(np.stack(side) for side in zip(*each, strict=True)))

    @property
    def takes_weights(self) -> bool:
        """False if a subclass overrides a method in a way that knows nothing of weights."""
        names = ("fit", "holdout_scores", "optimum", "leave_one_out_scores")
        methods = (getattr(self, name) for name in names if hasattr(self, name))
        return all("weights" in inspect.signature(method).parameters for method in methods)


class DifferentiableFit(ABC):
    """The penalised optimum of a model on two samples, as a function of their rows."""

    __slots__ = ()

    @property
    @abstractmethod
    def value(self) -> float:
        """The variational bound on the training rows, less the penalty."""

    @abstractmethod
    def gradient(self) -> Samples:
        """The derivative of `value` by each training row, shaped as the samples.

        The coefficients are optimal, so by the envelope theorem they are held fixed. Rows that
        also serve as centres count in both roles.
        """

    def value_at(self, samples: Samples) -> float | None:
        """`value` on moved rows with the coefficients fixed, if they are only nearly optimal."""
        return None


@attrs.frozen(kw_only=True)
class DifferentiableModel(RatioModel):
    """A model that a gradient-based subspace search can climb.

    Its optimum's `value` equals `divergence.bound(fit.scores(samples)) - fit.penalty`, so `fit`
    must minimise the divergence's own losses. The same seed must make the same random choices, such
    as which rows are centres, however the rows move. The core turns the gradient by the rows into
    the gradient by the basis.
    """

    @abstractmethod
    def optimum(
        self, divergence: Divergence, samples: Samples, params: Params, seed: int
    ) -> DifferentiableFit:
        """What `fit` attains with the same arguments, with its gradient."""

    def for_search(self) -> "DifferentiableModel":
        """The model to search with, which may be a cheaper one than the final fit deserves."""
        return self

    def divergence_for_search(self, divergence: Divergence) -> Divergence:
        """What a search climbs, if the fit does not depend on the divergence that is reported."""
        return divergence


@attrs.frozen(kw_only=True)
class LeaveOneOutModel(RatioModel):
    """A model that can score each row as if it had been left out, without refitting."""

    @abstractmethod
    def leave_one_out_scores(
        self, divergence: Divergence, samples: Samples, grid: Grid, seed: int
    ) -> Scores:
        """Scores of shape (grid points, rows)."""


@attrs.frozen(kw_only=True)
class StreamingModel(RatioModel):
    """A model whose fit needs only sums over rows, so that it scales past memory."""

    @abstractmethod
    def refit(self, divergence: Divergence, stream: Stream, pilot: RatioFit) -> RatioFit:
        """Carry `pilot`, this model's fit on a subsample, over to all the rows.

        Read them only through `stream.total(statistic)`, which sums a picklable
        `statistic(block, is_numerator)`.
        """


@attrs.frozen(kw_only=True)
class StorableModel(RatioModel):
    """A model whose fits can be saved as named numeric arrays."""

    @abstractmethod
    def dump(self, fit: RatioFit) -> State:
        """Everything needed to score rows again. The names must be ASCII identifiers."""

    @abstractmethod
    def restore(self, divergence: Divergence, state: State) -> RatioFit:
        """The inverse of `dump`. It must go on reading what earlier releases wrote."""
