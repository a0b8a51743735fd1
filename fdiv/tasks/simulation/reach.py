"""Where the simulations went. A ratio knows nothing of parameters or data beyond them."""

from collections.abc import Sequence
from functools import partial

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from fdiv.contracts import FloatArray, Paired
from fdiv.support.errors import InputError
from fdiv.support.wording import number, quoted

# Of a column's range. A fresh simulation is beyond the extremes once in n times, and this far
# beyond only if its tails are heavy.
_MARGIN = 0.5


def _beyond(rows: FloatArray, bounds: FloatArray, margin: float) -> NDArray[np.bool_]:
    """Whether each cell is outside its column's bounds by over this share of their range."""
    slack = margin * np.ptp(bounds, axis=0)
    return np.asarray((rows < bounds[0] - slack) | (rows > bounds[1] + slack))


@attrs.frozen(eq=False)
class Reach:
    """The least and greatest value of each column, and some rows of the data."""

    parameters: FloatArray
    data: FloatArray
    rows: FloatArray

    @classmethod
    def learn(cls, pairs: Paired, seed: int) -> "Reach":
        max_rows = min(2000, 500_000 // pairs.x.shape[1])  # a saved ratio holds them
        parameters, data = (np.array([v.min(axis=0), v.max(axis=0)]) for v in (pairs.y, pairs.x))
        return cls(parameters, data, pairs.x[pairs.sampling.subsample(max_rows, [seed, 16])])

    def is_extrapolated(self, parameters: FloatArray) -> NDArray[np.bool_]:
        """Whether each cell is too far outside the simulated range for a ratio to be right."""
        return _beyond(parameters, self.parameters, 0.05)

    def is_beyond(self, parameters: FloatArray, data: FloatArray) -> NDArray[np.bool_]:
        """Whether each pair of rows has a cell far outside the simulated range."""
        sides = (parameters, self.parameters), (data, self.data)
        return np.asarray(np.any([_beyond(*side, _MARGIN).any(axis=1) for side in sides], axis=0))

    def _by_rank(self, data: FloatArray) -> FloatArray:
        shares, ordered = np.linspace(0, 1, len(self.rows)), np.sort(self.rows, axis=0)
        return np.column_stack(list(map(partial(np.interp, fp=shares), data.T, ordered.T)))

    def _by_range(self, data: FloatArray) -> FloatArray:
        span = np.ptp(self.data, axis=0)
        return np.asarray((data - self.data[0]) / np.where(span > 0, span, 1.0))

    def _relative_distance(self, data: FloatArray) -> FloatArray:
        """Each row's distance to the nearest simulation, over the greatest among those.

        Ranks hide the gaps within a column, and heavy tails hide the rest, so both scales are used.
        """
        each = []
        for scale in (self._by_rank, self._by_range):
            known = scale(self.rows)
            # Repeats are no neighbours, or a row would be remote for being the first of its kind.
            among = cdist(known, known)
            widest = among.min(axis=1, where=among > 0, initial=np.inf).max()
            each.append(cdist(scale(data), known).min(axis=1) / widest)
        return np.asarray(np.max(each, axis=0))

    def check(self, data: FloatArray, features: Sequence[str]) -> list[str]:
        """Refuse an observation that no simulation is like, and warn of one at their edge."""
        advice = "widen the prior, or check the simulator and the units"
        for row, column in np.argwhere(_beyond(data, self.data, _MARGIN))[:1]:
            least, most = map(number, self.data[:, column])
            raise InputError(
                f"observation is outside the simulations: column {quoted(features[column])} is "
                f"{number(data[row, column])} in row {row}, and they run from {least} to {most}; "
                f"{advice}"
            )
        distance = self._relative_distance(data)
        for row in np.flatnonzero(distance > 3.0)[:1]:
            raise InputError(
                f"observation is outside the simulations: none comes near row {row}; {advice}"
            )
        at_edge = (distance > 1.5) | _beyond(data, self.data, 0.0).any(axis=1)
        return [
            f"row {row} of the observation is at the edge of the simulations, where the ratio is "
            f"poorly known; {advice}"
            for row in np.flatnonzero(at_edge)[:1]
        ]
