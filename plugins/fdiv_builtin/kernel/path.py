"""The kernel model at one width and every regularization, sharing the work between them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fdiv.contracts import Divergence, FloatArray, IntArray, Scores, Weights
from fdiv.numerics import newton
from fdiv.parallel import thread_map

Kernels = tuple[FloatArray, FloatArray]


def _in_precision(dtype: np.dtype[Any], values: FloatArray) -> FloatArray:
    """`values` in the kernels' precision, without entries whose products would be subnormal."""
    if dtype == values.dtype:
        return values
    return np.where(np.abs(values) < 1e-15, 0.0, values).astype(dtype)


class RidgePath:
    """Coefficients of shape (regularizations, centres), and leave-one-out scores from them."""

    def __init__(
        self,
        divergence: Divergence,
        kernels: Kernels,
        sizes: tuple[float, float],
        ridges: Sequence[float],
        weights: Weights | None,
    ) -> None:
        self._divergence, self._kernels, self._sizes = divergence, kernels, sizes
        self._weights = weights
        expand = partial(newton.mean_expansion, divergence, kernels, sizes=sizes, weights=weights)
        theta = np.zeros(kernels[0].shape[1])
        # Each inverse Hessian is V diag(gains) Vᵀ. Quadratic losses share one V among all λ.
        self._solutions: list[tuple[FloatArray, FloatArray, FloatArray]] = []
        if divergence.quadratic:
            packed = expand(theta)
            values, vectors = np.linalg.eigh(packed[:-1, :-1])
            floor = np.finfo(float).eps * max(values[-1], 0.0)
            gains = 1 / np.maximum(values + np.array(ridges)[:, None], floor)
            self.coefficients: FloatArray = (gains * (-packed[-1, :-1] @ vectors)) @ vectors.T
            self._solutions.append((vectors, gains, self.coefficients))
            return
        solved = {}
        for ridge in sorted(ridges, reverse=True):
            theta, _ = solved[ridge] = newton.minimize(expand, ridge, theta)
        self.coefficients = np.array([solved[ridge][0] for ridge in ridges])
        for ridge in ridges:
            values, vectors = np.linalg.eigh(solved[ridge][1])
            gains = 1 / np.maximum(values, ridge)[None]
            self._solutions.append((vectors, gains, solved[ridge][0][None]))

    def leave_one_out(self, center_rows: IntArray) -> Scores:
        """Each row's score without that row and, if it is a centre, without its kernel too."""
        return Scores(*thread_map(partial(self._left_out, center_rows), (True, False)))

    def _left_out(self, center_rows: IntArray, is_numerator: bool) -> FloatArray:
        side = 0 if is_numerator else 1
        kernels = self._kernels[side]
        cast = partial(_in_precision, kernels.dtype)
        scores, leverages = [], []
        for vectors, gains, coefficients in self._solutions:
            # One product rotates the kernels and scores them.
            both = cast(np.vstack([coefficients, vectors.T])) @ kernels.T
            score, rotated = both[: len(gains)].astype(float), both[len(gains) :]
            own = gains @ (rotated[:, center_rows] * vectors.T) if is_numerator else None
            leverage = (cast(gains) @ np.square(rotated, out=rotated)).astype(float)
            if own is not None:
                # With G the inverse Hessian, forcing θ_l to 0 moves θ by -G e_l θ_l / G_ll.
                share = own / (gains @ np.square(vectors).T)
                score[:, center_rows] -= share * coefficients
                leverage[:, center_rows] -= share * own
            scores.append(score)
            leverages.append(leverage)
        return newton.left_out(
            self._divergence,
            np.vstack(scores),
            np.vstack(leverages),
            is_numerator,
            (self._weights[side] if self._weights else 1) / self._sizes[side],
        )
