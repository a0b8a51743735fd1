"""Conditional density: p(y | x) = p(x, y) / p(x) is a density ratio too."""

from collections.abc import Sequence

import numpy as np

from fdiv._estimator import Estimator, Method
from fdiv.contracts import ConditionalModel
from fdiv.numerics.dependence.response import LogDensity
from fdiv.parallel import threads
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.support.errors import InputError
from fdiv.support.limits import whole_number
from fdiv.support.wording import quoted
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.conditional.counts import are_counts, holds_numbers, with_codes_as_labels
from fdiv.tasks.conditional.density import OwnDensity, conditional_from_ratio
from fdiv.tasks.conditional.model import ConditionalDensity, LogProbability, Posterior
from fdiv.tasks.joint_ratio import (
    JointRatio,
    capable,
    check_pairs,
    checked_paired_fit,
    paired_method,
)
from fdiv.tasks.paired_rows import PairedTables, open_paired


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


def _fit(
    data: PairedTables, estimator: Estimator, counts: bool, seed: int
) -> tuple[LogDensity, list[str]]:
    """The log density, and notes."""
    rows, classes = data.rows, data.target.class_counts
    check_pairs(estimator, rows)
    if not any(classes) and (model := capable(estimator, ConditionalModel)):
        fit = model.fit_conditional(rows, counts, estimator.max_rows, seed)
        return OwnDensity(estimator, checked_paired_fit(model, fit), counts), []
    ratio = JointRatio.learn(estimator, rows, classes, seed)
    notes = ratio.rows_notes(len(rows.y))
    if not any(classes):
        return conditional_from_ratio(ratio, rows, counts, seed), notes
    prior = np.bincount(rows.y[:, 0].astype(np.intp), minlength=classes[0]) / len(rows.y)
    return LogProbability(Posterior(ratio, prior)), notes


def conditional_density(
    x: object,
    y: object,
    *,
    method: Method = "lscde",
    categorical: bool | None = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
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
        method: Any method of `fdiv.fit`. Unless its model has a conditional density of its own,
            its paired ratio reweights the distribution of y.
        categorical: Whether y holds class labels, which have probabilities and no density. By
            default text does, and so do whole numbers that look like class codes. Other whole
            numbers are counts, which have probabilities too, seen or not. False gives a density.
        groups, time, sample_weight: As in `fdiv.fit`: a column of x, or one array.
        columns, ignore, encoders, seed, n_jobs: As in `fdiv.fit`, for the columns of x.

    Returns:
        A `ConditionalDensity`, whose `density(x, y)` and `log_density(x, y)` are DataArrays over
        `row`.

    Notes:
        - The density is in y's own units, and integrates to 1 at every x.
        - It does not extrapolate: an x beyond the data is treated as one at its edge.
        - A small, broad background keeps the log density finite at a stray y.
        - y may have several numeric columns.
        - If y is one column of class labels, `density` gives each label's probability, by the
          least-squares classifier. A label that the fit never saw has probability 0.

        One column of whole numbers is read in one of three ways:

        - As class codes, if it has two values, or up to 20 that do not thin out at either end. Each
          code that was seen has a probability.
        - As counts, if one value has 2% of the rows. Every whole number has a probability, from 0
          up unless y has negative ones, and any other y is rounded.
        - As a measurement, if no value is so common, or all are multiples of one step.
    """
    estimator, seed = paired_method(method), whole_number("seed", seed)
    n_jobs = jobs(estimator, n_jobs)
    options, is_open = (
        RowOptions(groups, time, sample_weight, encoders),
        categorical is None and holds_numbers(y),
    )
    data = open_paired(x, y, False if is_open else categorical, options, seed, columns, ignore)
    data = with_codes_as_labels(data) if is_open else data
    _check_target(data)
    counts = is_open and not any(data.target.labels) and are_counts(data.rows.y)
    with threads(n_jobs):
        log_density, remarks = _fit(data, estimator, counts, seed)
    notes = [*data.notes, *data.warnings]
    if counts:
        notes.append(
            "y is taken as counts; pass categorical=True if it holds class labels, or False for "
            "a smooth density"
        )
    notes += remarks
    return ConditionalDensity(data.encoding, data.target, log_density, n_jobs, tuple(notes))
