"""Least-squares mutual information, with a basis on every pairing of an x and a y function.

The ratio p(x, y) / p(x) p(y) is modelled as 1 + φ(x)ᵀ A ψ(y), with centred kernels φ and
orthonormal ψ. Then H = cov(φ) ⊗ I and h = cov(φ, ψ), so column k of A is the ridge regression of
ψ_k on φ, and SMI = hᵀθ/2. One eigendecomposition gives every ridge and exact leave-one-out.
"""

import attrs
import numpy as np

from fdiv.contracts import FloatArray, Objective, Paired, Sampling
from fdiv.numerics.dependence.bases import ROWS_PER_WAVE, distinct_centers, pilot, target_features
from fdiv.numerics.gaussian import (
    choose_centers,
    gaussian,
    kernels_at,
    median_distance,
    squared_distances,
)
from fdiv.numerics.ranks import normal_scores
from fdiv.numerics.ridge import ridge_solutions
from fdiv.numerics.whitening import spectrum
from fdiv.parallel import thread_map

_CENTERS = 48  # a search refits the model at every step, so they are few


@attrs.frozen(eq=False)
class RidgeFit:
    """A fit of every ψ_k. `gains` is each row's left-out share of the SMI."""

    centers: FloatArray
    sigma: float
    ridges: FloatArray
    offset: FloatArray
    coefficients: FloatArray
    gains: FloatArray
    information: float

    @property
    def validation(self) -> float:
        return float(self.gains.mean())

    def gains_on(self, rows: FloatArray, targets: FloatArray) -> FloatArray:
        """Each fresh row's share of the SMI."""
        kernels = kernels_at(rows, self.centers, self.sigma)
        fitted = kernels @ self.coefficients - self.offset
        return np.asarray(np.sum(fitted * (targets - fitted / 2), axis=1))


def _left_out(
    rotated: FloatArray,
    inverse: FloatArray,
    targets: FloatArray,
    ridges: FloatArray,
    sampling: Sampling,
) -> tuple[FloatArray, FloatArray]:
    """Squared errors of each row without its unit: the mean's, and each ridge's on a first axis."""
    n = len(targets)
    if sampling.units is None:
        # The intercept adds 1/n to each leverage.
        slack = np.maximum(1 - (np.square(rotated) @ inverse + 1) / n, 1e-6)
        residuals = targets - rotated @ (inverse.T[:, :, None] * (rotated.T @ targets / n))
        return np.square(targets * (n / (n - 1))), np.square(residuals / slack.T[:, :, None])
    centred, fitted = np.empty_like(targets), np.empty((len(ridges), *targets.shape))
    for train, held in sampling.splits(4):
        origin, level = rotated[train].mean(axis=0), targets[train].mean(axis=0)
        own = rotated[train] - origin
        variances, axes = spectrum(own.T @ own / len(own))
        moments = axes.T @ (own.T @ targets[train]) / len(own)
        centred[held] = targets[held] - level
        solutions = moments / (variances + ridges[:, None])[:, :, None]
        fitted[:, held] = centred[held] - (rotated[held] - origin) @ axes @ solutions
    return np.square(centred), np.square(fitted)


def _ridge_path(
    distances: FloatArray,
    targets: FloatArray,
    sampling: Sampling,
    centers: FloatArray,
    sigma: float,
) -> RidgeFit:
    """Each target takes the ridge with its own least left-out error."""
    n = len(targets)
    kernels = gaussian(distances, sigma)
    mean = kernels.mean(axis=0)
    kernels -= mean
    variances, axes = spectrum(kernels.T @ kernels / n)
    rotated = kernels @ axes
    # Relative to the top eigenvalue. The last is as good as no fit.
    ridges = np.array([1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0, 30.0]) * max(variances[-1], 1e-12)
    inverse = 1 / (variances[:, None] + ridges)
    baseline, errors = _left_out(rotated, inverse, targets, ridges, sampling)
    best = errors.sum(axis=1).argmin(axis=0)
    solution = rotated.T @ targets / n * inverse[:, best]
    squares, residuals = np.square(targets), np.square(targets - rotated @ solution)
    gains = (baseline - errors[best, :, np.arange(len(best))].T) / 2
    # The left-out SMI is too low by about as much as the training rows' is too high. A target
    # counts only as far as its gain, in units of χ², stands out from noise, which seldom reaches 8.
    left_out, in_sample = gains.mean(axis=0), np.mean(squares - residuals, axis=0) / 2
    evidence = np.maximum(2 * sampling.effective_rows(gains) * left_out, 0.0) ** 4
    information = float((left_out + in_sample) / 2 @ (evidence / (evidence + 8.0**4)))
    coefficients = axes @ solution
    offset = mean @ coefficients
    return RidgeFit(
        centers, sigma, ridges[best], offset, coefficients, gains.sum(axis=1), information
    )


