"""How far a row lies from its nearest reference rows, given how crowded they are themselves.

The log distance to the nearest rows is a density estimate that never underflows, so it goes on
ranking rows where a fitted ratio has long been 0. It is measured twice: on the columns as they
are, and after whitening, which shows a broken relation between columns.
"""

import numpy as np
from scipy.spatial import KDTree

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.numerics.gaussian import blocks, squared_distances
from fdiv.numerics.whitening import pooled_moments

_NEAREST = 5  # rows whose mean distance is taken; one alone would be noisy
_NEIGHBOURHOOD = 16  # rows that say how crowded the place is, which needs more
# 0 would be the plain distance, which misses strays beside a tight cluster; 1 would be a local
# outlier factor, which forgives a whole sparse region.
_LOCALITY = 0.75
_SHRINKAGE = 0.1  # mean variances, so that a direction of pure noise is not blown up
_HANDICAP = 1.0  # whitening also magnifies noise, so a row must stand out by this much more there
_WHITENING_ROWS = 40  # half learn it and half judge it, and each half needs 20
_TREE_FEATURES = 6  # past this, one matrix product beats a k-d tree
_GROUP = 16  # distances to a minimum; only speed depends on it
_BLOCK_CELLS = 2**18  # 2 MB of distances, which stay in cache
_GAP_FLOOR, _RADIUS_FLOOR = 0.1, 0.01  # duplicates lie at distance 0, whose log would swamp all


