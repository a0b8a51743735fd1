"""The loop of Figure 7: tune the model, climb with it frozen, and repeat, from several starts."""

from abc import abstractmethod

import attrs
from numpy.random import Generator

from fdiv.contracts import settings
from fdiv.contracts.optimizer import (
    Objective,
    SearchProblem,
    SearchResult,
    Status,
    SubspaceOptimizer,
)
from fdiv.contracts.samples import FloatArray
from fdiv.numerics.geometry import orthonormalize, random_basis
from fdiv.numerics.moments import Moments
from fdiv.registry.checks import checked_search


@attrs.define
class Climb:
    """One start's progress. `angle` is the last step's, for an optimizer that goes on from it."""

    basis: FloatArray
    objective: Objective
    trace: list[float] = attrs.field(factory=list)
    steps: int = 0
    angle: float | None = None
    converged: bool = False


@attrs.frozen(kw_only=True)
class ClimbingOptimizer(SubspaceOptimizer):
    """Starts and retuning around any local solver. Subclasses give `climb`.

    The first start comes from the samples' moments and the others are random. Each climbs for one
    round of `retune_every` steps; only the one that then validates best goes on. It stops once a
    round gains less than `tolerance` of the objective.
    """

    starts: int = settings.integer(4)
    max_steps: int = settings.integer(200)
    retune_every: int = settings.integer(8)
    tolerance: float = settings.number(5e-3)

    @abstractmethod
    def climb(
        self, objective: Objective, basis: FloatArray, steps: int, rng: Generator
    ) -> FloatArray:
        """The orthonormal basis that at most `steps` steps uphill from `basis` reach."""

    @property
    def needs_objective(self) -> bool:
        return True

    @property
    def takes_weights(self) -> bool:
        # The objective allows for them, but a subclass's own search may read the rows.
        own, base = type(self), ClimbingOptimizer
        return own.search is base.search and own.propose is base.propose

    def search(self, problem: SearchProblem, rng: Generator) -> SearchResult:
        m, d = problem.n_components, problem.samples.n_features
        bases = [Moments(problem.representative()).directions(m)]
        bases += [random_basis(m, d, rng) for _ in range(self.starts - 1)]
        paths = [Climb(basis, problem.objective_at(basis)) for basis in bases]
        for path in paths:
            self._round(path, problem, rng)
        path = max(paths, key=lambda path: path.objective.validation)
        while not path.converged and path.steps < self.max_steps:
            self._round(path, problem, rng)
        status = Status.CONVERGED if path.converged else Status.STEP_LIMIT
        return SearchResult(path.basis, status, path.trace)

    def _round(self, path: Climb, problem: SearchProblem, rng: Generator) -> None:
        start = path.objective.value(path.basis)
        steps = min(self.retune_every, self.max_steps - path.steps)
        self._advance(path, start, steps, rng)
        # A round cut short by the step limit is held to its share of the tolerance.
        path.converged = (
            path.trace[-1] - start <= self._required_gain(start) * steps / self.retune_every
        )
        path.basis = orthonormalize(path.basis)
        path.objective = problem.objective_at(path.basis)

    def _required_gain(self, value: float) -> float:
        """What a round that begins at this value must gain."""
        return self.tolerance * max(abs(value), 0.01)  # the objective is near 0 at a poor start

    def _advance(self, path: Climb, start: float, steps: int, rng: Generator) -> None:
        m, d = path.basis.shape
        reached = SearchResult(self.climb(path.objective, path.basis.copy(), steps, rng))
        basis = checked_search(self, reached, (m,), d).basis
        if (value := path.objective.value(basis)) > start:
            path.basis = basis
        path.trace.append(max(start, value))
        path.steps += steps
