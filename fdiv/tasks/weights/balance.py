"""Adjust a ratio until every column is balanced, and keep as many effective rows as that allows.

A mean that has clearly shifted is matched closely, since its gap is bias. Any other keeps a gap
within its noise, but under the customary limit.
"""

from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp, ndtri, softmax

from fdiv.contracts import FloatArray
from fdiv.results.judgements import BALANCED
from fdiv.tasks.weights.calibration import calibrate, effective_size, log_cap, noise_tolerance
from fdiv.tasks.weights.terms import Moments, Terms


class Adjustment(NamedTuple):
    """A log ratio is capped, flattened by a `power`, tilted, and raised by a `level`.

    The tilt was solved for with this `tolerance` and `least_size`.
    """

    cap: float
    power: float
    tolerance: FloatArray
    least_size: float
    tilt: FloatArray
    level: float = 0.0

    def __call__(self, rows: Terms, log_ratio: FloatArray, base: FloatArray) -> FloatArray:
        capped = np.minimum(log_ratio, self.cap - _log(base))
        return rows.tilted(self.power * capped, self.tilt) + self.level


def _log(base: FloatArray) -> FloatArray:
    return np.log(np.maximum(base, 1e-300))


@attrs.frozen(eq=False)
class Balance:
    """The training rows' terms and sampling weights, and the target's `goal` for their means.

    `limit` is the largest gap that each may keep, and `error` the standard error of a gap. If the
    rows are a random `share` of all, the goal allows for how their means differ from those of all.
    """

    rows: Terms
    base: FloatArray
    goal: FloatArray
    limit: FloatArray
    is_reachable: NDArray[np.bool_]
    error: float
    share: float

    @classmethod
    def of(
        cls,
        rows: Terms,
        base: FloatArray,
        train: Moments,
        target: Moments,
        error: float,
        share: float = 1.0,
    ) -> "Balance":
        own = Moments.of(rows.sums(base))
        # Under the limit in the pooled deviation, and in the root of the two variances' mean too.
        limit = 0.95 * BALANCED * np.sqrt((train.variance + target.variance) / 2).clip(max=1.0)
        goal = target.mean + (own.mean - train.mean)
        return cls(rows, base, goal, limit, own.variance > 1e-12, error, share)

    def gaps(self, weights: FloatArray) -> FloatArray:
        return self.rows.mean(weights) - self.goal

    @property
    def shifted(self) -> NDArray[np.bool_]:
        """By a strict level, since a mean that passes by luck would be matched to its noise."""
        return np.abs(self.gaps(self.base)) > -ndtri(0.0005 / len(self.goal)) * self.error

    def is_met(self, weights: FloatArray) -> bool:
        is_over = np.abs(self.gaps(weights)) > self.limit / 0.95
        return not (is_over & self.is_reachable).any()

    def weights(self, log_ratio: FloatArray, adjustment: Adjustment) -> FloatArray:
        """They add up to 1."""
        return softmax(adjustment(self.rows, log_ratio, self.base) + _log(self.base))

    def tilted(self, log_ratio: FloatArray, given: Adjustment) -> Adjustment:
        """With the tilt that meets the goal."""
        base = _log(self.base)
        start = np.minimum(log_ratio + base, given.cap)
        logs = base + given.power * (start - base)
        tilt = calibrate(self.rows, logs, self.goal, given.tolerance, given.least_size)
        tilt *= self.is_reachable
        # The relative form needs the ratio's level too, which the tilt must leave as it was.
        level = logsumexp(start) - logsumexp(self.rows.tilted(logs, tilt))
        return given._replace(tilt=tilt, level=float(level))

    def adjustment(self, log_ratio: FloatArray, of_target: FloatArray) -> Adjustment:
        """That of the training rows' log ratio. `of_target` is that of typical target rows."""
        cap = log_cap(start := log_ratio + _log(self.base), self.share)
        start = np.minimum(start, cap)
        size, shifted = effective_size(softmax(start)), self.shifted
        log_variance = max(np.log(effective_size(self.base) / size), 0.0)
        # What matching noise may add to that variance. A mean that really shifted is worth some;
        # any other little, unless the noise is lost among widely varying weights.
        tolerance = np.where(
            shifted,
            noise_tolerance(shifted.sum(), self.error, 0.02 + 0.03 * log_variance),
            noise_tolerance((~shifted).sum(), self.error, 0.001 + 0.005 * log_variance**2),
        ).clip(max=self.limit)

        least_size = min(size / 2, max(10.0, 0.1 * self.share / self.error**2))
        best = Adjustment(cap, 1.0, tolerance, least_size, np.zeros(len(self.goal)))
        best = self.tilted(log_ratio, best)
        if not self.is_met(self.weights(log_ratio, best)):
            loose = best._replace(tolerance=self.limit, least_size=min(size, 10))
            loose = self.tilted(log_ratio, loose)
            best = loose if self.is_met(self.weights(log_ratio, loose)) else best

        # The tilt does some of the ratio's work, so a flatter ratio may do the rest with less
        # noise. It must leave the ratio's own score balanced within a standard error.
        own, wanted = expit(log_ratio), expit(of_target)
        spread = np.sqrt((np.cov(own, aweights=self.base, ddof=0) + wanted.var()) / 2)
        size = effective_size(self.weights(log_ratio, best))
        allowed = spread * min(size**-0.5, BALANCED)
        for power in (0.8, 0.6, 0.4, 0.2, 0.0) if size < 2000 * self.share and spread > 0 else ():
            flatter = self.tilted(log_ratio, best._replace(power=power))
            weights = self.weights(log_ratio, flatter)
            kept, gap = effective_size(weights), wanted.mean() - weights @ own
            if kept <= size or gap > allowed or not self.is_met(weights):
                break
            best, size = flatter, kept
        return best
