"""An fdiv plugin: subspace search by Cayley-transform steps (Wen and Yin 2013).

For a basis U and a direction G, the matrix A = UᵀG - GᵀU is skew, so its Cayley transform
(I - tA/2)⁻¹ (I + tA/2) is a rotation, and rotating U keeps its rows orthonormal.
"""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
from scipy.special import ndtr

import fdiv
from fdiv.contracts import FloatArray
from fdiv.search import LineSearchOptimizer, random_basis


@attrs.frozen(kw_only=True)
class Cayley(LineSearchOptimizer):
    """Steepest ascent along the Cayley curve. The base class finds the starts and step sizes."""

    def move(self, basis: FloatArray, direction: FloatArray, step: float) -> FloatArray:
        # tA = LᵀR has rank 2m, so by Woodbury the d × d inverse becomes a 2m × 2m solve:
        # U (I - tA/2)⁻¹ (I + tA/2) = U + U Lᵀ (I - R Lᵀ/2)⁻¹ R.
        left = np.vstack([basis, step * direction])
        right = np.vstack([step * direction, -basis])
        small = np.eye(len(left)) - right @ left.T / 2
        return np.asarray(basis + basis @ left.T @ np.linalg.solve(small, right))


@attrs.frozen(eq=False)
class Skew:
    """A problem: along one direction the numerator is skew-normal, so the ratio is 2 Φ(3u)."""

    basis: FloatArray
    numerator: FloatArray
    denominator: FloatArray

    def ratio(self, x: FloatArray) -> FloatArray:
        return np.asarray(2 * ndtr(3 * x @ self.basis[0]))


def skew(*, n_features: int, n_rows: int | tuple[int, int], seed: int) -> Skew:
    rng = np.random.default_rng(seed)
    basis = random_basis(1, n_features, rng)
    first, second = (rng.standard_normal((n, n_features)) for n in np.broadcast_to(n_rows, 2))
    # A row is kept with the chance Φ(3u), and is otherwise mirrored.
    first[rng.standard_normal(len(first)) > 3 * first @ basis[0]] *= -1
    return Skew(basis, first, second)


@fdiv.hookimpl
def fdiv_problems() -> dict[str, Callable[..., Any]]:
    return {"skew": skew}


@fdiv.hookimpl
def fdiv_subspace_optimizers() -> dict[str, type]:
    return {"cayley": Cayley}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    return {
        "d3-cayley": {"preset": "d3-lhss", "optimizer": "cayley"},
        "auto-cayley": {"preset": "auto", "optimizer": {"extra": ["cayley"]}},
    }
