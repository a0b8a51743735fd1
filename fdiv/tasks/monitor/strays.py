"""Which rows lie so far from the others in time that their dates must be wrong."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FloatArray
from fdiv.support.limits import MIN_ROWS


class Pace(NamedTuple):
    """A `gap` parts clusters of rows, and one with `n_rows` is more than a slip of the pen.

    Past a `far` gap even a whole batch may be misdated, so a cluster must last a tenth as long.
    """

    gap: float
    n_rows: float
    far: float = np.inf

    def _joins(self, cluster: FloatArray, gap: float) -> bool:
        is_large = len(cluster) >= self.n_rows or len(np.unique(cluster)) >= 2 * MIN_ROWS
        is_lasting = gap <= self.far or np.ptp(cluster) >= gap / 10
        return bool(len(cluster) >= 2 * MIN_ROWS and is_large and is_lasting)

    def strays(self, times: FloatArray, known: FloatArray | None = None) -> NDArray[np.bool_]:
        """Among ordered times. The `known` ones are no strays; else the largest cluster is none."""
        clusters = np.split(times, np.flatnonzero(np.diff(times) > self.gap) + 1)
        low, high = (max(clusters, key=len) if known is None else known)[[0, -1]]
        for own in clusters:
            if own[-1] > high and (own[0] <= high or self._joins(own, own[0] - high)):
                high = own[-1]
        for own in reversed(clusters):
            if own[0] < low and (own[-1] >= low or self._joins(own, low - own[-1])):
                low = own[0]
        return np.asarray((times < low) | (times > high))
