"""A fitted sum of Gaussian kernels, and the derivative of its optimum by the training rows."""

from collections.abc import Iterator
from functools import partial

import attrs
import numpy as np

from fdiv.contracts import (
    DifferentiableFit,
    Divergence,
    FloatArray,
    IntArray,
    Loss,
    RatioFit,
    Samples,
    Scores,
    Weights,
)
from fdiv.numerics import newton
from fdiv.numerics.gaussian import kernels_at
from fdiv.parallel import thread_map


@attrs.frozen(eq=False)
class KernelFit(RatioFit):
    """g(x) = Σ θ_l exp(-|x - c_l|² / 2σ²)."""

    centers: FloatArray
    sigma: float
    regularization: float
    coefficients: FloatArray

    def kernels(self, rows: FloatArray) -> FloatArray:
        return kernels_at(rows, self.centers, self.sigma)

    def score(self, rows: FloatArray) -> FloatArray:
        return self.kernels(rows) @ self.coefficients

    @property
    def penalty(self) -> float:
        return float(self.regularization * self.coefficients @ self.coefficients / 2)


class KernelOptimum(DifferentiableFit):
    """The solution of Eq. 4, with the kernel values that its gradient reuses."""

    def __init__(
        self,
        divergence: Divergence,
        samples: Samples,
        center_rows: IntArray,
        sigma: float,
        regularization: float,
        weights: Weights | None = None,
    ) -> None:
        centers = samples.numerator[center_rows]
        numerator, denominator = thread_map(lambda side: kernels_at(side, centers, sigma), samples)
        coefficients, _ = newton.minimize(
            partial(newton.mean_expansion, divergence, (numerator, denominator), weights=weights),
            regularization,
            np.zeros(len(centers)),
            quadratic=divergence.quadratic,
        )
        self.fit = KernelFit(centers, sigma, regularization, coefficients)
        self._divergence, self._samples, self._center_rows = divergence, samples, center_rows
        self._kernels, self._weights = (numerator, denominator), weights
        self._scores = Scores(numerator @ coefficients, denominator @ coefficients)

    @property
    def value(self) -> float:
        return -sum(float(loss.value.mean()) for loss in self._losses()) - self.fit.penalty

    def _losses(self) -> Iterator[Loss]:
        """Each row's loss, times its weight over the mean weight."""
        for side, score in enumerate(self._scores):
            weights = self._weights[side] / self._weights[side].mean() if self._weights else None
            yield newton.weighted(newton.row_loss(self._divergence, score, side == 0), weights)

    def gradient(self) -> Samples:
        # Eq. 11: with s_i the row's weighted slope, the pair (i, l) pushes row i and centre l
        # apart by s_i θ_l φ_il (u_i - c_l)/σ².
        theta, centers = self.fit.coefficients, self.fit.centers
        by_row, by_center = [], np.zeros_like(centers)
        sides = zip(self._samples, self._kernels, self._scores, self._losses(), strict=True)
        for rows, kernels, score, loss in sides:
            slope = loss.slope[:, None] / (len(rows) * self.fit.sigma**2)
            by_row.append(slope * (score[:, None] * rows - kernels @ (theta[:, None] * centers)))
            by_center += theta[:, None] * (
                (kernels.T @ slope) * centers - kernels.T @ (slope * rows)
            )
        by_row[0][self._center_rows] += by_center
        return Samples(*by_row)
