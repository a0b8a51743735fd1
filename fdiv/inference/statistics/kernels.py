"""Statistics of the rows' distances to a few of them, which assume no form for the difference."""

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray
from fdiv.numerics.gaussian import (
    SINGLE_EXPONENT_FLOOR,
    median_distance,
    normalize,
    squared_distances,
)
from fdiv.numerics.whitening import pooled_moments

_CENTERS = 100  # as the kernel model has
_WIDTHS = (0.15, 0.4)  # multiples of the median distance; a wider kernel repeats the means
_SHRINKAGE = 0.1  # of the mean variance: a kernel's weakest axes are mostly noise
# The rows in a ball. It must hold about 20 to stand out among 100 balls, and one of 100 random
# centres is likely to fall in any cluster that has a hundredth of the rows or more.
_BALL_ROWS, _BALL_SHARE = 25, 0.01
_SOFTNESS = 2.5  # a little over the 2 of a likelihood, so that balls which overlap add up


def _faded(
    distances: NDArray[np.float32], core: float | FloatArray, scale: float | FloatArray
) -> FloatArray:
    """Each batch's mean of exp(-(distance - core) / scale), at most 1, in single precision."""
    exponents = (core - distances) / scale
    np.clip(exponents, SINGLE_EXPONENT_FLOOR, 0.0, out=exponents)
    return np.asarray(np.exp(exponents, out=exponents).mean(axis=1, dtype=float))


class Neighbourhoods:
    """Gaussian kernels at each of the `_WIDTHS`, and then a scan of small balls.

    A kernel's statistic sums over the centres, so it suits a difference that is spread among them.
    The scan finds one place where a sample has too many rows.
    """

    names = (*map(str, _WIDTHS), "scan")

    def __init__(self, scores: FloatArray) -> None:
        self._centers, unit = scores[:_CENTERS], median_distance(scores)
        distances = squared_distances(scores, self._centers).astype(np.float32)
        # A ball is flat over the nearer half of its rows, and fades over the others.
        count = min(max(_BALL_ROWS, round(_BALL_SHARE * len(scores))), len(scores) // 2)
        core, edge = np.sort(distances, axis=0)[[count // 2, count]]
        self._shapes = [(0.0, 2 * (multiple * unit) ** 2) for multiple in _WIDTHS]
        self._shapes.append((core, np.maximum(edge - core, 1e-6 * unit**2)))

        *kernels, balls = (_faded(distances[:, None], *shape) for shape in self._shapes)
        each = map(pooled_moments, kernels)
        self._whiten = [moments.axes.T * moments.whitening(_SHRINKAGE) for moments in each]
        self._scale = 1 / np.sqrt(balls.var(axis=0) + 1e-6)
        self._ends = np.cumsum([whiten.shape[1] for whiten in self._whiten])
        self.width = int(self._ends[-1]) + len(self._centers)

    def features(self, scores: FloatArray) -> FloatArray:
        n, size, d = scores.shape
        distances = squared_distances(scores.reshape(-1, d), self._centers).astype(np.float32)
        *kernels, balls = (_faded(distances.reshape(n, size, -1), *each) for each in self._shapes)
        return np.hstack([*map(np.matmul, kernels, self._whiten), balls * self._scale])

    def evaluate(self, contrasts: FloatArray) -> FloatArray:
        *kernels, balls = np.split(np.square(contrasts, dtype=float), self._ends, axis=1)
        scan = normalize(balls / _SOFTNESS)[1]
        return np.column_stack([*(each.sum(axis=1) for each in kernels), scan])
