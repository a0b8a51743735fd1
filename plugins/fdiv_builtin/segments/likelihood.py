"""Change points without a threshold: the shortest description of the series wins.

Each kind of change gets its best partition, and competes with the others and with no change at all
by penalised likelihood. That likelihood is Gaussian, so a winner must beat no change twice more:
under heavy-tailed noise and, if the rows look independent, on their normal scores, which are then
Gaussian whatever the noise. If nothing stands, kernels look for a change of distribution.
"""

import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.gaussian import gaussian
from fdiv_builtin.segments import kinds
from fdiv_builtin.segments.channels import Channels, prepare
from fdiv_builtin.segments.costs import Costs, Regression
from fdiv_builtin.segments.heavy_tails import heavy_tailed_total
from fdiv_builtin.segments.kinds import FEW_CHANNELS, ROWS_FOR_VARIANCE, Kind, kinds_for
from fdiv_builtin.segments.kinks import to_intersections, without_floor_on_lines
from fdiv_builtin.segments.partition import improve, in_pieces, prune, relocate
from fdiv_builtin.segments.screening import ChannelView, views
from fdiv_builtin.segments.seasons import Season

_PIECE_ROWS = 8192  # about 20 rows for each candidate position that a piece may have


class Partition(NamedTuple):
    total: float
    edges: IntArray
    kind: Kind


_total = operator.attrgetter("total")


