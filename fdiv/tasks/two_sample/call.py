"""A permutation test of whether two samples come from one distribution."""

from collections.abc import Sequence

import attrs
import numpy as np
import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray
from fdiv.findings.verdict import reach_verdict
from fdiv.fitting.capabilities import check_capabilities
from fdiv.fitting.importance import marginal_differences
from fdiv.fitting.verdict import PERMUTATIONS, RATIO_UNITS, Verdict
from fdiv.inference.permutation import refitted_test
from fdiv.parallel import threads
from fdiv.registry.config import component
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.rows.lazy import open_table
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
    encoders: Encoders = None,
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Test whether two samples come from the same distribution.

    Args:
        a: Rows by features, in any form that `fdiv.fit` takes.
        b: The same, with the same columns.
        method: Its models decide. Those of `auto` include moments, single columns and kernels.
        permutations: The smallest possible p-value is 1 / (1 + permutations).
        seed, columns, ignore, encoders, groups, time, sample_weight, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with `p_value`, `statistic`, and the columns behind the difference in
        `feature_importance(feature)` and `feature_p_value(feature)`.
    """
    estimator, seed = Estimator.from_config(method), whole_number("seed", seed)
    permutations = whole_number("permutations", permutations, 19, MAX_PERMUTATIONS)
    with threads(jobs(estimator, n_jobs)):
        options = RowOptions(groups, time, sample_weight, encoders)
        tables = {name: open_table(x, name).keeping_spellings() for name, x in (("a", a), ("b", b))}
        pair = TwoTables.open(estimator, seed, tables, columns, ignore, options)
        sampling = pair.dependence.pair
        check_capabilities(estimator, sampling, sampling.is_weighted)
        verdict = reach_verdict(
            estimator, pair.counted, sampling, seed, pair.encoding, permutations, every=pair.every
        )
        importance, column_p_values = verdict.importance(), _column_p_values(verdict, permutations)
    parts, fit, notes = verdict.part_p_values, verdict.half.fit if verdict.half else None, []
    warn_of(fit.warnings if fit else {})
    if fit is None:
        notes.append(
            f"no ratio is fitted, since that takes {RATIO_UNITS} {pair.dependence.units} a sample"
        )
    # The few rows that fill no batch are not worth a note.
    used = verdict.refitted.rows_used if verdict.refitted else ()
    if any(n < 0.99 * size for n, size in zip(used, pair.sizes, strict=False)):
        which = "of the" if sampling.is_grouped else "random"
        notes.append("the permutations used {} and {} {} rows".format(*used, which))
    inputs = pair.inputs(estimator.max_rows)
    thinning = np.random.default_rng([seed, 10]).spawn(3)[2]
    marginal = marginal_differences(inputs.pilot, inputs.dependence.pair, thinning)
    variables = {
        "p_value": verdict.p_value,
        "differ": verdict.differ,
        "statistic": verdict.statistics[0],
        "null_statistic": ("permutation", verdict.statistics[1:]),
        "part_p_value": ("part", list(parts.values())),
        "feature_importance": ("feature", importance),
        "feature_p_value": ("feature", column_p_values),
        "marginal_difference": ("feature", pair.encoding.largest(marginal)),
        **divergence_of(fit),
    }
    return pair.dataset("test", variables, {"part": list(parts)}, fit, notes)


def _column_p_values(verdict: Verdict, permutations: int) -> FloatArray:
    """Where no model of the method looks at single columns, they cannot overrule its verdict."""
    if (own := verdict.column_p_values) is not None:
        return own
    rows, rng = (verdict.samples, verdict.sampling), np.random.default_rng([verdict.seed, 16])
    models = [component("model", "features:columns")]
    refitted = refitted_test(models, *rows, permutations, rng, every=verdict.every)
    own = attrs.evolve(verdict, refitted=refitted).column_p_values
    return np.maximum(
        np.ones(len(verdict.encoding.columns)) if own is None else own, verdict.p_value
    )
