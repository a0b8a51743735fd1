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
        A Dataset with these variables.

        - `mutual_information`: Shannon's, in nats: the KL divergence of p(x, y) from p(x) p(y).
        - `squared_loss_mutual_information`: Their Pearson divergence, the SMI.
        - `p_value`: Of a permutation test of independence; at least 1 / (`permutations` + 1).
        - `feature_information(feature)`: The SMI between y and each column of x on its own.
        - `n_rows`: The number of pairs.

    Notes:
        x is any table that `fdiv.fit` takes, with text and missing cells. x and y are paired by
        position, and the same labels in another order are refused. Results do not depend on their
        units.

        Rows whose y is missing are left out, with a warning that counts them.

        The estimate is what the best model captures, so it runs low where dependence is intricate
        for the number of rows, and where the density has hard edges. A dependence too weak to fit
        gives exactly 0: use `p_value` to ask whether there is any. If a continuous y is an exact
        function of x, the information is infinite, and the result is finite: about 12 nats a column
        for a linear function, and less for a curved one.

        The SMI of a strong dependence rests on rare pairs, and runs low. By Jensen's inequality it
        is at least (exp(`mutual_information`) - 1) / 2, and a lower estimate is raised to that. If
        it was more than a tenth lower, an `FdivWarning` and the attribute `warnings` give both
        figures: the value is then only a lower limit. `feature_information` is not raised.

        The default method chooses columns on 3,000 rows, fits on `max_rows`, and tests on 2,000 to
        20,000. The notes say when it used a subsample. A rare class gets more of its rows added to
        one, and the ratio is corrected for that.

        Any method but `lsmi` is judged on held-out rows, and one that compares with shuffled pairs
        gets heavy-tailed columns as their normal scores, unless `scale` is false:

        - Both kinds of information are lower bounds, from three fits that each leave out a third.
        - The test fits it to half the rows or units, and permutes the pairs of the other half. So
          it is exact however much the model overfits, but it needs about twice the rows, and 7
          groups. Of few units it tests up to 8. Where a series has under 8 blocks of time, half the
          level goes to circular shifts within the blocks, which takes the series as stationary
          there.
        - `feature_information` is the same bound for the ratio averaged over the other columns. A
          column that the model does not use gets nothing, even if it copies one that the model
          does.

        n rows can confirm only about ln(0.4 n) nats in this way. Past that, the result is the
        method's mean log ratio on held-out rows, which is no bound, and `notes` says so.
        `"telescoping"` is made for such large ratios, and `"neural"` falls short of them. Both do
        worse than the default on curved and heavy-tailed distributions, and `"telescoping"` is very
        slow on labels.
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
