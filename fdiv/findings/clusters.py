"""A scan's uneven sets, each grown to the whole cluster that it is part of."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, IntArray
from fdiv.findings.changes import NEW
from fdiv.findings.evidence import g_statistic
from fdiv.findings.finding import Mask
from fdiv.findings.regions import PooledRows, Regions, Space, Stratum, View
from fdiv.fitting.verdict import LEVEL
from fdiv.numerics.gaussian import squared_distances


class Counts:
    """Each sample's weight in sets of the rows `among`, on the scale of counts."""

    def __init__(self, pooled: PooledRows, among: Mask) -> None:
        each = [own.row_weights * own.effective_rows() / own.n_rows for own in pooled.sampling]
        self.among, self.sides = among, np.repeat([0, 1], list(map(len, each)))
        self.weights = (self.sides == [[0], [1]]) * np.concatenate(each) * among
        self.totals = np.maximum(self.weights.sum(axis=1), 1e-12)

    def shares(self, rows: Mask | IntArray) -> FloatArray:
        return np.asarray(self.weights[:, rows].sum(axis=1) / self.totals)

    def excess(self, inside: FloatArray, side: int) -> FloatArray:
        """The G statistic of weights of shape (2, sets), if that `side` has too many."""
        is_more = inside[side] / self.totals[side] > inside[1 - side] / self.totals[1 - side]
        return np.asarray(g_statistic(inside, self.totals[:, None]) * is_more)

    def excess_in(self, rows: Mask | IntArray, side: int) -> float:
        return float(self.excess(self.weights[:, rows].sum(axis=1, keepdims=True), side)[0])


@attrs.frozen(eq=False)
class Cluster:
    """Pooled `rows` of a `stratum` that one `side` has too many of, and each side's share in them.

    If they are the rows that have some `word`, that is its position.
    """

    stratum: Stratum
    side: int
    rows: Mask
    shares: FloatArray
    p_value: float
    word: int | None

    @property
    def ratio(self) -> float:
        return float(self.shares[self.side] / max(self.shares[1 - self.side], 1e-12))

    @property
    def excess(self) -> float:
        """The share of its side that is there beyond what the other has."""
        other = self.shares[1 - self.side]
        return float((self.shares[self.side] - other) / max(1 - other, 1e-12))


def _distances(points: NDArray[Any], rows: IntArray) -> FloatArray:
    """Squared, from each point to the mean of those `rows` that are not itself."""
    center = points[rows].mean(axis=0)
    found = np.einsum("ij,ij->i", points, points) - 2 * (points @ center) + center @ center
    found[rows] *= (len(rows) / max(len(rows) - 1, 1)) ** 2
    return np.asarray(found)


def _leading(rows: IntArray, scores: FloatArray, side: int, counts: Counts) -> IntArray:
    """Those of the `rows` whose scores are lowest, up to where that side's excess is greatest."""
    order = np.argsort(scores)
    inside = counts.weights[:, rows[order]].cumsum(axis=1)
    is_edge = np.diff(scores[order], append=np.inf) > 1e-5
    # What has a third of the other sample is no cluster.
    is_edge &= inside[1 - side] < counts.totals[1 - side] / 3
    return rows[order[: (counts.excess(inside, side) * is_edge).argmax() + 1]]


def _by_means(points: NDArray[Any], own: IntArray, side: int, counts: Counts) -> IntArray:
    """The rows near the mean of `own`, and far from the nearest that the other side has."""
    others, distances = np.flatnonzero(counts.weights[1 - side]), _distances(points, own)
    rivals = others[np.argsort(distances[others])[: max(len(own), 10)]]
    scores = distances - 0.6 * _distances(points, rivals) if len(rivals) else distances
    return _leading(np.flatnonzero(counts.among), scores[counts.among], side, counts)


def _by_kernels(points: NDArray[Any], own: IntArray, side: int, counts: Counts) -> IntArray:
    """Kernel ridge regression of `own` against the other side nearby, with each row left out."""
    among = np.flatnonzero(counts.among)
    near = among[np.argsort(_distances(points, own)[among])[: np.clip(15 * len(own), 400, 700)]]
    squares = squared_distances(points[near], points[near])
    kernel = np.exp(-2 * squares / (np.median(squares[::9]) + 1e-6))
    is_own = np.isin(near, own)
    known = is_own | (counts.sides[near] != side)
    inverse = np.linalg.inv(kernel[known][:, known] + 0.3 * np.eye(known.sum()))
    scores = kernel[:, known] @ (dual := inverse @ is_own[known])
    scores[known] = is_own[known] - dual / inverse.diagonal()
    return _leading(near, -scores, side, counts)


