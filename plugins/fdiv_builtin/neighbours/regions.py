"""The neighbourhoods of random rows, at several sizes."""

import numpy as np
from scipy.sparse import csr_array

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.numerics.neighbours import NeighbourIndex


class Index(NeighbourIndex):
    """Among few rows, a tree would not repay the time that its import takes."""

    least_for_tree = 3000


def _by_walks(index: NeighbourIndex, starts: IntArray, size: int) -> IntArray:
    """The rows that short random walks on the graph of nearest neighbours reach most often.

    A walk keeps to a cluster, whatever its shape, where a ball would take in its neighbours.
    """
    n, near = len(index.rows), index.nearest(index.rows, 10)[1]
    edges = csr_array((np.ones(near.size, np.float32), near.ravel(), 10 * np.arange(n + 1)), (n, n))
    edges = csr_array(edges + edges.T)
    steps = csr_array(edges.multiply(1 / edges.sum(axis=1)[:, None]))
    chances, visits = (steps[starts] @ steps).T.toarray(), np.zeros((n, len(starts)), np.float32)
    for _ in range(3):
        visits += (chances := steps.T @ chances)
    ranks = np.ascontiguousarray(-visits.T / steps.sum(axis=0))
    found = np.argpartition(ranks, size)[:, :size]
    return np.take_along_axis(found, np.take_along_axis(ranks, found, 1).argsort(), 1)


def _balls(index: NeighbourIndex, starts: IntArray, size: int) -> IntArray:
    """Around the mean of a few rows near each start, which draws the centre into a cluster."""
    near = index.nearest(index.rows[starts], 10)[1]
    return index.nearest(index.rows[near].mean(axis=1), size)[1]


def neighbourhoods(rows: FloatArray, count: int, seed: int) -> list[IntArray]:
    """About `count` of them. It takes some 13 rows to stand out among so many."""
    index, n = Index(rows), len(rows)
    # A graph costs a search for every row, and balls only for their starts.
    rank, sizes = (
        (_by_walks, (13, 18, 25, 33, 44, 60, 80)) if n <= count else (_balls, (18, 36, 72))
    )
    if not (small := [size for size in sizes if size <= n / 2]):
        return []
    starts = Sampling(n).batch(count // 4 + 1, seed)
    ranked = rank(index, starts, small[-1])
    found = [own[:size] for size in small for own in ranked]
    # Large ones show a common kind of row that has grown a little, and few cover all the rows.
    if large := [size for size in (150, 400, 1000, 2500) if size <= n / 5]:
        ranked = _balls(index, starts[: count // 30 + 1], large[-1])
        found += [own[:size] for size in large for own in ranked]
    return found
