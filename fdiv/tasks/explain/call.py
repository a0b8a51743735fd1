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
        A Dataset with these variables. `finding` is empty unless the test rejects. Shifts of all
        the rows come first, but a finding whose rows moved further goes before a lesser shift.

        - `text(finding)`: The sentence. Figures for `a` come first, "against" those for `b`.
        - `kind(finding)`, `column(finding)`: What changed, and in which column, if in one.
        - `member(finding, row)`: The rows of `a` that it concerns. The command's `--out` writes
          them as `finding_1` and so on.
        - `n_members(finding, sample)`: Their number, and that of such rows in `b`.
        - `p_value(finding)`: From rows that did not suggest it, adjusted for the number of findings
          tried; or the test's, if only that shows it.
        - `severity(finding)`: How far the rows moved, in standard deviations, times the root of
          their share.
        - `novel_share`: The share of `a` that is at least ten times rarer in `b`, leaving out rows
          that a plain shift explains. It errs low.
        - `log_ratio(row)`, `feature_importance(feature)`: From the ratio that was fitted on half
          the rows. A row of that half is scored by folds that left it out.
        - attribute `findings`: JSON, with each finding's conditions.

    Notes:
        Half of the rows fit the ratio, which picks the 24 columns to search. Shifts of all the rows
        are taken out first. The search then tries each column, alone and against its prediction
        from the others, in subgroups of up to two conditions. It takes out each change that it
        finds, so a column that only follows another gets no finding. The other half of the rows
        confirms each by permutations, at an adjusted 5%, and the words come from all the rows.

        The test uses all the rows, so it can reject where no candidate is confirmed. Each column
        that differs alone is then described as a whole. If there is none, the one finding is a
        `combination`, whose members are the rows that add most to the test's strongest part.

        A finding has one of these kinds:

        - `units`: The column is many times larger or smaller, or has its sign reversed.
        - `shift`, `spread`: It is higher or lower, perhaps given the other columns; or it is spread
          more or less widely.
        - `values`, `shares`: It has a value, a range or a level far more often; or somewhat more or
          less often.
        - `gaps`: It is missing more or less often.
        - `new level`, `lost level`: It has a label that the other sample lacks, or the reverse.
        - `spelling`: It has the same labels in another case, or with other accents or spacing.
        - `swap`: Two of its labels are exchanged.
        - `relation`: It no longer goes with another column as it did.
        - `new topic`, `lost topic`: One sample has such texts at least six times as often.
        - `grown topic`, `shrunk topic`: Both have such texts, or such vectors of 64 numbers or
          more, in different shares.
        - `new rows`, `lost rows`: One sample has a kind of row, or a cluster of vectors, that the
          other lacks.
        - `combination`: The rows differ in a way that no simple sentence accounts for.

        These limits apply:

        - With groups, subgroups are searched only if there are 10 groups. With weights, shares and
          medians are weighted, and counts of rows are not.
        - A shift's figures leave out stray values and any subgroup that has a finding of its own.
        - With under 40 blocks of time, a finding must also hold between blocks, by Welch's test. A
          shift's p-value is then one-sided and not adjusted for the number of columns, and
          `novel_share` counts only clusters.
        - The scan for topics and clusters reads up to 100,000 rows a sample, or 10,000 without
          text.
        - The order of the rows changes nothing unless it is their time. That holds up to 200,000
          rows and 20 million cells a sample, in memory and without free text.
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
