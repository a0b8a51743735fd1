"""A permutation test of whether two samples come from one law.

It has two halves. Cheap statistics use all the rows, and are refitted in every permutation. The
method's ratio is too dear for that, so it is fitted on half the rows and tested on the others.
Each half has a fixed share of the level, so the p-value is valid however the two are related.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.special import expit

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray, Sampling
from fdiv.fitting.diagnostics import marginal_differences
from fdiv.fitting.permutation import Permutations, refitted_test, score_test
from fdiv.fitting.pipeline import Outcome
from fdiv.parallel import threads
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import column_measures
from fdiv.rows.sources import ArraySource
from fdiv.support.limits import MAX_PERMUTATIONS, MIN_ROWS, whole_number
from fdiv.tasks.two_tables import TwoTables, divergence_of

_RATIO_SHARE = 0.1  # of the level; small, since the ratio is tested on only half the rows


def two_sample_test(
    a: object,
    b: object,
    method: Method = "auto",
    *,
    permutations: int = 999,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Test whether two samples of independent rows come from the same distribution.

    Args:
        a: Rows by features, in any form that `fdiv.fit` takes.
        b: The same, with the same columns.
        method: Fits the ratio that is tested beside the built-in statistics.
        permutations: The smallest possible p-value is 1 / (1 + permutations).
        seed, columns, ignore, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with `p_value`, `statistic`, and the columns behind the difference in
        `feature_importance(feature)` and `feature_p_value(feature)`.
    """
    estimator, seed = Estimator.from_config(method), whole_number("seed", seed)
    permutations = whole_number("permutations", permutations, 19, MAX_PERMUTATIONS)
    refitting, splitting, thinning = np.random.default_rng([seed, 10]).spawn(3)
    with threads(jobs(estimator, n_jobs)):
        pair = TwoTables.open(estimator, seed, {"a": a, "b": b}, columns, ignore)
        outcome = refitted_test(pair.values, permutations, refitting)
        p_value, parts, fit, notes = outcome.p_value, dict(outcome.part_p_values), None, []
        if min(map(len, pair.values)) >= 2 * MIN_ROWS:
            draws = round((1 + permutations) / _RATIO_SHARE) - 1
            fit, parts["ratio"] = _ratio_test(pair, draws, splitting)
            p_value = min(p_value / (1 - _RATIO_SHARE), parts["ratio"] / _RATIO_SHARE, 1.0)
        else:
            parts["ratio"] = np.nan
            notes.append(f"no ratio is fitted, since that takes {2 * MIN_ROWS} rows a sample")
    if outcome.rows_used != tuple(map(len, pair.values)):
        notes.append("the permutations used {} and {} random rows".format(*outcome.rows_used))
    marginal = marginal_differences(pair.inputs(estimator.max_rows).pilot, thinning)
    variables = {
        "p_value": p_value,
        "statistic": outcome.combined[0],
        "null_statistic": ("permutation", outcome.combined[1:]),
        "part_p_value": ("part", list(parts.values())),
        "feature_importance": ("feature", _importance(pair, outcome, parts, fit)),
        "feature_p_value": ("feature", 1 / pair.encoding.largest(1 / outcome.feature_p_values)),
        "marginal_difference": ("feature", pair.encoding.largest(marginal)),
        **divergence_of(fit),
    }
    return pair.dataset("test", variables, {"part": list(parts)}, fit, notes)


def _ratio_test(pair: TwoTables, draws: int, rng: np.random.Generator) -> tuple[Outcome, float]:
    """Fit on half of each sample, or `max_rows` if that is fewer, and test on all the rest."""
    seen = [
        np.sort(Sampling(len(rows)).divide(min(len(rows) // 2, pair.recipe.max_rows), rng)[0])
        for rows in pair.values
    ]
    sides = list(zip(pair.values, seen, strict=True))
    fit = pair.fit(*(rows[chosen] for rows, chosen in sides))
    # The chance that a row is a's: bounded, and the best score against a small difference.
    odds = np.log(len(pair.values[0]) / len(pair.values[1]))
    first, second = (
        expit(odds + np.delete(ArraySource(rows).apply(fit.predictor.plain_log_ratio), chosen))
        for rows, chosen in sides
    )
    return fit, score_test(first, second, draws, rng)


def _importance(
    pair: TwoTables, outcome: Permutations, parts: dict[str, float], fit: Outcome | None
) -> FloatArray:
    """The columns' shares, averaged over the parts of the test in proportion to their 1/p."""
    loadings = dict(outcome.loadings)
    if fit is not None:
        loadings["ratio"] = column_measures(fit)[0]
    floor = 1 / len(outcome.combined)
    total = sum(
        values / (values.sum() or 1.0) / max(parts[part], floor)
        for part, values in loadings.items()
    )
    return pair.encoding.shares(np.asarray(total))
