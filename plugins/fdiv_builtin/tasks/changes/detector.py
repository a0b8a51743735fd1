"""Change points without a threshold: the shortest description of the series wins.

Each kind of change gets its best partition, and competes with the others and with no change at all
by penalised likelihood. That likelihood is Gaussian, so a winner must beat no change twice more:
under heavy-tailed noise and, if the rows look independent, on their normal scores, which are then
Gaussian whatever the noise. If nothing stands, kernels look for a change of shape.
"""

import operator
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.numerics.gaussian import gaussian
from fdiv_builtin.tasks.changes import costs as kinds
from fdiv_builtin.tasks.changes.channels import Channels, prepare
from fdiv_builtin.tasks.changes.costs import Costs, Kind, Regression
from fdiv_builtin.tasks.changes.partition import improve, prune, relocate
from fdiv_builtin.tasks.changes.tails import heavy_tailed_total

_PIECE_ROWS = 8192  # about 20 rows for each candidate position that a piece may have
_PIECE_CELLS = 2**17  # rows times channels, each with running sums to hold
_ROUNDS = 6  # a bound; the descent stops once it gains under one unit
_ROWS_FOR_VARIANCE = 40  # fewer cannot give two segments a variance each
_ROWS_FOR_SHAPE = 100  # four segments of the least size
_FEW_CHANNELS = 8  # past this, the dearest kinds of change are not tried
_SHAPE_CENTERS = np.linspace(-1.2, 1.2, 4)  # across the bulk of normal scores
_SHAPE_WIDTH = 0.5  # neighbouring kernels overlap by about half
_SERIAL_LEVEL = 0.005  # strict, since rows that fail it go without two safeguards


class Partition(NamedTuple):
    total: float
    edges: IntArray
    kind: Kind


_total = operator.attrgetter("total")


def find_changes(series: FloatArray, seed: int) -> IntArray:
    """The first row of each new segment. `series` is (rows, channels), with NaN in its gaps.

    A long series is taken in overlapping pieces, which bounds memory and keeps time linear. A piece
    leaves its last eighth to the next, which starts no earlier than the last change found.
    """
    # A stream of its own, so that dither cannot echo data that was generated from the same seed.
    n, rng = len(series), np.random.default_rng([seed, 0xD17E])
    length = int(np.clip(_PIECE_CELLS // series.shape[1], 512, _PIECE_ROWS))
    found: list[int] = []
    start = 0
    while n - start > length:
        changes = start + _in_piece(series[start : start + length], n / length, rng)
        found += changes[changes < start + length * 7 // 8].tolist()
        start = max([start + length * 3 // 4, *found[-1:]])
    found += (start + _in_piece(series[start:], n / (n - start), rng)).tolist()
    return np.array(found, dtype=np.intp)


def _in_piece(series: FloatArray, rarity: float, rng: np.random.Generator) -> IntArray:
    prepared = prepare(series, rng)
    if prepared is None:
        return np.zeros(0, dtype=np.intp)
    channels, scores = prepared
    whole = np.array([0, len(series)])
    best = Partition(np.inf, whole, kinds.LEVEL)
    for kind in _kinds(*channels.values.shape):
        model = Regression(channels, kind, rarity)
        unchanged, *changed = _partitions(model, best.edges)
        best = min(best, unchanged, key=_total)
        rival = min([best, *changed], key=_total)
        if rival is not best and _is_confirmed(model, scores, rival.edges):
            best = rival
    if len(best.edges) > 2:
        return _placed(channels, best)
    if channels.values.shape[1] <= _FEW_CHANNELS:
        for kernels in _kernel_channels(scores):
            model = Regression(kernels, kinds.SHAPE, rarity * channels.values.shape[1])
            best = min(_partitions(model, whole), key=_total)
            if len(best.edges) > 2:
                return _placed(kernels, best)
    return whole[1:-1]


def _kinds(n_rows: int, n_channels: int) -> Iterator[Kind]:
    yield from (kinds.LEVEL, kinds.TREND)
    if n_rows < _ROWS_FOR_VARIANCE:
        return
    yield from (kinds.SPREAD, kinds.LEVEL_AND_SPREAD, kinds.DYNAMICS)
    if n_channels > 1:
        yield kinds.CORRELATION
    if n_channels <= _FEW_CHANNELS:
        yield kinds.LONG_DYNAMICS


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
    for _ in range(_ROUNDS):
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
    if model.n_rows < _ROWS_FOR_VARIANCE or not all(map(_looks_independent, _observed(scores))):
        return True
    ranked = Regression(scores, model.kind, model.rarity)
    return ranked.fitted(edges).total(edges) < ranked.fitted(whole).total(whole)


def _observed(channels: Channels) -> list[FloatArray]:
    return [y[seen] for y, seen in zip(channels.values.T, channels.observed.T, strict=True)]


def _looks_independent(z: FloatArray) -> bool:
    """Whether normal scores pass the Box-Pierce test on two lags."""
    return bool((z[1:] @ z[:-1]) ** 2 + (z[2:] @ z[:-2]) ** 2 <= len(z) * chdtri(2, _SERIAL_LEVEL))


def _placed(channels: Channels, partition: Partition) -> IntArray:
    """The final positions of the changes that are kept."""

    def settle(view: Channels, edges: IntArray) -> IntArray:
        return relocate(Regression(view, partition.kind).fitted(edges), edges, median=True)[1:-1]

    edges = prune(Regression(channels, partition.kind).fitted(partition.edges), partition.edges)
    forward, n = settle(channels, edges), len(channels.values)
    if "past" not in partition.kind.terms:
        # A segment may excuse its first rows, so a large jump costs no more if placed a row early.
        edges, model = np.r_[0, forward, n], Regression(channels, partition.kind)
        excusing = model.fitted(edges)
        strict = Costs(model, excusing.response, excusing.variance - channels.floor, 0)
        later = relocate(strict, edges, median=True)[1:-1]
        return np.where((later > forward) & (later <= forward + excusing.transient), later, forward)
    # Lags reach back across a change and make it look late; read backward, it looks as early.
    backward = n - settle(channels.backward(), n - edges[::-1])[::-1]
    return np.asarray((forward + backward + 1) // 2)


def _kernel_channels(scores: Channels) -> Iterator[Channels]:
    """For each channel of independent rows, Gaussian kernels of its normal scores, decorrelated.

    A level change in these is a change of density: the squares that a split explains are the
    least-squares estimate of the Pearson divergence of its parts from the whole, on these kernels.
    """
    n, count = len(scores.values), len(_SHAPE_CENTERS)
    for z, seen in zip(_observed(scores), scores.observed.T, strict=True):
        if len(z) < _ROWS_FOR_SHAPE or not _looks_independent(z):
            continue
        kernels = gaussian((z[:, None] - _SHAPE_CENTERS) ** 2, _SHAPE_WIDTH)
        features = np.zeros((n, count))
        features[seen] = np.linalg.qr(kernels - kernels.mean(axis=0))[0] * np.sqrt(len(z))
        observed = np.repeat(seen[:, None], count, axis=1)
        yield Channels(features, observed, np.zeros(count), np.zeros((count, 0), dtype=np.intp))
