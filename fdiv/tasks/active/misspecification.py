"""What a linear model may be missing: random curves, less the part of each that it can fit."""

import numpy as np

from fdiv.contracts import FloatArray, Sampling
from fdiv.numerics.scales import standardised

_CURVES = 32  # of each shape; the cost of an exchange grows with them


def _projections(columns: FloatArray, rng: np.random.Generator) -> FloatArray:
    """The standardised rows along `_CURVES` random directions."""
    width = columns.shape[1]
    n_mixed = 1, 1, 2, 4, 1000  # columns in a direction, from one alone to all
    directions = np.zeros((width, _CURVES))
    for k, direction in enumerate(directions.T):
        at = Sampling(width).batch(n_mixed[k % len(n_mixed)], rng)
        direction[at] = rng.standard_normal(len(at))
    return standardised(columns @ directions)


def random_curves(
    columns: FloatArray, basis: FloatArray, shares: FloatArray, rng: np.random.Generator
) -> FloatArray:
    """Shape (rows, curves), orthogonal to `basis` under the rows' `shares`.

    Their mean squares sum to 1, unless the basis can fit them, as it can where columns are few
    and discrete.
    """

    def wave() -> FloatArray:
        angles = _projections(columns, rng) * rng.uniform(0.5, 3.0, _CURVES)
        return np.asarray(np.sin(angles + rng.uniform(0, 2 * np.pi, _CURVES)))

    first = _projections(columns, rng)
    curves = np.hstack(
        [
            np.square(basis).sum(axis=1, keepdims=True),
            np.square(_projections(columns, rng)),
            first * _projections(columns, rng),
            first * np.square(first),
            np.abs(_projections(columns, rng) - rng.standard_normal(_CURVES)),
            wave(),
            wave(),
        ]
    )
    before, root = shares @ np.square(curves), np.sqrt(shares)[:, None]
    curves -= basis @ np.linalg.lstsq(basis * root, curves * root, rcond=None)[0]
    left = shares @ np.square(curves)
    parts = np.full(len(left), 0.9 / (len(left) - 1))
    parts[0] = 0.1  # for the distance from the centre, which chosen rows exaggerate most
    return np.asarray(curves * np.sqrt(parts / np.where(left > 1e-12 * before, left, np.inf)))
