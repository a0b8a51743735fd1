"""Where one recurring shape gives way to another.

The stretch whose subsequences diverge most from the rest is cut out, and the parts are searched in
turn. Each cut is then moved to its best row between its neighbours, and the weakest are dropped.

A cut must also be abrupt: few links between neighbours may cross it, given their lengths. A slow
drift fails that.
"""

import functools
import itertools

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.parallel import thread_map
from fdiv_builtin.segments.description import triples
from fdiv_builtin.segments.neighbours import Graph
from fdiv_builtin.segments.partition import in_pieces

_SEGMENT_WIDTHS = 3  # a segment holds a subsequence and two neighbours
PARTS = 160  # while only one cut is; the method refines it more finely
SIGNIFICANT = 4.5  # generated steady series stay below 3.5, and real ones mostly below this


class Cuts:
    """The graphs of some rows at several widths, and the best cuts of any stretch of them."""

    def __init__(
        self, values: FloatArray, seen: NDArray[np.bool_], widths: list[int], least: int
    ) -> None:
        fitting = [w for w in widths if len(values) > (2 * _SEGMENT_WIDTHS + 1) * w]
        self._graphs = thread_map(lambda width: Graph(values, seen, width), fitting)
        self._least = least
        self.best = functools.cache(self._best)

    def _best(self, start: int, stop: int, twice: bool = False) -> tuple[float, list[int]]:
        """The highest score, and its cut; or its two cuts, if it may cut `twice`."""
        if not self._graphs:
            return 0.0, []
        finest = max(2, (stop - start) // (self._graphs[0].width // 4))
        parts = min(100 if twice else PARTS, finest)
        runs = np.array(np.triu_indices(parts + 1, 1))
        runs = runs[:, (runs[0] > 0) & ((runs[1] == parts) | twice)]
        scores = self._scores(start, stop, parts, runs)
        if scores.max() <= 0:
            return 0.0, []
        cuts = [start + (stop - start) * k // parts for k in runs[:, scores.argmax()] if k < parts]
        return float(scores.max()), list(map(int, cuts))

    def score(self, start: int, split: int, stop: int) -> float:
        first = round((split - start) * PARTS / (stop - start))
        return float(self._scores(start, stop, PARTS, np.array([[first], [PARTS]]))[0])

    def _scores(self, start: int, stop: int, parts: int, runs: IntArray) -> FloatArray:
        first, last = runs * (stop - start) / parts
        after = np.where(runs[1] < parts, stop - start - last, np.inf)
        shortest = np.minimum(np.minimum(first, last - first), after)
        total, count = np.zeros((2, runs.shape[1]))
        for graph in self._graphs:
            fits = shortest >= max(_SEGMENT_WIDTHS * graph.width, self._least)
            if fits.any():
                total[fits] += graph.separation(start, stop, parts, runs[:, fits])
                count += fits
        return _combined(total, count)

    def abruptness(self, start: int, split: int, stop: int) -> float:
        shortest = min(split - start, stop - split)
        graphs = [graph for graph in self._graphs if shortest >= _SEGMENT_WIDTHS * graph.width]
        total = sum(graph.abruptness(start, split, stop) for graph in graphs)
        return float(_combined(np.array(total), np.array(len(graphs))))


def _combined(total: FloatArray, count: FloatArray) -> FloatArray:
    """A sum of `count` correlated normal scores, as one."""
    # Where nothing changes, the scores at different widths have a correlation of 0.6.
    return np.asarray(total / np.sqrt(np.maximum(count * (1 + 0.6 * (count - 1)), 1)))


def piece_rows(widths: list[int]) -> int:
    """The length of a piece, whose square is the size of its graph."""
    return 800 * widths[0]


def find_shape_changes(
    values: FloatArray, seen: NDArray[np.bool_], widths: list[int], least: int
) -> IntArray:
    """The first row of each new segment of `values`, which are standardised and have no gaps."""

    def in_piece(rows: slice, _: float) -> IntArray:
        cuts, n = Cuts(values[rows], seen[rows], widths, least), len(values[rows])
        return np.array(_pruned(cuts, [0, *_proposed(cuts, 0, n), n])[1:-1], dtype=np.intp)

    return in_pieces(in_piece, len(values), piece_rows(widths))


def _proposed(cuts: Cuts, start: int, stop: int) -> list[int]:
    score, found = cuts.best(start, stop, True)
    if score < SIGNIFICANT:
        return []
    parts = itertools.pairwise([start, *found, stop])
    return sorted([*found, *(cut for part in parts for cut in _proposed(cuts, *part))])


def _pruned(cuts: Cuts, edges: list[int]) -> list[int]:
    while len(edges) > 2:
        for k in range(1, len(edges) - 1):
            start, cut, stop = edges[k - 1 : k + 2]
            better = next(iter(cuts.best(start, stop)[1]), cut)
            # A move of under one part gains nothing, and its neighbours would be searched again.
            edges[k] = better if abs(better - cut) * PARTS > stop - start else cut
        around = triples(edges)
        scores = np.array([cuts.best(start, stop)[0] for start, _, stop in around])
        if scores.min() > SIGNIFICANT:
            scores = np.array([cuts.abruptness(*each) for each in around]) / scores
            # The ratio is about 0.6 for a sudden change, and 0 for a drift.
            if scores.min() > 0.35:
                break
        del edges[1 + scores.argmin()]
    return edges
