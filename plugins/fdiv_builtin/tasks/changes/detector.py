"""Change points without a threshold: the shortest description of the series wins.

Each kind of change gets its best partition, and competes with the others and with no change at all
by penalised likelihood. Where the rows look independent, two more steps follow on their normal
scores, which are then Gaussian whatever the noise. The winner must beat no change there too, so
that heavy tails raise no more alarms than light ones. And if nothing stands, kernels look for a
change of shape that moments would miss.
"""

from collections.abc import Iterator
from typing import NamedTuple

import attrs
import numpy as np
from scipy.special import chdtri

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.gaussian import gaussian
from fdiv_builtin.tasks.changes import costs as kinds
from fdiv_builtin.tasks.changes.channels import Channels, prepare
from fdiv_builtin.tasks.changes.costs import Costs, Kind, Regression
from fdiv_builtin.tasks.changes.partition import improve, relocate

_PIECE_ROWS = 8192
_PIECE_CELLS = 2**17
_ROUNDS = 6
_ROWS_FOR_VARIANCE = 40
_ROWS_FOR_SHAPE = 100
_FEW_CHANNELS = 8
_SHAPE_CENTERS = np.linspace(-1.2, 1.2, 4)
_SHAPE_WIDTH = 0.5


class Partition(NamedTuple):
    total: float
    edges: IntArray
    kind: Kind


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
        rivals = _partitions(Regression(channels, kind, rarity), best.edges)
        best = min(best, *rivals, key=lambda partition: partition.total)
    independent = _looks_independent(scores)
    if len(best.edges) > 2 and (
        not independent or _beats_no_change(Regression(scores, best.kind, rarity), best.edges)
    ):
        return _placed(Regression(channels, best.kind), best.edges)
    n_rows, n_channels = channels.values.shape
    if not independent or n_rows < _ROWS_FOR_SHAPE or n_channels > _FEW_CHANNELS:
        return whole[1:-1]
    model = Regression(_kernel_channels(scores), kinds.LEVEL, rarity)
    return _placed(model, min(_partitions(model, whole), key=lambda p: p.total).edges)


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


def _looks_independent(scores: Channels) -> bool:
    """Whether the Box-Pierce test on two lags passes the observed scores at level 0.005."""
    statistic = 0.0
    for values, seen in zip(scores.values.T, scores.observed.T, strict=True):
        z = values[seen]
        statistic += ((z[1:] @ z[:-1]) ** 2 + (z[2:] @ z[:-2]) ** 2) / max(len(z), 1)
    return bool(statistic < chdtri(2 * scores.values.shape[1], 0.005))


def _beats_no_change(model: Regression, edges: IntArray) -> bool:
    whole = edges[[0, -1]]
    return model.fitted(edges).total(edges) < model.fitted(whole).total(whole)


def _placed(model: Regression, edges: IntArray) -> IntArray:
    return relocate(model.fitted(edges), edges, median=True)[1:-1]


def _kernel_channels(scores: Channels) -> Channels:
    """Gaussian kernels of each channel's normal scores, decorrelated, as channels of their own.

    A level change in these is a change of density: the squares that a split explains are the
    least-squares estimate of the Pearson divergence of its parts from the whole, on these kernels.
    """
    n, count = len(scores.values), len(_SHAPE_CENTERS)
    kernels = gaussian((scores.values.T[..., None] - _SHAPE_CENTERS) ** 2, _SHAPE_WIDTH)
    basis = np.linalg.qr(kernels - kernels.mean(axis=1, keepdims=True))[0] * np.sqrt(n)
    values = basis.swapaxes(0, 1).reshape(n, -1)
    return attrs.evolve(
        scores,
        values=values,
        observed=np.repeat(scores.observed, count, axis=1),
        floor=np.repeat(scores.floor, count),
        parents=np.zeros((values.shape[1], 0), dtype=np.intp),
    )
