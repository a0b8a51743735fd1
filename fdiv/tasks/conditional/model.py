"""A fitted conditional density, as users hold it."""

import os
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import softmax

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.dependence.experts import Average, Experts
from fdiv.numerics.dependence.lspc import Classifier
from fdiv.numerics.dependence.reduction import Reduction
from fdiv.numerics.dependence.response import Counts, InUnits, LogDensity, Response
from fdiv.parallel import threads
from fdiv.results.dataset import row_coordinate
from fdiv.results.zoned import writable
from fdiv.rows.sources import ArraySource
from fdiv.storage.records import write_records
from fdiv.support.wording import counted, listed
from fdiv.tables import Encoded, Encoding
from fdiv.tasks.conditional.density import OwnDensity, Reweighted
from fdiv.tasks.joint_ratio import JointRatio
from fdiv.tasks.paired_rows import Target, broadcast_rows, check_same_order


@attrs.frozen(eq=False, repr=False)
class ConditionalDensity:
    """A fitted p(y | x). `fdiv.conditional_density` makes one; do not build it directly.

    x and y are paired row by row, and a single row of either is paired with every row of the
    other. `notes` says what was encoded or left out.
    """

    _encoding: Encoding
    _target: Target
    _log_density: LogDensity
    _n_jobs: int | None
    notes: tuple[str, ...]

    def density(self, x: object, y: object) -> xr.DataArray:
        """The density in y's own units, or the probability of each label or count; over "row"."""
        logs = self.log_density(x, y)
        return logs.copy(data=np.exp(logs.to_numpy())).rename("density")

    def log_density(self, x: object, y: object) -> xr.DataArray:
        """The log of `density`, which stays finite far from the data. An unknown label has -inf."""
        left = self._encoding.encode(x, name="x")
        right = self._target.encoding.encode(y, name="y")
        check_same_order((x, y), (left.index, right.index))
        rows, values, index = broadcast_rows(left, Encoded(self._target.values(right), right.index))

        def of_block(at: IntArray) -> FloatArray:
            found = self._log_density(rows[at], np.nan_to_num(values[at]))
            return np.where(np.isnan(values[at]).any(axis=1), np.nan, found)

        with threads(self._n_jobs):
            logs = ArraySource(np.arange(len(index))).apply(of_block)
        return writable(xr.DataArray(logs, row_coordinate(index), "row", "log_density"))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file that `fdiv.load` opens."""
        write_records(path, "conditional", attrs.evolve(self, n_jobs=None), RECORDS)

    def __repr__(self) -> str:
        fit = self._log_density
        is_measured = isinstance(fit, InUnits) and not isinstance(fit.response, Counts)
        is_measured |= isinstance(fit, OwnDensity) and not fit.counts
        kind = "density" if is_measured else "probability"
        given = listed(self._encoding.columns)
        head = (
            f"Conditional {kind} of y ({counted(len(self._target.labels), 'column')}) given {given}"
        )
        return "\n".join([head, *(f"Note: {note}" for note in self.notes)])


@attrs.frozen(eq=False)
class LogProbability:
    """The log probability of each row's own label."""

    probabilities: Callable[[NDArray[Any]], FloatArray]

    def __call__(self, x: NDArray[Any], y: FloatArray) -> FloatArray:
        codes = y[:, 0].astype(int)
        with np.errstate(divide="ignore"):
            logs = np.log(self.probabilities(x)[np.arange(len(x)), codes])
        return np.where(codes < 0, -np.inf, logs)


@attrs.frozen(eq=False)
class Posterior:
    """Each label's probability: its `prior` times the ratio."""

    ratio: JointRatio
    prior: FloatArray

    def __call__(self, x: NDArray[Any]) -> FloatArray:
        labels = np.arange(len(self.prior), dtype=float)[:, None]
        with np.errstate(divide="ignore"):  # weights may leave a label with no row
            logs = np.log(self.prior)
        return np.asarray(softmax(self.ratio.crossed(x, labels) + logs, axis=1))


RECORDS = {
    "conditional density": ConditionalDensity,
    "target": Target,
    "in units": InUnits,
    "response": Response,
    "counts": Counts,
    "average": Average,
    "reduction": Reduction,
    "experts": Experts,
    "own density": OwnDensity,
    "reweighted": Reweighted,
    "joint ratio": JointRatio,
    "log probability": LogProbability,
    "posterior": Posterior,
    "classifier": Classifier,
}
