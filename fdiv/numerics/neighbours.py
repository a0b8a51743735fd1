"""The nearest reference rows of any row: by a k-d tree in few columns, else by matrix products."""

from functools import cached_property
from typing import ClassVar

import attrs
import numpy as np
import scipy

from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.numerics.gaussian import blocks, squared_distances

_BLOCK_CELLS = 2**18  # 2 MB of distances, which stay in cache


def _smallest(distances: FloatArray, k: int, group: int = 16) -> tuple[FloatArray, IntArray]:
    """Each row's k smallest entries in order, and their positions. `group` sets only the speed."""
    n, width = distances.shape
    groups = width // group
    if groups > 2 * k:
        # The k smallest lie in the k groups with the smallest minima, and minima are cheap.
        whole = groups * group
        minima = distances[:, :whole].reshape(n, group, groups).min(axis=1)
        chosen = np.argpartition(minima, k - 1)[:, :k]
        members = (chosen[:, :, None] + np.arange(0, whole, groups)).reshape(n, -1)
        positions = np.hstack([members, np.tile(np.arange(whole, width), (n, 1))])
        distances = np.take_along_axis(distances, positions, 1)
    else:
        positions = np.broadcast_to(np.arange(width), distances.shape)
    kept = np.argpartition(distances, k - 1)[:, :k]
    kept = np.take_along_axis(kept, np.take_along_axis(distances, kept, 1).argsort(), 1)
    return np.take_along_axis(distances, kept, 1), np.take_along_axis(positions, kept, 1)


@attrs.frozen(eq=False, slots=False)
class NeighbourIndex:
    """Its answers are distances and positions in `rows`, nearest first, of shape (queries, k)."""

    rows: FloatArray
    least_for_tree: ClassVar[int] = 0

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(self.rows)

    @cached_property
    def _products(self) -> tuple[FloatArray, FloatArray]:
        """An origin, and what turns (x, 1) into |x - c|² - |x|², which orders the distances."""
        origin = self.rows.mean(axis=0)
        centred = (self.rows - origin).T
        return origin, np.vstack([-2 * centred, np.square(centred).sum(axis=0)])

    def nearest(self, queries: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
        # Past six columns, one matrix product beats the tree.
        if self.rows.shape[1] <= 6 and len(self.rows) >= self.least_for_tree:
            distances, positions = self._tree.query(queries, range(1, k + 1))
            return np.asarray(distances), np.asarray(positions)
        origin, targets = self._products
        queries = queries - origin
        padded = np.column_stack([queries, np.ones(len(queries), queries.dtype)])
        step = max(_BLOCK_CELLS // len(self.rows), min(queries.shape[1], 256))
        found = [_smallest(padded[at] @ targets, k) for at in blocks(len(queries), step)]
        squares, positions = (np.vstack(each) for each in zip(*found, strict=True))
        squares += np.square(queries).sum(axis=1, keepdims=True)
        return np.sqrt(np.maximum(squares, 0.0)), positions

    def closest(self, queries: FloatArray) -> IntArray:
        """The position of the one nearest row, shape (queries,), which needs no sorting."""
        origin, targets = self._products
        parts = blocks(len(queries), max(_BLOCK_CELLS // len(self.rows), 1))
        each = (((queries[at] - origin) @ targets[:-1] + targets[-1]).argmin(1) for at in parts)
        return np.concatenate([np.zeros(0, np.intp), *each])

    def nearest_unrelated(self, sampling: Sampling, k: int) -> tuple[FloatArray, IntArray]:
        """For each of `rows`, among those of other units. There may be fewer than k."""
        if sampling.units is None:
            distances, positions = self.nearest(self.rows, k + 1)
            return distances[:, 1:], positions[:, 1:]
        parts = blocks(len(self.rows), max(1, _BLOCK_CELLS // len(self.rows)))
        k = max(1, min(k, *(int((~sampling.related(at)).sum(axis=1).min()) for at in parts)))
        found = []
        for at in parts:
            squares = squared_distances(self.rows[at], self.rows)
            found.append(_smallest(squares + sampling.related(at) * 2 * squares.max(), k))
        squares, positions = (np.vstack(each) for each in zip(*found, strict=True))
        return np.sqrt(squares), positions
