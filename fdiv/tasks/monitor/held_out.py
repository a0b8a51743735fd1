"""The general road, for any model: how far its ratio tells a period's unseen rows from the usual.

The method is fitted on half of the rows. The score is the standardised gap in the mean class
probability on the other half, and its threshold comes from the same score on earlier periods.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fdiv.contracts import FloatArray
from fdiv.fitting.importance import column_measures
from fdiv.fitting.pipeline import Outcome
from fdiv.parallel import thread_map
from fdiv.rows.sources import ArraySource
from fdiv.tasks.monitor.detector import Departure, Past, Usual, relative_pearson
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.pairs import Pair, comparable
from fdiv.tasks.monitor.state import State
from fdiv.tasks.monitor.variation import TINY, critical_value


class _Gap(NamedTuple):
    """In deviations of the class probability."""

    size: float
    standard_error: float


class HeldOutDetector:
    """`gaps` has those that are known, by period and usual periods. Each new one costs a fit."""

    def __init__(
        self,
        state: State,
        periods: Mapping[int, Log],
        gaps: dict[tuple[int, Usual], tuple[float, float]],
    ) -> None:
        self._state, self._periods, self._gaps = state, periods, gaps
        self._reference = sorted(k for k in periods if k < 0)
        self._size = len(state.reference) / len(self._reference)

    def _fit(self, period: int, usual: Usual) -> tuple[_Gap, Outcome | None]:
        state, rows = self._state, self._state.thinned(self._periods[period])
        if usual:
            others = Log.joined([state.thinned(self._periods[k]) for k in usual])
        else:
            own = np.unique(state.reference_periods, return_inverse=True)[1] - len(self._reference)
            others = state.reference.take(np.flatnonzero(own != period))
        others = comparable(others, rows) if state.is_dated else others
        pair = Pair.of(rows, others, state.encoding, ~state.is_muted, state.seed, 1000)
        if pair is None:
            return _Gap(0.0, 1.0), None
        fit, sampling = pair.fit(state.recipe, state.seed), pair.sampling.take(pair.halves.held_out)
        sides = zip(sampling, pair.samples, pair.halves.held_out, strict=True)
        moments = []
        for side, values, at in sides:
            chances = expit(ArraySource(values[at]).apply(fit.predictor.plain_log_ratio))
            moments.append((side.mean(chances), chances.var(), side.standard_error(chances)))
        means, variances, errors = np.array(moments).T
        # Where the ratio parts the samples cleanly, neither has any variance.
        deviation = np.sqrt(max(variances.mean(), (means[0] - means[1]) ** 2 / 100) + TINY)
        error = max(np.hypot(*errors) / deviation, np.sqrt(sum(1 / own.n_rows for own in sampling)))
        return _Gap(float((means[0] - means[1]) / deviation), float(error)), fit

    def _spread(self, period: int, usual: Usual) -> float:
        """How many times the random effects of one whole period such a comparison has."""
        shortness = max(self._size / len(self._periods[period]), 1) if period >= 0 else 1
        return float(np.sqrt(shortness + 1 / (len(usual) or len(self._reference))))

    def _threshold(self, gap: _Gap, spread: float, past: Sequence[Past]) -> float:
        """The upper end of a 99% prediction interval."""
        if not past:
            places = np.unique(np.linspace(0, len(self._reference) - 1, 12).round().astype(int))
            past = [Past(self._reference[k], (), np.ones(1)) for k in places]
        keys = [(own.period, own.usual) for own in past]
        unknown = [key for key in keys if key not in self._gaps]
        self._gaps |= zip(unknown, thread_map(lambda key: self._fit(*key)[0], unknown), strict=True)
        spreads = np.array([self._spread(*key) for key in keys])
        sizes, errors = np.array([self._gaps[key] for key in keys]).T / spreads
        sizes /= [own.shrink.max() for own in past]
        degrees = max(len(past) - 1, 1)
        scatter = np.square(sizes - sizes.mean()).sum() / degrees
        effects = max(scatter * (1 + 1 / len(past)) - np.mean(errors**2), 0) * spread**2
        # A fit sees a period's effects in full or not at all, so a few periods may show none.
        margin = critical_value(0.01, 1 / degrees) * np.sqrt(effects + gap.standard_error**2)
        return float(max(sizes.mean(), 0) * spread + margin)

    def _shares(self, fit: Outcome) -> FloatArray:
        """The columns that the ratio reads at least half as much as any other share its score."""
        importance = column_measures(fit)[0]
        found = dict(zip(fit.encoding.columns, importance / (importance.max() or 1), strict=True))
        shares = np.array([found.get(name, 0.0) for name in self._state.encoding.columns])
        return np.where(shares >= 0.5, shares, 0.0)

    def departure(self, period: int, usual: Usual, past: Sequence[Past]) -> Departure:
        gap, fit = self._fit(period, usual)
        self._gaps[period, usual] = gap
        if fit is None or gap.size <= 1e-6:
            return Departure(0.0, np.zeros(len(self._state.is_muted)))
        # What sampling noise alone explains needs no fits of other periods.
        threshold = float(critical_value(0.01, 0.0)) * gap.standard_error
        if gap.size > threshold:
            threshold = self._threshold(gap, self._spread(period, usual), past)
        divergence = float(relative_pearson(gap.size, 1.0))
        return Departure(divergence, gap.size / threshold * self._shares(fit))