def regress(
    rows: FloatArray,
    targets: FloatArray,
    seed: int,
    centers: FloatArray | int = _CENTERS,
    sampling: Sampling | None = None,
) -> RidgeFit:
    """Tune the width and the ridges. `centers` gives the centres, or their number."""
    if isinstance(centers, int):
        centers = distinct_centers(rows, centers, seed)
    targets, sampling = targets - targets.mean(axis=0), sampling or Sampling(len(rows))
    distances, unit = squared_distances(rows, centers), median_distance(rows)
    # Narrow kernels need more neighbours than several dimensions leave.
    widths = (0.35, 0.8, 1.8) if rows.shape[1] > 2 else (0.15, 0.35, 0.8, 1.8)
    fits = (_ridge_path(distances, targets, sampling, centers, width * unit) for width in widths)
    return max(fits, key=lambda fit: fit.validation)


class InformationObjective(Objective):
    """The SMI between y and the projection of x, with the width and ridges tuned at one basis."""

    def __init__(
        self,
        x: FloatArray,
        targets: FloatArray,
        seed: int,
        basis: FloatArray,
        sampling: Sampling | None = None,
    ) -> None:
        self._x, self._targets = x, targets - targets.mean(axis=0)
        self._centers = choose_centers(len(x), _CENTERS, seed)
        rows = x @ basis.T
        self._tuned = regress(rows, targets, seed, rows[self._centers], sampling)
        self._last: tuple[FloatArray, FloatArray, FloatArray, float] | None = None

    @property
    def validation(self) -> float:
        return self._tuned.validation

    def _solve(self, basis: FloatArray) -> tuple[FloatArray, FloatArray, float]:
        last = self._last
        if last is None or not np.array_equal(last[0], basis):
            rows = self._x @ basis.T
            kernels = kernels_at(rows, rows[self._centers], self._tuned.sigma)
            centred = kernels - kernels.mean(axis=0)
            variances, axes = spectrum(centred.T @ centred / len(rows))
            moments = kernels.T @ self._targets / len(rows)
            solution = ridge_solutions(variances, axes, moments, self._tuned.ridges)
            value = float(np.vdot(moments, solution)) / 2
            last = self._last = (basis.copy(), kernels, solution, value)
        return last[1:]

    def value(self, basis: FloatArray) -> float:
        return self._solve(basis)[2]

    def gradient(self, basis: FloatArray) -> FloatArray:
        # The coefficients are optimal, so only the kernels' own change counts.
        kernels, coefficients, _ = self._solve(basis)
        fitted = kernels @ coefficients
        residuals = self._targets - fitted + fitted.mean(axis=0)
        pull = residuals @ coefficients.T * kernels / (len(kernels) * self._tuned.sigma**2)
        rows = self._x @ basis.T
        centers = rows[self._centers]
        by_row = pull @ centers - pull.sum(axis=1)[:, None] * rows
        by_row[self._centers] += pull.T @ rows - pull.sum(axis=0)[:, None] * centers
        return np.asarray(by_row.T @ self._x)


def squared_loss(
    rows: FloatArray, targets: FloatArray, sampling: Sampling, seed: int, centers: int
) -> float:
    if rows.shape[1] == 0 or targets.shape[1] == 0:
        return 0.0
    if rows.shape[1] == 1:
        rows = normal_scores(rows)
    return regress(rows, targets, seed, centers, sampling).information


def column_information(data: Paired, seed: int, max_rows: int = 10_000) -> FloatArray:
    """The squared-loss information of each column of x on its own."""
    x, y, labels, sources, sampling, _ = data
    # x is read a column at a time, so its width is free.
    rows = pilot(data._replace(x=y), seed, max_rows)
    waves = int(np.clip(len(rows) // ROWS_PER_WAVE, 2, 8))
    targets = target_features(y[rows], labels, waves, classes=50, seed=seed)

    def score(column: int) -> float:
        own = np.asarray(x[np.ix_(rows, sources == column)], dtype=float)
        return squared_loss(own, targets, sampling.take(rows), seed, max(24, own.shape[1]))

    return np.array(thread_map(score, range(sources.max() + 1)))
