"""An fdiv plugin: subspace search by Cayley-transform steps (Wen and Yin 2013).

For a basis U and a direction G, the matrix A = UᵀG - GᵀU is skew, so its Cayley transform
(I - tA/2)⁻¹ (I + tA/2) is a rotation, and rotating U keeps its rows orthonormal.
"""

from typing import Any

import attrs
import numpy as np

import fdiv
from fdiv.contracts import FloatArray
from fdiv.search import LineSearchOptimizer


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


@fdiv.hookimpl
def fdiv_subspace_optimizers() -> dict[str, type]:
    return {"cayley": Cayley}


@fdiv.hookimpl
def fdiv_presets() -> dict[str, dict[str, Any]]:
    return {"d3-cayley": {"preset": "d3-lhss", "optimizer": "cayley"}}
