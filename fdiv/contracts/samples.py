"""Things that come in pairs, one for each sample. The numerator is always first."""

from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.intp]


class Rows(NamedTuple):
    """Row positions in each sample."""

    numerator: IntArray
    denominator: IntArray


class Scores(NamedTuple):
    """A score or a loss for each row of each sample, of shape (rows,) or (grid points, rows)."""

    numerator: FloatArray
    denominator: FloatArray

    def at(self, point: int) -> "Scores":
        """The scores of one grid point."""
        return Scores(self.numerator[point], self.denominator[point])

    def mean(self) -> FloatArray:
        """The sum of the two samples' means, for each grid point."""
        return np.asarray(self.numerator.mean(axis=-1) + self.denominator.mean(axis=-1))

    def standard_error(self) -> FloatArray:
        """The standard error of `mean`, taking the rows as independent."""
        variances = (side.var(axis=-1, ddof=1) / side.shape[-1] for side in self)
        return np.asarray(np.sqrt(sum(variances)))


class Weights(NamedTuple):
    """A positive weight for each row, on the scale of independent rows.

    A sample's weights sum to the number of equal, independent rows that it is worth. A fit of mean
    losses divides that out; one that weighs evidence against a prior needs it.
    """

    numerator: FloatArray
    denominator: FloatArray

    @property
    def totals(self) -> tuple[float, float]:
        return float(self.numerator.sum()), float(self.denominator.sum())


class Samples(NamedTuple):
    """Two finite arrays of shape (rows, features). Components must not write to them."""

    numerator: FloatArray
    denominator: FloatArray

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.numerator), len(self.denominator)

    @property
    def n_features(self) -> int:
        return int(self.numerator.shape[1])

    def take(self, rows: Rows) -> "Samples":
        return Samples(self.numerator[rows.numerator], self.denominator[rows.denominator])

    def project(self, basis: FloatArray) -> "Samples":
        """Both samples in the coordinates of `basis`, which has shape (components, features)."""
        return Samples(self.numerator @ basis.T, self.denominator @ basis.T)


class Stream(Protocol):
    """Two samples that are too large to hold, and can only be summed over."""

    @property
    def sizes(self) -> tuple[int, int]: ...

    def total(self, statistic: Callable[[FloatArray, bool], FloatArray]) -> FloatArray:
        """Sum `statistic(block, is_numerator)` over row blocks that cover both samples.

        The statistic may run in another thread or process, so it must be pure and picklable.
        """
        ...


@runtime_checkable
class WeightedStream(Stream, Protocol):
    """A stream that calls `statistic(block, is_numerator, weights)`, with each row's `Weights`."""

    @property
    def totals(self) -> tuple[float, float]:
        """The sum of each sample's weights."""
        ...
