"""Ridge regression at several ridges for the price of one eigendecomposition."""

import numpy as np

from fdiv.contracts import FloatArray


def ridge_solutions(
    variances: FloatArray, axes: FloatArray, moments: FloatArray, ridges: FloatArray
) -> FloatArray:
    """(G + λI)⁻¹h, with a column for each ridge λ, from the `spectrum` of G.

    The `moments` h are one vector for all the ridges, or a column for each.
    """
    rotated = (axes.T @ moments).reshape(len(variances), -1)
    return np.asarray(axes @ (rotated / (variances[:, None] + ridges)))
