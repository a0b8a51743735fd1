"""The log density of a Gaussian mixture, its responsibilities and its gradients.

Component k whitens a row y to z_k = L_k (y − μ_k) / s_k, with L_k unit triangular, so that

    p(y) = Σ_k softmax_k(logits) exp(−|z_k|² / 2) / Π_j √(2π) s_kj.

Models differ only in where those parameters come from: EM, kernels of x, or a network of x.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from fdiv.contracts import FloatArray
from fdiv.numerics.network import Array


def _exponentials(logs: Array) -> tuple[Array, Array, Array]:
    """The terms of a softmax over the components, their sum, and the log-sum-exp."""
    top = logs.max(axis=1, keepdims=True)
    terms = logs - top
    # Below this, a term is lost in rounding, and its products would be slow subnormal numbers.
    np.exp(np.maximum(terms, -40.0, out=terms), out=terms)
    total = terms.sum(axis=1, keepdims=True)
    return terms, total, top + np.log(total)


class MixtureGradient(NamedTuple):
    """Of each row's log density. The one by `log_scales` includes their effect on z."""

    logits: Array
    log_scales: Array
    z: Array


class WhitenedRows(NamedTuple):
    """Some rows as each component of a mixture sees them.

    The logits and log scales may be broadcast over the rows. Further axes of rows may stand after
    that of the components.
    """

    logits: Array  # (rows, components)
    log_scales: Array  # (rows, components, columns)
    z: Array  # (rows, components, columns)

    def _log_joint(self, log_normalizer: Array) -> Array:
        """log p(component, row), but for the constant in 2π."""
        heights = self.logits - log_normalizer - np.einsum("...d->...", self.log_scales)
        logs: Array = np.einsum("...d,...d->...", self.z, self.z)
        logs *= -0.5
        logs += heights
        return logs

    def _with_constant(self, log_total: Array) -> FloatArray:
        return np.asarray(log_total[:, 0].astype(float) - self.z.shape[-1] / 2 * np.log(2 * np.pi))

    def log_density(self) -> FloatArray:
        log_joint = self._log_joint(_exponentials(self.logits)[2])
        return self._with_constant(_exponentials(log_joint)[2])

    def responsibilities(self) -> tuple[Array, FloatArray]:
        """P(component | row), and each row's log density."""
        terms, total, log_total = _exponentials(self._log_joint(_exponentials(self.logits)[2]))
        return terms / total, self._with_constant(log_total)

    def gradient(self) -> MixtureGradient:
        weights, weight_sum, log_normalizer = _exponentials(self.logits)
        terms, total, _ = _exponentials(self._log_joint(log_normalizer))
        responsibilities = terms / total
        pull = responsibilities[..., None] * self.z
        return MixtureGradient(
            logits=responsibilities - weights / weight_sum,
            log_scales=pull * self.z - responsibilities[..., None],
            z=-pull,
        )


class WhitenedIntervals(NamedTuple):
    """As `WhitenedRows`, for one column that is known only to lie from `low` to `high`.

    All have shape (rows, components). A row's density is then its interval's probability.
    """

    logits: Array
    low: Array
    high: Array

    def _masses(self) -> tuple[Array, Array]:
        """Each component's weight, and its mass in the interval."""
        terms, total, _ = _exponentials(self.logits)
        # Mirrored into the lower tail, where the difference keeps its digits.
        low, high = np.minimum(self.low, -self.high), np.minimum(self.high, -self.low)
        return terms / total, np.maximum(ndtr(high) - ndtr(low), 1e-100)

    def log_density(self) -> FloatArray:
        return np.asarray(np.log(np.einsum("ik,ik->i", *self._masses())))

    def gradient(self) -> MixtureGradient:
        weights, masses = self._masses()
        shares = weights / np.einsum("ik,ik->i", weights, masses)[:, None]
        ends = np.clip([self.low, self.high], -25, 25)  # further out, the density is as good as 0
        at_low, at_high = np.exp(-0.5 * np.square(ends)) * (shares / np.sqrt(2 * np.pi))
        return MixtureGradient(
            logits=shares * masses - weights,
            log_scales=(at_low * ends[0] - at_high * ends[1])[..., None],
            z=(at_high - at_low)[..., None],
        )
