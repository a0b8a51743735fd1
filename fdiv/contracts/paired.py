"""Rows of x, each paired with a row of y."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from fdiv.contracts.samples import FloatArray, IntArray
from fdiv.contracts.sampling import Sampling


class Paired(NamedTuple):
    """`x` (rows, features) and `y` (rows, columns), paired row by row.

    `labels` marks y's columns of class codes, and `sources` gives each feature's column of x.
    The rows have no weights. If they are `resampled` by some, a row's repeats are one unit.
    """

    x: NDArray[Any]
    y: FloatArray
    labels: tuple[bool, ...]
    sources: IntArray
    sampling: Sampling
    resampled: bool = False

    def take(self, rows: IntArray) -> "Paired":
        return self._replace(x=self.x[rows], y=self.y[rows], sampling=self.sampling.take(rows))
