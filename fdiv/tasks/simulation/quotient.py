"""One estimate of p(x, y) / p(x) p(y): the density of y given x, over that of y.

A ratio is the same on any scale, so each column may first go through any increasing map.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.network import Array, Network
from fdiv.numerics.scales import location_and_scale, quantiles, squash
from fdiv.numerics.whitening import covariance, symmetric_whitening
from fdiv.tasks.information.joint_mixture import NormalMixture, grown
from fdiv.tasks.information.rivals import untied
from fdiv.tasks.simulation import mixture_network

_KNOTS = 41  # with more, the noise in the quantiles would blur a narrow posterior
_THINNEST = 1e-6  # variance of a residual, so that an exact function can still be whitened
_MARGIN_ROWS = 20_000  # enough for the largest mixture that is grown


def _levels(n_rows: int) -> FloatArray:
    """Evenly spaced normal scores, out to the last row."""
    last = float(np.sqrt(2 * np.log(n_rows)))
    return np.linspace(-last, last, _KNOTS)


def by_rank(ordered: FloatArray) -> FloatArray:
    """The knots' normal scores, which suit bounded, skewed and heavy-tailed columns."""
    return np.tile(_levels(len(ordered))[:, None], ordered.shape[1])


def by_size(ordered: FloatArray) -> FloatArray:
    """The knots standardised, so that a sum stays a sum and normal noise stays normal."""
    center, scale = location_and_scale(ordered)
    return squash((quantiles(ordered, ndtr(_levels(len(ordered)))) - center) / scale)


Scale = Callable[[FloatArray], FloatArray]


def _warp(ordered: FloatArray, scale: Scale) -> FloatArray:
    """Each column's knots and their images, shape (columns, 2, knots)."""
    knots = quantiles(ordered, ndtr(_levels(len(ordered))))
    return np.stack([knots.T, scale(ordered).T], axis=1)


def warped(warp: FloatArray, rows: FloatArray) -> Array:
    """A row beyond the simulated ones counts as the last of them."""
    columns = [np.interp(column, *own) for column, own in zip(rows.T, warp, strict=True)]
    return np.column_stack(columns).astype(np.float32)


class Quotient(NamedTuple):
    """The network models what a linear fit leaves of y, whitened. Every field is an array."""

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
        watched: IntArray,
        rng: np.random.Generator,
    ) -> "Quotient":
        """The `sides` are x and y."""
        spread = [untied(side, rng) for side in sides]
        warps = [_warp(np.sort(side[train], axis=0), scale) for side in spread]
        x, y = warped(warps[0], sides[0]), warped(warps[1], spread[1])
        design = np.column_stack([x, np.ones(len(x))])
        # The ridge is that of slopes which together could just explain a scaled column.
        seen = design[train]
        slopes = np.linalg.solve(
            seen.T @ seen + x.shape[1] * np.eye(len(seen.T)), seen.T @ y[train]
        )
        whitening = symmetric_whitening(covariance((y - design @ slopes)[train]), _THINNEST)
        whitening, slopes = whitening.astype(np.float32), (slopes @ whitening).astype(np.float32)
        white = y @ whitening
        left = white - x @ slopes[:-1] - slopes[-1]
        network = mixture_network.fit_mixture_network(
            (x[train], left[train]), (x[watched], left[watched]), rng
        )
        margin = grown(white[train[:_MARGIN_ROWS]].astype(float), white[watched].astype(float))
        return cls(warps[0], warps[1], whitening, slopes, network.widths, network.weights, *margin)

    def log_ratio(self, x: FloatArray, y: FloatArray, crossed: bool) -> FloatArray:
        """Row by row, or `crossed` in the shape (rows of x, rows of y)."""
        given, white = warped(self.x_warp, x), warped(self.y_warp, y) @ self.whitening
        network, shifts = Network(self.widths, self.weights), given @ self.slopes[:-1]
        shifts += self.slopes[-1]
        margin = NormalMixture(self.shares, self.means, self.covariances).explain(white)[1]
        if crossed:
            return mixture_network.crossed_log_density(network, given, shifts, white) - margin
        return mixture_network.log_density(network, given, white - shifts) - margin
