"""The kernel model's fit as sums over row blocks, in single precision where that is safe."""

from functools import partial

import attrs
import numpy as np

from fdiv.contracts import Divergence, FloatArray, Stream
from fdiv.numerics import newton
from fdiv.numerics.gaussian import SINGLE_EXPONENT_FLOOR
from fdiv_builtin.kernel.fit import KernelFit
from fdiv_builtin.kernel.precision import single_is_safe


class _SingleKernels:
    """Kernel values in single precision, from one matrix product and one exponential."""

    def __init__(self, fit: KernelFit) -> None:
        self._fit = fit
        self._origin = fit.centers.mean(axis=0)
        centers = (fit.centers - self._origin) / fit.sigma
        halves = np.einsum("ij,ij->i", centers, centers) / 2
        self.largest_exponent = float(halves.max())
        right = np.vstack([centers.T, np.full(len(centers), -0.5), -halves])
        self._right = np.clip(right, -1e30, 1e30).astype(np.float32)

    def __call__(self, block: FloatArray) -> FloatArray:
        d = block.shape[1]
        left = np.empty((d + 2, len(block)), np.float32)
        with np.errstate(over="ignore"):
            np.subtract(block.T, self._origin[:, None], out=left[:d], casting="same_kind")
            left[:d] *= np.float32(1 / self._fit.sigma)
            np.einsum("ij,ij->j", left[:d], left[:d], out=left[d])
        left[d + 1] = 1
        farthest = float(left[d].max())
        if not farthest < 1e30:
            return self._fit.kernels(block)
        exponent = left.T @ self._right
        if (np.sqrt(farthest / 2) + np.sqrt(self.largest_exponent)) ** 2 > -SINGLE_EXPONENT_FLOOR:
            np.maximum(exponent, SINGLE_EXPONENT_FLOOR, out=exponent)
        kernels: FloatArray = np.exp(exponent, out=exponent)
        return kernels


def refit(divergence: Divergence, stream: Stream, pilot: KernelFit) -> KernelFit:
    single = _SingleKernels(pilot)
    is_safe = (
        single_is_safe(divergence, pilot.regularization, len(pilot.centers))
        and sum(stream.sizes) >= 100_000  # shorter streams gain too little
        and single.largest_exponent <= 300  # an exponent is off by about 1e-7 of this
    )
    features = single if is_safe else pilot.kernels
    start = np.zeros_like(pilot.coefficients) if divergence.quadratic else pilot.coefficients
    coefficients, _ = newton.minimize(
        partial(newton.stream_expansion, divergence, stream, features),
        pilot.regularization,
        start,
        quadratic=divergence.quadratic,
        tolerance=1e-8,
    )
    return attrs.evolve(pilot, coefficients=coefficients)
