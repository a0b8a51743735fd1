"""Directions in which residuals have a pattern that no mean or covariance shows.

With z the whitened rows and r the residuals, a unit w climbs |Σ r cos(ω wᵀz + φ)|: the real or the
imaginary part of the gap between two characteristic functions. The contrast is bounded, so no tail
can lead it. It has many local maxima, so many starts climb at once, and the worse half is dropped
every few steps.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.scales import unit_rows


def _robust_whitening(rows: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Huber's estimate: the centre, a map that whitens the bulk, and each row's weight's root.

    The map keeps the 60 leading axes, since random starts find nothing among more.
    """
    reach = rows.shape[1] + 3 * np.sqrt(2 * rows.shape[1])  # a χ² that normal rows seldom pass
    weights = np.minimum(1, 4 * reach / (np.einsum("ij,ij->i", rows, rows) + 1e-30))
    for _ in range(2):
        center = weights @ rows / weights.sum()
        centred = rows - center
        values, vectors = np.linalg.eigh((centred.T * weights) @ centred / len(rows))
        whitening = (vectors / np.sqrt(values.clip(0) + 0.003 * values.mean() + 1e-30))[:, -60:]
        squares, d = np.square(centred @ whitening).sum(axis=1), whitening.shape[1]
        weights = np.minimum(1, (d + 3 * np.sqrt(2 * d)) / (squares + 1e-30))
    return center, whitening, np.sqrt(weights)


def _second_moments(white: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    return np.asarray((white.T * weights) @ white)


def _beyond_moments(white: NDArray[Any], residuals: NDArray[Any]) -> NDArray[Any]:
    """The residuals less their quadratic trend, whose maxima would draw the climbs."""
    for _ in range(2):
        quadratic = np.einsum("ij,ij->i", white @ _second_moments(white, residuals), white)
        trend = white @ (residuals @ white) + quadratic / 2
        trend -= trend.mean()
        residuals = residuals - trend * (trend @ residuals / (trend @ trend + 1e-30))
    return residuals


def _starts(
    white: NDArray[Any], residuals: NDArray[Any], is_odd: NDArray[Any], draws: FloatArray
) -> NDArray[Any]:
    """Random directions that lean to where the third or the fourth cumulants differ."""
    squares = np.einsum("ij,ij->i", white, white)
    weights = residuals * (squares - squares.mean())
    values, vectors = np.linalg.eigh(_second_moments(white, weights).astype(float))
    leaning = (draws @ vectors) * (values / (np.abs(values).max() + 1e-30)) ** 3
    # A heavier and a lighter tail are at the two ends of the spectrum.
    is_upper = np.arange(len(draws))[:, None] // 8 % 2 == 0
    even = unit_rows((leaning * ((values > 0) == is_upper)) @ vectors.T)
    odd = unit_rows((weights @ white)[None])
    noise = unit_rows(draws) * np.where(is_odd, 1.5, 0.2)
    return unit_rows(np.where(is_odd, odd, even) + noise).astype(np.float32)


def _climb(
    white: NDArray[Any], bounded: NDArray[Any], r: NDArray[Any], draws: FloatArray
) -> NDArray[Any]:
    """The best few climbs of the residuals `r`, from one start for each of the normal `draws`."""
    # Cosines see bumps and tails, and sines see skew, which takes fewer starts to find.
    contrasts = [(2.2, 0), (1.5, 1), (2.2, 0), (3.3, 0), (2.2, 0), (2.7, 1), (2.2, 0), (1.5, 0)]
    frequency, is_odd = np.hsplit(np.resize(np.array(contrasts, np.float32), (len(draws), 2)), 2)
    w = _starts(bounded, r, is_odd > 0, draws)
    lifted = np.vstack([white.T, np.ones(len(white), np.float32)])
    phase, pulls, velocity = is_odd * np.float32(np.pi / 2), bounded * r[:, None], np.zeros_like(w)

    def angles() -> NDArray[Any]:
        return np.asarray(np.hstack([frequency * w, phase]) @ lifted)

    phase[np.cos(angles()) @ r < 0] += np.float32(np.pi)
    for steps, length in ((6, 0.35), (4, 0.3), (3, 0.15), (3, 0.05)):
        for _ in range(steps):
            gradient = -(np.sin(angles()) @ pulls)
            gradient -= w * np.einsum("ij,ij->i", gradient, w)[:, None]
            velocity = 0.6 * velocity + length * unit_rows(gradient)
            w = unit_rows(w + velocity)
        kept = np.argsort(-(np.cos(angles()) @ r), kind="stable")[: max(len(w) // 2, 4)]
        w, frequency, phase, velocity = w[kept], frequency[kept], phase[kept], velocity[kept] / 2
    return w[:6]


class Shapes:
    """Searches of these rows' residuals from `count` starts, in the best `ranked` columns."""

    def __init__(self, rows: FloatArray, ranked: IntArray, count: int | None) -> None:
        # A column of two values has no shape.
        has_shape = ((rows > rows.min(axis=0)) & (rows < rows.max(axis=0))).any(axis=0)
        columns = np.sort(ranked[has_shape[ranked]][:300] if has_shape.any() else ranked[:1])
        center, whitening, leverage = _robust_whitening(rows[:, columns])
        self._white = ((rows[:, columns] - center) @ whitening).astype(np.float32)
        # In gradients and moments, a far row counts as if it were nearer.
        self._bounded = self._white * leverage[:, None].astype(np.float32)
        self._back = np.zeros((whitening.shape[1], rows.shape[1]))
        self._back[:, columns] = whitening.T
        # A start's chance of finding a shape falls with the squared features over the rows.
        self._count = count or int(np.clip(600 * len(self._back) ** 2 / len(rows), 48, 256))

    def moment_directions(self, residuals: FloatArray) -> FloatArray:
        """The residuals' linear trend, and the two axes of their strongest curvature."""
        extremes = np.linalg.eigh(_second_moments(self._bounded, residuals))[1].T[[0, -1]]
        return np.asarray(np.vstack([residuals @ self._bounded, extremes]) @ self._back)

    def directions(self, residuals: FloatArray, rng: np.random.Generator) -> FloatArray:
        # Drawn over the columns, so that the axes' signs do not matter.
        draws = rng.standard_normal((self._count, self._back.shape[1])) @ unit_rows(self._back).T
        whole = (residuals - residuals.mean()).astype(np.float32)
        # On clustered rows the trend is much of the pattern, though moments misplace it.
        climbs = (_beyond_moments(self._bounded, whole), draws), (whole, draws[:16])
        found = np.vstack([_climb(self._white, self._bounded, *own) for own in climbs])
        return np.asarray(found @ self._back)
