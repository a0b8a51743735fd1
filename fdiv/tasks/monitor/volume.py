"""The number of rows as one more series, with a rate for each hour of the week.

A count's error is on the scale of 2√n, where Poisson noise has variance 1. A random factor of the
period adds to that in proportion to the expected count.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray
from fdiv.findings.finding import Finding
from fdiv.support.limits import MIN_ROWS
from fdiv.tasks.monitor.detector import Departure, Past, Usual
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.sums import IS_WEEKEND, hour_of_week
from fdiv.tasks.monitor.variation import critical_value

VOLUME = "n_rows"  # its name, among the columns that alarm or are muted


class Count(NamedTuple):
    """Over the part of a period that has passed."""

    observed: float
    expected: float


def _error(observed: FloatArray | float, expected: FloatArray | float) -> FloatArray:
    """By Anscombe's transform."""
    return np.asarray(2 * (np.sqrt(observed + 3 / 8) - np.sqrt(expected + 3 / 8)))


def _exposure(rows: Log, edges: FloatArray) -> FloatArray:
    """How much of each hour of the week lies between the edges, shape (periods, hours)."""
    weeks, hours = np.divmod((edges + 3) * 24, len(IS_WEEKEND))
    passed = weeks[:, None] + np.clip(hours[:, None] - np.arange(len(IS_WEEKEND)), 0, 1)
    # Where the clocks change, a period is longer or shorter than it looks.
    local = rows.period_times
    lengths = np.diff(edges + np.interp(edges, local, rows.times - local))
    return np.asarray(np.diff(passed, axis=0) * (lengths / (np.diff(edges) + 1e-12))[:, None])


def _covered(rows: Log, edges: FloatArray, *, is_first: bool) -> FloatArray:
    """The edges, cut to the whole hours that the rows have passed. Two may have run ahead."""
    times = rows.period_times
    start = np.ceil(times[0] * 24 - 1e-6) / 24 if is_first else edges[0]
    end = np.floor(times[-min(3, len(times))] * 24 + 1e-6) / 24
    return np.asarray(edges.clip(start, max(start, end)))


def _rates(counts: FloatArray, exposure: FloatArray) -> FloatArray:
    """Along the last axis. An hour never seen takes the rate of the most similar ones."""
    rates, hours = np.zeros(counts.shape), np.arange(len(IS_WEEKEND))
    for kinds in (0 * hours, hours % 24, hours % 24 + 24 * IS_WEEKEND, hours):
        alike = 1.0 * (kinds[:, None] == kinds)
        rates = (counts @ alike + 1e-3 * rates) / (exposure @ alike + 1e-3)
    return rates


@attrs.frozen(eq=False)
class Volume:
    """The reference's `rates`, and its periods' counts with what the other periods predicted."""

    rates: FloatArray
    observed: FloatArray
    expected: FloatArray

    @classmethod
    def learn(cls, reference: Log, edges: FloatArray) -> tuple["Volume", FloatArray]:
        """Also the starts of the periods that were left out, as outages or floods."""
        covered, times = _covered(reference, edges, is_first=True), reference.period_times
        exposure = _exposure(reference, covered)
        counts = np.zeros((len(edges) + 1, len(IS_WEEKEND)))
        np.add.at(counts, (covered.searchsorted(times + 1e-8), hour_of_week(times)), 1)
        counts, observed = counts[1:-1], counts[1:-1].sum(axis=1)
        is_usual: NDArray[np.bool_] = np.ones(len(observed), bool)
        while True:
            others = (is_usual @ own - own * is_usual[:, None] for own in (counts, exposure))
            expected = (_rates(*others) * exposure).sum(axis=1)
            errors = _error(observed, expected)
            gaps = np.abs(errors - np.median(errors[is_usual])) * is_usual
            # An outage misleads the others' predictions, so the worst go first.
            is_far = gaps > max(7.5 * np.median(gaps[is_usual]), 4, gaps.max() / 1.5)
            if not is_far.any() or (is_usual & ~is_far).mean() < 2 / 3:
                break
            is_usual &= ~is_far
        at = is_usual & (expected + observed >= 1)
        rates = _rates(is_usual @ counts, is_usual @ exposure)
        return cls(rates, observed[at], expected[at]), edges[:-1][~is_usual]

    def counts(self, rows: Log, edges: FloatArray, *, is_first: bool) -> list[Count]:
        """An open period counts as far as it has gone, unless it is past its whole count."""
        both = [
            (np.diff(rows.period_times.searchsorted(own - 1e-8)), _exposure(rows, own) @ self.rates)
            for own in (_covered(rows, edges, is_first=is_first), edges)
        ]
        (observed, expected), (n_rows, whole) = both
        is_past = _error(n_rows, whole) > np.maximum(_error(observed, expected), 0)
        each = np.where(is_past, [n_rows, whole], [observed, expected])
        return list(map(Count, *each.tolist()))


def volume_finding(words: str, n_rows: int) -> Finding:
    counts: Any = n_rows, 0
    return Finding(kind="volume", words=words, severity=0.0, n_members=counts)


class VolumeDetector:
    """If the stream `is_resampled`, its sizes say nothing but whether it has died."""

    def __init__(self, volume: Volume, counts: Sequence[Count], *, is_resampled: bool) -> None:
        reference = list(map(Count, volume.observed, volume.expected))
        self.counts: Mapping[int, Count] = dict(enumerate([*reference, *counts], -len(reference)))
        self._reference = [Past(k, (), np.ones(1)) for k in range(-len(reference), 0)]
        self._size, self._is_resampled = float(volume.expected.mean()), is_resampled

    def expected(self, period: int, usual: Usual) -> float:
        observed, expected = np.sum([self.counts[k] for k in usual] or [Count(1, 1)], axis=0)
        return float(self.counts[period].expected * observed / max(expected, 1e-9))

    def _terms(self, period: int, usual: Usual) -> tuple[float, float, float]:
        """The error, its Poisson variance, and what the random factor's variance counts for."""
        own, expected = self.counts[period], self.expected(period, usual)
        noise = 1 + own.expected / (sum(self.counts[k].expected for k in usual) or np.inf)
        # A part of a period has fewer days to average over.
        effect = noise * expected * max(self._size / max(own.expected, 1e-9), 1)
        return float(_error(own.observed, expected)), noise, effect

    def departure(self, period: int, usual: Usual, past: Sequence[Past]) -> Departure:
        past = past or self._reference
        errors, noises, effects = np.array([self._terms(*own[:2]) for own in past]).T
        errors /= [own.shrink[0] for own in past]
        factor = max(np.sum(errors**2 - noises), 0) / max(effects.sum(), 1e-9)
        error, noise, effect = self._terms(period, usual)
        total = noise + factor * effect
        inverse_degrees = (factor * effect / total) ** 2 / max(len(past) - 1, 1)
        score = abs(error) / np.sqrt(total) / critical_value(0.002, inverse_degrees)
        is_blind = self._is_resampled and self.counts[period].observed >= MIN_ROWS
        return Departure(0.0, np.array([0.0 if is_blind else score]))

    def finding(self, period: int, usual: Usual) -> Finding:
        observed, expected = round(self.counts[period].observed), self.expected(period, usual)
        what = "too many rows" if observed > expected else "too few rows"
        words = f"{what if observed else 'the feed is dead'}, where about {expected:.0f} are usual"
        return volume_finding(words, observed)
