"""The kernel model at one width and every regularization, sharing the work between them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from fdiv.contracts import Divergence, FloatArray, IntArray, Scores
from fdiv_builtin import newton

Kernels = tuple[FloatArray, FloatArray]


def _in_precision(dtype: np.dtype[Any], values: FloatArray) -> FloatArray:
    """`values` in the kernels' precision, without entries whose products would be subnormal."""
    if dtype == values.dtype:
        return values
    return np.where(np.abs(values) < 1e-15, 0.0, values).astype(dtype)


class Path:
    """Coefficients of shape (regularizations, centres), and leave-one-out scores from them."""

    def __init__(self, divergence: Divergence, kernels: Kernels, ridges: Sequence[float]) -> None:
        self._divergence, self._kernels = divergence, kernels
        expand = partial(newton.mean_expansion, divergence, kernels)
        theta = np.zeros(kernels[0].shape[1])
        # Each inverse Hessian is V diag(gains) Vᵀ. Quadratic losses share one V among all λ.
        self._inverses: list[tuple[FloatArray, FloatArray]] = []
        if divergence.quadratic:
            packed = expand(theta)
            values, vectors = np.linalg.eigh(packed[:-1, :-1])
            floor = np.finfo(float).eps * values[-1]
            gains = 1 / np.maximum(values + np.array(ridges)[:, None], floor)
            self.coefficients: FloatArray = (gains * (-packed[-1, :-1] @ vectors)) @ vectors.T
            self._inverses.append((vectors, gains))
            return
        solved = {}
        for ridge in sorted(ridges, reverse=True):
            theta, _ = solved[ridge] = newton.minimize(expand, ridge, theta)
        self.coefficients = np.array([solved[ridge][0] for ridge in ridges])
        for ridge in ridges:
            values, vectors = scipy.linalg.eigh(solved[ridge][1], driver="evd")
            self._inverses.append((vectors, 1 / np.maximum(values, ridge)[None]))

    def scores(self, kernels: Kernels) -> Scores:
        return Scores(*(self.coefficients @ side.T for side in kernels))

    def leave_one_out(self, center_rows: IntArray) -> Scores:
        """Each row's score without that row and, if it is a centre, without its kernel too."""
        sides = []
        for kernels, is_numerator in zip(self._kernels, (True, False), strict=True):
            cast = partial(_in_precision, kernels.dtype)
            score = (cast(self.coefficients) @ kernels.T).astype(float, copy=False)
            leverages, owns, diagonals = [], [], []
            for vectors, gains in self._inverses:
                rotated = kernels @ cast(vectors)
                if is_numerator:
                    owns.append(gains @ (rotated[center_rows] * vectors).T)
                    diagonals.append(gains @ np.square(vectors).T)
                leverages.append(cast(gains) @ np.square(rotated, out=rotated).T)
            leverage = np.vstack(leverages, dtype=float)
            if is_numerator:
                # With G the inverse Hessian, forcing θ_l to 0 moves θ by -G e_l θ_l / G_ll.
                own, diagonal = np.vstack(owns), np.vstack(diagonals)
                score[:, center_rows] -= own * self.coefficients / diagonal
                leverage[:, center_rows] -= own**2 / diagonal
            weight = 1 / len(kernels)
            sides.append(newton.left_out(self._divergence, score, leverage, is_numerator, weight))
        return Scores(*sides)
