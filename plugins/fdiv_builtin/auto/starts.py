"""Cheap guesses at where two samples differ: in columns, in moments, and in shape."""

import numpy as np

from fdiv.contracts import FloatArray, IntArray, Samples
from fdiv.numerics import screening
from fdiv.numerics.gaussian import choose_centers
from fdiv.numerics.logistic import Labels
from fdiv.numerics.scales import location_and_scale, squash, unit_rows
from fdiv.search import Moments


class Starts:
    """Directions are rows over the robustly scaled columns of both samples, `self.rows`."""

    def __init__(self, samples: Samples) -> None:
        self.labels = Labels(samples.sizes)
        self.rows: FloatArray = np.concatenate(samples)
        n, self.n_features = self.rows.shape
        some = self.rows[choose_centers(n, 4000, 0)]
        center, self.scale = location_and_scale(np.sort(some, axis=0))
        self.rows -= center
        self.rows /= self.scale

        self.column_strength = screening.smooth_test(self.rows.T, self.labels)
        self.ranked_columns: IntArray = np.argsort(-self.column_strength, kind="stable")
        # Moments cost the cube of the columns or of the rows, whichever are fewer.
        self._kept = np.sort(self.ranked_columns[: 1200 if n > 1200 else None])
        self._squashed = squash(self.rows.take(self._kept, axis=1))
        self._moments = Moments(Samples(*np.split(self._squashed, samples.sizes[:1])))

    def strength(self, directions: FloatArray) -> FloatArray:
        return screening.smooth_test(directions @ self.rows.T, self.labels)

    def _widen(self, directions: FloatArray, columns: IntArray) -> FloatArray:
        wide = np.zeros((len(directions), self.n_features))
        wide[:, columns] = directions
        return wide

    def axes(self, columns: IntArray) -> FloatArray:
        return self._widen(np.eye(len(columns)), columns)

    def significant_columns(self) -> IntArray:
        ranked = self.ranked_columns
        return ranked[: screening.count_significant(self.column_strength[ranked])]

    def paired_columns(self) -> IntArray:
        columns = self.ranked_columns[:1000]  # their pairs are half a million
        return columns[screening.paired_columns(squash(self.rows[:, columns]), self.labels)]

    def moment_directions(self, count: int, shrinkage: float) -> FloatArray:
        found = self._moments.directions(min(count, len(self._kept)), shrinkage, denoise=True)
        return np.pad(self._widen(found, self._kept), ((0, count - len(found)), (0, 0)))

    def mean_direction(self) -> FloatArray:
        """The ridge discriminant, with the ridge under which the gap in means is most likely."""
        moments, (n, d) = self._moments, self.labels.sizes
        gap = moments.axes @ (self._squashed[:n].mean(axis=0) - self._squashed[n:].mean(axis=0))
        # Along each axis the gap is its variance times the coefficient, plus sampling noise.
        priors = np.logspace(-6, 2, 33)[:, None]
        totals = moments.variances * (1 / n + 1 / d + priors * moments.variances)
        total = totals[(np.log(totals) + gap**2 / totals).sum(axis=1).argmin()]
        return self._widen((gap * moments.variances / total @ moments.axes)[None], self._kept)

    def shape_directions(self, rng: np.random.Generator) -> FloatArray:
        """Directions in which the samples differ beyond moments, best first.

        Many random starts run at once through the fixed-point iteration of independent component
        analysis, applied to the difference between the samples in the mean of a contrast.
        """
        moments, (n, d) = self._moments, self.labels.sizes
        # The contrasts are cos(frequency u + phase): two see tails and bumps, and one sees skew.
        frequencies = np.repeat([1.5, 2.2, 1.3], 12).astype(np.float32)[:, None]
        phases = np.repeat([0.0, 0.0, np.pi / 2], 12).astype(np.float32)[:, None]
        axes = moments.axes[-60:]  # random starts find nothing among more
        back = axes * moments.whitening(0.01)[-60:, None]
        first, second = choose_centers(n, 3000, 0), n + choose_centers(d, 3000, 0)
        white = ((self._squashed[np.r_[first, second]] - moments.mean) @ back.T).astype(np.float32)
        sign = np.repeat([1 / len(first), -1 / len(second)], [len(first), len(second)])
        sign = sign.astype(np.float32)
        signed = white * sign[:, None]
        w = (rng.standard_normal((len(phases), axes.shape[1])) @ axes.T).astype(np.float32)
        for _ in range(12):
            w = unit_rows(w)
            angle = (frequencies * w) @ white.T + phases
            w = np.sin(angle) @ signed - frequencies * (np.cos(angle) @ sign)[:, None] * w
        directions = self._widen(unit_rows(w) @ back, self._kept)
        return directions[np.argsort(-self.strength(directions), kind="stable")]
