"""The four ways of climbing in section 3.3. Each is a direction and a move."""

import attrs
import numpy as np
from numpy.random import Generator

from fdiv.contracts import FloatArray, settings
from fdiv.search import LineSearchOptimizer, Step, geodesic, orthonormalize, tangent


@attrs.frozen(kw_only=True)
class PlainGradient(LineSearchOptimizer):
    """Section 3.3.1: a step along the ordinary gradient, then Gram-Schmidt."""

    def direction(
        self, basis: FloatArray, gradient: FloatArray, previous: Step | None, rng: Generator
    ) -> FloatArray:
        return gradient

    def move(self, basis: FloatArray, direction: FloatArray, step: float) -> FloatArray:
        return orthonormalize(basis + step * direction)


@attrs.frozen(kw_only=True)
class NaturalGradient(LineSearchOptimizer):
    """Section 3.3.2: along the geodesic in the steepest direction."""

    def move(self, basis: FloatArray, direction: FloatArray, step: float) -> FloatArray:
        return geodesic(basis, direction, step)


@attrs.frozen(kw_only=True)
class Givens(LineSearchOptimizer):
    """Section 3.3.3: a rotation in the plane of two random features, steep planes the likelier."""

    max_steps: int = settings.integer(1000)
    retune_every: int = settings.integer(25)

    def direction(
        self, basis: FloatArray, gradient: FloatArray, previous: Step | None, rng: Generator
    ) -> tuple[int, int, float]:
        # The slope in plane (i, j) is entry (i, j) of UᵀT - TᵀU. As T is tangent, the squared
        # length of row i needs no d × d array.
        steep = tangent(basis, gradient)
        by_row = np.sum(basis * (steep @ steep.T @ basis) + steep**2, axis=0)
        i = _draw(by_row, rng)
        slopes = basis[:, i] @ steep - steep[:, i] @ basis
        j = _draw(slopes**2, rng)
        return i, j, float(slopes[j])

    def move(self, basis: FloatArray, direction: tuple[int, int, float], step: float) -> FloatArray:
        i, j, slope = direction
        cos, sin = np.cos(step * slope), np.sin(step * slope)
        moved = basis.copy()
        moved[:, [i, j]] = basis[:, [i, j]] @ np.array([[cos, sin], [-sin, cos]])
        return moved


def _draw(weights: FloatArray, rng: Generator) -> int:
    weights = np.maximum(weights, 0)
    return int(rng.choice(len(weights), p=weights / weights.sum())) if weights.any() else 0


@attrs.frozen(kw_only=True)
class Rotation(NaturalGradient):
    """Section 3.3.4: rotation of the subspace, in Polak-Ribière conjugate directions."""

    def direction(
        self, basis: FloatArray, gradient: FloatArray, previous: Step | None, rng: Generator
    ) -> FloatArray:
        steep = tangent(basis, gradient)
        if previous is None:
            return steep
        before = tangent(previous.basis, previous.gradient)
        beta = float(np.vdot(steep, steep - before) / (np.vdot(before, before) + 1e-300))
        conjugate: FloatArray = steep + max(beta, 0.0) * tangent(basis, previous.direction)
        return conjugate if np.vdot(conjugate, steep) > 0 else steep
