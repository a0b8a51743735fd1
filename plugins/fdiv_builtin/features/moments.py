"""Features of the first three moments of the whitened columns."""

import itertools
from collections.abc import Mapping

import attrs
import numpy as np

from fdiv.contracts import Features, FloatArray, IntArray
from fdiv.numerics.whitening import pooled_moments
from fdiv_builtin.features.model import BatchFeatures, Joined, RankModel
from fdiv_builtin.features.products import mean_products

_AXES = 100  # the covariance statistic has a feature for each pair of them
_SHRINKAGE = 0.02  # at least; an estimated covariance is worth less, the more columns it has


def _spread_shrinkage(variances: FloatArray, noise: float) -> float:
    """Large where `noise`, the columns per row, explains the variances' spread."""
    spread = variances.var() / variances.mean() ** 2 if len(variances) else 0.0
    return noise / max(float(spread) - noise, noise / 10)


def _symmetric(n_axes: int, order: int) -> tuple[IntArray, IntArray]:
    """A symmetric tensor's distinct entries, shape (order, entries), and which one each cell is."""
    cells = itertools.combinations_with_replacement(range(n_axes), order)
    entries = np.array(list(cells), dtype=np.intp).reshape(-1, order).T
    position = np.zeros((n_axes,) * order, dtype=np.intp)
    for turned in itertools.permutations(entries):
        position[turned] = np.arange(entries.shape[1])
    return entries, position


class WhiteAxes:
    """The pooled principal axes, the widest first.

    Attributes:
        whiten: From the columns to the axes, shape (columns, axes).
        mean_factors: Each axis's factor for the means, which lose power to a needless whitening.
        directions: From the axes back to the columns. It does not undo the whitening, so that a
            column is blamed neither for its neighbours' shift nor for their noise.
    """

    def __init__(self, scores: FloatArray) -> None:
        # Constant columns are left out here, so that they cannot dilute the shrinkage.
        varying = scores.any(axis=0) | (not scores.any())
        moments, noise = pooled_moments(scores[:, varying]), varying.sum() / len(scores)
        factors = moments.whitening(_SHRINKAGE + noise)
        self.variances = moments.variances[::-1]
        self.whiten = np.zeros((scores.shape[1], len(factors)))
        self.whiten[varying] = (moments.axes.T * factors)[:, ::-1]
        shrinkage = _SHRINKAGE + max(noise, _spread_shrinkage(moments.variances, noise))
        shrunk = moments.whitening(shrinkage)
        spread = np.sqrt(moments.variances @ np.square(shrunk) / max(len(shrunk), 1))
        self.mean_factors = (shrunk / spread / factors)[::-1]
        self.directions = self.whiten / np.linalg.norm(self.whiten, axis=0)


class Means(BatchFeatures):
    def __init__(self, axes: WhiteAxes) -> None:
        self._axes, self.width = axes, len(axes.mean_factors)

    def means(self, batches: FloatArray) -> FloatArray:
        return np.asarray(batches.mean(axis=1) @ self._axes.whiten * self._axes.mean_factors)

    def shares(self) -> Mapping[str, float]:
        return {"means": 6.0}  # about half of `auto`'s level: a shift is the commonest difference

    def loadings(self, contrast: FloatArray) -> FloatArray:
        return np.asarray(np.square(self._axes.directions @ contrast))[None]


