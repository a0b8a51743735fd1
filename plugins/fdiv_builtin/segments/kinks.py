"""Tell a trend of straight pieces from a smooth curve.

A smooth channel is given a floor of noise, since every wiggle of a curve would be significant. But
a steep line is smooth too, and the floor would hide its kinks.
"""

import itertools

import attrs
import numpy as np
from scipy.special import chdtri

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.segments import kinds
from fdiv_builtin.segments.channels import Channels, smoothness_of, typical_step
from fdiv_builtin.segments.costs import Costs, Regression
from fdiv_builtin.segments.heavy_tails import residuals
from fdiv_builtin.segments.partition import improve

_PIECE_ROWS = 25  # on average; any curve can be cut into shorter straight pieces
_JUMP = 15.0  # in -2 log likelihood: what a free jump gains by chance, at its best row


def without_floor_on_lines(channels: Channels) -> Channels:
    """A channel that is a few straight lines in noise is only as smooth as that noise."""
    smoothness, n = channels.smoothness.copy(), len(channels.values)
    # Below 0.3 the floor is under 0.3% of the standard deviation, and hides nothing.
    for k in np.flatnonzero(smoothness > 0.3) if n >= 2 * _PIECE_ROWS else ():
        seen, y = channels.observed[:, k], channels.values[:, [k]]
        alone = Channels.plain(y, seen)
        # 1.62 is the typical second difference of unit Gaussian noise.
        noise = (typical_step(np.diff(y, axis=0)) / 1.62) ** 2
        # The variance is inflated, so that the noise's memory is not cut into pieces.
        lines = Costs(Regression(alone, kinds.TREND), y * alone.observed, 4.0 * noise, 0)
        edges = improve(lines, np.array([0, n]))
        if not 2 < len(edges) <= n / _PIECE_ROWS + 1:
            continue
        left, rows = residuals(lines, edges)[seen, 0], np.flatnonzero(seen)
        if left.var() <= alone.floor[0] or _are_straight(left, np.searchsorted(rows, edges)):
            smoothness[k] = 0.0
    return attrs.evolve(channels, smoothness=smoothness)


def _are_straight(left: FloatArray, edges: IntArray) -> bool:
    """Whether what the lines leave is rough, and does not bow within them as a curve would."""
    pieces = [left[start:end] for start, end in itertools.pairwise(edges) if end - start > 3]
    bows = [np.polynomial.Legendre.basis(2)(np.linspace(-1, 1, len(piece))) for piece in pieces]
    bowing = sum((bow @ piece) ** 2 / (bow @ bow) for bow, piece in zip(bows, pieces, strict=True))
    memory = max(0.0, float(left[1:] @ left[:-1] / (left @ left)))
    noise = left.var() * (1 + memory) / (1 - memory)
    # A random walk also falls into straight pieces, but then they explain no more than it does.
    gain = -len(left) * np.log((1 + memory) / 2)
    is_rough = smoothness_of(left) < 0.7 and gain > _JUMP * len(pieces)
    return bool(is_rough) and bowing < noise * chdtri(len(pieces), 0.01)


def to_intersections(costs: Costs, edges: IntArray) -> IntArray:
    """Move each change of trend to where its two lines cross, if that fits about as well.

    Lines that are free to jump place a kink only vaguely, and their crossing is far more exact.
    """
    model, edges = costs.model, edges.copy()
    for k in range(1, len(edges) - 1):
        start, split, end = edges[k - 1 : k + 2]
        gap, tilt = (costs.coefficients(start, split) - costs.coefficients(split, end)).T
        crossing = -(gap / costs.variance) @ tilt / ((tilt / costs.variance) @ tilt + 1e-300)
        row = np.rint((crossing + 1) / 2 * (model.n_rows - 1))
        if start + model.min_size <= row <= end - model.min_size:
            both = np.array([split, int(row)])
            here, there = costs(np.full(2, start), both) + costs(both, np.full(2, end))
            edges[k] = both[int(there < here + _JUMP)]
    return edges
