"""Features that look at one column, or one pair of columns, and so ignore the others' noise."""

from collections.abc import Mapping

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from fdiv.contracts import Features, FloatArray, IntArray
from fdiv.numerics.gaussian import gaussian
from fdiv.numerics.whitening import spectrum
from fdiv_builtin.features.model import BatchFeatures, RankModel
from fdiv_builtin.features.products import mean_products

_DEGREE = 4  # a column's location, spread, skew and tails
_REACH, _STEPS = 3.0, 512  # the cells are tabulated over ± so many scores, 25 steps to the finest
_CELL_RIDGE = 0.05  # of a feature's variance; cells that hold almost no rows are silenced


def _powers(scores: FloatArray) -> FloatArray:
    """Shape (degree, *scores.shape): powers of a bounded function, so no single row rules."""
    powers = np.empty((_DEGREE, *scores.shape))
    np.tanh(scores / 2, out=powers[0])
    for k in range(1, _DEGREE):
        np.multiply(powers[k - 1], powers[0], out=powers[k])
    return powers


class SingleColumns(BatchFeatures):
    """Neyman's smooth test of each column, at the degree that suits it."""

    def __init__(self, scores: FloatArray) -> None:
        # Each column's powers are made orthonormal in order. The ridge silences those that a
        # column with few values repeats.
        powers = _powers(scores).T
        powers -= powers.mean(axis=1, keepdims=True)
        gram = powers.transpose(0, 2, 1) @ powers / len(scores) + 1e-7 * np.eye(_DEGREE)
        self._orthonormal = np.linalg.inv(np.linalg.cholesky(gram))
        self.width = scores.shape[1] * _DEGREE

    def means(self, batches: FloatArray) -> FloatArray:
        powers = _powers(batches).mean(axis=2)
        return np.asarray(np.einsum("dkj,jnd->ndk", self._orthonormal, powers)).reshape(
            len(batches), -1
        )

    def columns(self) -> NDArray[np.bool_]:
        return np.eye(len(self._orthonormal), dtype=bool).repeat(_DEGREE, axis=0)

    def shares(self) -> Mapping[str, float]:
        return {"columns": 1.0}

    def by_column(self, contrasts: FloatArray) -> FloatArray:
        gains = np.square(contrasts).reshape(len(contrasts), -1, _DEGREE).cumsum(axis=2)
        # Akaike's criterion chooses the degree.
        return np.asarray((gains - 2.0 * np.arange(_DEGREE)).max(axis=2))

    def statistics(self, contrasts: FloatArray) -> FloatArray:
        return np.asarray(self.by_column(contrasts).max(axis=1, keepdims=True))

    def loadings(self, contrast: FloatArray) -> FloatArray:
        return self.by_column(contrast[None])


def _spectra(features: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The variances and principal axes of each set of features, shape (sets, rows, features)."""
    centred = features - features.mean(axis=1, keepdims=True)
    return spectrum(centred.transpose(0, 2, 1) @ centred / features.shape[1])


class PairGrid(BatchFeatures):
    """The largest chi-square of any two `columns`, each cut by its ranks into soft `cells`.

    The margins are left to `SingleColumns`, so a pair has (cells - 1)² degrees of freedom.
    """

    def __init__(self, scores: FloatArray, columns: IntArray, cells: int) -> None:
        self._columns, self.cells, self._n_columns = columns, cells, scores.shape[1]
        self._pairs = np.array(np.triu_indices(len(columns), 1))
        within = np.indices((cells - 1, cells - 1)).reshape(2, 1, -1)
        self._entries = (self._pairs[:, :, None] * (cells - 1) + within).reshape(2, -1)
        self.width = self._entries.shape[1]
        # How much a row at each step of the scores belongs to each cell. At this width,
        # neighbouring cells add up to nearly a constant.
        places = cells * ndtr(np.linspace(-_REACH, _REACH, _STEPS)) - 0.5
        table = gaussian(np.square(places[:, None] - np.arange(cells)), 0.4)
        members = table[self._steps(scores).T]
        variances, axes = _spectra(members)
        ridge = _CELL_RIDGE * variances.mean(axis=1, keepdims=True) + 1e-12
        whiten = (axes / np.sqrt(variances + ridge)[:, None])[:, :, 1:]
        self._margins = np.concatenate((table - members.mean(axis=1, keepdims=True)) @ whiten)
        # Columns that are related fill their grid unevenly, so each pair is whitened again.
        variances, axes = _spectra(self._products(scores[:1000, None]))
        self._whiten = axes / np.sqrt(variances + _CELL_RIDGE)[:, None]
        kept = variances / (variances + _CELL_RIDGE)
        self._mean, self._spread = kept.sum(axis=1), np.sqrt(2 * np.square(kept).sum(axis=1) + 1)

    def _steps(self, scores: FloatArray) -> IntArray:
        steps = (scores[..., self._columns] + _REACH) * (_STEPS / (2 * _REACH))
        return np.asarray(steps.clip(0, _STEPS - 1), dtype=np.intp)

    def _products(self, scores: FloatArray) -> FloatArray:
        """Each batch's mean, shape (pairs, batches, features)."""
        at = self._steps(scores) + _STEPS * np.arange(len(self._columns))
        margins = np.take(self._margins, at, axis=0).reshape(*scores.shape[:2], -1)
        products = mean_products(margins, margins, self._entries)
        return products.reshape(len(scores), self._pairs.shape[1], -1).transpose(1, 0, 2)

    def means(self, batches: FloatArray) -> FloatArray:
        white = self._products(batches) @ self._whiten
        return np.asarray(white.transpose(1, 0, 2).reshape(len(batches), -1))

    def shares(self) -> Mapping[str, float]:
        return {f"kernel:grid {self.cells}": 1.0}

    def _by_pair(self, contrasts: FloatArray) -> FloatArray:
        each = contrasts.reshape(len(contrasts), len(self._mean), -1)
        return np.asarray((np.einsum("npk,npk->np", each, each) - self._mean) / self._spread)

    def statistics(self, contrasts: FloatArray) -> FloatArray:
        return np.asarray(self._by_pair(contrasts).max(axis=1, keepdims=True))

    def loadings(self, contrast: FloatArray) -> FloatArray:
        best = self._by_pair(contrast[None]).argmax()
        pair = self._columns[self._pairs[:, best]]
        return np.bincount(pair, minlength=self._n_columns).astype(float)[None]


def pair_grids(scores: FloatArray) -> list[PairGrid]:
    """The grids that can be afforded, on the columns with more than two values.

    A flag has no pattern beyond its covariances.
    """
    inside = (scores > scores.min(axis=0)) & (scores < scores.max(axis=0))
    columns = np.flatnonzero(inside.any(axis=0))
    pairs, grids = len(columns) * (len(columns) - 1) // 2, []
    left = 600  # features in all grids; more would slow every permutation
    # Sizes are at most a factor of 1.5 apart, since a grid that is off by more misses a pattern.
    for cells in (4, 6, 3, 8):
        if 0 < pairs * (cells - 1) ** 2 <= left:
            grids.append(PairGrid(scores, columns, cells))
            left -= grids[-1].width
    return grids


@attrs.frozen(kw_only=True)
class ColumnModel(RankModel):
    """Each column's location, spread, skew and tails."""

    stored = (SingleColumns,)

    def features(self, rows: FloatArray, seed: int) -> Features:
        return SingleColumns(rows)
