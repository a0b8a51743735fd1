"""The loop of Figure 7: tune the model, climb with it frozen, and repeat, from several starts."""

from abc import abstractmethod
from typing import Any, NamedTuple

import attrs
import numpy as np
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
from fdiv.search._geometry import orthonormalize, random_basis, tangent
from fdiv.search._moments import Moments

_FIRST_ANGLE = 0.2  # radians; later steps take theirs from the last
_MAX_ANGLE = 0.8  # half a right angle, past which the slope says little
_MAX_TRIALS = 10  # each at least halves the step, so the last is a thousandth of the first
_ARMIJO = 1e-4  # the textbook share of the promised gain
_MAX_GROWTH = 2.5  # from one step to the next, since a parabola extrapolates poorly


class Step(NamedTuple):
    """The previous step, for optimizers with memory: where it began, and which way it went."""

    basis: FloatArray
    gradient: FloatArray
    direction: Any


@attrs.define
class _Climb:
    basis: FloatArray
    objective: Objective
    trace: list[float] = attrs.field(factory=list)
    angle: float = _FIRST_ANGLE
    converged: bool = False


@attrs.frozen(kw_only=True)
class LineSearchOptimizer(SubspaceOptimizer):
    """A climbing optimizer. Subclasses give `move`, and `direction` unless it is the steepest.

    The first start comes from the samples' moments and the others are random. Each climbs for one
    round of `retune_every` steps; only the one that then validates best goes on. It stops once a
    round gains less than `tolerance` of the objective.
    """

    starts: int = settings.integer(4)
    max_steps: int = settings.integer(200)
    retune_every: int = settings.integer(8)
    tolerance: float = settings.number(5e-3)

    def direction(
        self, basis: FloatArray, gradient: FloatArray, previous: Step | None, rng: Generator
    ) -> Any:
        """Which way to go, in whatever form `move` takes. `previous` is None after a retuning."""
        return tangent(basis, gradient)

    @abstractmethod
    def move(self, basis: FloatArray, direction: Any, step: float) -> FloatArray:
        """The orthonormal basis `step` along `direction`; smooth in `step`, and `basis` at 0."""

    @property
    def needs_objective(self) -> bool:
        return True

    @property
    def takes_weights(self) -> bool:
        # The objective allows for them, but a subclass's own search may read the rows.
        own, base = type(self), LineSearchOptimizer
        return own.search is base.search and own.propose is base.propose

    def search(self, problem: SearchProblem, rng: Generator) -> SearchResult:
        m, d = problem.n_components, problem.samples.n_features
        bases = [Moments(problem.representative()).directions(m)]
        bases += [random_basis(m, d, rng) for _ in range(self.starts - 1)]
        paths = [_Climb(basis, problem.objective_at(basis)) for basis in bases]
        for path in paths:
            self._round(path, problem, rng)
        path = max(paths, key=lambda path: path.objective.validation)
        while not path.converged and len(path.trace) < self.max_steps:
            self._round(path, problem, rng)
        status = Status.CONVERGED if path.converged else Status.STEP_LIMIT
        return SearchResult(path.basis, status, path.trace)

    def _round(self, path: _Climb, problem: SearchProblem, rng: Generator) -> None:
        objective, previous = path.objective, None
        start = value = objective.value(path.basis)
        enough = self.tolerance * max(abs(start), 1e-2)
        steps = min(self.retune_every, self.max_steps - len(path.trace))
        slow = 0
        for _ in range(steps):
            gradient = objective.gradient(path.basis)
            direction = self.direction(path.basis, gradient, previous, rng)
            previous = Step(path.basis, gradient, direction)
            gain = self._line_search(path, value, previous) - value
            value += gain
            path.trace.append(value)
            slow = slow + 1 if gain <= enough / self.retune_every else 0
            if slow == 2:
                break
        # A round cut short by the step limit is held to its share of the tolerance.
        path.converged = value - start <= enough * steps / self.retune_every
        path.basis = orthonormalize(path.basis)
        path.objective = problem.objective_at(path.basis)

    def _line_search(self, path: _Climb, value: float, step: Step) -> float:
        """Move `path` by Armijo backtracking, and return the value that it reaches.

        Steps are measured by the angle that they turn through, so a direction's length is free.
        """
        probe = 1e-7 / max(float(np.linalg.norm(step.gradient)), 1e-100)
        velocity = (self.move(step.basis, step.direction, probe) - step.basis) / probe
        speed = float(np.linalg.norm(velocity))
        slope = float(np.vdot(step.gradient, velocity)) / speed if speed > 0 else 0.0
        angle = path.angle
        for _ in range(_MAX_TRIALS if slope > 0 else 0):
            basis = self.move(step.basis, step.direction, angle / speed)
            gain = path.objective.value(basis) - value
            # The top of the parabola with this slope at 0 and this gain at `angle`.
            shortfall = slope * angle - gain
            top = slope * angle**2 / (2 * shortfall) if shortfall > 0 else np.inf
            if gain >= _ARMIJO * slope * angle:
                path.basis, path.angle = basis, min(top, _MAX_GROWTH * angle, _MAX_ANGLE)
                return value + gain
            angle = float(np.clip(top, 0.1 * angle, 0.5 * angle))
        return value
