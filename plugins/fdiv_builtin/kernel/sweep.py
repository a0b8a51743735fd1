"""The kernel model over a whole grid: one set of distances, and a thread for each width."""

import numpy as np

from fdiv.contracts import Divergence, FloatArray, Grid, IntArray, Rows, Samples, Scores, Weights
from fdiv.numerics import newton
from fdiv.numerics.gaussian import SINGLE_EXPONENT_FLOOR, gaussian, squared_distances
from fdiv.parallel import thread_map
from fdiv_builtin.kernel.path import RidgePath
from fdiv_builtin.kernel.precision import single_is_safe

# Over the narrowest width squared, this squared distance is still finite in single precision.
_SINGLE_MAX_DISTANCE = 1e19


class _Distances:
    """One sample's squared distances to the centres, from which any width's kernels follow."""

    def __init__(self, rows: FloatArray, centers: FloatArray, is_single: bool) -> None:
        self._values = squared_distances(rows, centers)
        self._farthest = float(self._values.max())
        if is_single:
            self._values = np.minimum(self._values, _SINGLE_MAX_DISTANCE, out=self._values).astype(
                np.float32
            )
        self._nearest = self._values.min(axis=1)

    def within_reach(self, sigma: float) -> IntArray:
        """The rows that have a kernel above rounding, and the nearest row in any case."""
        reach = -2 * float(SINGLE_EXPONENT_FLOOR) * sigma * sigma
        if reach >= min(self._farthest, _SINGLE_MAX_DISTANCE):
            return np.arange(len(self._nearest))
        return np.flatnonzero(self._nearest <= max(reach, self._nearest.min()))

    def kernels(self, sigma: float, rows: IntArray) -> FloatArray:
        values = self._values if len(rows) == len(self._values) else self._values[rows]
        if values.dtype != np.float32:
            return gaussian(values, sigma)
        rate = -0.5 / sigma**2
        exponent: FloatArray = values * np.float32(rate)
        if rate * self._farthest < float(SINGLE_EXPONENT_FLOOR):
            np.maximum(exponent, SINGLE_EXPONENT_FLOOR, out=exponent)
        return np.exp(exponent, out=exponent)


class Sweep:
    """Scores of shape (grid points, rows), with the numerator's `center_rows` as the centres."""

    def __init__(
        self,
        divergence: Divergence,
        samples: Samples,
        center_rows: IntArray,
        grid: Grid,
        weights: Weights | None,
    ) -> None:
        self._divergence, self._sizes, self._center_rows = divergence, samples.sizes, center_rows
        self._weights = weights
        self._centers = centers = samples.numerator[center_rows]
        self._widths, self._ridges = grid.axes["sigma"].values, grid.axes["regularization"].values
        is_single = (
            single_is_safe(divergence, min(self._ridges), len(centers))
            and sum(samples.sizes) * len(centers) >= 100_000  # fewer are quick enough anyway
            and 1e-9 < min(self._widths) <= max(self._widths) < 1e8
        )
        self._distances = [_Distances(side, centers, is_single) for side in samples]

    def _path(self, sigma: float) -> tuple[RidgePath, Rows]:
        """A row beyond every kernel's reach scores 0 and sways nothing, so the path omits it."""
        numerator, denominator = self._distances
        near = numerator.within_reach(sigma)
        if len(near) < self._sizes[0]:
            near = np.union1d(near, self._center_rows)
        rows = Rows(near, denominator.within_reach(sigma))
        kernels = numerator.kernels(sigma, rows[0]), denominator.kernels(sigma, rows[1])
        weights, totals = self._weights, newton.totals(self._sizes, self._weights)
        near_weights = Weights(weights[0][rows[0]], weights[1][rows[1]]) if weights else None
        return RidgePath(self._divergence, kernels, totals, self._ridges, near_weights), rows

    def holdout(self, test: Samples) -> Scores:
        distances = [squared_distances(side, self._centers) for side in test]

        def at_width(sigma: float) -> list[FloatArray]:
            coefficients = self._path(sigma)[0].coefficients
            return [coefficients @ gaussian(side, sigma).T for side in distances]

        each = thread_map(at_width, self._widths)
        return Scores(*(np.concatenate(side) for side in zip(*each, strict=True)))

    def leave_one_out(self) -> Scores:
        shape = len(self._widths), len(self._ridges)
        scores = [np.zeros((*shape, size)) for size in self._sizes]

        def at_width(k: int) -> None:
            path, rows = self._path(self._widths[k])
            found = path.leave_one_out(rows.numerator.searchsorted(self._center_rows))
            for out, near, values in zip(scores, rows, found, strict=True):
                out[k][:, near if len(near) < out.shape[2] else slice(None)] = values

        thread_map(at_width, range(shape[0]))
        return Scores(*(side.reshape(-1, side.shape[2]) for side in scores))
