"""A test that fitted noise is independent of the cause.

A plain test of independence has the wrong level here. Fitting hides some dependence, and its errors
add some: under uniform noise, a slightly misplaced edge is plain to see. So the functions b of the
noise e are chosen with E b'(e) = E e b'(e) = 0, and their means do not move, to first order, with
an error in the location or the scale. What they see is a change in the noise's shape.

The statistic sums their squared correlations with functions of the cause, the smooth ones counting
most. Its null law comes from changing the signs of the units' totals.
"""

import numpy as np
from scipy.special import expit

from fdiv.contracts import FloatArray, Sampling
from fdiv.numerics.scales import location_and_scale
from fdiv.tasks.information.bases import Basis, wave_basis

DRAWS = 999  # of signs, so that the least p-value is 0.001
_CAUSE_WAVES, _NOISE_WAVES = 8, 4  # later ones would count for too little to matter
_STEEPNESS = 1.2  # of the logistic map of the noise; 1.7 would make normal noise uniform


def shape_functions(noise: FloatArray) -> FloatArray:
    """Orthonormal functions of the noise, shape (rows, functions), blind to shift and stretch."""
    center, scale = location_and_scale(np.sort(noise)[:, None])
    z = _STEEPNESS * (noise - center) / scale
    place, pace = expit(z)[:, None], np.pi * np.arange(1, _NOISE_WAVES + 3)
    waves, slopes = np.cos(place * pace), np.sin(place * pace) * pace * place * (1 - place)
    moves = np.stack([slopes.sum(axis=0), z @ slopes])
    # The first two waves are spent on cancelling what a shift and a stretch do to the others.
    blind = waves[:, 2:] - waves[:, :2] @ np.linalg.lstsq(moves[:, :2], moves[:, 2:], rcond=None)[0]
    return Basis.learn(np.asarray, blind, _NOISE_WAVES)(blind)


def noise_test(cause: FloatArray, noise: FloatArray, sampling: Sampling, seed: int) -> float:
    """The p-value."""
    column = cause[:, None]
    left, right = (
        functions / np.sqrt(np.arange(1, functions.shape[1] + 1))
        for functions in (wave_basis(column, _CAUSE_WAVES)(column), shape_functions(noise))
    )
    products = (left[:, :, None] * right[:, None, :]).reshape(len(cause), -1)
    flipped = np.square(sampling.signs(DRAWS, [seed, 22]) @ products).sum(axis=1)
    observed = np.square(products.sum(axis=0)).sum()
    return float((1 + np.count_nonzero(flipped >= observed * (1 - 1e-9))) / (1 + DRAWS))
