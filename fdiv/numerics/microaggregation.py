"""Means of a few similar rows, which stand in for the rows in what a fit keeps."""

import numpy as np

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.gaussian import squared_distances


def ordered_means(values: FloatArray) -> FloatArray:
    """Each column sorted, and then averaged in runs of three or a few more.

    The runs do not overlap, so no difference between two means gives a value back.
    """
    edges = np.linspace(0, len(values), max(len(values) // 3, 1) + 1).round().astype(np.intp)
    sums = np.add.reduceat(np.sort(values, axis=0), edges[:-1])
    return np.asarray((sums.T / np.diff(edges)).T)


def neighbourhood_means(rows: FloatArray, at: IntArray) -> FloatArray:
    """For each row `at` these positions, a mean of the standardised rows nearest to it.

    Rows at one distance count as one of the five that are wanted, so copies never suffice.
    """
    distances, reach = squared_distances(rows[at], rows), np.full((len(at), 1), 1e-9)
    for _ in range(4):
        reach = np.where(distances > reach, distances, np.inf).min(axis=1, keepdims=True) + 1e-9
    # Under equal weights, the mean of a point on a grid and its neighbours would be that point.
    weights = (distances <= reach) * np.linspace(1.0, 2.0, len(rows))
    return np.asarray(weights @ rows / weights.sum(axis=1, keepdims=True))
