"""How rows were sampled, and so how they may be split, subsampled and permuted.

Every fold, pilot, permutation and standard error comes from here. Selectors and task engines are
handed one of these values, and make none of their own.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import attrs
import numpy as np

from fdiv.contracts.samples import FloatArray, IntArray, Rows

Seed: TypeAlias = int | Sequence[int] | np.random.Generator


@attrs.frozen(eq=False)
class Sampling:
    """The rows of one sample. Where a `seed` may be None, they are in random order already."""

    n_rows: int

    def take(self, rows: IntArray) -> "Sampling":
        return Sampling(len(rows))

    def subsample(self, most: int, seed: Seed) -> IntArray:
        """The increasing positions of `most` random rows, or of them all if they are fewer."""
        return np.arange(self.n_rows) if self.n_rows <= most else np.sort(self.batch(most, seed))

    def batch(self, most: int, seed: Seed) -> IntArray:
        """The positions of at most so many random rows, in random order."""
        return np.random.default_rng(seed).choice(
            self.n_rows, min(most, self.n_rows), replace=False
        )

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
        return rows[self.take(rows).order(order_seed)]

    def divide(self, count: int, seed: Seed | None = None) -> tuple[IntArray, IntArray]:
        """The positions of `count` rows, and of the others."""
        order = self.order(seed)
        return order[:count], order[count:]

    def splits(
        self, folds: int, seed: Seed | None = None, classes: IntArray | None = None
    ) -> list[tuple[IntArray, IntArray]]:
        """Each fold's rows to fit and rows to score. Each of the `classes` is shared evenly."""
        place = self.order(seed) if classes is None else classes.argsort(kind="stable").argsort()
        held = (place % folds == fold for fold in range(folds))
        return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held]


class PairSampling(NamedTuple):
    """The rows of two samples."""

    numerator: Sampling
    denominator: Sampling

    @classmethod
    def independent(cls, sizes: Sequence[int]) -> "PairSampling":
        return cls(*map(Sampling, sizes))

    def splits(self, folds: int, rng: np.random.Generator) -> list[tuple[Rows, Rows]]:
        """Each fold's rows to fit and rows to score. A tiny sample makes fewer folds."""
        folds = min(folds, *(side.n_rows for side in self))
        each = zip(*(side.splits(folds, rng) for side in self), strict=True)
        return [(Rows(a[0], b[0]), Rows(a[1], b[1])) for a, b in each]

    def thinned(self, most: int, rng: np.random.Generator) -> Rows:
        """At most `most` rows of each sample, in random order."""
        return Rows(*(side.order(rng)[:most] for side in self))
