"""Conditional density: p(y | x) = p(x, y) / p(x) is a density ratio too."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import softmax

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray, IntArray
from fdiv.parallel import threads
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import row_coordinate
from fdiv.rows.sources import ArraySource
from fdiv.support.errors import InputError
from fdiv.support.limits import whole_number
from fdiv.support.wording import counted, listed, quoted
from fdiv.tables import Encoded, Encoding
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.conditional.density import LogDensity, conditional_from_ratio, fit_conditional
from fdiv.tasks.conditional.lspc import fit_classifier
from fdiv.tasks.joint_ratio import JointRatio, ratio_method, rows_to_fit
from fdiv.tasks.paired_rows import PairedTables, Target, open_paired, row_by_row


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
        """The density in y's own units, or the probability of each label; over "row"."""
        logs = self.log_density(x, y)
        return logs.copy(data=np.exp(logs.to_numpy())).rename("density")

    def log_density(self, x: object, y: object) -> xr.DataArray:
        """The log of `density`, which stays finite far from the data. An unknown label has -inf."""
        left = self._encoding.encode(x, name="x")
        right = self._target.encoding.encode(y, name="y")
        rows, values, index = row_by_row(left, Encoded(self._target.values(right), right.index))

        def of_block(at: IntArray) -> FloatArray:
            found = self._log_density(rows[at], np.nan_to_num(values[at]))
            return np.where(np.isnan(values[at]).any(axis=1), np.nan, found)

        with threads(self._n_jobs):
            logs = ArraySource(np.arange(len(index))).apply(of_block)
        return xr.DataArray(logs, row_coordinate(index), "row", "log_density")

    def __repr__(self) -> str:
        kind = "probability" if any(self._target.labels) else "density"
        given = listed(self._encoding.columns)
        head = (
            f"Conditional {kind} of y ({counted(len(self._target.labels), 'column')}) given {given}"
        )
        return "\n".join([head, *(f"Note: {note}" for note in self.notes)])


def _log_probability(
    probabilities: Callable[[NDArray[Any]], FloatArray], x: NDArray[Any], y: FloatArray
) -> FloatArray:
    codes = y[:, 0].astype(int)
    with np.errstate(divide="ignore"):
        return np.where(codes < 0, -np.inf, np.log(probabilities(x)[np.arange(len(x)), codes]))


def _posterior(ratio: JointRatio, prior: FloatArray, x: NDArray[Any]) -> FloatArray:
    labels = np.arange(len(prior), dtype=float)[:, None]
    return np.asarray(softmax(ratio.crossed(x, labels) + np.log(prior), axis=1))


def _check_target(data: PairedTables) -> None:
    names, labels = data.target.encoding.columns, data.target.labels
    if any(labels) and len(labels) > 1:
        raise InputError(
            f"y column {quoted(names[labels.index(True)])} holds labels beside other columns; "
            "give either one column of labels or any number of numeric ones"
        )
    for name, label, column in zip(names, labels, data.rows.y.T, strict=True):
        if not label and column.min() == column.max():
            raise InputError(f"y column {quoted(name)} is constant, so it has no density")


def _fit(data: PairedTables, estimator: Estimator | None, seed: int) -> LogDensity:
    rows, has_labels = data.rows, any(data.target.labels)
    if estimator is None and has_labels:
        return partial(_log_probability, fit_classifier(rows, True, seed))
    if estimator is None:
        return fit_conditional(rows, seed)
    few = rows_to_fit(rows, estimator, seed)
    ratio = JointRatio.learn(estimator, few, data.target.class_counts, seed)
    if not has_labels:
        return conditional_from_ratio(ratio.crossed, rows, seed)
    prior = np.bincount(rows.y[:, 0].astype(np.intp)) / len(rows.y)
    return partial(_log_probability, partial(_posterior, ratio, prior))


def conditional_density(
    x: object,
    y: object,
    *,
    method: Method = "lscde",
    categorical: bool | None = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    seed: int = 0,
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> ConditionalDensity:
    """Estimate the whole distribution of y at each x.

    Args:
        x: Rows by features, in any form that `fdiv.fit` takes.
        y: One value, or one row of values, for each row of x.
        method: "lscde", or any method of `fdiv.fit`, whose ratio of the observed pairs to shuffled
            ones then reweights the distribution of y.
        categorical: Whether y holds class labels, which have probabilities and no density. By
            default text does, and so does a single column of at most 20 different whole numbers.
        groups, time, sample_weight: As in `fdiv.fit`: a column of x, or one array.
        columns, ignore, seed, n_jobs: As in `fdiv.fit`, for the columns of x.
    """
    estimator, seed = ratio_method(method, "lscde"), whole_number("seed", seed)
    n_jobs = jobs(estimator, n_jobs)
    data = open_paired(
        x, y, categorical, RowOptions(groups, time, sample_weight), seed, columns, ignore
    )
    _check_target(data)
    with threads(n_jobs):
        log_density = _fit(data, estimator, seed)
    notes = [*data.notes, *data.warnings]
    if estimator and estimator.max_rows < len(data.rows.y):
        notes.append(f"the ratio was fitted on {estimator.max_rows} random rows (max_rows)")
    return ConditionalDensity(data.encoding, data.target, log_density, n_jobs, tuple(notes))
