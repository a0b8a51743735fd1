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

    Returns:
        An `OutlierModel`, with `score(rows)`, `p_value(scores)`, `threshold(rate)` and
        `save(path)`. Its `result` is that of `outlier_scores`.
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
        A Dataset with these variables.

        - `score(row)`: About 0 for clean rows, and by default 0 ± 1, under the candidates' index.
        - `p_value(row)`: The share of reference rows that score as high. It is approximate, and is
          not adjusted for the number of candidates.
        - `threshold`: The score that 1% of reference rows exceed.
        - `log_ratio(row)`: The method's log p_reference / p_candidates, from fits that did not see
          the row; 0 if no ratio was fitted.
        - `feature_importance(feature)`: Each column's share of how the top rows differ from their
          nearest reference rows.
        - `n_rows(sample)`: The sizes of the two tables.

    Notes:
        The default score is how isolated a row is, plus a term from the ratio, which finds outliers
        that come as a group and needs 20 rows in each table. A method without a one-class model
        gives minus the log of its ratio alone, to a broad background if there are under 20
        candidates.

        A row that the ratio was fitted on has its held-out ratio, so what a model remembers of a
        row counts for nothing. The threshold and the p-values come from the reference's held-out
        scores. A ratio alone finds outliers that come as a group, and may miss a lone one: where it
        finds no difference between the tables, every row scores 0 and none is flagged.

        A row with a level or a gap that the reference never had is an outlier, unless over 5% of
        the reference rows have a level that no other has.

        Up to five reference rows with a value over 30 deviations from the rest, and over the root
        of the number of rows, are set aside, with a note. In a column of one or two values, any
        other value lies that root away. A column of over 64 levels counts by each level's rarity in
        the reference. With few rows for the columns, the threshold comes from ten folds; and a rate
        below 1/n extends the scores' tail as an exponential one.

        Distances are measured to at most 4096 random reference rows, so the time is linear in the
        rows scored. A kind of row that is rarer than about 1 in 1000 therefore looks unusual
        however large the reference is.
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
