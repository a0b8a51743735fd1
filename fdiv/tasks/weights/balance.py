"""Adjust a ratio until every column is balanced, and keep as many effective rows as that allows.

A mean that has clearly shifted is matched closely, since its gap is bias. Any other keeps a gap
within its noise, but under the customary limit.
"""

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp, ndtri, softmax

from fdiv.contracts import FloatArray
from fdiv.results.judgements import BALANCED
from fdiv.tasks.weights.calibration import calibrate, effective_size, noise_tolerance, truncated
from fdiv.tasks.weights.terms import Terms


@attrs.frozen(eq=False)
class Balance:
    """The training rows' terms and sampling weights, and the target's `goal` for their means.

    `limit` is the largest gap that each may keep, and `error` the standard error of a gap.
    """

    rows: Terms
    base: FloatArray
    goal: FloatArray
    limit: FloatArray
    is_reachable: NDArray[np.bool_]
    error: float

    @classmethod
    def of(
        cls, train: Terms, target: Terms, base: FloatArray, wanted: FloatArray, error: float
    ) -> "Balance":
        own = train.variance(base)
        # Under the limit in the pooled deviation, and in the root of the two variances' mean too.
        deviation = np.sqrt((own + target.variance(wanted)) / 2).clip(max=1.0)
        return cls(
            train, base, target.mean(wanted), 0.95 * BALANCED * deviation, own > 1e-12, error
        )

    def gaps(self, weights: FloatArray) -> FloatArray:
        return self.rows.mean(weights) - self.goal

    @property
    def shifted(self) -> NDArray[np.bool_]:
        """By a strict level, since a mean that passes by luck would be matched to its noise."""
        return np.abs(self.gaps(self.base)) > -ndtri(0.0005 / len(self.goal)) * self.error

    def is_met(self, weights: FloatArray) -> bool:
        is_over = np.abs(self.gaps(weights)) > self.limit / 0.95
        return not (is_over & self.is_reachable).any()

    def adjusted(self, log_ratio: FloatArray, of_target: FloatArray) -> FloatArray:
        """The training rows' log ratio, balanced. `of_target` is that of typical target rows."""
        base = np.log(np.maximum(self.base, 1e-300))
        start = truncated(log_ratio + base)
        size, shifted = effective_size(softmax(start)), self.shifted
        log_variance = max(np.log(effective_size(self.base) / size), 0.0)
        # What matching noise may add to that variance. A mean that really shifted is worth some;
        # any other little, unless the noise is lost among widely varying weights.
        tolerance = np.where(
            shifted,
            noise_tolerance(shifted.sum(), self.error, 0.02 + 0.03 * log_variance),
            noise_tolerance((~shifted).sum(), self.error, 0.001 + 0.005 * log_variance**2),
        ).clip(max=self.limit)

        def tilted(power: float, tolerance: FloatArray, least_size: float) -> FloatArray:
            logs = base + power * (start - base)
            return self.rows.tilted(
                logs, calibrate(self.rows, logs, self.goal, tolerance, least_size)
            )

        least_size = min(size / 2, max(10.0, 0.1 / self.error**2))
        logs = tilted(1.0, tolerance, least_size)
        if not self.is_met(softmax(logs)):
            loose = tilted(1.0, self.limit, min(size, 10))
            if self.is_met(softmax(loose)):
                logs, tolerance, least_size = loose, self.limit, min(size, 10)

        # The tilt does some of the ratio's work, so a flatter ratio may do the rest with less
        # noise. It must leave the ratio's own score balanced within a standard error.
        own, wanted = expit(log_ratio), expit(of_target)
        spread = np.sqrt((np.cov(own, aweights=self.base, ddof=0) + wanted.var()) / 2)
        size = effective_size(softmax(logs))
        allowed = spread * min(size**-0.5, BALANCED)
        for power in (0.8, 0.6, 0.4, 0.2, 0.0) if size < 2000 and spread > 0 else ():
            flatter = tilted(power, tolerance, least_size)
            kept, gap = effective_size(softmax(flatter)), wanted.mean() - softmax(flatter) @ own
            if kept <= size or gap > allowed or not self.is_met(softmax(flatter)):
                break
            logs, size = flatter, kept
        # The relative form needs the ratio's level too, which the tilt must leave as it was.
        return np.asarray(logs - logsumexp(logs) + logsumexp(start) - base)
