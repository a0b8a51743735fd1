"""A subspace optimizer: it finds the directions in which two samples differ."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeAlias

import attrs
import numpy as np

from fdiv.contracts import settings
from fdiv.contracts.component import Component
from fdiv.contracts.samples import FloatArray, Samples, Weights
from fdiv.contracts.sampling import unweighted


class Status(enum.StrEnum):
    """How a search ended."""

    DIRECT = "direct"
    CONVERGED = "converged"
    STEP_LIMIT = "step-limit"


@attrs.frozen(eq=False)
class SearchResult:
    """A basis of shape (components, features) with orthonormal rows, and how it was reached.

    `trace` holds the objective after each step; a direct method leaves it empty. The core warns of
    the status `STEP_LIMIT`.
    """

    basis: FloatArray
    status: Status = Status.DIRECT
    trace: Sequence[float] = ()


class Objective(ABC):
    """The function of the basis to maximise, with the model's hyperparameters frozen."""

    @property
    @abstractmethod
    def validation(self) -> float:
        """The cross-validated value at the basis where it was tuned, for comparing starts."""

    @abstractmethod
    def value(self, basis: FloatArray) -> float:
        """The penalised estimate of the divergence in this subspace."""

    @abstractmethod
    def gradient(self, basis: FloatArray) -> FloatArray:
        """The ordinary gradient, shaped as `basis`. It is cheap right after `value` there."""


@attrs.frozen(eq=False, kw_only=True)
class SearchProblem:
    """All that an optimizer sees.

    Attributes:
        samples: Scaled, each of shape (rows, features). Do not write to them.
        n_components: The number of directions to find, from 1 to one less than the features.
        objective_at: Tunes the model at a basis, and gives the `Objective` with that tuning frozen.
            It is the costly call. To use it, make `needs_objective` true.
        weights: What each row is worth, given only to an optimizer that `takes_weights`. The
            objective allows for them itself.
        starts: In the last search, on all the rows, the bases that the folds found for the chosen
            candidates. It is empty in a fold.
    """

    samples: Samples
    n_components: int
    objective_at: Callable[[FloatArray], Objective]
    weights: Weights | None = None
    starts: tuple[FloatArray, ...] = ()

    def representative(self) -> Samples:
        """The rows, repeated or dropped so that they need no weights: for a start, or a guess."""
        return unweighted(self.samples, self.weights)


@attrs.frozen(eq=False)
class Proposal:
    """A search that states its complexity: at least 1, which is that of one plain direction.

    A selector asks more evidence of a more complex candidate. A bare function counts as 1.
    """

    search: Callable[[], SearchResult]
    complexity: float = settings.number(1.0, minimum=1.0)

    def __call__(self) -> SearchResult:
        return self.search()


def complexity_of(search: Callable[[], SearchResult]) -> float:
    return search.complexity if isinstance(search, Proposal) else 1.0


Proposals: TypeAlias = Mapping[str, Callable[[], SearchResult]]


@attrs.frozen(kw_only=True)
class SubspaceOptimizer(Component):
    """Subclasses give `search`."""

    @abstractmethod
    def search(self, problem: SearchProblem, rng: np.random.Generator) -> SearchResult:
        """Find `problem.n_components` directions, drawing any randomness from `rng`."""

    @property
    def needs_objective(self) -> bool:
        """Whether `search` calls `objective_at`, which takes a differentiable model."""
        return False

    @property
    def takes_weights(self) -> bool:
        """Whether `search` and `propose` allow for `problem.weights`."""
        return False

    def dimensions(self, n_features: int) -> Sequence[int]:
        """The dimensions to choose from when the config gives none.

        A 0 adds "no difference", and `n_features` adds the full space.
        """
        return range(1, min(n_features, 3) + 1)

    def propose(
        self, problem: SearchProblem, dimensions: Sequence[int], rng: np.random.Generator
    ) -> Proposals:
        """Named searches for validation to choose among, the simplest first.

        By default there is one for each dimension, which is its complexity. The names must not
        depend on the rows, because each fold proposes afresh. Only those needed get called, so
        give each its own child of `rng`. "none" and "full" are reserved names. Override it to share
        work between dimensions, or to offer several candidates of one dimension.
        """
        return {
            f"m={m}": Proposal(
                partial(self.search, attrs.evolve(problem, n_components=m), child), max(m, 1)
            )
            for m, child in zip(dimensions, rng.spawn(len(dimensions)), strict=True)
        }
