"""Samples that one slow column has cut into a few long blocks of time.

So few blocks allow few permutations, and leave too little to hold out. But most columns, and most
contrasts of a subgroup with the other rows, forget sooner, and can have shorter blocks.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr

from fdiv.contracts import FloatArray, IntArray, PairSampling, Rows, Sampling
from fdiv.findings.finding import Mask
from fdiv.findings.pooled import PooledSample
from fdiv.findings.subgroups import Candidate
from fdiv.fitting.verdict import RATIO_UNITS
from fdiv.rows.serial import in_blocks
from fdiv.tables import Encoding

_ENOUGH = 4 * RATIO_UNITS  # blocks a sample, for half to suggest findings and half to confirm them


class Tails(NamedTuple):
    """The one-sided p-values of the first sample's mean."""

    higher: float
    lower: float


def has_few_blocks(sampling: PairSampling) -> bool:
    """Blocks that both samples share are left alone, since what drifts cancels in them."""
    timed = [(own.n_units, own.steps) for own in sampling if own.steps is not None]
    is_few = any(count < min(_ENOUGH, len(np.unique(steps))) for count, steps in timed)
    return is_few and not sampling.units()[1]


def without_blocks(sampling: PairSampling) -> PairSampling:
    return PairSampling(
        *(own if own.steps is None else Sampling(own.n_rows, own.weights) for own in sampling)
    )


def _own_blocks(sampling: PairSampling, samples: Sequence[NDArray[Any]]) -> PairSampling:
    """As long as these values need, and no longer than they were."""
    found, first = [], 1 + max(int(own.labels.max()) for own in sampling)
    for own, rows in zip(sampling, samples, strict=True):
        alone = Sampling(own.n_rows, own.weights, inferred=own.inferred)
        found += [
            own if own.steps is None else in_blocks(alone, own.steps, rows, first, own.n_units)[0]
        ]
        first += own.n_rows
    return PairSampling(*found)


def quick_columns(
    samples: Sequence[NDArray[Any]], sampling: PairSampling, encoding: Encoding, seed: int
) -> tuple[Mask, list[FloatArray], PairSampling] | None:
    """Where blocks are under twenty, those that allow twenty; their features, and those blocks."""
    if min(own.n_units for own in sampling) >= (least := 2 * RATIO_UNITS):
        return None
    most = min(50_000, 10_000_000 // len(encoding.features))
    few = Rows(*(own.subsample(most, seed) for own in sampling))
    rows = [np.asarray(own[at], float) for own, at in zip(samples, few, strict=True)]
    sampling = sampling.take(few)
    least = max(least, 2 * min(own.n_units for own in sampling))
    each = (_own_blocks(sampling, own) for own in zip(*map(encoding.split, rows), strict=True))
    is_quick = np.array([min(side.n_units for side in own) >= least for own in each])
    if is_quick.all() or not is_quick.any():
        return None
    rows = [own[:, is_quick[list(encoding.sources)]] for own in rows]
    return is_quick, rows, _own_blocks(sampling, rows)


def _spells(steps: IntArray, count: int) -> IntArray:
    return np.asarray(steps * count // (steps.max() + 1))


def _without_drift(values: FloatArray, sampling: Sampling) -> FloatArray:
    """Within their spell of time: less the mean, as centred ranks, and as those ranks' sizes.

    The first is free of a drift that adds to every row, and the others of any that keeps the order.
    """
    spells = np.zeros(len(values)) if sampling.steps is None else _spells(sampling.steps, 16)
    each = pd.Series(values).groupby(spells)
    ranks = (each.rank() - 0.5) / each.transform("count") - 0.5
    return np.array([values - each.transform("mean"), ranks, ranks.abs()])


def _contrast(score: FloatArray, inside: Mask, outside: Mask, weights: FloatArray) -> FloatArray:
    """Each row's part in the mean score `inside` less any `outside`, by the delta method."""
    found = np.zeros(len(score))
    for sign, rows in ((1, inside), (-1, outside)):
        if rows.any():
            mean = np.average(score[rows], weights=weights[rows])
            found += sign * mean
            found[rows] += sign * (score[rows] - mean) / np.average(rows, weights=weights)
    return found


def welch_test(scores: Sequence[FloatArray], sampling: PairSampling, is_cautious: bool) -> Tails:
    """Of the samples' means, from blocks of time.

    Their length is set by the scores' means in 32 spells, where the rows' noise cannot hide a slow
    drift. If it `is_cautious`, the variance is no less than that of the given blocks.
    """
    spells = (
        own if own.steps is None else attrs.evolve(own, steps=_spells(own.steps, 32))
        for own in sampling
    )
    blocks = _own_blocks(PairSampling(*spells), [own[:, None] for own in scores])
    counts = np.array([own.n_units for own in blocks])
    each = [blocks, *[sampling] * is_cautious]
    variances = np.max([list(map(Sampling.standard_error, own, scores)) for own in each], 0) ** 2
    gap = sampling[0].mean(scores[0]) - sampling[1].mean(scores[1])
    if counts.min() < 2 or not gap:
        return Tails(1.0, 1.0)
    # Blocks may agree by chance, and no gap is surer than one that parts all the rows.
    variances = np.maximum(variances, gap**2 / 4 / np.array([len(own) for own in scores]))
    freedom = 1 / np.sum((variances / variances.sum()) ** 2 / (counts - 1))
    return Tails(*stdtr(freedom, np.array([-gap, gap]) / np.sqrt(variances.sum())).tolist())


def between_blocks(
    pooled: PooledSample, blocks: PairSampling, candidate: Candidate, rows: Mask, is_cautious: bool
) -> float:
    """The p-value in these `rows` of a whole column's change, or of a subgroup against the rest.

    Both halves saw the same drift, so it allows for every candidate that the search tried.
    """

    def test(score: FloatArray, among: Mask = candidate.rows) -> Tails:
        inside = among & ~np.isnan(score)
        outside = ~candidate.rows & ~np.isnan(score) & bool(candidate.where)
        if not all(own.any() for own in pooled.sides(inside, rows)):
            return Tails(1.0, 1.0)
        parts = (pooled.sides(own, rows) for own in (score, inside, outside, pooled.weights))
        terms = list(map(_contrast, *parts))
        return welch_test(terms, blocks.take(pooled.places(rows)), is_cautious)

    found, values = test(candidate.score).higher, pooled.values[:, candidate.column]
    if candidate.where and pooled.rules[candidate.column].kind in ("number", "date"):
        each = pooled.sides(values.clip(*np.nanquantile(values, [0.01, 0.99])), pooled.side >= 0)
        scores = np.hstack(list(map(_without_drift, each, blocks)))
        found = min(2 * found, 4 * len(scores) * min(min(test(own)) for own in scores))
    if not (candidate.is_fitted or is_cautious):  # the rows that a shift left out may share it
        found = min(found, test(candidate.score, ~np.isnan(values)).higher)
    return candidate.n_tries * found