def find_steps(
    series: FloatArray,
    rng: np.random.Generator,
    season: Season | None = None,
    only: tuple[Kind, ...] | None = None,
) -> IntArray:
    """The first row of each new segment. `series` is (rows, channels), with NaN in its gaps.

    `season` has been taken out, and `only` limits the kinds.
    """

    def search(view: ChannelView) -> IntArray:
        def in_piece(rows: slice, share: float) -> IntArray:
            pattern = None if view.pattern is None else view.pattern[rows]
            prepared = prepare(view.series[rows], rng, pattern)
            if prepared is None:
                return np.zeros(0, dtype=np.intp)
            tried = only or kinds_for(prepared[0], season.cycle if season else 0)
            found = _in_piece(*prepared, list(tried), view.multiplicity / share)
            if len(found) or only:
                return found
            return _of_distribution(prepared[1], view.multiplicity / share)

        # Each cell of a piece has running sums to hold.
        length = int(np.clip(2**17 // view.series.shape[1], 512, _PIECE_ROWS))
        return in_pieces(in_piece, len(series), length)

    found = (search(view) for view in views(series, season.pattern if season else None))
    return next((changes for changes in found if len(changes)), np.zeros(0, dtype=np.intp))


def _in_piece(
    channels: Channels, scores: Channels, tried: list[Kind], multiplicity: float
) -> IntArray:
    channels = without_floor_on_lines(channels)
    best = Partition(np.inf, np.array([0, len(channels.values)]), kinds.LEVEL)
    for kind in tried:
        model = Regression(channels, kind, multiplicity)
        unchanged, *changed = _partitions(model, best.edges)
        best = min(best, unchanged, key=_total)
        rival = min([best, *changed], key=_total)
        if rival is not best and _is_confirmed(model, scores, rival.edges):
            best = rival
    return _final_positions(channels, best) if len(best.edges) > 2 else best.edges[1:-1]


def _of_distribution(scores: Channels, multiplicity: float) -> IntArray:
    n, width = scores.values.shape
    for _, kernels in kernel_channels(scores):
        model = Regression(kernels, kinds.DISTRIBUTION, multiplicity * width)
        best = min(_partitions(model, np.array([0, n])), key=_total)
        if len(best.edges) > 2:
            return _final_positions(kernels, best)
    return np.zeros(0, dtype=np.intp)


def _partitions(model: Regression, best_so_far: IntArray) -> Iterator[Partition]:
    """No change, then the partitions met while fitting the shared terms and the edges in turn."""
    whole = np.array([0, model.n_rows])
    unchanged = model.fitted(whole)
    yield Partition(unchanged.total(whole), whole, model.kind)
    if model.n_rows < 2 * model.min_size + 2:
        return
    if model.kind.variance:
        yield from _descent(model.fitted(best_so_far), best_so_far)
    else:
        # Jumps and strong memory can each pass for the other, so the search starts from both.
        yield from _descent(model.white(), whole)
        yield from _descent(unchanged, whole)


def _descent(costs: Costs, edges: IntArray) -> Iterator[Partition]:
    model, previous = costs.model, np.inf
    for _ in range(6):
        edges = improve(costs, edges)
        if len(edges) == 2:
            return
        costs = model.fitted(edges)
        total = costs.total(edges)
        yield Partition(total, edges, model.kind)
        if total > previous - 1:
            return
        previous = total


def _is_confirmed(model: Regression, scores: Channels, edges: IntArray) -> bool:
    """Whether `edges` also beat no change when the noise is not taken to be Gaussian."""
    whole = edges[[0, -1]]
    changed, unchanged = (heavy_tailed_total(model.fitted(e), e) for e in (edges, whole))
    if changed >= unchanged:
        return False
    # The ranks of a few rows cannot show even a plain jump.
    if model.n_rows < ROWS_FOR_VARIANCE or not all(map(_looks_independent, _observed(scores))):
        return True
    ranked = Regression(scores, model.kind, model.multiplicity)
    return ranked.fitted(edges).total(edges) < ranked.fitted(whole).total(whole)


def _observed(channels: Channels) -> list[FloatArray]:
    return [y[seen] for y, seen in zip(channels.values.T, channels.observed.T, strict=True)]


def _looks_independent(z: FloatArray) -> bool:
    """Whether normal scores pass the Box-Pierce test on two lags."""
    # The level is strict, since rows that fail go without two safeguards.
    return bool((z[1:] @ z[:-1]) ** 2 + (z[2:] @ z[:-2]) ** 2 <= len(z) * chdtri(2, 0.005))


def _final_positions(channels: Channels, partition: Partition) -> IntArray:
    """The final positions of the changes that are kept."""

    def medians(view: Channels, edges: IntArray) -> IntArray:
        return relocate(Regression(view, partition.kind).fitted(edges), edges, median=True)[1:-1]

    edges = prune(Regression(channels, partition.kind).fitted(partition.edges), partition.edges)
    forward, n = medians(channels, edges), len(channels.values)
    if "past" not in partition.kind.terms:
        # A segment may excuse its first rows, so a large jump costs no more if placed a row early.
        edges, model = np.r_[0, forward, n], Regression(channels, partition.kind)
        excusing = model.fitted(edges)
        strict = Costs(model, excusing.response, excusing.variance - channels.floor, 0)
        later = relocate(strict, edges, median=True)[1:-1]
        edges[1:-1] = np.where(
            (later > forward) & (later <= forward + excusing.transient), later, forward
        )
        return (to_intersections(excusing, edges) if "time" in partition.kind.terms else edges)[
            1:-1
        ]
    # Lags reach back across a change and make it look late; in reverse, it looks as early.
    backward = n - medians(channels.backward(), n - edges[::-1])[::-1]
    return np.asarray((forward + backward + 1) // 2)


def kernel_channels(scores: Channels) -> Iterator[tuple[int, Channels]]:
    """For each channel of independent rows, Gaussian kernels of its normal scores, decorrelated.

    A level change in these is a change of density: the squares that a split explains are the
    least-squares estimate of the Pearson divergence of its parts from the whole, on these kernels.
    """
    centers = np.linspace(-1.2, 1.2, 4)  # across the bulk of normal scores
    if scores.values.shape[1] > FEW_CHANNELS:
        return
    for channel, (z, seen) in enumerate(zip(_observed(scores), scores.observed.T, strict=True)):
        if len(z) < 100 or not _looks_independent(z):
            continue
        kernels = gaussian((z[:, None] - centers) ** 2, 0.5)
        features = np.zeros((len(seen), len(centers)))
        features[seen] = np.linalg.qr(kernels - kernels.mean(axis=0))[0] * np.sqrt(len(z))
        yield channel, Channels.plain(features, seen)
