"""What changed between two samples, and for whom."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.findings.discovery import MAX_FINDINGS
from fdiv.findings.finding import to_json
from fdiv.findings.verdict import explanation_of, reach_verdict
from fdiv.fitting.capabilities import check_capabilities
from fdiv.fitting.verdict import Verdict
from fdiv.parallel import threads
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import finding_variables
from fdiv.rows.lazy import open_table
from fdiv.rows.sources import ArraySource
from fdiv.support.errors import OverlapWarning, warn_of
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.two_tables import TwoTables

_CUT_SHORT = (
    f"the search stops at {MAX_FINDINGS} changes, so there may be more; leave these columns out "
    "with --ignore (ignore=) to see them"
)


def explain(
    a: object,
    b: object,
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
    """Say in a few sentences how `a` differs from `b`, and in which rows.

    Args:
        a: The rows to explain, such as the new ones, in any form that `fdiv.fit` takes.
        b: The rows to compare them with, with the same columns.
        method: Decides whether the samples differ, as in `two_sample_test`, and guides the search.
        seed, columns, ignore, encoders, groups, time, sample_weight, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset over `finding`, the main story first, and empty unless the test rejects. It has
        `text`, `member(finding, row)` for the rows of `a`, `n_members(finding, sample)` and
        `p_value`.
    """
    estimator = Estimator.from_config(method)
    with threads(jobs(estimator, n_jobs)):
        tables = {name: open_table(x, name).keeping_spellings() for name, x in (("a", a), ("b", b))}
        options = RowOptions(groups, time, sample_weight, encoders)
        pair = TwoTables.open(estimator, seed, tables, columns, ignore, options)
        sampling = pair.dependence.pair
        check_capabilities(estimator, sampling, sampling.is_weighted)
        given = pair.counted, sampling, pair.seed, pair.encoding
        verdict = reach_verdict(estimator, *given, every=pair.every)
        found, log_ratio = explanation_of(verdict), _log_ratio(pair, verdict)
    fit = verdict.half.fit if verdict.half else None
    # Samples that barely overlap trouble a ratio's size, and are what findings are for.
    warned = fit.warnings if fit else {}
    cautions = {text: kind for text, kind in warned.items() if kind is not OverlapWarning}
    warn_of(cautions)
    members = found.members
    if not pair.every:
        members = np.zeros((len(found.findings), len(pair.values[0])), bool)
        members[:, pair.declared[0].counted[verdict.places]] = found.members
    variables = {
        **finding_variables(found.findings),
        "member": (("finding", "row"), pair.by_row(0, members)),
        "log_ratio": ("row", pair.by_row(0, log_ratio)),
        "novel_share": found.novel_share,
        "feature_importance": ("feature", found.importance),
    }
    coordinates = {"finding": np.arange(len(members))} | pair.row_coordinate(0)
    notes = [_CUT_SHORT] * (len(members) >= MAX_FINDINGS)
    fit = attrs.evolve(fit, warnings=cautions) if fit else None
    result = pair.dataset("explain", variables, coordinates, fit, notes)
    return result.assign_attrs(findings=to_json(found.findings))


def _log_ratio(pair: TwoTables, verdict: Verdict) -> Any:
    """Of every row of the first table, by fits that did not see it."""
    half, every = verdict.guide, verdict.every
    if every:
        function = half.log_ratio_at(every, 0) if half else verdict.row_scores_at(every, 0)
        own = every.sources[0].map_spans(function, np.empty(0))
    else:
        own = half.halves.log_ratio(half.fit, 0, half.samples[0]) if half else verdict.row_scores(0)
    found, counted = np.zeros(len(pair.values[0])), pair.declared[0].counted[verdict.places]
    if every and len(counted) == len(found):
        return own
    if half and len(counted) < len(found):
        rows = ArraySource(half.encoding.coded(pair.values[0]))
        found = rows.apply(half.fit.predictor.plain_log_ratio)
    found[counted] = own
    return found