class Covariances(BatchFeatures):
    def __init__(self, axes: WhiteAxes) -> None:
        self._whiten, self._directions = axes.whiten[:, :_AXES], axes.directions[:, :_AXES]
        self._entries, self._position = _symmetric(self._whiten.shape[1], 2)
        self.width = self._entries.shape[1]

    def means(self, batches: FloatArray) -> FloatArray:
        n, size, d = batches.shape
        white = (batches.reshape(-1, d) @ self._whiten).reshape(n, size, -1)
        return mean_products(white, white, self._entries)

    def shares(self) -> Mapping[str, float]:
        return {"covariances": 1.0}

    def statistics(self, contrasts: FloatArray) -> FloatArray:
        # The 8-norm of the eigenvalues finds the directions that differ most without searching
        # for them, and unlike the largest eigenvalue it also adds up many small differences.
        stretch = np.take(contrasts, self._position, axis=1)
        stretch = np.linalg.matrix_power(stretch / len(self._position) ** 0.5, 4)
        return np.asarray(np.square(stretch, dtype=float).sum(axis=(1, 2)) ** 0.25)[:, None]

    def loadings(self, contrast: FloatArray) -> FloatArray:
        stretch = contrast[self._position]
        return np.asarray(np.square(self._directions @ stretch @ stretch).sum(axis=1))[None]


class ThirdMoments(BatchFeatures):
    """A covariance that changes from place to place, as it does between the modes of a mixture.

    Attributes:
        coverage: The chance that a random triple of directions lies in the axes that are used.
    """

    def __init__(self, axes: WhiteAxes, scores: FloatArray) -> None:
        m = min(12, len(axes.variances))  # a feature for each triple of axes: 364 at most
        self.coverage = float(axes.variances[:m].sum() / axes.variances.sum()) ** 3 if m else 0.0
        self._whiten, self._directions = axes.whiten[:, :m], axes.directions[:, :m]
        self._pairs, pair = _symmetric(m, 2)
        entries, position = _symmetric(m, 3)
        self._cells = np.stack([pair[entries[0], entries[1]], entries[2]])
        self._unfolded, self.width = position.reshape(m, m * m), entries.shape[1]
        # What the means explain is taken out, or its noise would swamp the rest.
        bounded = self._bounded(scores)
        squares = bounded[:, self._pairs[0]] * bounded[:, self._pairs[1]]
        fourth = (squares.T @ squares)[self._cells[0], pair[:, self._cells[1]]]
        self._slopes = np.linalg.pinv(bounded.T @ bounded, hermitian=True) @ fourth

    def _bounded(self, scores: FloatArray) -> FloatArray:
        """So that no single row rules."""
        return np.asarray(2 * np.tanh(scores @ self._whiten / 2))

    def means(self, batches: FloatArray) -> FloatArray:
        n, size, d = batches.shape
        bounded = self._bounded(batches.reshape(-1, d)).reshape(n, size, -1)
        squares = np.take(bounded, self._pairs[0], 2) * np.take(bounded, self._pairs[1], 2)
        cubes = mean_products(squares, bounded, self._cells)
        return np.asarray(cubes - bounded.mean(axis=1) @ self._slopes)

    def shares(self) -> Mapping[str, float]:
        return {"covariances:third": 1.0}

    def statistics(self, contrasts: FloatArray) -> FloatArray:
        # The 4-norm of the singular values: the 8-norm is better for one direction, and the
        # 2-norm for real tables, which differ in many.
        unfolded = np.take(contrasts, self._unfolded, axis=1)
        gram = unfolded @ unfolded.transpose(0, 2, 1)
        return np.asarray(np.square(gram, dtype=float).sum(axis=(1, 2)) ** 0.5)[:, None]

    def loadings(self, contrast: FloatArray) -> FloatArray:
        unfolded = contrast[self._unfolded]
        return np.asarray(np.square(self._directions @ unfolded @ unfolded.T).sum(axis=1))[None]


@attrs.frozen(kw_only=True)
class MomentModel(RankModel):
    """Means and covariances, and third moments if a few axes hold most of the variance.

    It has a feature for each pair of up to 100 principal axes, so a fit is slow past some 50
    columns.
    """

    stored = WhiteAxes, Means, Covariances, ThirdMoments

    def features(self, rows: FloatArray, seed: int) -> Features:
        axes = WhiteAxes(rows)
        third = ThirdMoments(axes, rows)
        # A smaller coverage is not worth their time.
        return Joined([Means(axes), Covariances(axes), *[third] * (third.coverage >= 0.2)])
