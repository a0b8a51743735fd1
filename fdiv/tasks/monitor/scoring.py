"""Which periods a period is compared with: the reference or the recent ones, and those accepted.

A step ends the run of recent periods, so it alarms once. It then stands until its column is back
where it was before, and that return is no alarm.
"""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray
from fdiv.tasks.monitor.detector import Departure, Detector, Past, Usual

RECENT = 3  # periods: more would average their noise, but lag behind a season


class Step(NamedTuple):
    column: int
    onset: int
    before: Usual


class Score(NamedTuple):
    """By column, over its threshold: `score` decides the alarm, and `jump` ends a run.

    Only the first allows for accepted periods and for steps that are undone. `steps` are those
    that stand after this period.
    """

    score: FloatArray
    jump: FloatArray
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, score: FloatArray) -> "Score":
        return cls(score, np.zeros(len(score)))


@attrs.frozen(eq=False)
class Scorer:
    """Only the ordered periods that are `usable` serve for comparison, `window` of them at most."""

    detector: Detector
    usable: Sequence[int]
    accepted: Collection[int]
    is_muted: NDArray[np.bool_]
    window: int

    def _before(self, period: int, count: int) -> Sequence[int]:
        end = bisect_left(self.usable, period)
        return self.usable[max(end - count, 0) : end]

    def _jump(self, period: int, earlier: Sequence[Score]) -> FloatArray:
        return np.where(self.is_muted, 0.0, earlier[period].jump if period >= 0 else 0.0)

    def recent(self, period: int, earlier: Sequence[Score]) -> Usual:
        found = self._before(period, RECENT)
        start = max((k for k in found if self._jump(k, earlier).max() > 1), default=-np.inf)
        return tuple(k for k in found if k >= start)

    def _past(self, period: int, earlier: Sequence[Score]) -> list[Past]:
        each = (
            Past(k, self.recent(k, earlier), np.maximum(self._jump(k, earlier), 1))
            for k in self._before(period, self.window)
        )
        return [own for own in each if own.usual]

    def _unless_accepted(self, period: int, score: FloatArray, past: Sequence[Past]) -> FloatArray:
        for other in sorted(set(self.accepted).intersection(self.usable), reverse=True):
            if other < period and (score[~self.is_muted] > 1).any():
                own = self.detector.departure(period, (other,), past).score
                score = np.where(score > 1, np.minimum(score, own), score)
        return score

    def against_reference(self, period: int) -> tuple[Departure, Score]:
        departure = self.detector.departure(period, (), ())
        return departure, Score.of(self._unless_accepted(period, departure.score, ()))

    def against_recent(self, period: int, earlier: Sequence[Score]) -> tuple[Departure, Score]:
        usual, past = self.recent(period, earlier), self._past(period, earlier)
        departure = self.detector.departure(period, usual, past)
        jump, score = departure.score, departure.score.copy()
        steps = list(earlier[-1].steps) if earlier else []
        for before in dict.fromkeys(own.before for own in steps):
            back = self.detector.departure(period, before, past).score
            for column, onset, _ in [own for own in steps if own.before == before]:
                # Without a jump back, a small step must not pass for undone by chance.
                if back[column] <= (1 if jump[column] > 1 else min(0.5, jump[column])):
                    score[column] = back[column]
                    steps = [own for own in steps if own.column != column or own.onset < onset]
        for column in np.flatnonzero((score > 1) & ~self.is_muted).tolist():
            # A column keeps its first step and its latest.
            between = [own for own in steps if own.column == column][1:]
            steps = [*(own for own in steps if own not in between), Step(column, period, usual)]
        return departure, Score(self._unless_accepted(period, score, past), jump, tuple(steps))
