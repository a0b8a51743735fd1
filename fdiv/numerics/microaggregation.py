"""Means of a few similar rows, which stand in for the rows in what a fit keeps."""

import numpy as np
from scipy.sparse import csr_array

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.gaussian import squared_distances
from fdiv.numerics.neighbours import NeighbourIndex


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


def cell_means(rows: FloatArray, most: int, rounds: int = 2) -> FloatArray:
    """The means of up to `most` cells that share no row, around the first of the `rows`.

    They come from so many `rounds` of k-means. Each is of five different rows at least, unless
    there are only a few that many rows share.
    """
    keys = rows @ np.sqrt(np.arange(2, 2 + rows.shape[1]) + np.pi)
    _, first, copies = np.unique(keys.round(9), return_index=True, return_counts=True)
    if len(first) <= 20 and np.sum(copies >= 5) > 1:
        return np.asarray(rows[first[copies >= 5]])
    rows = rows[np.sort(first)]
    means = rows[: min(most, max(len(rows) // 7, 1))]
    for least in [2] * (rounds - 1) + [5]:
        cells = NeighbourIndex(means).closest(rows)
        # Under equal weights, the mean of a point on a grid and its neighbours would be that point.
        members = csr_array((np.linspace(1.0, 2.0, len(rows)), (cells, np.arange(len(rows)))))
        members = members[np.flatnonzero(np.bincount(cells) >= min(least, len(rows)))]
        means = members @ rows / members.sum(axis=1)[:, None]
    return means
