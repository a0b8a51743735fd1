"""Directions in which residuals have a pattern that no mean or covariance shows.

With z the whitened rows and r the residuals, a unit w climbs |Σ r cos(ω wᵀz + φ)|: the real or the
imaginary part of the gap between two characteristic functions. The contrast is bounded, so no tail
can lead it. It has many local maxima, so many starts climb at once, and the worse half is dropped
every few steps.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray
from fdiv.numerics.scales import unit_rows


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


def shape_directions(
    white: NDArray[np.float32], leverage: FloatArray, residuals: FloatArray, draws: FloatArray
) -> FloatArray:
    """The best few climbs, from one start for each of the normal `draws`.

    A row counts less, by the factor `leverage`, where it multiplies a direction.
    """
    bounded = white * leverage[:, None].astype(np.float32)
    r = _beyond_moments(bounded, (residuals - residuals.mean()).astype(np.float32))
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
    return w[:6].astype(float)
