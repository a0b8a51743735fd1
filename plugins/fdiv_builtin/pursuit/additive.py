"""An additive logistic model: the log ratio is a sum of smooth functions, one a direction."""

from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.numerics.logistic import Labels, fit_logistic
from fdiv.numerics.scales import location_and_scale, quantiles, squash, squash_slope, unit_rows


class Additive(NamedTuple):
    """Each row's `log_ratio`, and its `slopes` along each direction, shape (directions, rows).

    `roughness` is the size of each function's part that is neither linear nor quadratic.
    """

    directions: FloatArray
    log_ratio: FloatArray
    slopes: FloatArray
    roughness: FloatArray
    gain: float


def fit_additive(
    rows: FloatArray, labels: Labels, directions: FloatArray, start: FloatArray | None = None
) -> Additive:
    """Each function has a linear and a quadratic term, 4 broad steps, and 12 at the quantiles.

    The evidence sets a ridge for each of these groups. `start` is a guess at the log ratios.
    """
    directions = unit_rows(directions)
    m, projected = len(directions), directions @ rows.T
    ordered = np.sort(projected).T
    center, scale = location_and_scale(ordered)
    standard = (projected - center[:, None]) / scale[:, None]
    chain = squash_slope(standard) / scale[:, None]
    u = squash(standard)
    knots = squash((quantiles(ordered, (np.arange(13) + 0.35) / 12.7) - center) / scale).T
    broad = np.tile(np.linspace(-0.8, 0.8, 4), (m, 1))
    places = np.hstack([broad, (knots[:, 1:] + knots[:, :-1]) / 2])
    widths = np.hstack([np.full((m, 4), 1.2), 2.3 * np.maximum(np.diff(knots), 0.02)])

    terms = np.ones((1 + 18 * m, len(rows)), np.float32)
    own = terms[1:].reshape(m, 18, -1)
    own[:, 0], own[:, 1], steps = u, u * u, own[:, 2:]
    np.subtract(own[:, :1], places[..., None].astype(np.float32), out=steps)
    steps /= widths[..., None].astype(np.float32)
    np.tanh(steps, out=steps)
    groups = np.repeat(np.arange(1 + 4 * m), [1, *[1, 1, 4, 12] * m])
    posterior = fit_logistic(terms.T, groups, labels, start)

    theta = posterior.coefficients[1:].reshape(m, 18)
    heights = theta[:, 2:] / widths
    of_steps = heights.sum(axis=1)[:, None] - (heights[:, None] @ np.square(steps))[:, 0]
    slopes = (theta[:, :1] + 2 * theta[:, 1:2] * u + of_steps) * chain
    return Additive(directions, posterior.log_ratio, slopes, of_steps.std(axis=1), posterior.gain)
