"""Mutual information: how far the joint law of x and y is from the product of its marginals."""

import numbers
from collections.abc import Sequence
from typing import Any

import xarray as xr

from fdiv._errors import ConfigError
from fdiv._estimator import Estimator, Method, check_seed
from fdiv._registry import task_engine
from fdiv._results import stamp
from fdiv.parallel import threads
from fdiv.tasks._joint_ratio import information_by_method, ratio_method
from fdiv.tasks._paired_rows import open_paired

__all__ = ["mutual_information"]

_MAX_PERMUTATIONS = 100_000


def mutual_information(
    x: object,
    y: object,
    *,
    method: Method = "lsmi",
    categorical: bool | None = None,
    permutations: int = 499,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    seed: int = 0,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Estimate how much x says about y, and test whether they are independent.

    Args:
        x: Rows by features, in any form that `fdiv.fit` takes.
        y: One value, or one row of values, for each row of x.
        method: "lsmi", or any method of `fdiv.fit`, which then compares the observed pairs with
            shuffled ones. The test and the feature scores are the same for every method.
        categorical: Whether y holds class labels. By default text does, and so does a single
            column of at most 20 different whole numbers.
        permutations: The number of shuffles in the test; 0 skips it, and `p_value` is NaN.
        columns: Use only these columns of x, even ones that would be left out.
        ignore: Leave these columns of x out.
        seed: The same seed gives the same result.
        n_jobs: The number of threads; by default, every core.

    Returns:
        `mutual_information` in nats, `squared_loss_mutual_information`, `p_value`, `n_rows`, and
        `feature_information(feature)`, the squared-loss information of each column on its own.
    """
    estimator, seed = ratio_method(method, "lsmi"), check_seed(seed)
    whole = isinstance(permutations, numbers.Integral) and not isinstance(permutations, bool)
    if not (whole and 0 <= permutations <= _MAX_PERMUTATIONS):
        raise ConfigError(
            f"permutations must be a whole number from 0 to {_MAX_PERMUTATIONS}, "
            f"not {permutations!r}"
        )
    data = open_paired(x, y, categorical, columns, ignore)
    n, rows = len(data.y), (data.x, data.y, data.target.labels)
    with threads(estimator.n_jobs if estimator and n_jobs is None else n_jobs):
        if estimator is None:
            shannon, squared, fitted = task_engine("information")(*rows, data.sources, seed)
        else:
            shannon, squared, fitted = information_by_method(data, estimator, seed)
        by_column = task_engine("column-information")(*rows, data.sources, seed)
        p_value, tested = float("nan"), n
        if permutations:
            p_value, tested = task_engine("independence-test")(*rows, int(permutations), seed)
    notes = list(data.notes)
    if fitted < n:
        notes.append(f"the ratio was fitted on {fitted} random rows")
    if tested < n:
        notes.append(f"the test used {tested} random rows")
    variables: dict[str, Any] = {
        "mutual_information": ((), float(shannon), {"units": "nats"}),
        "squared_loss_mutual_information": float(squared),
        "p_value": p_value,
        "feature_information": ("feature", by_column),
        "n_rows": n,
    }
    attributes = {
        "task": "information",
        **stamp(estimator or Estimator(), seed, notes, data.warnings),
    }
    if estimator is None:
        attributes |= {"method": "lsmi", "config": "{}", "plugins": "{}"}
    return xr.Dataset(variables, {"feature": list(data.encoding.columns)}, attributes)
