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
        A Dataset with these variables.

        - `p_value`, `differ`: For the whole test, and whether it is 0.05 or less.
        - `statistic`, `null_statistic(permutation)`: As observed and in each permutation: the
          refitted parts combined, roughly −log p, or without them the gap in the ratio's scores.
        - `part_p_value(part)`: Each part alone, not adjusted: a hint of the kind of difference.
        - `feature_importance(feature)`: Each column's share of the difference. Read it only if the
          test rejects.
        - `feature_p_value(feature)`: Each column alone, adjusted for the number of columns. It
          cannot see a change in how columns relate. Unless the method has the model `columns`, it
          is at least `p_value`.
        - `marginal_difference(feature)`: The Kolmogorov–Smirnov distance, as an effect size.
        - `divergence`, `divergence_se`, `divergence_is_bound`: The method's held-out estimate on
          half the rows; NaN if no ratio was fitted.
        - `n_rows(sample)`: The sizes of the two samples.

    Notes:
        `method` decides. A `FeatureModel`, whether it is the `model` or one of the `test_models`,
        is refitted on all the rows in every permutation. Any other model is fitted on half the rows
        and tested on the rest. Both ways are exact. `auto` has these parts in `part_p_value`:

        - `means`: A shift in any direction.
        - `covariances`: A change of spread or correlation, in a few directions or many; by third
          moments, a correlation that changes from place to place.
        - `columns`: A change in the location, spread or shape of one column.
        - `kernel`: Any other difference: kernels of two widths, a scan of 100 small balls, and
          grids of 3 to 8 cells a side on each pair of columns.
        - `scan`: A small cluster, or a topic of a text, that one sample has too much of. Without
          text it is NaN if another part rejects.
        - `subgroups`: The best candidate of `explain`'s search, such as a relation that broke in
          one region. It is NaN if another part rejects, since the search is then spared.
        - `ratio`: Whatever the method's other models find.

        Past 1000 independent rows in all, each sample is cut into random batches of one size, and
        batches are permuted. The test stays exact, and its time is linear in the rows. Rows that
        fill no batch are left out, as is the excess of a far larger sample; if that is over 1%, a
        note gives the counts.

        The parts divide the level by Bonferroni's inequality. In `auto` the refitted parts have
        most of it, and each of the `extra_models` is also tested alone. Holding rows out takes 10
        rows or groups a sample. With fewer, a method that has no refitted part is fitted to 50
        random halves of the pooled rows, in the part `random_fits`. With under 20 blocks of time,
        the part `quick_columns` tests the columns that allow shorter blocks. Where groups differ in
        size or weight between the samples, the test also changes the signs of their totals, and
        gives the larger p-value.

        On large data the refitted parts read all the rows once, and take several times as long with
        `sample_weight`. The other parts read a subsample of 200,000 rows a sample, or 4 million
        cells, and never under three times `max_rows` rows. The ratio scores all the rows if the
        method has no refitted part, or names the model in `extra_models`. Beside a sample of under
        2500 rows, the other's subsample is enough. A table in memory with free text is not
        subsampled.

        The test has these limits:

        - Grids need at most 17 columns with more than two values, and those with 4 cells or more at
          most 12. In a wider table, a fine pattern in one pair of columns is left to the ratio.
        - The refitted parts learn their features from 2000 rows. A level or a gap that none of
          those has is left to the other parts, which can miss one in under 1 row of 2000.
        - Covariances use the first 100 principal axes. Third moments use the first 12, if those
          hold about three fifths of the variance.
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
