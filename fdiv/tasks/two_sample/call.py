"""A permutation test of whether two samples come from one distribution."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray
from fdiv.fitting.capabilities import check_capabilities
from fdiv.fitting.importance import column_measures, marginal_differences
from fdiv.fitting.verdict import LEVEL, PERMUTATIONS, RATIO_UNITS, Verdict, reach_verdict
from fdiv.parallel import threads
from fdiv.reading.frames import as_table
from fdiv.registry.recipe import jobs
from fdiv.support.errors import warn_of
from fdiv.support.limits import MAX_PERMUTATIONS, whole_number
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.two_tables import TwoTables, divergence_of


def two_sample_test(
    a: object,
    b: object,
    method: Method = "auto",
    *,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Test whether two samples come from the same distribution.

    Args:
        a: Rows by features, in any form that `fdiv.fit` takes.
        b: The same, with the same columns.
        method: Fits the ratio that is tested beside the built-in statistics.
        permutations: The smallest possible p-value is 1 / (1 + permutations).
        seed, columns, ignore, groups, time, sample_weight, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with `p_value`, `statistic`, and the columns behind the difference in
        `feature_importance(feature)` and `feature_p_value(feature)`.
    """
    estimator, seed = Estimator.from_config(method), whole_number("seed", seed)
    permutations = whole_number("permutations", permutations, 19, MAX_PERMUTATIONS)
    with threads(jobs(estimator, n_jobs)):
        options = RowOptions(groups, time, sample_weight)
        tables = {name: as_table(x, name).keeping_spellings() for name, x in (("a", a), ("b", b))}
        pair = TwoTables.open(estimator, seed, tables, columns, ignore, options)
        sampling = pair.dependence.pair
        check_capabilities(estimator, sampling, sampling.is_weighted)
        verdict = reach_verdict(
            estimator, pair.counted, sampling, seed, pair.encoding, permutations
        )
    parts, outcome, fit, notes = verdict.parts, verdict.refitted, verdict.fit, []
    warn_of(fit.warnings if fit else {})
    if fit is None:
        notes.append(
            f"no ratio is fitted, since that takes {RATIO_UNITS} {pair.dependence.units} a sample"
        )
    # The few rows that fill no batch are not worth a note.
    if any(n < 0.99 * len(own) for n, own in zip(outcome.rows_used, pair.counted, strict=True)):
        which = "of the" if sampling.is_grouped else "random"
        notes.append("the permutations used {} and {} {} rows".format(*outcome.rows_used, which))
    inputs = pair.inputs(estimator.max_rows)
    thinning = np.random.default_rng([seed, 10]).spawn(3)[2]
    marginal = marginal_differences(inputs.pilot, inputs.dependence.pair, thinning)
    variables = {
        "p_value": verdict.p_value,
        "differ": verdict.p_value <= LEVEL,
        "statistic": outcome.combined[0],
        "null_statistic": ("permutation", outcome.combined[1:]),
        "part_p_value": ("part", list(parts.values())),
        "feature_importance": ("feature", _importance(pair, verdict)),
        "feature_p_value": ("feature", 1 / pair.encoding.largest(1 / outcome.feature_p_values)),
        "marginal_difference": ("feature", pair.encoding.largest(marginal)),
        **divergence_of(fit),
    }
    return pair.dataset("test", variables, {"part": list(parts)}, fit, notes)


def _importance(pair: TwoTables, verdict: Verdict) -> FloatArray:
    """The columns' shares, averaged over the test's statistics in proportion to their 1/p."""
    importance = verdict.refitted.importance
    if verdict.tested is not None:
        own = column_measures(verdict.tested)[0]
        p_value = max(verdict.parts["ratio"], 1 / len(verdict.refitted.combined))
        importance = importance + own / (own.sum() or 1.0) / p_value
    return pair.encoding.shares(importance)
