"""Gaussian kernels by matrix products."""

import numpy as np
import scipy

from fdiv.contracts import Axis, FloatArray, IntArray, Samples, Sampling
from fdiv.support.errors import ConfigError

# Below this exponent a kernel is as good as 0, and its products would be slow subnormal numbers.
_EXPONENT_FLOOR = -100.0
# The square of a kernel at this exponent is still a normal single-precision number.
SINGLE_EXPONENT_FLOOR = np.float32(-36.0)
WIDTHS = (0.15, 0.25, 0.35, 0.5, 0.7, 1.0, 1.5, 2.5, 5.0)  # median distances, from local to flat
BLOCK_ROWS = 2048  # with a few hundred centres, their kernels take a few megabytes


def squared_distances(rows: FloatArray, centers: FloatArray) -> FloatArray:
    """Shape (rows, centres). Both are centred first, so a large offset costs no precision."""
    origin = centers.mean(axis=0)
    rows, centers = rows - origin, centers - origin
    # |x - c|² = [x, |x|², 1] · [-2c, 1, |c|²], so one product makes the whole array.
    left = np.column_stack([rows, np.einsum("ij,ij->i", rows, rows), np.ones(len(rows))])
    right = np.column_stack(
        [-2 * centers, np.ones(len(centers)), np.einsum("ij,ij->i", centers, centers)]
    )
    distances: FloatArray = left @ right.T
    return np.maximum(distances, 0.0, out=distances)


def gaussian(distances: FloatArray, sigma: float) -> FloatArray:
    """exp(-distances / 2σ²) of squared distances."""
    if not 1e-100 < sigma < 1e100:  # so that its square is finite
        raise ConfigError(f"a kernel width of {sigma:g} is beyond floating-point range")
    with np.errstate(over="ignore"):
        exponent = distances * (-0.5 / sigma**2)
    np.maximum(exponent, _EXPONENT_FLOOR, out=exponent)
    return np.exp(exponent, out=exponent)


def kernels_at(rows: FloatArray, centers: FloatArray, sigma: float) -> FloatArray:
    """Shape (rows, centres)."""
    return gaussian(squared_distances(rows, centers), sigma)


def blocks(n_rows: int, size: int = BLOCK_ROWS) -> list[slice]:
    return [slice(start, start + size) for start in range(0, n_rows, size)]


def normalize(logs: FloatArray, prior: FloatArray | None = None) -> tuple[FloatArray, FloatArray]:
    """The softmax of each row, times any `prior` of the columns, and the log of its sum."""
    top = logs.max(axis=1, keepdims=True)
    weights = np.exp(np.maximum(logs - top, _EXPONENT_FLOOR))
    total = (weights := weights if prior is None else weights * prior).sum(axis=1, keepdims=True)
    return weights / total, (top + np.log(total))[:, 0]


def choose_centers(n_rows: int, n_centers: int, seed: int) -> IntArray:
    """The increasing positions of the rows that serve as centres: each row, if there are few."""
    return Sampling(n_rows).subsample(n_centers, seed)


def median_distance(*samples: FloatArray) -> float:
    """The median distance between different rows, on a fixed subsample. It is always positive."""
    rows = np.concatenate([side[choose_centers(len(side), 128, 0)] for side in samples])
    distances = scipy.spatial.distance.pdist(rows)
    # Rows that are equal but for rounding count as duplicates.
    distances = distances[distances > 1e-12 * distances.max(initial=0.0)]
    if not len(distances):
        return 1.0
    # Quicker than np.median, which partitions once for each middle value.
    middle = len(distances) // 2
    distances.partition(middle)
    below = distances[:middle].max() if len(distances) % 2 == 0 else distances[middle]
    return float((below + distances[middle]) / 2)


def width_axis(
    given: tuple[float, ...] | None, multiples: tuple[float, ...], samples: Samples
) -> Axis:
    """The widths as `given`, or else as multiples of the median distance."""
    return Axis(given) if given else Axis(multiples, median_distance(*samples))
