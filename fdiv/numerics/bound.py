"""The bound that a fit attains, as a function of the rows, with the fit itself held fixed."""

from collections.abc import Callable

import attrs
import numpy as np

from fdiv.contracts import (
    DifferentiableFit,
    Divergence,
    FloatArray,
    Loss,
    RatioFit,
    Samples,
    Weights,
)
from fdiv.numerics import newton


@attrs.frozen(eq=False)
class FixedFitBound(DifferentiableFit):
    """`pull(rows, slopes)` is the gradient of Σ slopes × scores by the rows."""

    divergence: Divergence
    fit: RatioFit
    pull: Callable[[FloatArray, FloatArray], FloatArray]
    samples: Samples
    weights: Weights | None
    is_exact: bool = False

    def _losses(self, samples: Samples) -> list[Loss]:
        each = self.weights or [np.ones(n) for n in samples.sizes]
        return [
            newton.weighted(newton.row_loss(self.divergence, score, k == 0), own / own.sum())
            for k, (score, own) in enumerate(zip(self.fit.scores(samples), each, strict=True))
        ]

    def _value_at(self, samples: Samples) -> float:
        return -sum(float(loss.value.sum()) for loss in self._losses(samples)) - self.fit.penalty

    @property
    def value(self) -> float:
        return self._value_at(self.samples)

    def value_at(self, samples: Samples) -> float | None:
        return None if self.is_exact else self._value_at(samples)

    def gradient(self) -> Samples:
        slopes = (-loss.slope for loss in self._losses(self.samples))
        return Samples(*map(self.pull, self.samples, slopes))
