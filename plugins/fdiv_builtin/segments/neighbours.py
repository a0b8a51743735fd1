"""The divergence between the subsequences inside a stretch and outside it, from their neighbours.

The share of a subsequence's nearest neighbours that lie inside a stretch, over the share that would
by chance, estimates the ratio of the stretch's density of shapes to the whole's. The mean of its
log is a Kullback-Leibler divergence. One search for neighbours serves every stretch, as in ClaSP
(Ermshaus, Schäfer and Leser, 2023).
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import toeplitz
from scipy.special import rel_entr

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.segments.recurrence import closeness, subsequences, z_normalised

POINTS = 24  # of a subsequence; finer detail costs time and is mostly noise
_NEVER = -1e9  # a closeness below any other


class Graph:
    """The subsequences of one `width`, each by its middle row.

    `values` is (rows, channels) without gaps; a subsequence that is mostly not `seen` is left out.
    """

    def __init__(self, values: FloatArray, seen: NDArray[np.bool_], width: int) -> None:
        self.width, cell = width, width // 2
        shapes = z_normalised(subsequences(values, width, POINTS))
        shapes = shapes.reshape(len(shapes), -1)
        usable = np.convolve(seen, np.ones(width), "valid") > width / 2
        queries = np.arange(0, len(shapes), width // 4)
        queries, count = queries[usable[queries]], len(shapes) // cell
        # Only the best candidate in each half width is kept, so one match is not counted thrice.
        near = np.full((len(queries), count), _NEVER, dtype=np.float32)
        for offset in range(cell):
            np.maximum(near, closeness(shapes[queries], shapes[offset::cell][:count]), out=near)
        beside = np.pad(near, [(0, 0), (1, 1)], constant_values=_NEVER)
        near[(near < beside[:, :-2]) | (near <= beside[:, 2:])] -= 4 * values.shape[1]
        middles = np.arange(count) * cell + cell // 2
        near[:, ~usable[middles]] = _NEVER
        near[np.abs(queries[:, None] - middles) < width + cell // 2] = _NEVER
        self._near, self._queries, self._cells = near, queries + cell, middles + cell
        # Overlapping subsequences have overlapping neighbours over about three widths.
        found, expected = self._counts(0, len(values), max(6, len(values) // (3 * width)))
        excess = found - expected
        # How many links count as one, from how unevenly they fill blocks of the graph.
        self.overdispersion = max(1.0, np.square(excess + excess.T).sum() / 2 / (found.sum() + 1))

    def _links(self, start: int, stop: int) -> tuple[IntArray, IntArray]:
        """Each subsequence of these rows with its nearest among them, as rows from `start`."""
        ends = [start + self.width // 2, stop - self.width // 2]
        queries, cells = (slice(*np.searchsorted(x, ends)) for x in (self._queries, self._cells))
        near = self._near[queries, cells].copy()
        rows = np.arange(len(near))
        sources, targets = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
        # Three neighbours: a shape must be seen several times in a segment, but not many.
        for _ in range(3 if near.size else 0):
            best = near.argmax(axis=1)
            real = near[rows, best] > _NEVER
            sources.append(self._queries[queries][real])
            targets.append(self._cells[cells][best[real]])
            near[rows, best] = _NEVER
        return np.concatenate(sources) - start, np.concatenate(targets) - start

    def _counts(self, start: int, stop: int, parts: int) -> tuple[FloatArray, FloatArray]:
        """The links between equal parts of these rows, and those expected if nothing changes."""
        source, target = (rows * parts // (stop - start) for rows in self._links(start, stop))
        found = (
            np.bincount(source * parts + target, minlength=parts**2)
            .reshape(parts, -1)
            .astype(float)
        )
        # The share of two parts' pairs of rows that are far enough apart to be linked.
        apart, reach = np.arange(parts, dtype=float), 1.25 * self.width * parts / (stop - start)
        allowed = toeplitz(1 - _triangle(reach - apart) + _triangle(-reach - apart) + 1e-9)
        # Some parts attract more links than others, the least noisy for one. That is no change.
        # So the expected table is fitted to the margins, by iterative proportional fitting.
        column_factors = np.ones(parts)
        for _ in range(4):
            row_factors = found.sum(axis=1) / (allowed @ column_factors + 1e-12)
            column_factors = found.sum(axis=0) / (row_factors @ allowed + 1e-12)
        return found, row_factors[:, None] * allowed * column_factors

    def separation(self, start: int, stop: int, parts: int, runs: IntArray) -> FloatArray:
        """How far each run of parts keeps to itself, as a normal score. `runs` is (2, count)."""
        found, expected = (_sides(table, runs) for table in self._counts(start, stop, parts))
        divergence = rel_entr(found, expected + 1e-9).sum(axis=0)
        score = np.sqrt(2 * np.maximum(divergence, 0) / self.overdispersion)
        return np.asarray(np.sign(found[0] - expected[0]) * score)

    def abruptness(self, start: int, split: int, stop: int) -> float:
        """How few links cross `split` for their lengths, as a normal score.

        In a slow drift the links are short too, but they cross every row alike.
        """
        source, target = self._links(start, stop)
        n, at, lags = stop - start, split - start, np.abs(source - target)
        chance = np.minimum(np.minimum(lags, n - lags), min(at, n - at)) / (n - lags)
        missing = chance.sum() - np.count_nonzero((source < at) != (target < at))
        return float(missing / np.sqrt(self.overdispersion * (chance * (1 - chance)).sum() + 1))


def _triangle(x: FloatArray) -> FloatArray:
    """The distribution function of the difference of two uniform numbers."""
    tail = np.clip(1 - np.abs(x), 0, 1) ** 2 / 2
    return np.asarray(np.where(x < 0, tail, 1 - tail))


def _sides(table: FloatArray, runs: IntArray) -> FloatArray:
    """The links within each run, out of it, into it and beside it. Shape (4, runs)."""
    sums = np.pad(table.cumsum(axis=0).cumsum(axis=1), (1, 0))
    first, last = runs
    within = sums[last, last] - sums[first, last] - sums[last, first] + sums[first, first]
    leaving = sums[last, -1] - sums[first, -1] - within
    entering = sums[-1, last] - sums[-1, first] - within
    rest = sums[-1, -1] - within - leaving - entering
    return np.asarray(np.maximum([within, leaving, entering, rest], 0.0))
