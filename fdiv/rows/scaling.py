"""Centring and scaling, so that the units of a column do not matter."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, Samples
from fdiv.rows.sources import RowSource

# Any larger coordinate is as far away as this one, whose square is still finite.
_FAR = 1e100
WILD_LIMIT = 100.0  # deviations: past every kernel's reach, and harmless to square
_WILD_ONE_IN = 100  # rows at each end; any more are a tail, and no fill value


@attrs.frozen(eq=False)
class Scaling:
    """Each feature's centre and scale, and the positions of the features that vary at all.

    The features in `wild` have a few enormous values, and are clipped at `WILD_LIMIT` once scaled.
    """

    center: FloatArray
    scale: FloatArray
    active: IntArray
    wild: IntArray = attrs.Factory(lambda: np.zeros(0, np.intp))

    def __call__(self, rows: NDArray[Any]) -> FloatArray:
        """The active features of `rows`, scaled."""
        # With few features, numpy is far quicker along columns.
        scaled: FloatArray = np.array(rows, float, order="F" if rows.shape[1] < 32 else "C")
        with np.errstate(over="ignore"):
            scaled -= self.center
            scaled *= 1 / self.scale
            flat = scaled.ravel("K")
            if not flat @ flat < _FAR**2:
                np.clip(scaled, -_FAR, _FAR, out=scaled)
        if len(self.wild):
            scaled[:, self.wild] = scaled[:, self.wild].clip(-WILD_LIMIT, WILD_LIMIT)
        return scaled if len(self.active) == len(self.center) else scaled[:, self.active]

    def project(self, basis: FloatArray | None, rows: NDArray[Any]) -> FloatArray:
        return self(rows) if basis is None else self(rows) @ basis.T


def learn_scaling(
    pilot: Samples, sources: Sequence[RowSource], *, scale: bool, weights: FloatArray | None = None
) -> Scaling:
    """Use the mean and standard deviation of the pilot rows of both samples together.

    `sources` holds the rows beyond the pilot, if there are any.
    """
    pooled = np.concatenate(pilot)
    low, high = pooled.min(axis=0), pooled.max(axis=0)
    # Work relative to the range, so that no magnitude overflows or underflows when squared.
    middle, reach = low / 2 + high / 2, high / 2 - low / 2
    pooled -= middle
    pooled /= np.where(reach > 0, reach, 1.0)
    mean = np.average(pooled, 0, weights)
    pooled -= mean
    if weights is not None:
        pooled *= np.sqrt(weights)[:, None]
    center = middle + reach * mean
    spread = reach * np.sqrt(np.einsum("ij,ij->j", pooled, pooled) / len(pooled))

    flat = np.flatnonzero(spread == 0)
    n_rows = sum(source.n_rows for source in sources)
    if len(flat) and n_rows > len(pooled):
        # A rare value may have missed the pilot.
        squares = sum(
            each.total(lambda x: np.square(x[:, flat] - center[flat]).sum(0)) for each in sources
        )
        spread[flat] = np.sqrt(squares / n_rows)

    spread[spread < np.finfo(float).tiny] = 0  # its reciprocal would overflow
    active = np.flatnonzero(spread > 0)
    if not scale:
        return Scaling(np.zeros_like(center), np.ones_like(center), active)
    return Scaling(center, np.where(spread > 0, spread, 1.0), active)


def with_wild_clipped(scaling: Scaling, pilot: Samples) -> Scaling:
    """Rescale by their bulk the features whose standard deviation comes from a few wild values.

    One fill value such as 1e20 would otherwise squeeze all the other rows into a point.
    """
    n = sum(pilot.sizes)
    high = np.maximum(*(side.max(axis=0) for side in pilot)) / 2
    low = np.minimum(*(side.min(axis=0) for side in pilot)) / 2
    # Only a range of many deviations can come from so few rows.
    suspects = np.flatnonzero(high - low > min(4.5, 0.45 * np.sqrt(n)) * scaling.scale)
    center, scale, wild = scaling.center.copy(), scaling.scale.copy(), []
    trim = max(1, n // _WILD_ONE_IN)
    for feature in suspects:
        values = np.sort(np.concatenate([side[:, feature] for side in pilot]))
        first, last = values[trim], values[-1 - trim]
        if 0 < (reach := last / 2 - first / 2) < scale[feature] / 4:
            bulk = (values.clip(first, last) - first) / reach
            center[feature], scale[feature] = first + reach * bulk.mean(), reach * bulk.std()
            wild.append(feature)
    return Scaling(center, scale, scaling.active, np.array(wild, dtype=np.intp))


def reference_scaling(pilot: Samples, sources: Sequence[RowSource], *, scale: bool) -> Scaling:
    """Scale by the reference alone, so that outliers cannot shrink their own distance.

    A column that is constant there still counts: it takes the scale of both samples together.
    """
    alone = Samples(pilot.numerator, pilot.numerator[:0])
    own = learn_scaling(alone, [*sources[:1]] * 2, scale=scale)
    spread = learn_scaling(pilot, sources, scale=scale).scale
    spread[own.active] = own.scale[own.active]
    return Scaling(own.center, spread, np.arange(len(spread)))


def pooled_scaling(pilot: Samples, sources: tuple[RowSource, RowSource]) -> Scaling:
    """Scale by the standard deviation of all the rows of both samples together."""
    rough = learn_scaling(pilot, sources, scale=True)

    def powers(block: NDArray[Any]) -> FloatArray:
        return np.array([(scaled := rough(block)).sum(axis=0), np.square(scaled).sum(axis=0)])

    total = sources[0].total(powers) + sources[1].total(powers)
    mean, square = total / (sources[0].n_rows + sources[1].n_rows)
    scale = rough.scale.copy()
    scale[rough.active] *= np.sqrt(square - mean**2)
    return attrs.evolve(rough, scale=scale)


def scaled_series(values: FloatArray) -> FloatArray:
    """Each channel less its median, over its standard deviation. Gaps stay NaN."""
    # A power of two brings the values near 1 without rounding, so that no square overflows.
    scaled = np.ldexp(values, -np.frexp(np.nanmax(np.abs(values), axis=0))[1])
    scaled -= np.nanmedian(scaled, axis=0)
    spread = np.nanstd(scaled, axis=0)
    return np.asarray(scaled / np.where(spread > 0, spread, 1.0))
