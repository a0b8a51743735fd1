"""An f-divergence, as the pair of losses in its variational bound.

A model outputs an unconstrained score g. Minus the sum of the two mean losses is at most the
divergence for any g, and equals it at the true ratio. So minimising the losses fits the ratio, and
evaluating them on fresh rows estimates the divergence from below.
"""

import math
from abc import abstractmethod
from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts.component import Component
from fdiv.contracts.samples import FloatArray, Scores

LOG_RATIO_FLOOR = math.log(1e-12)
"""The log ratio that stands for a ratio of 0."""

LOG_RATIO_CEILING = 100.0
"""The largest log ratio: far past any that data can support, and safe to square twice."""


class Loss(NamedTuple):
    """A convex loss at each score with its first two derivatives, all shaped as the scores."""

    value: FloatArray
    slope: FloatArray
    curvature: FloatArray


@attrs.frozen(kw_only=True)
class Divergence(Component):
    """Subclasses give the two losses. The score is the log ratio unless they override the link."""

    @abstractmethod
    def numerator_loss(self, score: FloatArray) -> Loss:
        """For the divergence E_de f(r), this is -f′(r). Scores may be two-dimensional."""

    @abstractmethod
    def denominator_loss(self, score: FloatArray) -> Loss:
        """For the divergence E_de f(r), this is r f′(r) - f(r)."""

    @property
    def quadratic(self) -> bool:
        """Whether both losses have constant curvature, so that one linear solve fits a model."""
        return False

    def log_ratio(self, score: FloatArray) -> FloatArray:
        """The link, on the log scale: the finite log of the ratio that a fit reports."""
        return np.clip(score, LOG_RATIO_FLOOR, LOG_RATIO_CEILING)

    def ratio(self, score: FloatArray) -> FloatArray:
        """The link: the non-negative ratio that a fit reports."""
        return np.exp(self.log_ratio(score))

    def clip(self, score: FloatArray) -> FloatArray:
        """The score that the reported ratio stands for. Held-out rows are judged on this."""
        return self.log_ratio(score)

    def to_score(self, plain_log_ratio: FloatArray) -> FloatArray:
        """The best score where log(p_nu / p_de) is as given, for models that estimate that."""
        return plain_log_ratio

    def plain_log_ratio(self, score: FloatArray) -> FloatArray:
        """The inverse of `to_score`. It differs from `log_ratio` only for a relative divergence."""
        return self.log_ratio(score)

    def bound(self, scores: Scores) -> FloatArray:
        """The variational bound on these rows, for each grid point."""
        numerator = self.numerator_loss(scores.numerator).value.mean(axis=-1)
        denominator = self.denominator_loss(scores.denominator).value.mean(axis=-1)
        return np.asarray(0.0 - numerator - denominator)

    def row_losses(self, scores: Scores) -> Scores:
        """Each row's loss under the ratio as it is reported."""
        return Scores(
            self.numerator_loss(self.clip(scores.numerator)).value,
            self.denominator_loss(self.clip(scores.denominator)).value,
        )
