"""The relative form of a divergence: the numerator against α p_nu + (1 - α) p_de.

Its ratio p_nu / (α p_nu + (1 - α) p_de) is at most 1/α, which tames the estimate.
"""

from abc import abstractmethod
from typing import Any

import attrs
import numpy as np

import fdiv
from fdiv.contracts import LOG_RATIO_FLOOR, Divergence, FloatArray, Loss, settings
from fdiv_builtin.divergences.pearson import Pearson

_DEFAULT_BASE: Any = "divergences:kl"


@attrs.frozen(kw_only=True)
class _RelativeForm(Divergence):
    alpha: float = settings.number(0.5, below=1.0)

    @property
    @abstractmethod
    def _base(self) -> Divergence: ...

    @property
    def quadratic(self) -> bool:
        return self._base.quadratic

    def numerator_loss(self, score: FloatArray) -> Loss:
        own, mixed = self._base.numerator_loss(score), self._base.denominator_loss(score)
        return Loss(*(a + self.alpha * b for a, b in zip(own, mixed, strict=True)))

    def denominator_loss(self, score: FloatArray) -> Loss:
        return Loss(*((1 - self.alpha) * part for part in self._base.denominator_loss(score)))

    def clip(self, score: FloatArray) -> FloatArray:
        return self._base.clip(score)

    def ratio(self, score: FloatArray) -> FloatArray:
        return self._base.ratio(score)

    def log_ratio(self, score: FloatArray) -> FloatArray:
        return self._base.log_ratio(score)

    def to_score(self, plain_log_ratio: FloatArray) -> FloatArray:
        if self.alpha > 0:
            inverse = np.logaddexp(np.log(self.alpha), np.log1p(-self.alpha) - plain_log_ratio)
            plain_log_ratio = -inverse
        return self._base.to_score(plain_log_ratio)

    def plain_log_ratio(self, score: FloatArray) -> FloatArray:
        relative = self._base.plain_log_ratio(score)
        room = np.maximum(1 - self.alpha * np.exp(relative), np.exp(LOG_RATIO_FLOOR))
        return np.asarray(relative + np.log1p(-self.alpha) - np.log(room))


@attrs.frozen(kw_only=True)
class RelativePearson(_RelativeForm):
    """The Pearson divergence from the mixture, as in RuLSIF. α = 0 is plain Pearson."""

    @property
    def _base(self) -> Divergence:
        return Pearson()


def _as_divergence(spec: Any) -> Divergence:
    built: Divergence = fdiv.component("divergence", spec)
    return built


@attrs.frozen(kw_only=True)
class Relative(_RelativeForm):
    """The relative form of any `base` divergence."""

    base: Divergence = attrs.field(default=_DEFAULT_BASE, converter=_as_divergence)

    @property
    def _base(self) -> Divergence:
        return self.base
