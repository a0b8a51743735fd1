"""A relabelling of samples that are read once: their rows are summed in batches, which then count
as rows do.

A row's batch follows from its position and its unit alone, so the chunks do not matter. A batch
lies within one unit, or is made of whole ones, and is otherwise random, so sorting does not matter.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from fdiv.contracts import FloatArray, IntArray, PairSampling, Rows, Sampling
from fdiv.rows.all_rows import AllRows
from fdiv.rows.relabelling import Featurize, Float32Array, Labellings, relabelling

_BATCHES, _MIN_BATCHES = 1000, 50  # in both samples together, and in the smaller one


def _uniform(positions: IntArray, key: int) -> FloatArray:
    """A random number for each position, by the mixing function of SplitMix64."""
    bits = (positions.astype(np.uint64) + np.uint64(key)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray((bits >> np.uint64(11)) / 2.0**53)


class _Layout(NamedTuple):
    """One sample's batches. Unit k has `counts[k]` of them, and the rows `left_out` are in none."""

    counts: IntArray
    key: int
    left_out: IntArray


def _batch_sums(
    featurize: Featurize,
    width: int,
    layout: _Layout,
    rows: FloatArray,
    positions: IntArray,
    units: IntArray | None,
    weights: FloatArray | None,
) -> FloatArray:
    """Each batch's sum of the features, and last its weight. A row of unit -1 is left out."""
    units = np.zeros(len(rows), np.intp) if units is None else units.astype(np.intp)
    units[np.isin(positions, layout.left_out)] = -1
    kept = np.flatnonzero((units >= 0) & (weights is None or weights > 0))
    counts, units = layout.counts, units[kept]
    within = (_uniform(positions[kept], layout.key) * counts[units]).astype(np.intp)
    batches = (counts.cumsum() - counts)[units] + within
    order = np.argsort(batches.astype(np.uint16), kind="stable")
    kept, batches = kept[order], batches[order]
    sums = np.zeros((counts.sum(), width + 1))
    sums[:, -1] = np.bincount(batches, None if weights is None else weights[kept], len(sums))
    # The mean features of many rows cost far less than each one's, so each batch's rows are cut
    # into runs whose lengths are powers of two. Rows that differ in weight stand alone.
    for length in (1,) if weights is not None else (256, 128, 64, 32, 16, 8, 4, 2, 1):
        sizes = np.bincount(batches, minlength=len(sums))
        places = np.arange(len(kept)) - (sizes.cumsum() - sizes)[batches]
        fits = places < (sizes - sizes % length)[batches]
        runs, owners = kept[fits].reshape(-1, length), batches[fits][::length]
        kept, batches, step = kept[~fits], batches[~fits], min(256, 2048 // length)
        for k in range(0, len(runs), step):
            at, (touched, own) = runs[k : k + step], np.unique(owners[k : k + step], False, True)
            masses = np.full(len(at), float(length)) if weights is None else weights[at[:, 0]]
            members = csr_array((masses, (own, np.arange(len(at)))))
            sums[touched, :-1] += members @ featurize(rows[at])
    return sums


def _merged_units(sampling: Sequence[Sampling], rng: np.random.Generator) -> NDArray[np.int16]:
    """Each label's unit. Too many are joined at random with others of the same samples."""
    labels = [np.zeros(0, np.intp) if own.units is None else own.units for own in sampling]
    top = 1 + max(int(own.max(initial=0)) for own in labels)
    kinds = sum((np.bincount(own, minlength=top) > 0) << k for k, own in enumerate(labels))
    merged, total = np.zeros(top, np.int16), int(np.count_nonzero(kinds))
    for kind in (1, 2, 3):
        if len(own := np.flatnonzero(kinds == kind)):
            count = min(len(own), max(_MIN_BATCHES, len(own) * _BATCHES // (2 * total)))
            merged[own] = merged.max() + 1 + Sampling(len(own)).order(rng) * count // len(own)
    return merged


def fills_batches(every: AllRows) -> bool:
    """Otherwise one sample is so small that more than a subsample of the other adds nothing."""
    return min(every.sizes) >= 50 * _MIN_BATCHES


class Batches:
    """A `Relabelling` of all the rows, whose `observed` and `nulls` follow from `contrasts`.

    The subsample's rows `fitted` are left out, with all that belong to them. Its `pilot` and the
    `samples` of `contrasts` are the subsample's.
    """

    observed: FloatArray
    nulls: list[Labellings]

    def __init__(
        self, every: AllRows, rng: np.random.Generator, fitted: Rows | None = None
    ) -> None:
        self._every, self._rng, sizes = every, rng, every.sizes
        self._size = max(1, min(math.ceil(sum(sizes) / _BATCHES), min(sizes) // _MIN_BATCHES))
        self._merged = _merged_units(every.sampling, rng)
        self._fitted = fitted or Rows(*(own[:0] for own in every.rows))
        self.rows_used: tuple[int, ...] = tuple(sizes)
        # Each sample has its share of the pilot. Features that favoured one would tell its label.
        each = zip(every.sampling, every.rows, sizes, strict=True)
        self.pilot = Rows(
            *(own.take(at).thinned(math.ceil(2000 * n / sum(sizes)), rng) for own, at, n in each)
        )

    def _units(self, side: int) -> NDArray[np.int16] | None:
        own, every = self._every.sampling[side], self._every
        if own.units is None:
            return None
        merged = self._merged.copy()
        for each, rows, at in zip(every.sampling, every.rows, self._fitted, strict=True):
            if each.units is not None:
                merged[each.units[rows[at]]] = -1
        if not own.gap:
            return merged[own.units]
        units, kept = np.full(own.n_rows, -1, np.int16), own.separated()
        units[kept] = merged[own.units[kept]]
        return units

    def _summed(self, side: int, featurize: Featurize, width: int) -> tuple[FloatArray, Sampling]:
        """One sample's batches: their mean features, and their sampling."""
        every, units = self._every, self._units(side)
        own, n = every.sampling[side], self.rows_used[side]
        # Past 4000 batches, those of the larger sample grow instead.
        size = max(self._size, n / 4000)
        rows = np.array([n]) if units is None else np.bincount(units + 1, minlength=2)[1:]
        counts = np.maximum(rows // size, rows > 0).astype(np.intp)
        left_out = np.sort(every.rows[side][self._fitted[side]])
        layout = _Layout(counts, int(self._rng.integers(2**62)), left_out)
        function = partial(_batch_sums, featurize, width, layout)
        sums = every.sources[side].sum_spans(function, units, own.weights)
        filled = np.flatnonzero(sums[:, -1])
        labels = None if units is None else np.repeat(np.arange(len(counts)), counts)[filled]
        is_plain = size == self._size and all(each.is_plain for each in every.sampling)
        weights, steps = (
            None if is_plain else sums[filled, -1],
            None if own.steps is None else labels,
        )
        return sums[filled, :-1] / sums[filled, -1:], Sampling(len(filled), weights, labels, steps)

    def contrasts(
        self, samples: Sequence[NDArray[Any]], featurize: Featurize, width: int
    ) -> Callable[[FloatArray], Float32Array]:
        means, sides = zip(*(self._summed(side, featurize, width) for side in (0, 1)), strict=True)
        scale = math.sqrt(self._size)
        if not all(side.is_plain for side in sides):
            # A contrast has the variance of one row's features, however much a unit's vary.
            few = np.vstack([own[at[:500]] for own, at in zip(samples, self.pilot, strict=True)])
            variance = featurize(few[:, None].astype(float)).var(axis=0).sum()
            scale = math.sqrt(variance / (np.vstack(means).var(axis=0).sum() + 1e-20))
        labels = relabelling(PairSampling(*sides), 1, self._rng)
        self.observed, self.nulls = labels.observed, labels.nulls
        return labels.contrasts(means, lambda batches: scale * batches[:, 0], width)
