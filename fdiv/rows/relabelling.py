"""How two samples' labels may be permuted: which rows move as one, and among which others.

Rows are summed into *atoms*, and a labelling gives each atom a coefficient. The contrast of some
features under a labelling is their gap in means, over its standard error for a unit variance.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from fdiv.contracts import FloatArray, IntArray, PairSampling, Rows, Sampling
from fdiv.parallel import thread_map

Float32Array = NDArray[np.float32]
# From rows in batches, shape (batches, size, columns), to each batch's mean features.
Featurize = Callable[[FloatArray], FloatArray]
# From a count and a generator to so many labellings, shape (count, atoms).
Labellings = Callable[[int, np.random.Generator], FloatArray]
_MAX_ATOMS = 4000  # every permutation is a product with all of them
_MIN_BATCHES = 50  # in the smaller sample, so that its permutations stay many
_BLOCK_ROWS = 512  # a row has up to thousands of features
_SHARED_UNITS = 12  # with so many, swapping each one's two sides gives permutations enough


class Relabelling(Protocol):
    """`pilot` has rows of both samples to learn features from. `observed` is the true labelling.

    A difference counts only as far as it stands out under each of the `nulls`.
    """

    pilot: Rows
    rows_used: tuple[int, ...]
    observed: FloatArray
    nulls: list[Labellings]

    def contrasts(
        self, samples: Sequence[NDArray[Any]], featurize: Featurize, width: int
    ) -> Callable[[FloatArray], Float32Array]:
        """The map from labellings to contrasts, shape (labellings, width)."""
        ...


def relabelling(sampling: PairSampling, n_columns: int, rng: np.random.Generator) -> Relabelling:
    most = max(4 * _MIN_BATCHES, min(_MAX_ATOMS, 5_000_000 // n_columns))
    is_plain = all(side.is_plain for side in sampling)
    return (_Batches if is_plain else _Units)(sampling, most, rng)


class _Batches:
    """Independent rows, in random batches of one size.

    Under the null, batches are as exchangeable as rows, and their mean features lose nothing.
    """

    def __init__(self, sampling: PairSampling, most: int, rng: np.random.Generator) -> None:
        # More batches would give the same observed contrast, and nearly the same null.
        sizes, wanted = [side.n_rows for side in sampling], min(most, 1000)
        size = max(1, min(math.ceil(sum(sizes) / wanted), min(sizes) // _MIN_BATCHES))
        orders = (side.order(rng)[: min(side.n_rows // size, most) * size] for side in sampling)
        self._batches = [order.reshape(-1, size) for order in orders]
        n, m = map(len, self._batches)
        # As many rows from every batch, so that the pilot tells no batch's label.
        self.pilot = Rows(*(own[:, : -(-most // (n + m))].ravel() for own in self._batches))
        self.rows_used: tuple[int, ...] = n * size, m * size
        self.observed = np.repeat([1 / n, -1 / m], [n, m]) * math.sqrt(n * size * m / (n + m))
        self.nulls: list[Labellings] = [partial(Sampling(n + m).shuffled, self.observed)]

    def contrasts(
        self, samples: Sequence[NDArray[Any]], featurize: Featurize, width: int
    ) -> Callable[[FloatArray], Float32Array]:
        features = np.empty((len(self.observed), width), dtype=np.float32)
        sides = np.split(features, [len(self._batches[0])])
        step = max(1, _BLOCK_ROWS // self._batches[0].shape[1])

        def fill(job: tuple[int, int]) -> None:
            side, block = job[0], slice(job[1], job[1] + step)
            sides[side][block] = featurize(
                np.asarray(samples[side][self._batches[side][block]], float)
            )

        thread_map(fill, [(k, at) for k in (0, 1) for at in range(0, len(sides[k]), step)])
        features -= features.mean(axis=0, dtype=float)
        return lambda labellings: labellings.astype(np.float32) @ features


def _pieces(own: IntArray, sizes: IntArray) -> IntArray:
    """For rows of the cells `own`, which run of `sizes[cell]` consecutive rows each lies in."""
    order = np.argsort(own, kind="stable")
    places = np.empty(len(own), np.intp)
    places[order] = np.arange(len(own)) - own[order].searchsorted(own[order])
    return places // sizes[own]


class _Units:
    """Rows with weights or in units.

    Whole units change places between the samples. A unit that both have stays, and pieces of it
    change places within it. That is exact if the units are alike in both samples. Where their sizes
    or weights are not, a second null leaves each unit in its sample and changes its sign. That is
    right for any sizes, but liberal with skewed features, which the first allows for.
    """

    def __init__(self, sampling: PairSampling, most: int, rng: np.random.Generator) -> None:
        kept = (side.separated() for side in sampling)
        # Each row needs its own features here, so their number is bounded.
        self._rows = Rows(*(rows[Sampling(len(rows)).subsample(200_000, rng)] for rows in kept))
        sampling = sampling.take(self._rows)
        self.rows_used: tuple[int, ...] = tuple(map(len, self._rows))
        # Each sample has its share of the pilot. Features that favoured one would tell its label.
        counts = np.ceil(np.multiply(self.rows_used, min(most / sum(self.rows_used), 1.0)))
        few = (side.thinned(int(count), rng) for side, count in zip(sampling, counts, strict=True))
        self.pilot = Rows(*map(np.take, self._rows, few))
        self._weights = np.concatenate([side.row_weights for side in sampling])
        is_first = np.repeat([1, 0], self.rows_used)
        units, n_shared = _merged(sampling, most, rng)
        n_units, inner = units.max() + 1, np.flatnonzero(units < n_shared)
        shares = np.bincount(units, self._weights * is_first) / np.bincount(units, self._weights)
        if n_shared:  # how a shared unit's rows happen to fall is no difference
            shares[:n_shared] = np.average(is_first[inner], weights=self._weights[inner])

        cells = 2 * units[inner] + is_first[inner]
        sides = np.bincount(cells, minlength=2 * n_shared).reshape(-1, 2)
        if any(side.steps is not None for side in sampling):
            size = sides.max(axis=1)  # rows that follow one another stay together
        elif n_shared >= _SHARED_UNITS:
            size = np.maximum(sides.min(axis=1), -(-sides.max(axis=1) // 8))
        else:
            size = np.full(n_shared, -(-len(inner) // most))
        keys = cells * (len(units) + 1) + _pieces(cells, size.repeat(2))
        _, first, pieces = np.unique(keys, return_index=True, return_inverse=True)

        # The units are stratum 0, and the pieces of shared unit k are stratum k + 1.
        self._n_units = n_units
        self._strata = np.concatenate([np.zeros(n_units, np.intp), 1 + units[inner][first]])
        self._starts = np.flatnonzero(np.diff(self._strata, prepend=-1))
        atoms, rows = np.concatenate([units, n_units + pieces]), np.r_[: len(units), inner]
        self._members = csc_array((self._weights[rows], (atoms, rows)))
        self._masses = np.bincount(atoms, self._weights[rows])
        self._labels = np.concatenate([shares, is_first[inner][first]])
        self.observed = self._centred(self._labels[None])[0]

        # Many shared units may each differ in a way of their own, so each has one sign.
        own = np.arange(len(self._strata))
        together = (self._strata > 0) & (n_shared >= _SHARED_UNITS)
        self._signed = Sampling(len(own), units=np.where(together, -self._strata, own))
        typical = [
            np.average(self._masses, weights=self._masses * share)
            for share in (self._labels, 1 - self._labels)
        ]
        # Units whose typical sizes are this close leave the level as it is.
        are_alike = not (n_shared or sampling.is_weighted) and max(typical) <= 1.25 * min(typical)
        self.nulls: list[Labellings] = (
            [self._permuted] if are_alike else [self._permuted, self._flipped]
        )

    def _centred(self, labels: FloatArray) -> FloatArray:
        """Along the last axis, each atom's value less the weighted mean of its stratum."""
        totals = np.add.reduceat(labels * self._masses, self._starts, axis=-1)
        return labels - (totals / np.add.reduceat(self._masses, self._starts))[..., self._strata]

    def _flipped(self, count: int, rng: np.random.Generator) -> FloatArray:
        return self._centred(self.observed * self._signed.signs(count, rng))

    def _permuted(self, count: int, rng: np.random.Generator) -> FloatArray:
        outer, inner = np.split(self._labels, [self._n_units])
        order = np.argsort(self._strata[self._n_units :] + rng.random((count, len(inner))))
        units = Sampling(self._n_units).shuffled(outer, count, rng)
        return self._centred(np.hstack([units, inner[order]]))

    def contrasts(
        self, samples: Sequence[NDArray[Any]], featurize: Featurize, width: int
    ) -> Callable[[FloatArray], Float32Array]:
        totals, squares, offset = np.zeros((len(self._masses), width)), np.zeros(width), 0
        for values, rows in zip(samples, self._rows, strict=True):
            for start in range(0, len(rows), _BLOCK_ROWS):
                features = featurize(
                    np.asarray(values[rows[start : start + _BLOCK_ROWS], None], float)
                )
                block = slice(offset, offset := offset + len(features))
                members = self._members[:, block].tocsr()
                touched = np.flatnonzero(np.diff(members.indptr))
                totals[touched] += np.asarray(members[touched] @ features)
                squares += self._weights[block] @ np.square(features)
        mean = totals[: self._n_units].sum(axis=0) / offset
        variance = max(float(np.sum(squares / offset - mean**2)), 0.0)
        parts = (self._centred(totals.T / self._masses) * self._masses).T.astype(np.float32)
        sizes = np.square(parts, dtype=float).sum(axis=1)

        def contrast(labellings: FloatArray) -> Float32Array:
            # One standard error for all features: that of each alone is too noisy in a few units.
            # The second term is for features that no labelling moves, which leave only rounding.
            spread = np.square(labellings) @ sizes + 1e-6 * variance + 1e-30
            scaled = labellings * np.sqrt(variance / spread)[:, None]
            return np.asarray(scaled.astype(np.float32) @ parts)

        return contrast


def _merged(sampling: PairSampling, most: int, rng: np.random.Generator) -> tuple[IntArray, int]:
    """Each row's unit, the shared ones first, and their number. Too many are joined at random."""
    sides, n_shared = sampling.units()
    ends = np.maximum.accumulate([0, n_shared, *(int(side.max()) + 1 for side in sides)])
    counts, numbers = np.diff(ends), [np.zeros(0, np.intp)]
    # A shared unit makes at least three atoms.
    size = -(-(ends[-1] + 2 * n_shared) // most)
    joined = np.minimum(counts, np.maximum(counts // size, _MIN_BATCHES))
    for count, kept, first in zip(counts, joined, joined.cumsum() - joined, strict=True):
        numbers.append(first + Sampling(count).order(rng) * kept // max(count, 1))
    return np.concatenate(numbers)[np.concatenate(sides)], int(joined[0])
