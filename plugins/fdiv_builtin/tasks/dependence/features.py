"""Columns put on one scale, and orthonormal functions of them, ordered from smooth to rough."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.gaussian import choose_centers, gaussian, median_distance, squared_distances

BLOCK_ROWS = 2048
_KNOTS = 512
_HEAVY_KURTOSIS = 6.5
_FAR = 1e6
_KERNELS = 200


def blocks(n_rows: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK_ROWS) for start in range(0, n_rows, BLOCK_ROWS))


def pilot(shape: tuple[int, ...], seed: int, most: int = 10_000) -> IntArray:
    """The rows to learn from, in random order: `most`, or fewer if that would pass 80 MB."""
    rows = choose_centers(shape[0], min(most, max(1000, 10**7 // shape[1])), seed)
    return np.random.default_rng([seed, 1]).permutation(rows)


def _interpolate(knots: FloatArray, scores: FloatArray, values: FloatArray) -> FloatArray:
    return np.asarray(np.interp(values, knots, scores))


def normal_scores(column: FloatArray) -> Callable[[FloatArray], FloatArray]:
    """The increasing map that makes `column` standard normal, as far as its ties allow."""
    values, counts = np.unique(column, return_counts=True)
    scores = ndtri((np.cumsum(counts) - counts / 2) / len(column))
    keep = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _KNOTS)))
    return partial(_interpolate, values[keep], scores[keep])


def is_heavy(standardized: FloatArray) -> NDArray[np.bool_]:
    """Whether a few rows hold most of each column's spread."""
    return np.asarray(np.square(np.square(standardized)).mean(axis=0) > _HEAVY_KURTOSIS)


@attrs.frozen(eq=False)
class Scaler:
    """Standardises columns. If `tame`, a heavy-tailed one is replaced by its normal scores.

    The other columns keep their shape, so that a linear combination of them stays linear.
    """

    center: FloatArray
    scale: FloatArray
    warps: dict[int, Callable[[FloatArray], FloatArray]]

    @classmethod
    def learn(cls, rows: NDArray[Any], *, tame: bool = True) -> "Scaler":
        rows = np.asarray(rows, dtype=float)
        # Relative to the range, so that no magnitude overflows or underflows when squared.
        low, high = rows.min(axis=0) / 2, rows.max(axis=0) / 2
        reach = np.where(high > low, high - low, 1.0)
        relative = (rows - (low + high)) / reach
        spread = np.where(high > low, relative.std(axis=0), np.inf)
        linear = cls(low + high + reach * relative.mean(axis=0), reach * spread, {})
        heavy = np.flatnonzero(is_heavy(linear(rows)) & tame)
        return attrs.evolve(linear, warps={int(j): normal_scores(rows[:, j]) for j in heavy})

    def __call__(self, rows: NDArray[Any]) -> FloatArray:
        with np.errstate(over="ignore"):
            scaled: FloatArray = np.clip((rows - self.center) / self.scale, -_FAR, _FAR)
        for j, warp in self.warps.items():
            scaled[:, j] = warp(rows[:, j])
        return scaled


@attrs.frozen(eq=False)
class Basis:
    """Functions with mean 0 and identity covariance on the rows that they were learnt from."""

    dictionary: Callable[[FloatArray], FloatArray]
    mean: FloatArray
    rotation: FloatArray

    @classmethod
    def learn(
        cls, dictionary: Callable[[FloatArray], FloatArray], rows: FloatArray, most: int
    ) -> "Basis":
        """Gram-Schmidt on the dictionary, in order, skipping what earlier functions span."""
        values = dictionary(rows)
        mean = values.mean(axis=0)
        values = values - mean
        gram = values.T @ values / len(values)
        rotation, size = np.zeros((len(gram), min(most, len(gram)))), 0
        for j in range(len(gram)):
            overlap = gram[j] @ rotation
            left = gram[j, j] - overlap @ overlap
            if size < most and left > 1e-5 * gram[j, j] + 1e-12:
                rotation[:, size] = -rotation @ overlap
                rotation[j, size] += 1
                rotation[:, size] /= np.sqrt(left)
                size += 1
        return cls(dictionary, mean, rotation[:, :size])

    def __call__(self, rows: FloatArray) -> FloatArray:
        return np.asarray((self.dictionary(rows) - self.mean) @ self.rotation)


