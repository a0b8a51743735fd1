"""How the rows of one sample were drawn, and so how they may be split, subsampled and permuted.

Every fold, pilot, permutation and standard error comes from here or from `PairSampling`. Selectors
and tasks are handed one of these values, and make none of their own.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts.samples import FloatArray, IntArray, Rows, Samples, Weights

Seed: TypeAlias = int | Sequence[int] | np.random.Generator
Split: TypeAlias = tuple[IntArray, IntArray]


def _mean_one(weights: FloatArray | None) -> FloatArray | None:
    """Equal weights are no weights, so that they give exactly the unweighted result."""
    if weights is None or not len(weights) or weights.min() == weights.max():
        return None
    return np.asarray((relative := weights / weights.max()) / relative.mean())


def unit_variance(units: IntArray, parts: FloatArray) -> FloatArray:
    """The variance of a sum of centred `parts`, shape (..., rows), from their units' totals."""
    order = np.argsort(units, kind="stable")
    starts = np.flatnonzero(np.diff(units[order], prepend=-1))
    squares = np.square(np.add.reduceat(parts[..., order], starts, axis=-1)).sum(axis=-1)
    return np.asarray(squares * len(starts) / max(len(starts) - 1, 1))


def design_effect(sides: Sequence[tuple["Sampling", NDArray[Any]]], units: IntArray) -> float:
    """The design effect of the `units` on a column's mean, or on a difference in means."""
    width, factors = sides[0][1].shape[1], []
    # The mean over 32 columns is steady, and each costs a pass over the rows.
    for column in range(0, width, -(-width // 32) or 1):
        values = [rows[:, column].astype(float) for _, rows in sides]
        size = max(np.abs(each).max() for each in values) or 1.0  # so that no square overflows
        signed = zip(sides, values, (size, -size), strict=False)
        parts = np.concatenate([side.parts(each / unit) for (side, _), each, unit in signed])
        if (alone := parts @ parts) > 1e-24:
            factors.append(float(unit_variance(units, parts) / alone))
    return max(sum(factors) / max(len(factors), 1), 1.0)


@attrs.frozen(eq=False)
class Sampling:
    """The rows of one sample. Where a `seed` may be None, they are in random order already.

    Attributes:
        weights: Positive sampling weights with mean 1, or None if they are equal.
        units: Rows with one label belong together: a group, a block of time, or copies. None
            if each row stands alone.
        steps: Each row's rank in time, if it has one. Rows within `gap` steps are related too.
        inferred: Whether the units were found in the rows, and not declared.
    """

    n_rows: int
    weights: FloatArray | None = attrs.field(default=None, converter=_mean_one)
    units: IntArray | None = None
    steps: IntArray | None = None
    gap: int = 0
    inferred: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and weigh the same."""
        return self.weights is None and self.units is None

    @property
    def labels(self) -> IntArray:
        """Each row's unit, even if it stands alone."""
        return np.arange(self.n_rows) if self.units is None else self.units

    @property
    def n_units(self) -> int:
        return self.n_rows if self.units is None else len(np.unique(self.units))

    @property
    def row_weights(self) -> FloatArray:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def take(self, rows: IntArray) -> "Sampling":
        by_row: list[Any] = [self.weights, self.units, self.steps]
        weights, units, steps = (None if each is None else each[rows] for each in by_row)
        return Sampling(len(rows), weights, units, steps, self.gap, self.inferred)

    def reweighted(self, factors: FloatArray) -> "Sampling":
        return attrs.evolve(self, weights=self.row_weights * factors)

    def subsample(self, most: int, seed: Seed) -> IntArray:
        """The increasing positions of `most` random rows, or of them all if they are fewer.

        The rows keep their units and weights, so a few large groups are all still there.
        """
        return np.arange(self.n_rows) if self.n_rows <= most else np.sort(self.batch(most, seed))

    def batch(self, most: int, seed: Seed) -> IntArray:
        """The positions of at most so many random rows, in random order."""
        rng = np.random.default_rng(seed)
        return rng.choice(self.n_rows, min(most, self.n_rows), replace=False)

    def order(self, seed: Seed | None) -> IntArray:
        """Every position, in random order."""
        rows = np.arange(self.n_rows)
        return rows if seed is None else np.random.default_rng(seed).permutation(rows)

    def shuffled(self, values: FloatArray, count: int, rng: np.random.Generator) -> FloatArray:
        """`count` permutations of a value for each row, shape (count, rows)."""
        return rng.permuted(np.tile(values, (count, 1)), axis=1)

    def pilot(self, most: int, seed: Seed, order_seed: Seed) -> IntArray:
        """A subsample in random order."""
        rows = self.subsample(most, seed)
        return rows[Sampling(len(rows)).order(order_seed)]

    def representative(self, seed: Seed, count: int | None = None) -> tuple[IntArray, "Sampling"]:
        """Rows that need no weights, and their sampling, in which a row's repeats are one unit.

        This is systematic resampling: a row's number of draws is within one of its expectation.
        """
        if self.weights is None:
            return np.arange(self.n_rows), self
        count = count or self.n_rows
        draws = (np.arange(count) + np.random.default_rng(seed).random()) * self.n_rows / count
        rows = self.weights.cumsum()[:-1].searchsorted(draws, "right")
        inferred = self.inferred or self.units is None
        unweighted = attrs.evolve(self, weights=None, units=self.labels, inferred=inferred)
        return rows, unweighted.take(rows)

    def thinned(self, most: int, rng: np.random.Generator) -> IntArray:
        """At most `most` rows that need no weights, in random order."""
        rows = self.representative(rng, most)[0]
        return rows[Sampling(len(rows)).order(rng)[:most]]

    def resampled(self, count: int, rng: np.random.Generator) -> IntArray:
        """Exactly `count` rows that need no weights, in random order. A row may come again."""
        order = self.order(rng)
        rows = order[np.resize(self.take(order).representative(rng, count)[0], count)]
        return rows[Sampling(count).order(rng)]

    def related(self, rows: IntArray | slice) -> NDArray[np.bool_]:
        """Whether each of `rows` belongs with each row of the sample."""
        same: NDArray[np.bool_] = self.labels[rows, None] == self.labels
        if self.steps is None or not self.gap:
            return same
        # Blocks are cut anywhere, so here it is the distance in time that counts.
        return np.asarray(np.abs(self.steps[rows, None] - self.steps) <= 2 * self.gap)

    def apart_from(self, held: IntArray) -> IntArray:
        """The rows that may be fitted on when the `held` ones are scored."""
        free = np.flatnonzero(~np.isin(self.labels, self.labels[held]))
        if self.steps is None or not self.gap:
            return free
        ends, own = np.sort(self.steps[held]), self.steps[free]
        clear = ends.searchsorted(own - self.gap) == ends.searchsorted(own + self.gap, "right")
        return free[clear] if clear.sum() > 1 else free

    def split_at(self, is_held: NDArray[np.bool_]) -> Split:
        held = np.flatnonzero(is_held)
        return np.flatnonzero(~is_held) if self.units is None else self.apart_from(held), held

    def _places(self, seed: Seed | None) -> IntArray:
        """Each row's unit, numbered in random order."""
        if self.units is None:
            return self.order(seed)
        _, first, own = np.unique(self.units, return_index=True, return_inverse=True)
        places = first.argsort().argsort() if seed is None else Sampling(len(first)).order(seed)
        return places[own]

    def divide(self, count: int, seed: Seed | None = None) -> Split:
        """The positions of about `count` rows, and of those apart from them."""
        if self.units is None:
            order = self.order(seed)
            return order[:count], order[count:]
        places = self._places(seed)
        last = min(np.bincount(places).cumsum().searchsorted(count), places.max() - 1)
        return self.split_at(places <= last)[::-1]

    def splits(
        self, folds: int, seed: Seed | None = None, classes: IntArray | None = None
    ) -> list[Split]:
        """Each fold's rows to fit and rows to score. Lone rows are stratified by `classes`."""
        by_class = classes is not None and self.units is None
        places = np.argsort(classes, kind="stable").argsort() if by_class else self._places(seed)  # type: ignore[arg-type]
        folds = min(folds, int(places.max()) + 1)
        return [self.split_at(places % folds == fold) for fold in range(folds)]

    def separated(self) -> IntArray:
        """The rows that are left when a gap is cut from the end of each block of time."""
        if self.steps is None or not self.gap:
            return np.arange(self.n_rows)
        own = np.unique(self.labels, return_inverse=True)[1]
        first, last = np.full(own.max() + 1, self.steps.max()), np.zeros(own.max() + 1, np.intp)
        np.minimum.at(first, own, self.steps)
        np.maximum.at(last, own, self.steps)
        return np.flatnonzero(self.steps <= np.maximum(last - self.gap, first)[own])

    def exchangeable(self) -> list[IntArray]:
        """Sets of units that may change places, each as positions of shape (units, rows).

        Units of about one size make a set, and are cut to the smallest of them.
        """
        rows = self.separated()
        within = rows if self.steps is None else self.steps[rows]
        rows = rows[np.lexsort((within, self.labels[rows]))]
        _, starts, sizes = np.unique(self.labels[rows], return_index=True, return_counts=True)
        starts, sizes, sets = starts[np.argsort(sizes, kind="stable")], np.sort(sizes), []
        while len(sizes):
            # Among under 8 units, too many would keep their places. Further ones join while
            # cutting them takes at most a fifth of their rows.
            count = max(8, int(sizes.searchsorted(1.25 * sizes[0], "right")))
            count = count if len(sizes) - count >= 4 else len(sizes)
            sets.append(rows[starts[:count, None] + np.arange(sizes[0])])
            starts, sizes = starts[count:], sizes[count:]
        return sets

    def signs(self, count: int, seed: Seed) -> FloatArray:
        """`count` draws of a random sign for each unit, shape (count, rows)."""
        own = np.unique(self.labels, return_inverse=True)[1]
        return np.random.default_rng(seed).choice([-1.0, 1.0], (count, own.max() + 1))[:, own]

    def mean(self, values: FloatArray) -> FloatArray:
        """The weighted mean along the last axis."""
        if self.weights is None:
            return np.asarray(values.mean(axis=-1))
        return np.asarray(values @ self.weights / self.n_rows)

    def parts(self, values: FloatArray) -> FloatArray:
        """Each row's influence on `mean`: what it adds to its error."""
        return np.asarray((values - self.mean(values)[..., None]) * self.row_weights / self.n_rows)

    def standard_error(self, values: FloatArray) -> FloatArray:
        """The standard error of `mean`, clustered by unit."""
        if self.is_plain:
            return np.asarray(values.std(axis=-1) / np.sqrt(self.n_rows))
        return np.sqrt(unit_variance(self.labels, self.parts(values)))

    def effective_rows(self, rows: NDArray[Any] | None = None) -> float:
        """The effective sample size for the means of `rows`.

        Without `rows` it is Kish's, which allows only for the weights.
        """
        kish = self.n_rows / float(np.square(self.row_weights).mean())
        if self.units is None or rows is None:
            return kish
        return kish / design_effect([(self, rows)], self.units)


def unweighted(samples: Samples, weights: Weights | None) -> Samples:
    """The rows, repeated or dropped so that they need no weights."""
    if weights is None:
        return samples
    return samples.take(Rows(*(Sampling(len(own), own).representative(0)[0] for own in weights)))
