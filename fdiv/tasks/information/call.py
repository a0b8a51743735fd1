"""Mutual information: how far p(x, y) is from the product of its marginals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from fdiv._estimator import Method
from fdiv.parallel import threads
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import with_sample_sizes
from fdiv.support.errors import FdivWarning, warn_of
from fdiv.support.limits import MAX_PERMUTATIONS, whole_number
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.information.estimate import estimate_information
from fdiv.tasks.information.independence import independence_test
from fdiv.tasks.joint_ratio import check_pairs, paired_method, paired_stamp
from fdiv.tasks.paired_rows import open_paired


def _consistent(shannon: float, squared: float) -> tuple[float, list[str]]:
    """The squared-loss information, at least (exp(shannon) - 1) / 2 by Jensen's inequality."""
    with np.errstate(over="ignore"):
        least = float(np.expm1(shannon) / 2)
    # The two kinds are equal for a label and itself, where chance alone decides which is ahead.
    if squared >= 0.9 * least - 0.01:
        return max(squared, least), []
    return least, [
        f"the squared-loss information was estimated at {squared:.3g}, which {shannon:.3g} nats "
        f"rule out; {least:.3g} is reported, the least that they imply. It rests on rare pairs, "
        "so prefer mutual_information"
    ]


def mutual_information(
    x: object,
    y: object,
    *,
    method: Method = "lsmi",
    categorical: bool | None = None,
    permutations: int = 499,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    seed: int = 0,
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Estimate how much x says about y, and test whether they are independent.

    Args:
        x: Rows by features, in any form that `fdiv.fit` takes.
        y: One value, or one row of values, for each row of x.
        method: Any method of `fdiv.fit`. Its ratio decides the information, the test and the
            feature scores.
        categorical: Whether y holds class labels. By default text does, and so does a single
            column of at most 20 different whole numbers.
        permutations: The number of shuffles in the test; 0 skips it, and `p_value` is NaN.
        groups, time, sample_weight: As in `fdiv.fit`: a column of x, or one array.
        columns, ignore, encoders, seed, n_jobs: As in `fdiv.fit`, for the columns of x.

    Returns:
        `mutual_information` in nats, `squared_loss_mutual_information`, `p_value`, `n_rows`, and
        `feature_information(feature)`, the squared-loss information of each column on its own.
        A squared-loss value that Shannon's rules out is raised to the least that it allows, with a
        warning.
    """
    estimator, seed = paired_method(method), whole_number("seed", seed)
    permutations = whole_number("permutations", permutations, 0, MAX_PERMUTATIONS)
    data = open_paired(
        x, y, categorical, RowOptions(groups, time, sample_weight, encoders), seed, columns, ignore
    )
    n, rows = len(data.rows.y), data.rows
    check_pairs(estimator, rows)
    with threads(jobs(estimator, n_jobs)):
        shannon, squared, by_column, fitted, remarks = estimate_information(rows, estimator, seed)
        p_value, tested = float("nan"), n
        if permutations:
            p_value, tested = independence_test(rows, estimator, permutations, seed)
    squared, cautions = _consistent(shannon, squared)
    warn_of(dict.fromkeys(cautions, FdivWarning))
    notes = [*data.notes, *remarks]
    if fitted < n:
        notes.append(f"the ratio was fitted on {fitted} random rows")
    if tested < n:
        notes.append(
            f"the test used {tested} {'random' if rows.sampling.is_plain else 'of the'} rows"
        )
    variables: dict[str, Any] = {
        "mutual_information": ((), float(shannon), {"units": "nats"}),
        "squared_loss_mutual_information": float(squared),
        "p_value": p_value,
        "feature_information": ("feature", by_column),
        "n_rows": data.n_rows,
    }
    stamp = paired_stamp(estimator, seed, notes, [*data.warnings, *cautions])
    attributes = {"task": "information", **stamp}
    result = xr.Dataset(variables, {"feature": list(data.encoding.columns)}, attributes)
    return with_sample_sizes(result, data.sample_sizes)
