"""Divergences whose score is the log ratio. Logarithms are natural."""

import attrs
import numpy as np

from fdiv.contracts import LOG_RATIO_CEILING, Divergence, FloatArray, Loss


def _linear(score: FloatArray, slope: float) -> Loss:
    return Loss(slope * score, np.full_like(score, slope), np.zeros_like(score))


def _exponential(score: FloatArray, rate: float) -> Loss:
    """|a| (exp(a g) - 1) for the rate a."""
    grown = abs(rate) * np.exp(np.minimum(rate * score, LOG_RATIO_CEILING))
    return Loss(grown - abs(rate), rate * grown, rate**2 * grown)


def _logistic(score: FloatArray, sign: float) -> Loss:
    """½ log((1 + exp(±g))/2)."""
    signed = sign * score
    small = np.exp(-np.minimum(np.abs(score), LOG_RATIO_CEILING))
    likelier = 1 / (1 + small)
    return Loss(
        0.5 * (np.maximum(signed, 0) - np.log(2 * likelier)),
        0.5 * sign * np.where(signed > 0, likelier, small * likelier),
        0.5 * small * likelier**2,
    )


@attrs.frozen(kw_only=True)
class KullbackLeibler(Divergence):
    """KL(nu ‖ de) = E_nu log r."""

    def numerator_loss(self, score: FloatArray) -> Loss:
        return _linear(score, -1.0)

    def denominator_loss(self, score: FloatArray) -> Loss:
        return _exponential(score, 1.0)


@attrs.frozen(kw_only=True)
class ReverseKullbackLeibler(Divergence):
    """KL(de ‖ nu) = -E_de log r."""

    def numerator_loss(self, score: FloatArray) -> Loss:
        return _exponential(score, -1.0)

    def denominator_loss(self, score: FloatArray) -> Loss:
        return _linear(score, 1.0)


@attrs.frozen(kw_only=True)
class Hellinger(Divergence):
    """½ ∫ (√p_nu - √p_de)², at most 1."""

    def numerator_loss(self, score: FloatArray) -> Loss:
        return _exponential(score, -0.5)

    def denominator_loss(self, score: FloatArray) -> Loss:
        return _exponential(score, 0.5)


@attrs.frozen(kw_only=True)
class JensenShannon(Divergence):
    """The mean KL divergence of each sample from their even mixture, at most log 2."""

    def numerator_loss(self, score: FloatArray) -> Loss:
        return _logistic(score, -1.0)

    def denominator_loss(self, score: FloatArray) -> Loss:
        return _logistic(score, 1.0)
