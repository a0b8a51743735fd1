"""Each task's density as a chain of regressions: p_t(z) = Π_j p_t(z_j | the columns before j).

A factor in which the tasks do not differ cancels from every ratio, so it is left out. The column
whose relation to the others differs most comes last: if it is the outcome, it is the only factor.
"""

from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray, Paired, PairedFit, Sampling, settings
from fdiv.numerics.gaussian import normalize
from fdiv.numerics.scales import Scaler, squash
from fdiv.parallel import thread_map
from fdiv_builtin.paired.base import RecordsModel
from fdiv_builtin.paired.hierarchical.factors import (
    NO_COLUMNS,
    IndicatorFactor,
    NumberFactor,
    TaskRows,
)
from fdiv_builtin.paired.hierarchical.regression import TaskMeans
from fdiv_builtin.paired.hierarchical.terms import ColumnTerms


class Link(NamedTuple):
    """A factor counts by the `probability` that the tasks differ in it."""

    factor: NumberFactor | IndicatorFactor
    probability: float
    is_squashed: bool


@attrs.frozen(eq=False)
class ChainFit(PairedFit):
    """`shares` are the tasks' shares of the rows."""

    standard: Scaler
    warped: Scaler
    links: list[Link]
    shares: FloatArray
    n_rows: int

    def log_ratio(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return np.asarray(self._by_task(x)[np.arange(len(x)), y[:, 0].astype(np.intp)])

    def crossed(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        return self._by_task(x)[:, y[:, 0].astype(np.intp)]

    def _by_task(self, x: NDArray[Any]) -> FloatArray:
        standardised, squashed = self.standard(x), squash(self.warped(x))
        logs = np.zeros((len(x), len(self.shares)))
        for factor, probability, is_squashed in self.links:
            logs += probability * factor(squashed if is_squashed else standardised)
        return np.asarray(logs - normalize(logs, self.shares)[1][:, None])


class _Chain:
    """Differences are sought with the tails squashed, since a few far rows would feign them.

    They are then fitted in the columns' own shape if that leaves less noise, as in a linear model.
    """

    def __init__(self, data: Paired, own: list[IntArray], seed: int) -> None:
        x, edges = data.x[np.concatenate(own)], np.cumsum([0, *map(len, own)])
        self._sources = data.sources
        self.scalers = standard, warped = Scaler.learn(x, warp=False), Scaler.learn(x)
        self._standardised = TaskRows(standard(x), edges, data.sources, seed)
        self._squashed = TaskRows(squash(warped(x)), edges, data.sources, seed)
        counts = [np.unique(column, return_counts=True)[1] for column in self._squashed.rows.T]
        self._is_binary = [len(each) == 2 for each in counts]
        # A feature that nearly always has one value cannot be regressed.
        self._is_varied = np.array([each.sum() - each.max() >= 5 for each in counts])

    def features(self, column: int) -> list[int]:
        return [int(j) for j in np.flatnonzero(self._is_varied & (self._sources == column))]

    def conditional_gain(self, column: int) -> float:
        """How much more the tasks differ in a column given all the others than in it alone."""
        others, regress = np.setdiff1d(self._sources, column), self._squashed.regress
        each = (self._squashed.rows[:, j] for j in self.features(column))
        return sum(regress(y, others).gain - regress(y, NO_COLUMNS).gain for y in each)

    def link(self, feature: int, before: IntArray, degrees: float) -> Link | None:
        """The feature's density in each task, or None if the tasks are alike."""
        rows = self._squashed
        fit, probability = rows.differences(feature, before)
        if self._is_binary[feature]:
            if not probability:
                return None
            return Link(rows.indicator_factor(feature, fit), probability, True)
        scales = rows.scales(fit)
        if not probability:
            if scales is None:
                return None
            fit.pool()
        elif len(before) and not np.array_equal(rows.rows, self._standardised.rows):
            other = self._standardised.regress(y := self._standardised.rows[:, feature], before)
            other.refine(self._standardised.rows, y)
            if other.noise / y.var() < fit.noise / rows.rows[:, feature].var():
                rows, fit = self._standardised, other
                scales = None if scales is None else rows.scales(fit)
        scale = np.sqrt(fit.noise) * (1.0 if scales is None else scales)
        factor = NumberFactor(feature, fit.means, scale, degrees)
        return Link(factor, probability if scales is None else 1.0, rows is self._squashed)


def _fitted_rows(codes: IntArray, max_rows: int, seed: int) -> list[IntArray]:
    """Each task's. Only the largest tasks give any up."""
    counts = np.bincount(codes)
    min_quota = 30  # however many the tasks
    quotas = np.arange(min_quota, min(max_rows, len(codes) + 1))
    quota = min_quota + int(np.sum(np.minimum(counts, quotas[:, None]).sum(axis=1) < max_rows))
    own = np.split(np.argsort(codes, kind="stable"), counts.cumsum()[:-1])
    return [at[Sampling(len(at)).subsample(quota, [seed, 22, k])] for k, at in enumerate(own)]


@attrs.frozen(kw_only=True)
class Hierarchical(RecordsModel):
    """For labels with few rows each. The noise is Student's t with so many `degrees` of freedom.

    Each feature is regressed on the others, so more than `max_features` are refused.
    """

    degrees: float = settings.number(12.0, minimum=1.0)
    max_features: int = settings.integer(300)

    records = (ChainFit, ColumnTerms, IndicatorFactor, Link, NumberFactor, TaskMeans)

    def paired_refusals(self, pairs: Paired) -> list[str]:
        if pairs.labels != (True,):
            return [
                "it compares the rows of different labels, and is given no single column of "
                "labels; choose a model that takes numbers, such as 'lscde'"
            ]
        if (width := pairs.x.shape[1]) > self.max_features:
            return [
                f"the table encodes to {width} features, and the limit is {self.max_features}; "
                "leave some columns out (ignore=), or use method='auto'"
            ]
        return []

    def fit_paired(self, pairs: Paired, max_rows: int, seed: int) -> PairedFit:
        codes = pairs.y[:, 0].astype(np.intp)
        own = _fitted_rows(codes, max_rows, seed)
        chain = _Chain(pairs, own, seed)
        gains = thread_map(chain.conditional_gain, np.unique(pairs.sources))
        order = np.argsort(gains, kind="stable")
        links = [
            link
            for place, column in enumerate(order)
            for feature in chain.features(column)
            if (link := chain.link(feature, order[:place], self.degrees))
        ]
        return ChainFit(*chain.scalers, links, np.bincount(codes) / len(codes), sum(map(len, own)))
