"""KLIEP and LSIF: the ratio is θᵀφ with θ ≥ 0, for Gaussian kernels φ on numerator rows.

A centre that no denominator row comes near would take an unbounded coefficient. Both therefore
give each kernel at least the mass that one denominator row on its centre would.
"""

import warnings
from collections.abc import Sequence

import attrs
import numpy as np
import scipy

import fdiv
from fdiv.contracts import Divergence, FloatArray, Loss, Samples, settings
from fdiv.numerics import newton
from fdiv.numerics.gaussian import choose_centers
from fdiv.numerics.links import floored_log
from fdiv_builtin.baselines.expansion import ExpansionModel, KernelFeatures, Sums
from fdiv_builtin.divergences.pearson import Pearson

_JITTER = 1e-9  # well above rounding, and too small to move the solution


def nonnegative_step(hessian: FloatArray, gradient: FloatArray, theta: FloatArray) -> FloatArray:
    """The step s that minimises sᵀ H s/2 + gᵀs subject to θ + s ≥ 0.

    With H = RᵀR it is non-negative least squares. Wide kernels make H singular to rounding, so its
    diagonal is scaled to 1 and nudged.
    """
    scale = np.sqrt(np.diag(hessian))
    root = scipy.linalg.cholesky(hessian / np.outer(scale, scale) + _JITTER * np.eye(len(scale)))
    target = root @ (scale * theta) - scipy.linalg.solve_triangular(root, gradient / scale, "T")
    limit = 30 * len(scale)  # ten times scipy's, which a near-singular H can pass
    try:
        solution = scipy.optimize.nnls(root, target, maxiter=limit)[0]
    except RuntimeError:
        message = "non-negative least squares did not converge; fewer centres would help"
        warnings.warn(message, fdiv.ConvergenceWarning, stacklevel=2)
        solution = scipy.optimize.lsq_linear(root, target, (0.0, np.inf)).x
    return np.asarray(solution / scale - theta)


@attrs.frozen(kw_only=True)
class _NonnegativeModel(ExpansionModel):
    def centers(self, samples: Samples, seed: int) -> FloatArray:
        return samples.numerator[choose_centers(samples.sizes[0], self.n_centers, seed)]

    def log_ratio(self, linear: FloatArray) -> FloatArray:
        return floored_log(linear)


@attrs.frozen(kw_only=True)
class Lsif(_NonnegativeModel):
    """Least-squares importance fitting: θᵀHθ/2 - hᵀθ + λ Σθ, the constrained parent of uLSIF.

    `regularization` is λ, by default from 0.001 to 0.1.
    """

    regularization: tuple[float, ...] | None = settings.positive_values()

    def penalties(self) -> tuple[float, ...]:
        return self.regularization or (0.001, 0.003, 0.01, 0.03, 0.1)

    def solve(
        self, sums: Sums, penalties: Sequence[float], start: FloatArray | None = None
    ) -> list[FloatArray]:
        zero = np.zeros(sums.count)
        packed = sums.of(Pearson())(zero)
        hessian, gradient = packed[:-1, :-1], packed[-1, :-1]
        np.fill_diagonal(hessian, np.maximum(np.diag(hessian), 1 / sums.stream.sizes[1]))
        return [nonnegative_step(hessian, gradient + penalty, zero) for penalty in penalties]


@attrs.frozen(kw_only=True)
class _Mass(Divergence):
    """mean_de θᵀφ, whose gradient is each kernel's mass."""

    def numerator_loss(self, score: FloatArray) -> Loss:
        return Loss(*np.zeros((3, len(score))))

    def denominator_loss(self, score: FloatArray) -> Loss:
        return Loss(score, np.ones_like(score), np.zeros_like(score))


@attrs.frozen(kw_only=True)
class _Likelihood(Divergence):
    """-mean_nu log θᵀφ."""

    def numerator_loss(self, score: FloatArray) -> Loss:
        return Loss(-np.log(score), -1 / score, 1 / score**2)

    def denominator_loss(self, score: FloatArray) -> Loss:
        return Loss(*np.zeros((3, len(score))))


@attrs.frozen(kw_only=True)
class Kliep(_NonnegativeModel):
    """KL importance estimation: maximise mean_nu log θᵀφ subject to mean_de θᵀφ = 1.

    The constraint's multiplier is 1, so this minimises mean_de θᵀφ - mean_nu log θᵀφ. Projected
    Newton steps take about a dozen passes over the rows, where EM takes thousands.

    With `intercept`, φ includes a constant. Without one, a single numerator row far from every
    centre has a log ratio near -∞, and tuning flees to widths so large that the ratio is flat.
    """

    intercept: bool = settings.flag(True)
    max_steps: int = settings.integer(200)

    def features(self, centers: FloatArray, sigma: float) -> KernelFeatures:
        return KernelFeatures(centers, sigma, intercept=self.intercept)

    def solve(
        self, sums: Sums, penalties: Sequence[float], start: FloatArray | None = None
    ) -> list[FloatArray]:
        mass = sums.of(_Mass())(np.zeros(sums.count))[-1, :-1]
        mass = np.maximum(mass, 1 / sums.stream.sizes[1])
        likelihood = sums.of(_Likelihood())

        def expand(theta: FloatArray) -> FloatArray:
            # A kernel that no row relies on has no curvature of its own.
            linear = newton.pack(float(mass @ theta), mass, np.diag(_JITTER * mass**2))
            return likelihood(theta) + linear

        even = 1 / (mass * sums.count)
        theta, _ = newton.minimize(
            expand,
            0.0,
            even if start is None else 0.99 * start + 0.01 * even,
            tolerance=1e-11,
            # It stops short of the boundary, so that no row's ratio falls to 0 inside a log.
            find_step=lambda *quadratic: 0.95 * nonnegative_step(*quadratic),
            max_evaluations=self.max_steps,
            advice="raise max_steps of KLIEP",
        )
        return [theta / (mass @ theta)]