def _grown(view: View, seed: IntArray, side: int, counts: Counts) -> tuple[IntArray, int | None]:
    """Where one word marks out such rows about as well, it is the plainer account."""
    rows = seed
    # Means find a cluster's size, and kernels its shape. The seed was chosen for its excess, so
    # a truer shape may have a little less.
    for refine, least in ((_by_means, 1.0), (_by_kernels, 0.8)):
        for _ in range(3):
            own = rows[counts.weights[side, rows] > 0]
            found = refine(view.points, own, side, counts) if len(own) else rows
            before, after = counts.excess_in(rows, side), counts.excess_in(found, side)
            rows = found if after > least * before else rows
            if after < 1.05 * before:
                break
    if view.words:
        is_own = np.isin(np.arange(len(counts.sides)), rows) * counts.weights[side]
        excess = counts.excess(counts.weights @ view.has_word, side)
        excess *= is_own @ view.has_word >= is_own.sum() / 2
        if excess.max() >= 0.9 * counts.excess_in(rows, side):
            word = int(excess.argmax())
            return np.asarray(view.has_word[:, [word]].nonzero()[0]), word
    return rows, None


def _consensus(regions: Regions, k: int) -> IntArray:
    """The rows of set k and of those that overlap it, by a vote that favours the more uneven."""
    statistics = regions.scan.statistics * np.sign(regions.scan.statistics[k])
    near = np.flatnonzero((regions.within == regions.within[k]) & (statistics > statistics[k] - 30))
    shared = regions.sets[near][:, rows := regions.rows_of(k)].sum(axis=1)
    near = near[shared >= len(rows) / 5]
    votes = np.exp((statistics[near] - statistics[near].max()) / 5)
    found = np.flatnonzero(votes @ regions.sets[near] > 0.35 * votes.sum())
    return found if len(found) >= 10 else rows


def _seeds(regions: Regions, space: Space) -> Iterator[tuple[int, int]]:
    """The uneven sets and their sides. What a sample lacks comes before a change of share."""
    found = np.flatnonzero((regions.scan.p_values <= LEVEL) & regions.is_in(space))
    statistics, is_pure = regions.scan.statistics[found], np.zeros(len(found), bool)
    for k in np.unique(regions.within[found]):
        counts, at = Counts(regions.pooled, regions.strata[k].rows), regions.within[found] == k
        shares = regions.sets[found[at]] @ counts.weights.T / counts.totals
        is_pure[at] = shares.max(axis=1) >= NEW * shares.min(axis=1)
    is_pure &= np.abs(statistics) > 2 * regions.scan.critical
    order = np.lexsort([-np.abs(statistics), is_pure & (statistics < 0), ~is_pure])
    return zip(found[order].tolist(), (1 * (statistics[order] < 0)).tolist(), strict=True)


def clusters_of(regions: Regions, space: Space, most: int) -> Iterator[Cluster]:
    """From `most` sets at most, each among the rows that the earlier ones leave.

    A large new topic leaves less room for all the others, which is no change in them.
    """
    pooled, n = regions.pooled, len(regions.pooled.at[0])
    used = np.zeros(len(pooled.values), bool)
    left: dict[int, Counts] = {}
    for k, side in _seeds(regions, space):
        stratum, seed = regions.strata[at := regions.within[k]], regions.rows_of(k)
        own = seed[(seed >= n) == side]
        if not len(own) or used[own].mean() > 0.5:
            continue
        counts = left[at] = left.get(at) or Counts(pooled, stratum.rows & ~used)
        if used.any() and counts.excess_in(seed, side) < regions.scan.critical:
            continue
        seed = _consensus(regions, k)
        places, word = _grown(regions.views[space], seed, side, counts)
        rows = np.isin(np.arange(len(used)), places) & stratum.rows
        apart, shares = counts.shares(rows), Counts(pooled, stratum.rows).shares(rows)
        is_distinct = not used.any() or apart[side] >= 1.5 * apart[1 - side]
        if is_distinct and rows[~used].any() and shares[side] > shares[1 - side]:
            yield Cluster(stratum, side, rows, shares, float(regions.scan.p_values[k]), word)
        used |= rows
        used[seed], left = True, {}
        if not (most := most - 1):
            return
