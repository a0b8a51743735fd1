"""Cheap guesses at where two samples differ: in columns, and in moments."""

from functools import cache

import numpy as np

from fdiv.contracts import FloatArray, IntArray, Samples, SearchResult, Status
from fdiv.numerics import screening
from fdiv.numerics.gaussian import choose_centers
from fdiv.numerics.logistic import Labels
from fdiv.numerics.scales import location_and_scale, squash
from fdiv.search import Moments, orthonormalize

LOW_SHRINKAGE, HIGH_SHRINKAGE = 0.003, 1.0  # near exact whitening, and little: either may win


class Starts:
    """Directions are rows over the robustly scaled columns of both samples, `self.rows`."""

    def __init__(self, samples: Samples, widest: int) -> None:
        self.labels = Labels(samples.sizes)
        self.rows: FloatArray = np.concatenate(samples)
        n, self.n_features = self.rows.shape
        self._widest = min(max(widest, 3), self.n_features)
        some = self.rows[choose_centers(n, 4000, 0)]
        self.center, self.scale = location_and_scale(np.sort(some, axis=0))
        self.rows -= self.center
        self.rows /= self.scale

        self.column_strength = screening.smooth_test(self.rows.T, self.labels)
        self.ranked_columns: IntArray = np.argsort(-self.column_strength, kind="stable")
        # Moments cost the cube of the columns or of the rows, whichever are fewer.
        self._kept = np.sort(self.ranked_columns[: 1200 if n > 1200 else None])
        self._squashed = squashed = squash(self.rows.take(self._kept, axis=1))
        self.moments = cache(lambda: Moments(Samples(*np.split(squashed, samples.sizes[:1]))))
        self._directions: dict[float, FloatArray] = {}
        self._paired: IntArray | None = None if self.n_features > 1 else self.ranked_columns

    def result(self, directions: FloatArray, trace: tuple[float, ...] = ()) -> SearchResult:
        basis = orthonormalize(directions / self.scale)
        return SearchResult(basis, Status.CONVERGED if trace else Status.DIRECT, trace)

    def widen(self, directions: FloatArray, columns: IntArray) -> FloatArray:
        wide = np.zeros((len(directions), self.n_features))
        wide[:, columns] = directions
        return wide

    def axes(self, columns: IntArray) -> FloatArray:
        return self.widen(np.eye(len(columns)), columns)

    def significant_columns(self) -> IntArray:
        ranked = self.ranked_columns
        return ranked[: screening.count_significant(self.column_strength[ranked])]

    def paired_columns(self) -> IntArray:
        if self._paired is None:
            columns = self.ranked_columns[:1000]  # their pairs are half a million
            rows = squash(self.rows[:, columns])
            self._paired = columns[screening.paired_columns(rows, self.labels)]
        return self._paired

    def moment_directions(self, shrinkage: float) -> FloatArray:
        """The `widest` leading ones, the best first."""
        if shrinkage not in self._directions:
            found = self.moments().directions(
                min(self._widest, len(self._kept)), shrinkage, denoise=True
            )
            missing = (0, self._widest - len(found)), (0, 0)
            self._directions[shrinkage] = np.pad(self.widen(found, self._kept), missing)
        return self._directions[shrinkage]

    def paired_directions(self) -> FloatArray:
        """The leading two of the moments in the paired columns, where the others add no noise."""
        columns = self.paired_columns()
        own = Samples(*np.split(squash(self.rows[:, columns]), self.labels.sizes[:1]))
        return self.widen(Moments(own).directions(min(2, len(columns)), LOW_SHRINKAGE), columns)

    def mean_direction(self) -> FloatArray:
        """The ridge discriminant, with the ridge under which the gap in means is most likely."""
        moments, (n, d) = self.moments(), self.labels.sizes
        gap = moments.axes @ (self._squashed[:n].mean(axis=0) - self._squashed[n:].mean(axis=0))
        # Along each axis the gap is its variance times the coefficient, plus sampling noise.
        priors = np.logspace(-6, 2, 33)[:, None]
        totals = moments.variances * (1 / n + 1 / d + priors * moments.variances)
        total = totals[(np.log(totals) + gap**2 / totals).sum(axis=1).argmin()]
        return self.widen((gap * moments.variances / total @ moments.axes)[None], self._kept)
