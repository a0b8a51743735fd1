"""The model of one direction: effect = f(cause) + g(cause) × noise, and what it costs to describe.

The cost is minus the log-likelihood of a row, H(cause) + E log g + H(noise), with Akaike's penalty
for f and g. It exceeds the joint entropy by the information between the cause and the noise, so it
is least in the direction whose noise is independent.

Choosing the direction by that independence follows Yamada and Sugiyama (2010).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from fdiv.contracts import FloatArray
from fdiv.tasks.causes.smoothing import Smoother
from fdiv.tasks.causes.ties import spread_ties


class NoiseModel(NamedTuple):
    """Each row's `noise`, and the `cost` of a row in nats."""

    noise: FloatArray
    cost: float


def spacing_entropy(values: FloatArray) -> float:
    """From the gaps between order statistics, and unbiased for a uniform distribution."""
    n, ordered = len(values), np.sort(values)
    reach, at = max(2, int(np.sqrt(n) / 2)), np.arange(n)
    low, high = np.maximum(at - reach, 0), np.minimum(at + reach, n - 1)
    gaps = ordered[high] - ordered[low] + 1e-9
    return float(np.mean(np.log(gaps) - digamma(high - low)) + digamma(n + 1))


def _entropy(values: FloatArray) -> float:
    """As normal values, or by spacings with the penalty of six parameters, whichever is less."""
    normal = (1 + np.log(2 * np.pi * (values.var() + 1e-12))) / 2
    return min(float(normal), spacing_entropy(values) + 6 / len(values))


def location_scale(cause: FloatArray, effect: FloatArray, rng: np.random.Generator) -> NoiseModel:
    """Fit f and g in turn.

    The effect's ties are spread already. The cause's count only towards its own entropy.
    """
    n, smoother = len(effect), Smoother(cause)
    log_scale, robust_weights = np.zeros(n), np.ones(n)
    for iteration in range(5):
        fitted, leverage = smoother.fit(effect, robust_weights * np.exp(-2 * log_scale))
        residuals = (effect - fitted) / np.sqrt(1 - leverage)
        if iteration == 0:
            log_scale += np.log(np.abs(residuals).mean() + 1e-6)
        for _ in range(2):
            # Fisher scoring of a Laplace log scale, which suits any distribution up to a factor.
            step = np.minimum(np.abs(residuals) * np.exp(-log_scale), 6.0) - 1
            log_scale, scale_leverage = smoother.fit(log_scale + step, np.ones(n))
            # Where the effect is constant, g would fall for ever.
            log_scale = log_scale.clip(log_scale.mean() - 5.0)
        noise = residuals * np.exp(-log_scale)
        robust_weights = np.maximum(np.abs(noise) / 3.0, 1) ** -2
    entropies = _entropy(spread_ties(cause, rng)) + _entropy(noise)
    degrees_of_freedom = leverage.sum() + scale_leverage.sum() - 1
    return NoiseModel(noise, float(entropies + log_scale.mean() + degrees_of_freedom / n))
