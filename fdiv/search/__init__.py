"""Helpers for writing a subspace optimizer. A basis has shape (components, features)."""

from fdiv.search._ascent import LineSearchOptimizer, Step
from fdiv.search._geometry import (
    fix_signs,
    geodesic,
    orthonormalize,
    random_basis,
    subspace_angle,
    tangent,
)
from fdiv.search._moments import Moments

__all__ = [
    "LineSearchOptimizer",
    "Moments",
    "Step",
    "fix_signs",
    "geodesic",
    "orthonormalize",
    "random_basis",
    "subspace_angle",
    "tangent",
]
