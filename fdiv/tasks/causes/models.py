"""The model of one direction: effect = f(cause) + g(cause) × noise, and what it costs to describe.

The cost is minus the log-likelihood of a row, H(cause) + E log g + H(noise), with a charge for what
was fitted. It exceeds the joint entropy by the information between the cause and the noise, so it
is least in the direction whose noise is independent.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from fdiv.contracts import FloatArray
from fdiv.numerics.logistic import Labels, fit_logistic
from fdiv.tasks.causes.smoothing import Smoother
from fdiv.tasks.causes.ties import spread_ties
from fdiv.tasks.information.bases import wave_basis

_ROUNDS = 5  # of f and g in turn; later ones hardly move either
_WILD_NOISE = 3.0  # mean absolute residuals, past which a row loses weight in f
_MOST_STEP = 6.0  # the same, past which it pulls no harder on g
_LEAST_LOG_SCALE = -5.0  # about the mean; where the effect is constant, g would fall for ever
_LEAST_NOISE = 1e-6  # deviations of the effect; less is rounding
_FREE_LAW = 6.0  # nats charged for a law that is not normal, as for so many parameters
_PER_FREEDOM = 1.0  # nats charged for each degree of freedom of f and g, as Akaike does
_ODDS_WAVES = 4  # bend the log odds of a two-valued effect, as far as the evidence asks


class NoiseModel(NamedTuple):
    """Each row's `noise`, and the `cost` of a row in nats."""

    noise: FloatArray
    cost: float


def spacing_entropy(values: FloatArray) -> float:
    """From the gaps between order statistics, and unbiased for a uniform law."""
    n, ordered = len(values), np.sort(values)
    reach, at = max(2, int(np.sqrt(n) / 2)), np.arange(n)
    low, high = np.maximum(at - reach, 0), np.minimum(at + reach, n - 1)
    gaps = ordered[high] - ordered[low] + 1e-9
    return float(np.mean(np.log(gaps) - digamma(high - low)) + digamma(n + 1))


def _normal_entropy(values: FloatArray) -> float:
    return float(1 + np.log(2 * np.pi * (values.var() + _LEAST_NOISE**2))) / 2


def _law_cost(values: FloatArray) -> float:
    """As normal values or as those of any law, whichever is cheaper."""
    return min(_normal_entropy(values), spacing_entropy(values) + _FREE_LAW / len(values))


def _regress(smoother: Smoother, effect: FloatArray, *, scaled: bool) -> NoiseModel:
    """The effect given the cause. Unless the noise is `scaled`, g is constant."""
    n = len(effect)
    log_scale, trust, freedom = np.zeros(n), np.ones(n), 0.0
    for done in range(_ROUNDS):
        fitted, leverage = smoother.fit(effect, trust * np.exp(-2 * log_scale))
        residuals = (effect - fitted) / np.sqrt(1 - leverage)
        if not (done and scaled):
            log_scale = np.full(n, np.log(np.abs(residuals).mean() + _LEAST_NOISE))
        for _ in range(2 * scaled):
            # Fisher scoring of a Laplace law's log scale, which suits any law up to a factor.
            step = np.minimum(np.abs(residuals) * np.exp(-log_scale), _MOST_STEP) - 1
            log_scale, own = smoother.fit(log_scale + step, np.ones(n))
            log_scale = log_scale.clip(log_scale.mean() + _LEAST_LOG_SCALE)
            freedom = float(own.sum()) - 1
        noise = residuals * np.exp(-log_scale)
        trust = np.maximum(np.abs(noise) / _WILD_NOISE, 1) ** -2
    charge = _PER_FREEDOM * (freedom + leverage.sum()) / n
    return NoiseModel(noise, float(log_scale.mean() + _law_cost(noise) + charge))


def location_scale(cause: FloatArray, effect: FloatArray, rng: np.random.Generator) -> NoiseModel:
    """The noise of the full model, and the cost of that or of the additive one if it is less.

    The effect's ties are spread already. The cause's count only towards its own entropy.
    """
    smoother = Smoother(cause)
    additive, full = (_regress(smoother, effect, scaled=scaled) for scaled in (False, True))
    return NoiseModel(
        full.noise, _law_cost(spread_ties(cause, rng)) + min(additive.cost, full.cost)
    )


def switch_costs(switch: FloatArray, other: FloatArray, rng: np.random.Generator) -> FloatArray:
    """With a two-valued `switch` as the cause, and as an effect with nearly linear log odds."""
    n, spread, is_on = len(other), spread_ties(other, rng), switch == switch.max()
    smoother, labels = Smoother(switch), Labels((int(is_on.sum()), int((~is_on).sum())))
    given = min(_regress(smoother, spread, scaled=scaled).cost for scaled in (False, True))
    column = other[np.argsort(~is_on, kind="stable"), None]
    waves = wave_basis(column, _ODDS_WAVES)(column)
    terms, groups = np.hstack([np.ones((n, 1)), column, waves]), [0, 0] + [1] * waves.shape[1]
    gain = fit_logistic(terms, np.array(groups), labels).gain
    return np.asarray(np.array([given, _law_cost(spread) - gain / n]) + labels.null_loss / n)
