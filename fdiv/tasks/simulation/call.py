"""Likelihood-free inference: simulated pairs against shuffled ones give p(x | θ) / p(x)."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from fdiv._estimator import Method
from fdiv.parallel import threads
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import with_sample_sizes
from fdiv.support.errors import FdivWarning, InputError, warn_of
from fdiv.support.limits import MAX_PARAMETERS, whole_number
from fdiv.support.wording import quoted
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.joint_ratio import JointRatio, check_pairs, paired_method, paired_stamp
from fdiv.tasks.paired_rows import PairedTables, open_paired
from fdiv.tasks.simulation.calibration import check_coverage
from fdiv.tasks.simulation.ratio import LikelihoodRatio
from fdiv.tasks.simulation.reach import Reach


def _check_parameters(tables: PairedTables) -> None:
    names = tables.target.encoding.columns
    if len(names) > MAX_PARAMETERS:
        raise InputError(
            f"parameters has {len(names)} columns, and the limit is {MAX_PARAMETERS}; give only "
            "those of interest, and the ratio averages over the others"
        )
    for name, column in zip(names, tables.rows.y.T, strict=True):
        if column.min() == column.max():
            raise InputError(
                f"parameters column {quoted(name)} is constant, so the simulations say nothing "
                "about it; draw it from a prior, or leave it out"
            )
    if not np.ptp(tables.rows.x, axis=0).any():
        raise InputError("data is constant, so it says nothing about the parameters")


def likelihood_ratio(
    parameters: object,
    data: object,
    *,
    method: Method = "mixtures",
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    seed: int = 0,
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> LikelihoodRatio:
    """Learn from simulations how likely any data are under any parameters.

    Args:
        parameters: Numbers drawn from a prior, a row for each simulation.
        data: What each simulation gave, in any form that `fdiv.fit` takes.
        method: Any method of `fdiv.fit`, which estimates the paired ratio of the simulations.
        groups, time, sample_weight: As in `fdiv.fit`: a column of data, or one array.
        columns, ignore, encoders, seed, n_jobs: As in `fdiv.fit`, for the columns of data.

    Returns:
        A `LikelihoodRatio`, whose `result` has these variables.

        - `coverage(level)`, `coverage_se(level)`: How often the posterior's region of each level
          held the true parameters, in held-out simulations.
        - `information`: What the data tell of the parameters, in nats: a lower bound, of at most
          7.6.

    Notes:
        The parameters are up to 30 columns of numbers, and it needs 50 simulations. The data may
        have text and gaps.

        - The ratio's errors add up over observations, while the posterior narrows. `coverage` is
          checked for one. Past a few dozen, simulate whole data sets and give their summaries.
        - Coverage is an average over the prior, and a posterior as wide as the prior passes too.
          Read it with `information`.
        - `log_ratio` may be off by an amount that depends on the data alone, which no posterior
          feels.
        - All simulations come from the prior. Sequential methods, which aim theirs at one
          observation, can be better for that one.
    """
    estimator, seed = paired_method(method), whole_number("seed", seed)
    n_jobs, options = jobs(estimator, n_jobs), RowOptions(groups, time, sample_weight, encoders)
    min_rows = 50  # the fewest that leave ten for validation
    given = data, parameters, False, options, seed, columns, ignore, min_rows
    tables = open_paired(*given, names=("data", "parameters"), winsorize=False)
    _check_parameters(tables)
    pairs = tables.rows._replace(x=np.asarray(tables.rows.x, float))
    check_pairs(estimator, pairs)
    train, validation = split = pairs.validation_split(seed)
    with threads(n_jobs):
        ratio = JointRatio.learn(estimator, pairs, tables.target.class_counts, seed, split)
        checked, cautions = check_coverage(ratio, pairs.take(validation), pairs.y[train], seed)
    notes = [*tables.notes, *ratio.rows_notes(len(train))]
    warn_of(dict.fromkeys(cautions, FdivWarning))
    stamp = paired_stamp(estimator, seed, notes, [*tables.warnings, *cautions])
    result: xr.Dataset = checked.assign(n_rows=tables.n_rows)
    result = with_sample_sizes(
        result.assign_attrs(task="simulations", **stamp), tables.sample_sizes
    )
    encodings = tables.target.encoding, tables.encoding
    return LikelihoodRatio(*encodings, ratio, Reach.learn(pairs, seed), result, n_jobs)
