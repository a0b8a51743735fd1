"""`fdiv.outlier_scores` and `fdiv.outlier_model`."""

from collections.abc import Sequence

import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.parallel import threads
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.rows.lazy import open_table
from fdiv.rows.opening import counted_rows
from fdiv.support.errors import InputError
from fdiv.support.limits import MIN_ROWS
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.outliers.model import OutlierModel
from fdiv.tasks.outliers.novelty import hidden_levels
from fdiv.tasks.two_tables import TwoTables


def outlier_model(
    reference: object,
    candidates: object = None,
    method: Method = "auto",
    *,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> OutlierModel:
    """What `outlier_scores` fits, kept so that `.score(rows)` can score fresh rows.

    Without candidates, a method's one-class model scores rows alone. Any other method fits the
    ratio of the reference to a broad background.
    """
    estimator = Estimator.from_config(method)
    given = {"reference": reference} | ({} if candidates is None else {"candidates": candidates})
    n_jobs, options = jobs(estimator, n_jobs), RowOptions(groups, time, sample_weight, encoders)
    with threads(n_jobs):
        tables = {name: open_table(table, name) for name, table in given.items()}
        pair = TwoTables.open(
            estimator, seed, tables, columns, ignore, options, min_rows=1, n_checked=1
        )
        if len(pair.counted[0]) < MIN_ROWS:
            raise InputError(
                f"reference has {len(pair.counted[0])} row(s), and the minimum is {MIN_ROWS}; "
                "give it more rows"
            )
        pairs = zip(pair.tables, pair.declared, strict=True)
        hidden = hidden_levels(pair.encoding, [counted_rows(*each)[0] for each in pairs])
        return OutlierModel.learn(pair, hidden, n_jobs)


def outlier_scores(
    reference: object,
    candidates: object,
    method: Method = "auto",
    *,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Score each candidate against a reference that holds no outliers.

    Args:
        reference: Clean rows, in any form that `fdiv.fit` takes.
        candidates: The rows to rank, with the same columns.
        method: Fits the ratio of the reference to the candidates, which decides the scores. If it
            has a `OneClassModel`, as the default does, that model's score is added.
        seed, columns, ignore, encoders, groups, time, sample_weight, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with `score(row)`, which is higher for a more unusual row, and `p_value(row)`.
    """
    if candidates is None:
        raise InputError("candidates is None; to score rows later, use fdiv.outlier_model")
    return outlier_model(
        reference,
        candidates,
        method,
        seed=seed,
        columns=columns,
        ignore=ignore,
        encoders=encoders,
        groups=groups,
        time=time,
        sample_weight=sample_weight,
        n_jobs=n_jobs,
    ).result
