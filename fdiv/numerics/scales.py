"""Columns put on one scale, on which heavy tails and a few wild rows cannot dominate."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.ranks import NormalScores
from fdiv.storage.pickles import FillsDefaults

_KNEE = 3.5  # deviations: a normal column hardly reaches it
WILD_LIMIT = 100.0  # deviations: past every kernel's reach, and harmless to square


def quantiles(ordered: FloatArray, levels: FloatArray) -> FloatArray:
    """Order statistics of shape (levels, columns), from columns that are already sorted."""
    return ordered.take(np.rint(levels * (len(ordered) - 1)).astype(np.intp), axis=0)


def location_and_scale(ordered: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The median of each sorted column, and a scale that is its standard deviation if it is normal.

    A column that is mostly one value takes its standard deviation instead.
    """
    low, median, high = quantiles(ordered, np.array([0.1, 0.5, 0.9]))
    deviation = ordered.std(axis=0)
    spread = (high - low) / 2.563
    scale = np.where(spread > 1e-9 * deviation, spread, deviation)
    return median, np.where(scale > 1e-12 * np.abs(median) + 1e-280, scale, 1.0)


def squash(standardized: FloatArray) -> FloatArray:
    """Leave the bulk alone and let the tails grow only logarithmically. It works in place."""
    tail = np.abs(standardized) > _KNEE
    far = standardized[tail]
    standardized[tail] = np.copysign(_KNEE + np.log1p(np.abs(far) - _KNEE), far)
    return standardized


def squash_slope(standardized: FloatArray) -> FloatArray:
    return np.asarray(1 / (1 + np.maximum(np.abs(standardized) - _KNEE, 0.0)))


def unit_rows(directions: NDArray[Any]) -> NDArray[Any]:
    """Each row at length 1, in the same precision. A row of zeros stays so."""
    return np.asarray(directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-30))


def is_heavy(standardized: FloatArray) -> NDArray[np.bool_]:
    """Whether a few rows hold most of each column's spread: its kurtosis is past Laplace's 6."""
    return np.asarray(np.square(np.square(standardized)).mean(axis=0) > 6.5)


def mean_and_deviation(
    rows: FloatArray, weights: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """Of each column, at any magnitude. `weights` have mean 1. It overwrites `rows`."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    # Relative to the range, so that no magnitude overflows or underflows when squared.
    middle, reach = low / 2 + high / 2, high / 2 - low / 2
    rows -= middle
    rows /= np.where(reach > 0, reach, 1.0)
    mean = rows.mean(axis=0) if weights is None else weights @ rows / weights.sum()
    rows -= mean
    if weights is not None:
        rows *= np.sqrt(weights)[:, None]
    deviation = reach * np.sqrt(np.einsum("ij,ij->j", rows, rows) / len(rows))
    # A smaller one's reciprocal would overflow.
    return middle + reach * mean, np.where(deviation < np.finfo(float).tiny, 0.0, deviation)


@attrs.frozen(eq=False, getstate_setstate=False)
class Scaler(FillsDefaults):
    """Centres and scales each column.

    Attributes:
        active: The columns that it gives back.
        wild: Columns with a few enormous values, which are clipped at `WILD_LIMIT`.
        warps: Columns that are replaced by their normal scores. The others keep their shape, so
            that a linear combination of them stays linear.
        limit: Any larger coordinate is as far away as this one. Its square is still finite.
    """

    center: FloatArray
    scale: FloatArray
    active: IntArray = attrs.Factory(lambda self: np.arange(len(self.center)), takes_self=True)
    wild: IntArray = attrs.Factory(lambda: np.zeros(0, np.intp))
    warps: dict[int, NormalScores] = attrs.Factory(dict)
    limit: float = 1e100

    @classmethod
    def learn(cls, rows: NDArray[Any], *, warp: bool = True) -> "Scaler":
        """Standardise every column, a constant one to 0. If `warp`, heavy tails are warped."""
        center, deviation = mean_and_deviation(np.array(rows, float))
        # The limit is beyond every kernel, and safe to square twice.
        linear = cls(center, np.where(deviation > 0, deviation, np.inf), limit=1e6)
        heavy = np.flatnonzero(is_heavy(linear(rows))) if warp else ()
        return attrs.evolve(linear, warps={int(j): NormalScores.learn(rows[:, j]) for j in heavy})

    def __call__(self, rows: NDArray[Any]) -> FloatArray:
        # With few columns, numpy is far quicker along them.
        scaled: FloatArray = np.array(rows, float, order="F" if rows.shape[1] < 32 else "C")
        with np.errstate(over="ignore"):
            scaled -= self.center
            scaled *= 1 / self.scale
            flat = scaled.ravel("K")
            if not flat @ flat < self.limit**2:
                np.clip(scaled, -self.limit, self.limit, out=scaled)
        if len(self.wild):
            scaled[:, self.wild] = scaled[:, self.wild].clip(-WILD_LIMIT, WILD_LIMIT)
        for j, warp in self.warps.items():
            scaled[:, j] = warp(rows[:, j])
        return scaled if len(self.active) == len(self.center) else scaled[:, self.active]

    def project(self, basis: FloatArray | None, rows: NDArray[Any]) -> FloatArray:
        return self(rows) if basis is None else self(rows) @ basis.T


def standardised(values: NDArray[Any]) -> FloatArray:
    """A column, or each of several, at mean 0 and deviation 1."""
    rows = values.reshape(len(values), -1)
    return Scaler.learn(rows, warp=False)(rows).reshape(values.shape)


def range_scaler(x: NDArray[Any]) -> Scaler:
    """Suits columns that share their bounds, such as pixels, where rare values are not large."""
    standard = Scaler.learn(x, warp=False)
    return attrs.evolve(standard, scale=standard.scale * np.maximum(np.ptp(standard(x), axis=0), 1))
