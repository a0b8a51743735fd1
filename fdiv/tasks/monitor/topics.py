"""The scan for topics as a detector: a period's texts against the usual ones."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.findings.regions import PooledRows, Regions, scan_regions, spaces_of
from fdiv.registry.recipe import scan_models
from fdiv.tasks.monitor.detector import Departure, Past, Usual
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.pairs import Pair, comparable
from fdiv.tasks.monitor.state import State


def text_regions(state: State, pair: Pair, names: Sequence[str]) -> Regions | None:
    """Of the texts among those columns. If the method has no regions, the words alone serve."""
    if not any(rule.prose and rule.name in names for rule in pair.encoding.rules):
        return None
    pooled = PooledRows.of(pair.samples, pair.sampling, pair.encoding, state.seed)
    spaces = [x for x in spaces_of(pair.encoding, pooled.values) if x.text and x.text.name in names]
    return scan_regions(scan_models(state.recipe), pooled, spaces, state.seed)


class TopicDetector:
    """A topic alarms if it is more uneven than chance allows, and than any of an earlier period."""

    def __init__(self, state: State, periods: Mapping[int, Log]) -> None:
        self._state, self._periods, self._scan = state, periods, cache(self._scanned)
        self._reference = sorted(k for k in periods if k < 0)

    def _scanned(self, period: int, usual: Usual) -> tuple[FloatArray, float]:
        """Each column's largest G statistic, and the one that chance passes in 5% of periods."""
        state, rows = self._state, self._state.thinned(self._periods[period])
        each = usual or [k for k in self._reference if k != period]
        others = Log.joined([state.thinned(self._periods[k]) for k in each])
        others = comparable(others, rows) if state.is_dated else others
        is_used = ~state.is_muted & [x.kind in ("text", "prose") for x in state.encoding.rules]
        pair = Pair.of(rows, others, state.encoding, is_used, state.seed, 2500)
        names, found = state.encoding.columns, np.zeros(len(is_used))
        if not (regions := pair and text_regions(state, pair, names)):
            return found, 0.0
        columns = [names.index(own.space.text.name) for own in regions.strata if own.space.text]
        np.maximum.at(found, np.take(columns, regions.within), np.abs(regions.scan.statistics))
        return found, regions.scan.critical

    def departure(self, period: int, usual: Usual, past: Sequence[Past]) -> Departure:
        statistics, critical = self._scan(period, usual)
        # The tail of G falls as exp(-G / 2), so this is passed in one period of 200.
        threshold = np.full(len(statistics), critical + 2 * np.log(10))
        if (statistics > threshold).any():  # what chance explains needs no scans of other periods
            some = self._reference[:: len(self._reference) // 9 + 1]
            for own in past[-8:] or [Past(k, (), np.ones(1)) for k in some]:
                earlier = self._scan(own.period, own.usual)[0] / np.square(own.shrink)
                # Where topics come and go, G grows with the rows.
                growth = len(self._periods[period]) / len(self._periods[own.period])
                usual_size = np.maximum(earlier - critical, 0) * max(growth, 1.0)
                threshold = np.maximum(threshold, critical + 2 * usual_size)
        return Departure(0.0, np.sqrt(statistics / threshold))
