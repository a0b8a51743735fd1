"""Weights that make training rows stand for a target sample: the ratio p_target / p_train."""

from collections.abc import Sequence

import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.parallel import threads
from fdiv.reading.frames import as_table
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.rows.lazy import LazyTable, open_table
from fdiv.tables.declarations import RowOptions
from fdiv.tables.totals import Totals
from fdiv.tasks.two_tables import TwoTables
from fdiv.tasks.weights.cells import refuse_cells
from fdiv.tasks.weights.raking import Raking
from fdiv.tasks.weights.shift import Shift, Softening, with_alpha


def importance_weights(
    train: object,
    target: object,
    method: Method = "auto",
    *,
    alpha: float | None = None,
    tau: float = 1.0,
    calibrate: bool = True,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Weight the rows of `train` so that they resemble `target`.

    Args:
        train: The rows to weight, in any form that `fdiv.fit` takes.
        target: Rows from the population that matters, with the same columns, or its `Totals`.
        method: Fits the ratio r of the target to the training rows.
        alpha: In [0, 1), for the relative weights r / (α r + 1 - α). The default is the
            method's own, which is 0, the plain ratio, unless its divergence is relative.
        tau: In [0, 1], the power that flattens the weights. 0 makes them equal.
        calibrate: Adjust the ratio until every column is balanced.
        seed, columns, ignore, encoders, groups, time, sample_weight, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with these variables.

        - `weight(row)`: With mean 1, under the index of `train`. It includes any sampling weight.
        - `effective_sample_size`: (Σw)² / Σw², the number of equal rows that would be as precise.
        - `balance_before(feature)`, `balance_after(feature)`: The training mean less the target's,
          in standard deviations of both samples together. A column of labels shows its worst level.
        - `feature_importance(feature)`, `divergence`, `divergence_se`, `divergence_is_bound`: From
          the fit of the ratio.
        - `alpha`, `tau`, `calibrated`, `n_rows(sample)`: What was applied, and to how many rows.

    Notes:
        The weight is (r / (α r + 1 − α))^τ, scaled to mean 1. A relative method such as `rulsif` is
        fitted at this α. Yamada's slides on transfer learning write 1 − α for it.

        Each row's ratio comes from fits that did not see it. Calibration caps the n weights at √n
        times their mean, and then makes the least change that balances every column and level
        (entropy balancing). It comes before α and τ, so those still give up balance.

        - Means that clearly shifted are matched closely. The others keep a gap within their
          sampling error, since closing it would fit noise, but never over 0.1.
        - Under 2000 effective rows, the ratio is flattened for as long as that adds rows and its
          own score stays balanced.
        - Calibration is skipped if the method sees no difference and no gap is over 0.1. A constant
          ratio from a method without `test_models` is never calibrated.
        - If it would leave under ten effective rows, it goes part of the way, and a note says so.

        With `Totals`, no ratio is fitted. So `method`, `columns` and `calibrate=False` are refused,
        and the result has no divergence. `alpha` and `tau` soften the weights, which then miss the
        totals.
    """
    options = RowOptions(groups, time, sample_weight, encoders)
    softening = Softening(alpha=alpha, tau=tau, calibrate=calibrate)
    if not isinstance(target, Totals):
        train, target = open_table(train, "train"), open_table(target, "target")
    return softened_weights(
        train, target, method, softening, seed, columns, ignore, options, n_jobs
    )


def softened_weights(
    train: object,
    target: object,
    method: Method,
    softening: Softening,
    seed: int,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
    options: RowOptions,
    n_jobs: int | None,
) -> xr.Dataset:
    if isinstance(target, Totals):
        raking = Raking.of(as_table(train, "train"), target, method, seed, columns, ignore, options)
        return raking.result(softening)
    estimator = with_alpha(Estimator.from_config(method), softening.alpha)
    given = {"train": train, "target": target}
    tables = {k: x if isinstance(x, LazyTable) else as_table(x, k) for k, x in given.items()}
    first, second = (x.head(20_000) if isinstance(x, LazyTable) else x for x in tables.values())
    refuse_cells(first, second, options.sample_weight is not None)
    with threads(jobs(estimator, n_jobs)):
        pair = TwoTables.open(estimator, seed, tables, columns, ignore, options)
        shift = Shift(pair.with_codes(), calibrated=softening.calibrate)
        return shift.result(softening.alpha, softening.tau, shrink=softening.shrink)
