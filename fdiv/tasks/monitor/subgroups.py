"""The gap between a subgroup's mean and that of all its period's rows.

Day effects and drift cancel from it. It is taken for each feature of one column, and for what is
left of a number by its regression on the other columns, where a small fault stands out further.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fdiv.contracts import FloatArray, IntArray
from fdiv.findings.finding import Condition
from fdiv.support.limits import MIN_ROWS
from fdiv.tasks.monitor.design import Design
from fdiv.tasks.monitor.sums import PeriodSums
from fdiv.tasks.monitor.variation import TINY, UNSEEN, Means


class Residuals(NamedTuple):
    """Of the `features`, by `weights` on all of them; each `reads` some columns materially."""

    features: IntArray
    weights: FloatArray
    reads: NDArray[np.bool_]

    @classmethod
    def learn(
        cls, values: FloatArray, reads: NDArray[np.bool_], is_text: NDArray[np.bool_]
    ) -> "Residuals":
        """For each number's first feature, if the other columns explain half of its variance."""
        used = np.flatnonzero(reads.sum(axis=1) == 1)[: len(values) // 4]
        columns, centred = (
            reads[used].argmax(axis=1),
            values[:, used] - values[:, used].mean(axis=0),
        )
        covariance = centred.T @ centred / len(values)
        precision = np.linalg.inv(covariance + 0.01 * np.eye(len(used)))
        features, each, read = [], [], []
        for column in np.unique(columns[~is_text[columns]]):
            own = np.flatnonzero(columns == column)
            weights = np.linalg.solve(precision[np.ix_(own, own)], precision[own])[0]
            if (left := weights @ covariance @ weights) < covariance[own[0], own[0]] / 2:
                features.append(used[own[0]])
                each.append(np.bincount(used, weights, len(reads)))
                read.append(((centred * weights) @ csr_array(reads[used])).var(axis=0) > left / 10)
        stacked = np.array(each, float).reshape(len(each), len(reads)).T
        is_read = np.reshape(read, (len(read), len(is_text))).astype(bool)
        return cls(np.array(features, np.intp), stacked, is_read)


class Subgroups:
    """A test is of one of the `tested` features in one subgroup. Residuals come last."""

    def __init__(
        self,
        design: Design,
        values: FloatArray,
        reads: NDArray[np.bool_],
        is_text: NDArray[np.bool_],
        max_tests: int,
    ) -> None:
        self.residuals, sources = Residuals.learn(values, reads, is_text), design.subgroup_sources
        marginal = np.flatnonzero(reads.sum(axis=1) == 1)
        self.followed = np.append(marginal, len(reads) + np.arange(len(self.residuals.features)))
        plain = np.append(marginal, self.residuals.features)
        # Of a wide table, each column's commonest levels.
        ranks = np.arange(len(sources)) - sources.searchsorted(sources)
        self._kept = np.argsort(ranks, kind="stable")[: max_tests // max(len(plain), 1)]
        self._conditions, self._width = design.subgroups, len(reads)
        self._cells = np.nonzero(~reads[plain][:, sources[self._kept]].T)
        self.tested, self._plain = self.followed[self._cells[1]], plain[self._cells[1]]
        self.is_residual = self.tested >= len(reads)
        self._columns = reads.argmax(axis=1)[self._plain]
        self._is_mix = is_text[self._columns]

    def members(self, pairs: IntArray, n_rows: int) -> csr_array:
        shape = len(self._conditions), n_rows
        return csr_array((np.ones(pairs.shape[1]), tuple(pairs)), shape)[self._kept]

    def means(self, sums: PeriodSums, whole: Means) -> Means:
        own, at, features = sums.subgroups, self._cells[0], self.tested
        share = np.maximum(own.shares[at], TINY)
        mean, rest = own.sums[self._cells] / share, np.maximum(1 - share, TINY)
        # A few rows may by chance have none of a rare value, and so no variance.
        variance = np.maximum(own.squares[self._cells] / share - mean**2, sums.variance[features])
        design_effect = (whole.noise / sums.squared_shares[-1])[features]
        noise = rest * own.squared_shares[at] / share**2 * design_effect
        # Its own day effects are taken to be as large as those that all the rows share.
        noise += (np.maximum(whole.within, 0) * whole.blocks)[features] / (variance + TINY)
        return Means(
            mean=mean - (sums.shares @ sums.means)[features],
            variance=variance,
            noise=np.where((own.counts[at] >= MIN_ROWS) & (rest > 0.01), noise, UNSEEN),
            blocks=np.zeros(len(at)),
            periods=whole.blocks[features],  # a period of few days has more of their effects
            within=np.zeros(len(at)),
        )

    def _is_local(self, test: int, gap: Means) -> bool:
        """Whether that column moved further in that subgroup, against the rest, than in all rows.

        One that is lost in every row also loses its differences between the subgroups.
        """
        sizes = np.abs(gap.mean) / np.sqrt(gap.variance + TINY)
        is_own = (self._columns == self._columns[test]) & (self._cells[0] == self._cells[0][test])
        return bool(sizes[-len(is_own) :][is_own].max() > sizes[self._plain[is_own]].max())

    def _by_residual(self, scores: FloatArray, is_moved: NDArray[np.bool_]) -> tuple[int, float]:
        """The test to blame for the largest residual's score, and that score.

        A fault in one column leaves a residual in its partner too, but moves only its own mean.
        """
        counts = np.append(np.zeros(self._width, bool), ~(self.residuals.reads @ is_moved))
        own = scores * counts[self.tested]
        is_here = self._cells[0] == self._cells[0][own.argmax()]
        suspects = self._plain[is_here & (own >= own.max() / 4)]
        tests = np.flatnonzero(is_here & ~self.is_residual & np.isin(self._plain, suspects))
        return int(tests[scores[tests].argmax()]), float(own.max())

    def blamed(
        self, scores: FloatArray, gap: Means, overall: FloatArray, is_muted: NDArray[np.bool_]
    ) -> tuple[FloatArray, dict[int, Condition]]:
        """Each column's score, and the subgroup of each whose alarm is stronger in one.

        `scores` are these tests', which are the last of `gap`. `overall` is by column.
        """
        found, places = overall.copy(), dict[int, int]()
        if not len(scores):
            return found, {}
        gaps, variance = gap.mean[-len(scores) :], gap.variance[-len(scores) :]
        # The mix of labels within a subgroup shifts all the time, so only a deviation counts.
        sizes = np.where(self._is_mix, np.abs(gaps) / np.sqrt(variance + TINY), np.inf)
        plain = np.minimum(scores, sizes) * ~self.is_residual
        np.maximum.at(found, self._columns, plain)
        for column in np.flatnonzero(found > np.maximum(overall, 1)).tolist():
            # The others move away from the mean that a faulty subgroup takes along.
            (tests,) = np.nonzero((self._columns == column) & (plain > max(1, found[column] / 1.5)))
            feature = self.tested[tests[plain[tests].argmax()]]
            tests = tests[self.tested[tests] == feature]
            moves = np.abs(gaps[tests] + gap.mean[feature])
            if moves.max() > abs(gap.mean[feature]):
                places[column] = tests[(moves * plain[tests]).argmax()]
        # A column that alarms as a whole may still have moved in one subgroup alone.
        wholes = gap.mean[self.tested]
        alone = np.minimum(scores, sizes) * (np.abs(gaps + wholes) > 3 * np.abs(wholes))
        for column in np.intersect1d(np.flatnonzero(overall > 1), self._columns).tolist():
            own = alone * (self._plain == self._plain[self._columns == column].min())
            if own.max() > 1:
                places[column] = int(own.argmax())
        test, score = self._by_residual(scores, (overall > 1) | is_muted)
        if score > found[column := int(self._columns[test])]:
            found[column], places[column] = score, test
        return found, {
            column: self._conditions[int(self._kept[self._cells[0][test]])]
            for column, test in places.items()
            if overall[column] <= 1 or self._is_local(test, gap)
        }
