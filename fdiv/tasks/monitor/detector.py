"""What scores a period against others. Periods are numbered, the reference's from -1 backwards."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from fdiv.contracts import FloatArray
from fdiv.findings.finding import Condition

Usual: TypeAlias = tuple[int, ...]  # the periods to compare with; none stands for the reference


class Past(NamedTuple):
    """An earlier comparison. A column's error is divided by `shrink`, so a step counts little."""

    period: int
    usual: Usual
    shrink: FloatArray


class Departure(NamedTuple):
    """`score` has each column's departure over its threshold, so above 1 is an alarm.

    `subgroups` has, by column, any subgroup in which its departure lies.
    """

    divergence: float
    score: FloatArray
    subgroups: Mapping[int, Condition] = {}


class Detector(Protocol):
    def departure(self, period: int, usual: Usual, past: Sequence[Past]) -> Departure:
        """The threshold is from the `past` comparisons, or else from the reference's periods."""
        ...


class Either(NamedTuple):
    """Several detectors, of which any may alarm."""

    detectors: Sequence[Detector]

    def departure(self, period: int, usual: Usual, past: Sequence[Past]) -> Departure:
        each = [own.departure(period, usual, past) for own in self.detectors]
        subgroups = {column: where for own in each for column, where in own.subgroups.items()}
        score = np.max([own.score for own in each], axis=0)
        return Departure(max(own.divergence for own in each), score, subgroups)


def relative_pearson(gap: FloatArray | float, variance: FloatArray | float) -> FloatArray:
    """At α = ½, of the best ratio that is linear in a function with that gap in its means."""
    return np.asarray(np.square(gap) / (8 * variance + 2 * np.square(gap) + 1e-12))
