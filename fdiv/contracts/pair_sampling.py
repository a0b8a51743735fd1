"""How the rows of two samples were drawn. A unit with one label in both is one unit."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts.samples import FloatArray, Rows, Scores, Weights
from fdiv.contracts.sampling import Sampling, design_effect, unit_variance


class PairSampling(NamedTuple):
    """A `Sampling` for each sample, and what needs them both."""

    numerator: Sampling
    denominator: Sampling

    @classmethod
    def independent(cls, sizes: Sequence[int]) -> "PairSampling":
        return cls(*map(Sampling, sizes))

    @property
    def is_weighted(self) -> bool:
        return any(side.weights is not None for side in self)

    @property
    def is_grouped(self) -> bool:
        return any(side.units is not None for side in self)

    def take(self, rows: Rows) -> "PairSampling":
        return PairSampling(*map(Sampling.take, self, rows))

    def units(self) -> tuple[Rows, int]:
        """Each row's unit, numbered from 0 over both samples, and how many both have.

        Those come first, then the numerator's own, then the denominator's.
        """
        first, second = (side.labels for side in self)
        if self.numerator.units is None or self.denominator.units is None:
            second = second + first.max() + 1
        names, own = np.unique(np.concatenate([first, second]), return_inverse=True)
        kind = np.isin(names, second).astype(int) + 1
        kind[np.isin(names, first) & (kind == 2)] = 0
        numbers = kind.argsort(kind="stable").argsort()[own]
        return Rows(*np.split(numbers, [len(first)])), int(np.count_nonzero(kind == 0))

    def splits(self, folds: int, rng: np.random.Generator) -> list[tuple[Rows, Rows]]:
        """Each fold's rows to fit and rows to score. A sample of few units makes fewer folds."""
        folds = min(folds, *(side.n_units for side in self))
        units, n_shared = self.units() if self.is_grouped else (None, 0)
        if units is None or not n_shared:
            each = [side.splits(folds, rng) for side in self]
        else:
            shared, each = Sampling(n_shared).order(rng), []
            for side, own in zip(self, units, strict=True):
                numbers = np.unique(np.r_[:n_shared, own], return_inverse=True)[1][n_shared:]
                rest = n_shared + Sampling(side.n_units - n_shared).order(rng)
                places = np.concatenate([shared, rest])[numbers] % folds
                each.append([side.split_at(places == fold) for fold in range(folds)])
        return [(Rows(a[0], b[0]), Rows(a[1], b[1])) for a, b in zip(*each, strict=True)]

    def thinned(self, most: int, rng: np.random.Generator) -> Rows:
        return Rows(*(side.thinned(most, rng) for side in self))

    def mean(self, values: Scores) -> FloatArray:
        """`values.mean()` under the weights."""
        return np.asarray(self.numerator.mean(values[0]) + self.denominator.mean(values[1]))

    def standard_error(self, values: Scores) -> FloatArray:
        """The standard error of `mean`, clustered by unit."""
        if not (self.is_weighted or self.is_grouped):
            return values.standard_error()
        parts = np.concatenate(list(map(Sampling.parts, self, values)), axis=-1)
        return np.sqrt(unit_variance(np.concatenate(self.units()[0]), parts))

    def effective_rows(self, samples: Sequence[NDArray[Any]]) -> tuple[float, float]:
        """Each sample's effective size for the differences in the columns' means."""
        units, n_shared = self.units() if self.is_grouped else (None, 0)
        if units is None or not n_shared:
            first, second = map(Sampling.effective_rows, self, samples)
            return first, second
        # What a unit adds to both samples cancels in the difference.
        factor = design_effect(list(zip(self, samples, strict=True)), np.concatenate(units))
        return self.numerator.effective_rows() / factor, self.denominator.effective_rows() / factor

    def weights(self, samples: Sequence[NDArray[Any]]) -> Weights | None:
        """What each row is worth in a fit to `samples`; None if each is worth one row."""
        if not (self.is_weighted or self.is_grouped):
            return None
        sides = zip(self, self.effective_rows(samples), strict=True)
        return Weights(*(side.row_weights * (size / side.n_rows) for side, size in sides))
