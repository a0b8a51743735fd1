"""How each column follows from the others, so that a broken relation shows as a change of counts.

One ridge regression of every column on the rest is learnt in each sample. A row's residual shows a
column that moved while the others stayed. Its agreement, the product of the value and the
prediction, shows a relation that weakened.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from fdiv.contracts import FloatArray, IntArray
from fdiv.findings.bins import View
from fdiv.findings.finding import Mask
from fdiv.findings.pooled import PooledSample
from fdiv.numerics.ranks import NormalScores, normal_positions


def _block(pooled: PooledSample, column: int) -> tuple[FloatArray, int]:
    """A column's features, and how many of them are predicted."""
    values, view = pooled.values[:, column], pooled.marginals[column]
    if view.positions is None:
        counts = np.bincount(view.cells[pooled.is_train])
        common = np.argsort(-counts, kind="stable")[: min(16, np.count_nonzero(counts))]
        # Rare levels would otherwise count for nothing, or for as much as the common ones.
        block = (view.cells[:, None] == common) / np.sqrt(counts[common] / counts.sum() + 0.02)
        return block, len(common)
    gaps = np.isnan(values)
    known = values[pooled.is_train & ~gaps]
    scores = np.where(gaps, 0.0, NormalScores.learn(known)(values) if len(known) else 0.0)
    return np.column_stack([scores, np.square(scores) / 2, *[gaps] * int(gaps.any())]), 1


def _correlation(first: FloatArray, second: FloatArray) -> float:
    """Of two blocks of the same shape, as if each were one column."""
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    return float(np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


class Relations:
    """Cross-fitted: a training row is predicted by the half of them that it is not in.

    Columns that were `moved` are blurred, since moving them is too rough for a tight relation.
    """

    def __init__(
        self, pooled: PooledSample, rng: np.random.Generator, moved: Sequence[int] = ()
    ) -> None:
        self._pooled = pooled
        blocks, sizes = zip(*(_block(pooled, k) for k in range(len(pooled.rules))), strict=True)
        self._sources = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])
        starts = self._sources.searchsorted(np.arange(len(blocks)))
        self._targets = [slice(start, start + n) for start, n in zip(starts, sizes, strict=True)]
        self._design: NDArray[Any] = np.hstack(blocks, dtype=np.float32)
        for start in starts[list(moved)]:
            self._design[:, start] += rng.normal(0.0, 0.4, len(self._design))
            self._design[:, start + 1] = np.square(self._design[:, start]) / 2
        self._design -= self._design[pooled.is_train].mean(axis=0)
        places = pooled.sides(np.arange(len(pooled.is_train)), pooled.is_train)
        held = pooled.sampling_of(pooled.is_train).splits(2, rng)[0][1]
        self._fold = np.zeros(len(pooled.is_train), bool)
        self._fold[np.concatenate(list(map(np.take, places, held)))] = True
        self._models = [
            [self._regression(own[self._fold[own] != fold]) for fold in (False, True)]
            for own in places
        ]
        self.predictions = self._predicted(np.zeros(pooled.values.shape, bool))
        # A weaker relation cannot be seen to break.
        self._holds = [
            [self.strength(k, side, own) >= 0.15 for side, own in enumerate(places)]
            for k in range(len(blocks))
        ]

    def _regression(self, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        """Intercepts and slopes for all the features, from one inverse of their covariance."""
        x, n = self._design[rows].astype(float), len(self._sources)
        if not len(rows):
            return np.zeros(n), np.zeros((n, n))
        weights = self._pooled.weights[rows] / self._pooled.weights[rows].sum()
        x -= (mean := weights @ x)
        ridge = 1e-3 + 0.1 * n / len(rows)  # light, so that tight relations stay tight
        precision = np.linalg.inv((x.T * weights) @ x + ridge * np.eye(n))
        own = np.linalg.inv(precision * (self._sources[:, None] == self._sources))
        coefficients = np.eye(n) - precision @ own
        return mean - mean @ coefficients, coefficients

    def _predicted(self, corrupted: Mask) -> list[FloatArray]:
        design, found = self._design * ~corrupted[:, self._sources], []
        for models in self._models:
            found.append(np.empty_like(design))
            for rows, (offset, slopes) in zip((~self._fold, self._fold), models, strict=True):
                found[-1][rows] = design[rows] @ slopes.astype(np.float32) + offset
        return found

    def pair(self, column: int, side: int) -> tuple[FloatArray, FloatArray]:
        """A column's features in every row, and what one sample's relations make of them."""
        at = self._targets[column]
        return self._design[:, at], self.predictions[side][:, at]

    def strength(self, column: int, side: int, rows: IntArray) -> float:
        """The correlation of those two in the `rows`."""
        return _correlation(*(each[rows] for each in self.pair(column, side)))

    def partner(self, column: int, rows: IntArray, less: IntArray | None = None) -> int:
        """The column that varies most with this one in the `rows`, `less` that in others."""

        def covariance(at: IntArray) -> FloatArray:
            x = self._design[at] - self._design[at].mean(axis=0)
            return np.asarray(x.T @ x[:, self._targets[column]] / len(at))

        change = covariance(rows) - (0.0 if less is None else covariance(less))
        sizes = np.bincount(self._sources, np.square(change).sum(axis=1))
        sizes[column] = -1
        return int(sizes.argmax())

    def views(self, corrupted: Mask) -> list[list[View]]:
        """Each column's, alone first. Cells that are `corrupted` take no part in any prediction."""
        predictions = self._predicted(corrupted) if corrupted.any() else self.predictions
        found = [[own] for own in self._pooled.marginals]
        for column, (own, at) in enumerate(zip(found, self._targets, strict=True)):
            for side in np.flatnonzero(self._holds[column]).tolist():
                actual, expected = self._design[:, at], predictions[side][:, at]
                measures = [np.einsum("ij,ij->i", actual, expected)]
                measures += [] if own[0].positions is None else [actual[:, 0] - expected[:, 0]]
                own += [self._binned(values, side) for values in measures]
        return found

    def _binned(self, values: FloatArray, side: int) -> View:
        is_train = self._pooled.is_train
        levels = ndtr(np.linspace(-2.5, 2.5, 11))
        cuts = np.sort(values[is_train])[(levels * is_train.sum()).astype(np.intp)]
        cells, size = cuts.searchsorted(values), len(cuts) + 1
        counts = np.bincount(cells[is_train], minlength=size).astype(float)
        return View(cells, size, normal_positions(counts), side)
