"""One estimate of p(x, y) / p(x) p(y): the density of y given x, over that of y.

A ratio is the same on any scale, so each column may first go through any increasing map.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.dequantize import dequantize
from fdiv.numerics.em import GaussianMixture, fit_mixture
from fdiv.numerics.network import Array, Network
from fdiv.numerics.scales import location_and_scale, quantiles, squash
from fdiv.numerics.whitening import covariance, symmetric_whitening
from fdiv_builtin.paired.mixtures import mixture_network


def _knot_scores(n_rows: int) -> FloatArray:
    """Evenly spaced normal scores, out to the last row."""
    last = float(np.sqrt(2 * np.log(n_rows)))
    # With more knots, the noise in the quantiles would blur a narrow posterior.
    return np.linspace(-last, last, 41)


def by_rank(ordered: FloatArray) -> FloatArray:
    """The knots' normal scores, which suit bounded, skewed and heavy-tailed columns."""
    return np.tile(_knot_scores(len(ordered))[:, None], ordered.shape[1])


def by_value(ordered: FloatArray) -> FloatArray:
    """The knots standardised, so that a sum stays a sum and normal noise stays normal."""
    center, scale = location_and_scale(ordered)
    return squash((quantiles(ordered, ndtr(_knot_scores(len(ordered)))) - center) / scale)


Scale = Callable[[FloatArray], FloatArray]


def _warp(ordered: FloatArray, scale: Scale) -> FloatArray:
    """Each column's knots and their images, shape (columns, 2, knots)."""
    knots = quantiles(ordered, ndtr(_knot_scores(len(ordered))))
    return np.stack([knots.T, scale(ordered).T], axis=1)


def warped(warp: FloatArray, rows: FloatArray) -> Array:
    """A row beyond the simulated ones counts as the last of them."""
    columns = [np.interp(column, *own) for column, own in zip(rows.T, warp, strict=True)]
    return np.column_stack(columns).astype(np.float32)


class Quotient(NamedTuple):
    """The network models what a linear fit leaves of y, whitened; the last three fields are p(y).

    Saved ratios hold these arrays under these names.
    """

    x_warp: FloatArray
    y_warp: FloatArray
    whitening: Array
    slopes: Array
    widths: IntArray
    weights: Array
    shares: FloatArray
    means: FloatArray
    covariances: FloatArray

    @classmethod
    def learn(
        cls,
        sides: tuple[FloatArray, FloatArray],
        scale: Scale,
        train: IntArray,
        validation: IntArray,
        hidden: list[int],
        rng: np.random.Generator,
    ) -> "Quotient":
        """The `sides` are x and y, and `hidden` has the widths of the network's layers."""
        dequantized = [dequantize(side, rng) for side in sides]
        x_warp, y_warp = (_warp(np.sort(side[train], axis=0), scale) for side in dequantized)
        x, y = warped(x_warp, sides[0]), warped(y_warp, dequantized[1])
        design = np.column_stack([x, np.ones(len(x))])
        # The ridge is that of slopes which together could just explain a scaled column.
        gram = design[train].T @ design[train] + x.shape[1] * np.eye(design.shape[1])
        slopes = np.linalg.solve(gram, design[train].T @ y[train])
        # The floor lets an exact function be whitened.
        whitening = symmetric_whitening(covariance((y - design @ slopes)[train]), 1e-6)
        whitening, slopes = whitening.astype(np.float32), (slopes @ whitening).astype(np.float32)
        white = y @ whitening
        residuals = white - x @ slopes[:-1] - slopes[-1]
        network = mixture_network.fit_mixture_network(
            (x[train], residuals[train]), (x[validation], residuals[validation]), hidden, rng
        )
        # 20,000 rows are enough for the largest mixture.
        marginal = fit_mixture(white[train[:20_000]].astype(float), white[validation].astype(float))
        return cls(x_warp, y_warp, whitening, slopes, network.widths, network.weights, *marginal)

    def log_ratio(self, x: FloatArray, y: FloatArray, crossed: bool) -> FloatArray:
        """Row by row, or `crossed` in the shape (rows of x, rows of y)."""
        given, white = warped(self.x_warp, x), warped(self.y_warp, y) @ self.whitening
        network, shifts = Network(self.widths, self.weights), given @ self.slopes[:-1]
        shifts += self.slopes[-1]
        marginal = GaussianMixture(self.shares, self.means, self.covariances).log_density(white)
        if crossed:
            return mixture_network.crossed_log_density(network, given, shifts, white) - marginal
        return mixture_network.log_density(network, given, white - shifts) - marginal
