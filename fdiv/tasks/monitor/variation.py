"""A random-effects model of how means vary between periods, and the t-tests that follow from it.

A mean has sampling noise, a random effect of each block (mostly a day), and one of the period.
The variances come from the errors with which past periods were predicted, so they include the
prediction's own error.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, stdtrit

from fdiv.contracts import FloatArray

TINY = 1e-12  # a variance below it is rounding
UNSEEN = 1e12  # the noise of a mean that has too few rows


@cache
def _log_quantiles(level: float) -> tuple[FloatArray, FloatArray]:
    inverses = np.linspace(0.01, 1, 100) ** 2
    return inverses, np.log(-stdtrit(1 / inverses, level))


def critical_value(level: float, inverse_degrees: FloatArray | float) -> FloatArray:
    """What Student's t passes with that chance. It is interpolated, since thousands are needed."""
    return np.asarray(np.exp(np.interp(inverse_degrees, *_log_quantiles(level))))


class Means(NamedTuple):
    """Of one period, or the weighted average of several, or the difference of two such.

    The error of `mean` has the share `noise` of the rows' `variance`, `blocks` of a block effect's
    and `periods` of a period effect's. `within` is the blocks' sum of squares less its noise.
    """

    mean: FloatArray
    variance: FloatArray
    noise: FloatArray
    blocks: FloatArray
    periods: FloatArray
    within: FloatArray

    @classmethod
    def stacked(cls, each: Sequence["Means"]) -> "Means":
        return cls(*map(np.array, zip(*each, strict=True)))

    @classmethod
    def average(cls, each: Sequence["Means"]) -> "Means":
        own = cls.stacked(each)
        weights = 1 / own.noise / (1 / own.noise).sum(axis=0)
        powers = weights, weights, *[weights**2] * 3, weights
        return cls(*((power * part).sum(axis=0) for power, part in zip(powers, own, strict=True)))

    def less(self, usual: "Means") -> "Means":
        """A count that has grown is noisier too, and one that was never seen has only that."""
        variance = np.maximum(usual.variance, (self.variance + usual.variance) / 2)
        shares = self.noise + usual.noise, self.blocks + usual.blocks, self.periods + usual.periods
        return Means(self.mean - usual.mean, variance, *shares, self.within)


class Variation:
    """By an analysis of variance of the `errors`, within their periods and then between them.

    `concentrations` has each period's sum of its blocks' squared shares: 1 / blocks, if equal.
    """

    def __init__(self, errors: Sequence[Means], concentrations: FloatArray) -> None:
        own = Means.stacked(errors)
        is_seen = own.noise < UNSEEN / 100
        counts = np.maximum(is_seen.sum(axis=0), 1)
        self._variance = (own.variance * is_seen).sum(axis=0) / counts
        # Effects that come in a few bursts, as storms do, have fewer degrees of freedom.
        bursts = (
            2 * np.square(own.within.sum(axis=0)) / (len(errors) * own.within.var(axis=0) + TINY**2)
        )
        self._degrees = (
            bursts.clip(1, max(np.sum(1 / concentrations - 1), 1)),
            np.maximum(counts - 1, 1),
        )
        of_blocks = np.maximum(own.within.sum(axis=0), 0) / max(np.sum(1 - concentrations), 1e-6)
        precision = is_seen / (self._variance * own.noise + of_blocks * own.blocks + TINY)
        f_ratio = (np.square(own.mean) * precision).sum(axis=0) / counts
        scale = (own.periods * precision).sum(axis=0) / counts
        # Block effects that last make period effects, which a few periods may by chance not show.
        # So a mean has at least as much of them, for its block effects, as is typical.
        share = of_blocks * (own.blocks * precision).sum(axis=0) / counts
        ratios = (f_ratio[share > 0.5] - 1) / share[share > 0.5]
        typical = max(np.median(ratios), 0) if len(ratios) else 0
        self._period_variance = np.maximum(f_ratio - 1, typical * share) / (scale + TINY)
        # Blocks that differ in the same way in every period, as sorted rows do, are not random.
        degrees = np.arange(1, len(errors) + 1)
        upper_limit = f_ratio * (degrees / chdtri(degrees, 0.99))[self._degrees[1] - 1]
        self._block_variance = of_blocks * np.minimum(upper_limit, 1)

    def t_statistics(self, gap: Means) -> tuple[FloatArray, FloatArray]:
        """Their sizes, and the inverses of Satterthwaite's degrees of freedom."""
        growth = np.maximum((gap.variance + TINY) / (self._variance + TINY), 1)
        of_blocks = growth * self._block_variance * gap.blocks
        of_periods = growth * self._period_variance * gap.periods
        # Where every row has changed alike, neither side has any variance.
        sampling = np.maximum(gap.variance, np.square(gap.mean) / 4) * gap.noise
        total = sampling + of_blocks + of_periods + TINY
        inverse_degrees = np.square(of_blocks / total) / self._degrees[0]
        # Its share is not squared, since it is the remainder of a total that the periods gave.
        inverse_degrees += of_periods / total / self._degrees[1]
        return np.abs(gap.mean) / np.sqrt(total), np.asarray(inverse_degrees)
