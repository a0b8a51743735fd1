"""Kernel mean matching and kernel logistic regression, in Nyström features.

With K the kernel matrix of some rows of both samples, ψ(x) = K^(-1/2) φ(x) has inner products that
approximate the kernel, exactly so if every row is a centre. Each method then minimises a convex
loss of g = aᵀψ + c, plus λ|a|²/2, with no rows × rows array.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np

from fdiv.contracts import Divergence, FloatArray, Loss, Samples, settings
from fdiv.numerics import newton
from fdiv.numerics.gaussian import choose_centers
from fdiv.numerics.links import floored_log
from fdiv.numerics.whitening import principal_whitening
from fdiv_builtin.baselines.expansion import ExpansionModel, KernelFeatures, Sums
from fdiv_builtin.divergences.logarithmic import JensenShannon


@attrs.frozen(kw_only=True)
class _NystromModel(ExpansionModel):
    widths: ClassVar[tuple[float, ...]] = (0.15, 0.25, 0.4, 0.6, 1.0, 2.0)

    regularization: tuple[float, ...] | None = settings.positive_values()

    @abstractmethod
    def losses(self) -> Divergence: ...

    def centers(self, samples: Samples, seed: int) -> FloatArray:
        # Half come from each sample, unless one has too few rows.
        first = min(
            samples.sizes[0], max(-(-self.n_centers // 2), self.n_centers - samples.sizes[1])
        )
        shares = zip(samples, (first, self.n_centers - first), strict=True)
        return np.concatenate([side[choose_centers(len(side), n, seed)] for side, n in shares])

    def features(self, centers: FloatArray, sigma: float) -> KernelFeatures:
        mixing = principal_whitening(KernelFeatures(centers, sigma)(centers), least=1e-9)
        return KernelFeatures(centers, sigma, mixing, intercept=True)

    def solve(
        self, sums: Sums, penalties: Sequence[float], start: FloatArray | None = None
    ) -> list[FloatArray]:
        theta, solved = np.zeros(sums.count) if start is None else start, {}
        for penalty in sorted(penalties, reverse=True):
            # The intercept's ridge only keeps Newton's system solvable where the loss is flat.
            ridge = np.append(np.full(sums.count - 1, penalty), 1e-9)
            theta = solved[penalty] = newton.minimize(sums.of(self.losses()), ridge, theta)[0]
        return [solved[penalty] for penalty in penalties]


@attrs.frozen(kw_only=True)
class KernelLogistic(_NystromModel):
    """Logistic regression of numerator against denominator rows.

    The two samples weigh the same whatever their sizes, so the log odds are the log ratio.

    It uses Gaussian kernels on `n_centers` rows. `regularization` weighs half the squared kernel
    norm, by default from 1e-5 to 1. Far from all centres, the ratio tends to a constant.
    """

    def penalties(self) -> tuple[float, ...]:
        return self.regularization or (1e-5, 1e-4, 1e-3, 1e-2, 1.0)

    def losses(self) -> Divergence:
        return JensenShannon()

    def log_ratio(self, linear: FloatArray) -> FloatArray:
        return linear


@attrs.frozen(kw_only=True)
class _MatchingDual(Divergence):
    """On a denominator row, the maximum of w (1 + g) - w²/2 over the weights w in the box."""

    max_weight: float

    def numerator_loss(self, score: FloatArray) -> Loss:
        return Loss(-score, np.full_like(score, -1.0), np.zeros_like(score))

    def denominator_loss(self, score: FloatArray) -> Loss:
        free = 1 + score
        weight = np.clip(free, 0.0, self.max_weight)
        return Loss(weight * (free - weight / 2), weight, (weight == free).astype(float))


@attrs.frozen(kw_only=True)
class MeanMatching(_NystromModel):
    """Kernel mean matching: weights w on denominator rows, in [0, `max_weight`] with mean 1.

    They minimise ‖mean_de wψ - mean_nu ψ‖²/2 + λ mean_de w²/2. The dual has one unknown for each
    feature, and gives w = clip(1 + g), a function that also scores new rows.

    `regularization` is λ, by default from 0.001 to 10. Far from all centres, the ratio tends to a
    constant.
    """

    max_weight: float = settings.number(1000.0, minimum=1.001)

    def penalties(self) -> tuple[float, ...]:
        return self.regularization or (1e-3, 1e-2, 1e-1, 1.0, 10.0)

    def losses(self) -> Divergence:
        return _MatchingDual(max_weight=self.max_weight)

    def log_ratio(self, linear: FloatArray) -> FloatArray:
        return floored_log(np.minimum(1 + linear, self.max_weight))