def _smallest(distances: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
    """Each row's k smallest entries in order, and their positions."""
    n, width = distances.shape
    groups = width // _GROUP
    if groups > 2 * k:
        # The k smallest lie in the k groups with the smallest minima, and minima are cheap.
        whole = groups * _GROUP
        minima = distances[:, :whole].reshape(n, _GROUP, groups).min(axis=1)
        chosen = np.argpartition(minima, k - 1)[:, :k]
        members = (chosen[:, :, None] + np.arange(0, whole, groups)).reshape(n, -1)
        positions = np.hstack([members, np.tile(np.arange(whole, width), (n, 1))])
        distances = np.take_along_axis(distances, positions, 1)
    else:
        positions = np.broadcast_to(np.arange(width), distances.shape)
    kept = np.argpartition(distances, k - 1)[:, :k]
    kept = np.take_along_axis(kept, np.take_along_axis(distances, kept, 1).argsort(), 1)
    return np.take_along_axis(distances, kept, 1), np.take_along_axis(positions, kept, 1)


class _Metric:
    """The score under one metric, standardised by that of the `typical` rows, each left out."""

    def __init__(
        self, reference: FloatArray, sampling: Sampling, typical: IntArray | slice = slice(None)
    ) -> None:
        self.reference = reference
        self._tree = KDTree(reference) if reference.shape[1] <= _TREE_FEATURES else None
        self._origin = reference.mean(axis=0)
        centred = (reference - self._origin).T
        self._targets = np.vstack([-2 * centred, np.square(centred).sum(axis=0)])
        self._k = min(_NEIGHBOURHOOD, len(reference) - 1)
        self._radius = float(np.sqrt(reference.var(axis=0).sum())) or 1.0
        if sampling.units is None:
            distances, neighbours = self.nearest(reference, self._k + 1)
            distances, neighbours = distances[:, 1:], neighbours[:, 1:]
        else:
            distances, neighbours = self._nearest_strangers(sampling)
        gap = distances[:, :_NEAREST].mean(axis=1)
        self._floor = max(_GAP_FLOOR * float(gap.mean()), _RADIUS_FLOOR * self._radius)
        log_gap = np.log(gap + self._floor)
        self._sparseness = log_gap - log_gap.mean()
        own = self._raw(gap, neighbours)[typical]
        self._mean, self._sd = own.mean(), max(own.std(), 0.02)
        self.own: FloatArray = (own - self._mean) / self._sd

    def nearest(self, rows: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
        """The distances to the k nearest reference rows and their positions, nearest first."""
        if self._tree is not None:
            distances, positions = self._tree.query(rows, range(1, k + 1))
            return np.asarray(distances), np.asarray(positions)
        # |x - c|² - |x|² has the order of the distances, and takes one product and no other pass.
        rows = rows - self._origin
        padded = np.column_stack([rows, np.ones(len(rows))])
        step = max(_BLOCK_CELLS // len(self.reference), min(rows.shape[1], 256))
        found = [_smallest(padded[at] @ self._targets, k) for at in blocks(len(rows), step)]
        squares = np.vstack([b[0] for b in found]) + np.square(rows).sum(axis=1, keepdims=True)
        return np.sqrt(np.maximum(squares, 0.0)), np.vstack([b[1] for b in found])

    def _nearest_strangers(self, sampling: Sampling) -> tuple[FloatArray, IntArray]:
        """`nearest` for each reference row, among the rows that it does not belong with."""
        parts = blocks(len(self.reference), max(1, _BLOCK_CELLS // len(self.reference)))
        self._k = max(
            1, min(self._k, *(int((~sampling.related(at)).sum(axis=1).min()) for at in parts))
        )
        found = []
        for at in parts:
            squares = squared_distances(self.reference[at], self.reference)
            found.append(_smallest(squares + sampling.related(at) * 2 * squares.max(), self._k))
        squares, positions = (np.vstack(each) for each in zip(*found, strict=True))
        return np.sqrt(squares), positions

    def _raw(self, gap: FloatArray, neighbours: IntArray) -> FloatArray:
        # Far from all the reference, it no longer matters which of its rows are nearest.
        locality = _LOCALITY / (1 + np.square(gap / (4 * self._radius)))
        local = self._sparseness[neighbours].mean(axis=1)
        return np.asarray(np.log(gap + self._floor) - locality * local)

    def score(self, rows: FloatArray) -> FloatArray:
        distances, neighbours = self.nearest(rows, self._k)
        raw = self._raw(distances[:, : min(_NEAREST, self._k)].mean(axis=1), neighbours)
        return np.asarray((raw - self._mean) / self._sd)


class Isolation:
    """Scores rows against `reference`, shape (rows, features), whose columns are scaled.

    Attributes:
        typical: The positions of the reference rows that score as fresh clean rows do.
        own: Their scores against the other rows: about 0 ± 1.
    """

    def __init__(self, reference: FloatArray, sampling: Sampling) -> None:
        self._plain, self._white = _Metric(reference, sampling), None
        self.typical, self.own = np.arange(len(reference)), self._plain.own
        if sampling.n_units < _WHITENING_ROWS:
            return
        # Whitening draws together the rows that it was learnt from, the more so the more columns
        # there are. So half the rows give the whitening, and the others say what is typical.
        teaching, self.typical = sampling.divide((len(reference) + 1) // 2, 0)
        moments = pooled_moments(reference[teaching])
        varying = np.count_nonzero(np.ptp(reference, axis=0))
        floor = _SHRINKAGE * moments.variances.sum() / max(varying, 1)
        self._axes = moments.axes
        self._squeeze = 1 - np.sqrt(floor / (moments.variances + floor))
        self._white = _Metric(self._whiten(reference), sampling, self.typical)
        self.own = _either(self._plain.own[self.typical], self._white.own)

    def _whiten(self, rows: FloatArray) -> FloatArray:
        # Squeezing the known axes keeps any direction in which the reference never varied.
        return np.asarray(rows - (rows @ self._axes.T * self._squeeze) @ self._axes)

    def score(self, rows: FloatArray) -> FloatArray:
        """Shape (rows,); higher is more isolated."""
        plain = self._plain.score(rows)
        if self._white is None:
            return plain
        return _either(plain, self._white.score(self._whiten(rows)))

    def departures(self, rows: FloatArray) -> FloatArray:
        """Each row less the mean of its nearest reference rows, shape (rows, features)."""
        neighbours = self._plain.nearest(rows, min(_NEAREST, len(self.own)))[1]
        return np.asarray(rows - self._plain.reference[neighbours].mean(axis=1))


def _either(plain: FloatArray, white: FloatArray) -> FloatArray:
    """A soft maximum, since a row that stands out under one metric is unusual."""
    return np.asarray(np.logaddexp(plain, white - _HANDICAP) - np.logaddexp(0, -_HANDICAP))
