"""What a linear model may be missing: random curves, less the part of each that it can fit."""

import numpy as np

from fdiv.contracts import FloatArray, Sampling
from fdiv.numerics.scales import standardised

_EACH = 32  # curves of each shape; the cost of an exchange grows with them
_MIXED = (1, 1, 2, 4, 1000)  # columns in a curve's direction, from one alone to all
_FREQUENCIES = 0.5, 3.0  # of a wave, by the deviation: from one bend to a few
_ROUND_SHARE = 0.1  # for the distance from the centre, which chosen rows exaggerate most


def _along(columns: FloatArray, rng: np.random.Generator) -> FloatArray:
    """The standardised rows along `_EACH` random directions."""
    width = columns.shape[1]
    directions = np.zeros((width, _EACH))
    for k, direction in enumerate(directions.T):
        at = Sampling(width).batch(_MIXED[k % len(_MIXED)], rng)
        direction[at] = rng.standard_normal(len(at))
    return standardised(columns @ directions)


def draw_bends(
    columns: FloatArray, basis: FloatArray, shares: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Shape (rows, curves), orthogonal to `basis` under the rows' `shares`.

    Their mean squares sum to 1, unless the basis can fit them, as it can where columns are few
    and discrete.
    """

    def wave() -> FloatArray:
        angles = _along(columns, rng) * rng.uniform(*_FREQUENCIES, _EACH)
        return np.asarray(np.sin(angles + rng.uniform(0, 2 * np.pi, _EACH)))

    first = _along(columns, rng)
    curves = np.hstack(
        [
            np.square(basis).sum(axis=1, keepdims=True),
            np.square(_along(columns, rng)),
            first * _along(columns, rng),
            first * np.square(first),
            np.abs(_along(columns, rng) - rng.standard_normal(_EACH)),
            wave(),
            wave(),
        ]
    )
    before, root = shares @ np.square(curves), np.sqrt(shares)[:, None]
    curves -= basis @ np.linalg.lstsq(basis * root, curves * root, rcond=None)[0]
    left = shares @ np.square(curves)
    parts = np.full(len(left), (1 - _ROUND_SHARE) / (len(left) - 1))
    parts[0] = _ROUND_SHARE
    return np.asarray(curves * np.sqrt(parts / np.where(left > 1e-12 * before, left, np.inf)))