def _waves(
    scores: Callable[[FloatArray], FloatArray],
    plain: Scaler | None,
    count: int,
    rows: FloatArray,
) -> FloatArray:
    z = scores(rows[:, 0])
    # Ranks, stretched a little so that the tails are resolved too.
    waves = np.cos(np.outer(np.pi * ndtr(z / 1.3), np.arange(1, count + 1)))
    if plain is None:
        return np.asarray(waves)
    value = plain(rows)[:, 0]
    return np.column_stack([z, z**2, value, value**2, waves])


def wave_basis(column: FloatArray, most: int, *, powers: bool = False) -> Basis:
    """Cosines of one column's ranks, shape (rows, 1). They are bounded, whatever its tails.

    `powers` puts first the linear and quadratic terms, in which a Gaussian's log density is exact.
    """
    plain = Scaler.learn(column) if powers else None
    return Basis.learn(partial(_waves, normal_scores(column[:, 0]), plain, most), column, most)


def _indicators(classes: FloatArray, rows: FloatArray) -> FloatArray:
    return np.asarray(rows == classes, dtype=float)


def class_basis(column: FloatArray, most: int) -> Basis:
    """Contrasts between the commonest labels of one column: the delta kernel."""
    classes, counts = np.unique(column, return_counts=True)
    common = classes[np.argsort(-counts, kind="stable")[:most]]
    return Basis.learn(partial(_indicators, common), column, most)


def distinct_centers(rows: FloatArray, count: int, seed: int) -> FloatArray:
    """Random rows, with no two alike unless the rows leave no choice."""
    distinct = np.unique(rows[choose_centers(len(rows), 10 * count, seed)], axis=0)
    return np.asarray(distinct[choose_centers(len(distinct), count, seed)])


def _principal_axes(values: FloatArray, count: int) -> FloatArray:
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(values, rowvar=False)))
    keep = variances > 1e-10 * variances[-1] + 1e-30
    return np.asarray((axes[:, keep] / np.sqrt(variances[keep]))[:, ::-1][:, :count])


def _components(
    linear: FloatArray, centers: FloatArray, sigma: float, axes: FloatArray, rows: FloatArray
) -> FloatArray:
    return np.hstack([rows @ linear, gaussian(squared_distances(rows, centers), sigma) @ axes])


def kernel_basis(rows: FloatArray, most: int, seed: int, *, linear: bool = False) -> Basis:
    """The principal components of Gaussian kernels on scaled rows, after linear terms if asked."""
    few = rows[choose_centers(len(rows), 2000, seed)]
    centers, sigma = distinct_centers(few, _KERNELS, seed), 0.7 * median_distance(few)
    axes = _principal_axes(gaussian(squared_distances(few, centers), sigma), most)
    slopes = _principal_axes(few, most // 2) if linear else np.zeros((rows.shape[1], 0))
    return Basis.learn(partial(_components, slopes, centers, sigma, axes), rows, most)


def target_features(
    y: FloatArray, labels: Sequence[bool], waves: int, classes: int, seed: int
) -> FloatArray:
    """Orthonormal functions of y, shape (rows, functions), whose `labels` columns hold classes.

    Several columns give each one's own functions, and then functions of them all together.
    """
    columns = [y[:, [j]] for j in range(y.shape[1])]
    share = waves if len(columns) == 1 else max(2, 2 * waves // len(columns))
    own = [
        (class_basis(column, classes) if label else wave_basis(column, share))(column)
        for column, label in zip(columns, labels, strict=True)
    ]
    if len(own) == 1:
        return own[0]
    leading = np.hstack([f if label else f[:, :1] for f, label in zip(own, labels, strict=True)])
    if leading.shape[1] == 0:
        return leading
    stacked = np.hstack([*own, kernel_basis(leading, 2 * waves, seed)(leading)])
    return Basis.learn(np.asarray, stacked, max(4 * waves, classes))(stacked)
