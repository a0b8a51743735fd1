"""Climbing by a direction and a move, with the step's length from a line search."""

from abc import abstractmethod
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.random import Generator

from fdiv.contracts.optimizer import Objective
from fdiv.contracts.samples import FloatArray
from fdiv.numerics.geometry import tangent
from fdiv.search._rounds import Climb, ClimbingOptimizer


class Step(NamedTuple):
    """The previous step, for optimizers with memory: where it began, and which way it went."""

    basis: FloatArray
    gradient: FloatArray
    direction: Any


@attrs.frozen(kw_only=True)
class LineSearchOptimizer(ClimbingOptimizer):
    """Subclasses give `move`, and `direction` unless it is the steepest."""

    def direction(
        self, basis: FloatArray, gradient: FloatArray, previous: Step | None, rng: Generator
    ) -> Any:
        """Which way to go, in whatever form `move` takes. `previous` is None after a retuning."""
        return tangent(basis, gradient)

    @abstractmethod
    def move(self, basis: FloatArray, direction: Any, step: float) -> FloatArray:
        """The orthonormal basis `step` along `direction`; smooth in `step`, and `basis` at 0."""

    def climb(
        self, objective: Objective, basis: FloatArray, steps: int, rng: Generator
    ) -> FloatArray:
        path = Climb(basis, objective)
        self._advance(path, objective.value(basis), steps, rng)
        return path.basis

    def _advance(self, path: Climb, start: float, steps: int, rng: Generator) -> None:
        objective, previous, value, slow = path.objective, None, start, 0
        for _ in range(steps):
            gradient = objective.gradient(path.basis)
            direction = self.direction(path.basis, gradient, previous, rng)
            previous = Step(path.basis, gradient, direction)
            gain = self._line_search(path, value, previous) - value
            value += gain
            path.trace.append(value)
            path.steps += 1
            slow = slow + 1 if gain <= self._required_gain(start) / self.retune_every else 0
            if slow == 2:
                break

    def _line_search(self, path: Climb, value: float, step: Step) -> float:
        """Move `path` by Armijo backtracking, and return the value that it reaches.

        Steps are measured by the angle that they turn through, so a direction's length is free.
        """
        probe = 1e-7 / max(float(np.linalg.norm(step.gradient)), 1e-100)
        velocity = (self.move(step.basis, step.direction, probe) - step.basis) / probe
        speed = float(np.linalg.norm(velocity))
        slope = float(np.vdot(step.gradient, velocity)) / speed if speed > 0 else 0.0
        angle = path.angle or 0.2  # radians
        for _ in range(10 if slope > 0 else 0):
            basis = self.move(step.basis, step.direction, angle / speed)
            gain = path.objective.value(basis) - value
            # The top of the parabola with this slope at 0 and this gain at `angle`.
            shortfall = slope * angle - gain
            top = slope * angle**2 / (2 * shortfall) if shortfall > 0 else np.inf
            if gain >= 1e-4 * slope * angle:
                # A parabola extrapolates poorly, and past half a right angle a slope says little.
                path.basis, path.angle = basis, min(top, 2.5 * angle, 0.8)
                return value + gain
            angle = float(np.clip(top, 0.1 * angle, 0.5 * angle))
        return value
