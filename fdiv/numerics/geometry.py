"""Bases with orthonormal rows, and moves between them."""

import numpy as np
import scipy.linalg

from fdiv.contracts import FloatArray


def orthonormalize(directions: FloatArray) -> FloatArray:
    """Gram-Schmidt on the rows, in order. A dependent row is replaced by some new direction."""
    q, r = np.linalg.qr(directions.T)
    return np.asarray((q * np.where(np.diag(r) < 0, -1.0, 1.0)).T)


def fix_signs(basis: FloatArray) -> FloatArray:
    """The same basis with each row's largest entry positive."""
    largest = basis[np.arange(len(basis)), np.abs(basis).argmax(axis=1)]
    return np.asarray(basis * np.where(largest < 0, -1.0, 1.0)[:, None])


def random_basis(n_components: int, n_features: int, rng: np.random.Generator) -> FloatArray:
    """A uniformly random basis."""
    return orthonormalize(rng.standard_normal((n_components, n_features)))


def tangent(basis: FloatArray, direction: FloatArray) -> FloatArray:
    """The part of `direction` that changes the subspace, rather than turning within it."""
    return direction - (direction @ basis.T) @ basis


def geodesic(basis: FloatArray, direction: FloatArray, step: float) -> FloatArray:
    """Follow the shortest curve that leaves `basis` along a tangent `direction`.

    It equals U exp(t (UᵀG - GᵀU)) of sections 3.3.2 and 3.3.4, without the d × d exponential.
    """
    left, speeds, right = np.linalg.svd(direction, full_matrices=False)
    angles = step * speeds
    moved = (left * np.cos(angles)) @ (left.T @ basis) + (left * np.sin(angles)) @ right
    return np.asarray(moved)


def subspace_angle(first: FloatArray, second: FloatArray) -> float:
    """The largest principal angle between two row spaces, in radians.

    It is 0 if one contains the other, and a right angle if just one of them is empty.
    """
    if len(first) == 0 or len(second) == 0:
        return 0.0 if len(first) == len(second) else np.pi / 2
    return float(scipy.linalg.subspace_angles(first.T, second.T).max())
