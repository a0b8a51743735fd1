"""Multi-task learning: the ratio of each task's rows to those of all the tasks together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.optimize
import xarray as xr
from numpy.typing import NDArray
from scipy.special import logsumexp, softmax

from fdiv._estimator import Method
from fdiv.contracts import FloatArray, IntArray, Paired, Sampling
from fdiv.parallel import threads
from fdiv.reading.frames import as_table
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import row_coordinate
from fdiv.results.zoned import writable
from fdiv.rows.scaling import winsorized
from fdiv.rows.sources import ArraySource
from fdiv.support.errors import FdivWarning, InputError, warn_of
from fdiv.support.limits import MAX_DENSE_CELLS, MAX_LEVELS, whole_number
from fdiv.support.wording import Note, Topic, counted, listed
from fdiv.tables import Encoding, encode_samples
from fdiv.tables.prose_rules import TextOptions
from fdiv.tasks.joint_ratio import JointRatio, check_pairs, paired_method, paired_stamp
from fdiv.tasks.multi_task.labels import task_labels

_MAX_WEIGHTS = MAX_DENSE_CELLS // 4  # a few arrays of their size are held at once


def consistent_weights(logs: FloatArray, shares: FloatArray) -> FloatArray:
    """P(t | row) / P(t), from log densities that may each be off by a constant for the task.

    The constants are the likeliest, at which each task's mean probability is its share.
    """
    # The floor is as good as 0, and keeps every ratio finite.
    logs = np.maximum(logs - logs.max(axis=1, keepdims=True), -30.0)

    def loss(offsets: FloatArray) -> tuple[float, FloatArray]:
        totals = logsumexp(logs + offsets, axis=1, keepdims=True)
        slope = np.exp(logs + offsets - totals).mean(axis=0) - shares
        return float(totals.mean() - shares @ offsets), slope

    def hessian(offsets: FloatArray) -> FloatArray:
        chances = softmax(logs + offsets, axis=1)
        # Adding one number to every offset changes nothing, so that direction is pinned.
        own = np.diag(chances.mean(axis=0) + 1e-12)
        return np.asarray(own - chances.T @ chances / len(logs) + 1)

    found = scipy.optimize.minimize(
        loss, np.log(shares), method="trust-exact", jac=True, hess=hessian, tol=1e-11
    )
    return np.asarray(softmax(logs + found.x, axis=1) / shares)


def _check_tasks(n_tasks: int, n_rows: int) -> None:
    if n_tasks < 2:
        raise InputError("task has the same label in every row; give rows of at least two tasks")
    # With under two rows each, the labels are likelier a measurement or an id.
    if n_tasks > min(MAX_LEVELS, n_rows // 2):
        raise InputError(
            f"task has {n_tasks} different labels in {counted(n_rows, 'row')}; give at most "
            f"{MAX_LEVELS} tasks with several rows each"
        )
    if n_tasks * n_rows > _MAX_WEIGHTS:
        raise InputError(
            f"{n_rows} rows and {n_tasks} tasks need {n_tasks * n_rows} weights, and the limit is "
            f"{_MAX_WEIGHTS}; give fewer rows or merge tasks"
        )


def _task_level_columns(encoding: Encoding, rows: NDArray[Any], codes: IntArray) -> list[Note]:
    """A doubt about any columns that describe the tasks, and not their rows."""
    firsts = np.unique(codes, return_index=True)[1][codes]
    names = [
        name
        for name, own in zip(encoding.columns, encoding.split(rows), strict=True)
        if np.ptp(own, axis=0).any() and np.array_equal(own, own[firsts])
    ]
    doubt = (
        f"{listed(names)}: constant within each task, so tasks that differ in it can borrow "
        "little from each other; leave it out (ignore=) unless that is meant"
    )
    return [Note(doubt, Topic.DOUBT)] * bool(names)


def _variables(logs: FloatArray, codes: IntArray) -> dict[str, Any]:
    counts = np.bincount(codes)
    weights = consistent_weights(logs, counts / len(codes))
    lent = pd.DataFrame(weights).groupby(codes).sum().to_numpy()
    return {
        "weight": (("row", "task"), weights),
        "effective_sample_size": (
            "task",
            [Sampling(len(w), w).effective_rows() for w in weights.T],
        ),
        "borrowed": (("task", "lender"), (lent / lent.sum(axis=0)).T),
        "n_rows": ("task", counts),
    }


def task_weights(
    table: object,
    task: object,
    *,
    method: Method = "hierarchical",
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Weight every row for every task, so that each task can learn from the others' rows.

    Args:
        table: The rows of all the tasks, with the features and the outcome.
        task: Each row's task: the name of a column, or one label for each row.
        method: Any method of `fdiv.fit`, which estimates the paired ratio of rows and tasks.
        seed, columns, ignore, encoders, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with these variables.

        - `weight(row, task)`: P(task given the row) / P(task), which is the ratio of that task's
          distribution to the pooled one (Bickel and others, 2008). It has mean 1 for each task.
        - `borrowed(task, lender)`: The share of a task's weight that lies on each task's rows.
        - `n_rows(task)`, `effective_sample_size(task)`: Its own rows, and the number that its
          weights are worth.

    Notes:
        The ratio of two tasks is the quotient of their weights. All come from one model, so a over
        b times b over c is exactly a over c. For a model with a penalty, scale the weights to sum
        to the effective size.

        - At most 1000 tasks, with two rows each on average. The default takes 300 features, and
          fits on about 10,000 rows.
        - A column that is constant within each task gives the task away and stops the borrowing.
          fdiv warns.
        - Weights can only pick among the rows that exist. Tasks that differ by a large offset gain
          nothing, and a model that is given the task as a feature does better.
        - The rows are taken as independent within a task.

        Any method but the default needs far more rows.
    """
    estimator, seed = paired_method(method), whole_number("seed", seed)
    view = as_table(table, "table")
    codes, labels, ignore = task_labels(task, view, columns, ignore)
    encoding, (encoded,) = encode_samples(
        {"table": view}, columns=columns, ignore=ignore, text=TextOptions(encoders)
    )
    _check_tasks(len(labels), len(codes))
    if not np.ptp(encoded.values, axis=0).any():
        raise InputError("the rows of table are all the same; give columns that vary")
    doubts = _task_level_columns(encoding, encoded.values, codes)
    warn_of(dict.fromkeys(doubts, FdivWarning))
    rows, sources = winsorized(encoded.values), np.array(encoding.sources)
    data = Paired(rows, codes[:, None].astype(float), (True,), sources, Sampling(len(codes)))
    check_pairs(estimator, data)
    with threads(jobs(estimator, n_jobs)):
        ratio = JointRatio.learn(estimator, data, (len(labels),), seed)
        tasks, fitted = np.arange(len(labels), dtype=float)[:, None], ratio.rows_fitted(len(rows))
        logs = ArraySource(rows).apply(lambda block: ratio.crossed(block, tasks), (len(tasks),))
        variables = _variables(logs, codes)
    notes: list[str] = [*encoding.notes, *doubts]
    notes += [f"the model was fitted on {fitted} of the rows"] * (fitted < len(codes))
    return writable(
        xr.Dataset(
            variables,
            row_coordinate(encoded.index)
            | {name: labels.rename(name) for name in ("task", "lender")},
            {"task": "task_weights", **paired_stamp(estimator, seed, notes)},
        )
    )
