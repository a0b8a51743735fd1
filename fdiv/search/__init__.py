"""Helpers for writing a subspace optimizer. A basis has shape (components, features)."""

from fdiv.numerics.geometry import (
    fix_signs,
    geodesic,
    orthonormalize,
    random_basis,
    subspace_angle,
    tangent,
)
from fdiv.numerics.moments import Moments
from fdiv.search._ascent import LineSearchOptimizer, Step
from fdiv.search._joining import proposals_of
from fdiv.search._rounds import ClimbingOptimizer

__all__ = [
    "ClimbingOptimizer",
    "LineSearchOptimizer",
    "Moments",
    "Step",
    "fix_signs",
    "geodesic",
    "orthonormalize",
    "proposals_of",
    "random_basis",
    "subspace_angle",
    "tangent",
]
