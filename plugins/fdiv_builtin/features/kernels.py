"""Features of the rows' distances to a few of them, which assume no form for the difference."""

from collections.abc import Mapping

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import Features, FloatArray
from fdiv.numerics.gaussian import (
    SINGLE_EXPONENT_FLOOR,
    median_distance,
    normalize,
    squared_distances,
)
from fdiv.numerics.whitening import pooled_moments
from fdiv_builtin.features.columns import PairGrid, pair_grids
from fdiv_builtin.features.model import BatchFeatures, Joined, RankModel

_WIDTHS = (0.15, 0.4)  # multiples of the median distance; a wider kernel repeats the means


def _mean_kernel(
    distances: NDArray[np.float32], core: float | FloatArray, scale: float | FloatArray
) -> FloatArray:
    """Each batch's mean of exp(-(distance - core) / scale), at most 1, in single precision."""
    exponents = (core - distances) / scale
    np.clip(exponents, SINGLE_EXPONENT_FLOOR, 0.0, out=exponents)
    sums: FloatArray = np.exp(exponents, out=exponents).sum(axis=1).astype(float)
    return np.asarray(sums / distances.shape[1])


class Neighbourhoods(BatchFeatures):
    """Gaussian kernels at each of the `_WIDTHS`, and then a scan of small balls.

    A kernel's statistic sums over the centres, so it suits a difference that is spread among them.
    The scan finds one place where a sample has too many rows.
    """

    def __init__(self, scores: FloatArray) -> None:
        self._centers, unit = scores[:100], float(median_distance(scores))
        distances = squared_distances(scores, self._centers).astype(np.float32)
        # A ball is flat over the nearer half of its rows, and fades over the others. It takes
        # about 20 rows to stand out among 100 balls.
        count = min(max(25, round(0.01 * len(scores))), len(scores) // 2)
        core, edge = np.sort(distances, axis=0)[[count // 2, count]]
        self._shapes = [(0.0, 2 * (multiple * unit) ** 2) for multiple in _WIDTHS]
        self._shapes.append((core, np.maximum(edge - core, 1e-6 * unit**2)))

        *kernels, balls = (_mean_kernel(distances[:, None], *shape) for shape in self._shapes)
        each = map(pooled_moments, kernels)
        self._whiten = [moments.axes.T * moments.whitening(0.1) for moments in each]
        self._scale = 1 / np.sqrt(balls.var(axis=0) + 1e-6)
        self._ends = np.cumsum([whiten.shape[1] for whiten in self._whiten])
        self.width = int(self._ends[-1]) + len(self._centers)

    def means(self, batches: FloatArray) -> FloatArray:
        n, size, d = batches.shape
        distances = squared_distances(batches.reshape(-1, d), self._centers).astype(np.float32)
        *kernels, balls = (
            _mean_kernel(distances.reshape(n, size, -1), *each) for each in self._shapes
        )
        return np.hstack([*map(np.matmul, kernels, self._whiten), balls * self._scale])

    def shares(self) -> Mapping[str, float]:
        return {f"kernel:{name}": 1.0 for name in (*_WIDTHS, "scan")}

    def statistics(self, contrasts: FloatArray) -> FloatArray:
        *kernels, balls = np.split(np.square(contrasts, dtype=float), self._ends, axis=1)
        # A soft maximum. The 2 of a likelihood is raised, so that balls which overlap add up.
        scan = normalize(balls / 2.5)[1]
        return np.column_stack([*(each.sum(axis=1) for each in kernels), scan])

    def loadings(self, contrast: FloatArray) -> FloatArray:
        """A distance does not tell the columns apart."""
        return np.zeros((len(self._shapes), self._centers.shape[1]))


@attrs.frozen(kw_only=True)
class LocalModel(RankModel):
    """Kernels and small balls around 100 rows; in a narrow table, grids on pairs of columns."""

    stored = Neighbourhoods, PairGrid

    def features(self, rows: FloatArray, seed: int) -> Features:
        return Joined([Neighbourhoods(rows), *pair_grids(rows)])
