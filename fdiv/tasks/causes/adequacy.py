"""A test that fitted noise is independent of the cause.

A plain test of independence has the wrong level here. Fitting hides some dependence, and its errors
add some: under uniform noise, a slightly misplaced edge is plain to see. So the functions b of the
noise e are chosen with E b'(e) = E e b'(e) = 0, and their means do not move, to first order, with
an error in the location or the scale. What they see is a change in the noise's shape.

The statistic sums their squared correlations with functions of the cause, the smooth ones counting
most. Its null distribution comes from changing the signs of the units' totals.
"""

import numpy as np
from scipy.special import expit

from fdiv.contracts import FloatArray, Sampling
from fdiv.fitting.verdict import PERMUTATIONS
from fdiv.inference.resampling import resampling_test
from fdiv.numerics.dependence.bases import Basis, cosine_basis
from fdiv.numerics.scales import location_and_scale


def shape_functions(noise: FloatArray, count: int = 4) -> FloatArray:
    """Orthonormal functions of the noise, shape (rows, count), insensitive to shift and scale."""
    center, scale = location_and_scale(np.sort(noise)[:, None])
    z = 1.2 * (noise - center) / scale  # 1.7 would make the logistic of normal noise uniform
    position, frequency = expit(z)[:, None], np.pi * np.arange(1, count + 3)
    waves, slopes = (
        np.cos(position * frequency),
        np.sin(position * frequency) * frequency * position * (1 - position),
    )
    derivatives = np.stack([slopes.sum(axis=0), z @ slopes])
    # The first two waves are spent on cancelling what a shift and a stretch do to the others.
    invariant = (
        waves[:, 2:]
        - waves[:, :2] @ np.linalg.lstsq(derivatives[:, :2], derivatives[:, 2:], rcond=None)[0]
    )
    return Basis.learn(np.asarray, invariant, count)(invariant)


def noise_test(cause: FloatArray, noise: FloatArray, sampling: Sampling, seed: int) -> float:
    """The p-value."""
    column = cause[:, None]
    left, right = (
        functions / np.sqrt(np.arange(1, functions.shape[1] + 1))
        for functions in (cosine_basis(column, 8)(column), shape_functions(noise))
    )
    products = (left[:, :, None] * right[:, None, :]).reshape(len(cause), -1)

    def statistic(signs: FloatArray) -> FloatArray:
        return np.asarray(np.square(signs @ products).sum(axis=-1, keepdims=True))

    def null(count: int, rng: np.random.Generator) -> FloatArray:
        return statistic(sampling.signs(count, rng))

    observed = statistic(np.ones(len(cause)))
    return resampling_test(observed, [null], PERMUTATIONS, np.random.default_rng([seed, 22]))
