"""`estimate`: an outcome's mean on a target, and its change split into mix and rate."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray, PairSampling, Scores
from fdiv.findings.finding import Subgroup
from fdiv.parallel import threads
from fdiv.reading.frames import Table, as_table
from fdiv.reading.names import match
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import row_coordinate
from fdiv.support.errors import ConfigError, FdivWarning, InputError, warn_of
from fdiv.support.wording import Note, Topic, brief, counted, quoted
from fdiv.tables.alignment import as_names
from fdiv.tables.declarations import RowOptions
from fdiv.tables.totals import Totals
from fdiv.tasks.estimate import metrics
from fdiv.tasks.estimate.calibrated import calibrated_mean, without_outcome
from fdiv.tasks.estimate.document import Rounding
from fdiv.tasks.estimate.intervals import outcome_range
from fdiv.tasks.estimate.leaks import Leaks
from fdiv.tasks.estimate.outcomes import Outcomes, numbers, of_respondents, refuse_separation
from fdiv.tasks.estimate.robust import DoublyRobust, Fit
from fdiv.tasks.estimate.subgroups import rate_findings
from fdiv.tasks.two_tables import TwoTables
from fdiv.tasks.weights.calibration import effective_size
from fdiv.tasks.weights.cells import refuse_cells
from fdiv.tasks.weights.raking import Raking

_ONLY_FEATURES = (
    "this assumes that the outcome depends on the features as it does in the source; a change in "
    "that is invisible without the target's outcomes"
)
_COMMON_CAUSES = "a rate is an effect only if the columns hold all the common causes"


def _with_ends(name: str, intervals: Any, *dimension: str) -> dict[str, Any]:
    """The variables of a value and its interval, or of one for each place in a `dimension`."""
    each = np.reshape(intervals, (-1, 3)).T if dimension else intervals
    return {
        name + end: (dimension, own) for end, own in zip(("", "_low", "_high"), each, strict=True)
    }


def _split(mean: FloatArray, before: float, after: float | None) -> dict[str, Any]:
    """Both ends of the change are known, so the mix and the rate have the error of the `mean`."""
    found = {"source_mean": before} | _with_ends("mean", mean) | _with_ends("mix", mean - before)
    if after is None:
        return found
    return found | {"target_mean": after} | _with_ends("rate", after - mean[[0, 2, 1]])


def _findings(robust: DoublyRobust, fit: Fit, outcomes: Sequence[FloatArray]) -> dict[str, Any]:
    pair, (source, target) = robust.pair, robust.sampling
    values = np.vstack([pair.encoding.decode(own) for own in pair.counted[::-1]])
    residuals = np.append(outcomes[1] / fit.size - fit.expected, fit.residuals)
    rules = dict(zip(pair.encoding.columns, pair.encoding.rules, strict=True))
    # Without noise, the regression's own small errors would be significant.
    least = 0.02 * float(np.std(np.concatenate(outcomes) / fit.size))
    found, rest = rate_findings(
        pair.encoding.rules, values, residuals, PairSampling(target, source), least, pair.seed
    )
    reach = float(np.ptp(outcome_range(*outcomes))) / fit.size
    rates = fit.size * np.array([own.rate.interval(-reach, reach) for own in found]).reshape(-1, 3)
    shares = np.array([target.mean(own.members.astype(float)) for own in found])

    def place(where: Subgroup) -> str:
        return " and ".join(f"{c.column} is {c.predicate(rules[c.column])}" for c in where)

    texts, members = [], np.zeros((len(found), len(pair.values[1])), bool)
    for k, (own, (rate, low, high)) in enumerate(zip(found, rates, strict=True)):
        members[k, pair.declared[1].counted] = own.members
        shown = Rounding(high - low)
        apart = "".join(f", except where {place(other)}" for other in own.apart)
        texts.append(
            f"Where {place(own.where)}{apart}, the outcome is {shown(abs(rate))} "
            f"{'higher' if rate > 0 else 'lower'} ({shown(low, '+')} to {shown(high, '+')}): "
            f"{counted(int(own.members.sum()), 'row')}"
        )
    order = np.argsort(-np.abs(shares * rates[:, 0]), kind="stable")
    return {
        "text": ("finding", np.array(texts, str)[order]),
        "p_value": ("finding", np.array([own.p_value for own in found], float)[order]),
        "finding_share": ("finding", shares[order]),
        **_with_ends("finding_rate", rates[order], "finding"),
        **_with_ends("other_rate", fit.size * rest.interval(-reach, reach)),
        "member": (("finding", "row"), members[order]),
    }


def _scores(prediction: object, tables: Sequence[Table], labels: FloatArray) -> list[FloatArray]:
    if not isinstance(prediction, str):
        raise ConfigError(f"prediction must name a column of both tables, not {brief(prediction)}")
    scores = [numbers("prediction", prediction, table)[0] for table in tables]
    least, most = min(map(np.min, scores)), max(map(np.max, scores))
    if np.isin(labels, (0, 1)).all() and (least < 0 or most > 1):
        raise InputError(
            f"the outcome is 0 or 1, so column {quoted(prediction)} must hold predicted labels or "
            f"probabilities, but it runs from {least:g} to {most:g}; convert the scores"
        )
    return scores


def _metrics(
    robust: DoublyRobust, fit: Fit, y: FloatArray, scores: Scores
) -> Mapping[str, metrics.Metric]:
    if np.isin(y, (0, 1)).all():
        return metrics.of_classifier(robust, fit, y, scores)
    return metrics.of_regressor(robust, y - scores[0])


def _of_rows(
    pair: TwoTables, every: list[FloatArray], scores: list[FloatArray], leaks: Leaks
) -> xr.Dataset:
    refuse_separation(pair)
    warn_of({note: FdivWarning for note in leaks.notes if note.topic is Topic.DOUBT})
    outcomes, scores = (
        [own[rows.counted] for own, rows in zip(each, pair.declared, strict=False)]
        for each in (every, scores)
    )
    robust = DoublyRobust(pair, outcomes[0])
    if not np.ptp(outcomes[0]):
        robust.doubt(
            "every source row has the same outcome, so they cannot show how it would change"
        )
    fit = robust.fitted
    before, *after = (
        float(own.mean(y)) for own, y in zip(pair.dependence.pair, outcomes, strict=False)
    )
    mean = robust.mean(fit, observed=outcomes[1] if after else None).interval(
        *outcome_range(*outcomes)
    )
    variables: dict[str, Any] = _split(mean, before, next(iter(after), None)) | {
        "contribution": ("feature", robust.contributions(fit, mean[0] - before)),
        "uncovered_share": robust.uncovered,
        "effective_sample_size": robust.weighted.effective_rows(),
        "expected": ("row", robust.every_expected(fit)),
        "text": ("finding", np.array([], str)),
    }
    variables |= _findings(robust, fit, outcomes) if after else {}
    coordinates = {"finding": np.arange(len(variables["text"][1]))}
    coordinates |= row_coordinate(pair.samples[1].index)
    notes = [_COMMON_CAUSES] * bool(after) + [_ONLY_FEATURES] * bool(scores or not after)
    if scores:
        found = _metrics(robust, fit, outcomes[0], Scores(*scores))
        variables |= _with_ends("metric", [own.interval for own in found.values()], "name")
        variables["source_metric"] = "name", [own.source for own in found.values()]
        coordinates["name"] = np.array(list(found))
    return robust.pair.dataset(
        "estimate", variables, coordinates, robust.ratio, [*leaks.notes, *notes, *robust.doubts]
    )


def _of_totals(raking: Raking, alone: TwoTables, y: FloatArray, after: float | None) -> xr.Dataset:
    """`alone` has the source, in the totals' columns."""
    unanswered = []
    if n_blank := int(np.isnan(y).sum()):
        message = (
            f"the outcome is missing in {counted(n_blank, 'row')}, so the others stand for the "
            "target; if a blank means 0, fill it in"
        )
        warn_of({message: FdivWarning})
        unanswered.append(Note(message, Topic.DOUBT))
    alone = alone.with_time_of(y := y[raking.declared.counted])
    units = alone.dependence.sampling[0]
    if after is not None and np.isin(y, (0, 1)).all() and not 0 <= after <= 1:
        raise InputError(f"the outcome is 0 or 1, so its total must be a share, not {after:g}")
    found, parts = calibrated_mean(raking, y, units)
    mean = found.interval(*outcome_range(y))
    variables = _split(mean, float(units.mean(y)), after) | {
        "contribution": ("feature", parts),
        "effective_sample_size": effective_size(raking.weights),
        "weight": ("row", raking.weights),
        "text": ("finding", np.array([], str)),
    }
    coordinates = {"feature": raking.margins.columns, **row_coordinate(raking.table.index)}
    doubts = (Note(text, Topic.DOUBT) for text in json.loads(str(raking.attributes["warnings"])))
    note = "this corrects only for the totals' columns, and for no interaction among them"
    notes = [
        note,
        *raking.margins.notes(raking.base),
        *[_COMMON_CAUSES] * (after is not None),
        *doubts,
        *unanswered,
    ]
    return alone.dataset("estimate", variables, coordinates, None, notes)


def estimate(
    source: object,
    target: object,
    outcome: object,
    method: Method = "auto",
    *,
    prediction: str | None = None,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Estimate an outcome's mean on `target`, and say why it differs from that of `source`.

    Args:
        source: Rows with their outcomes, such as last month's or the controls, in any form that
            `fdiv.fit` takes.
        target: The rows that matter, with the same columns, or their `Totals`.
        outcome: A column of `source`, which the target may have too; an array; or a pair of arrays,
            for the source and the target.
        method: Fits the ratio of the target to the source.
        prediction: A column of both tables with a model's predictions, whose metrics on the target
            are wanted. For an outcome of 0 or 1 it holds probabilities or labels.
        seed, columns, ignore, encoders, groups, time, sample_weight, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with these variables. 95% intervals are in `NAME_low` and `NAME_high`.

        - `source_mean`: The outcome's mean in the source.
        - `mean`: Its mean on the target's rows, had they followed the source. The target's outcomes
          play no part in it.
        - `mix`: `mean` less `source_mean`.
        - `contribution(feature)`: Each column's part of the mix, by Shapley values that are scaled
          to add up to it. A column must both move and matter.
        - `expected(row)`: The regression's prediction for each target row, which `--out` writes.
        - `uncovered_share`: The share of the target with a level, a gap or a range that the source
          lacks, or with a ratio above practically all of the source's.
        - `effective_sample_size`: That of the weighted source.
        - `metric(name)`, `source_metric(name)`: With `prediction`, its `accuracy`, `precision`,
          `recall`, `f1` and `auc` for an outcome of 0 or 1, and otherwise its `mae` and `rmse`.
        - `weight(row)`: With `Totals`, the source's weights.

        Where the target has outcomes, it also has these.

        - `target_mean`, `rate`: Their mean, and that less `mean`.
        - `text(finding)`: Up to three subgroups whose rate stands out, the largest part first.
        - `finding_rate(finding)`, `finding_share(finding)`, `member(finding, row)`: Each one's
          rate, its share of the target, and its rows. A weak finding's rate is somewhat overstated.
        - `p_value(finding)`: From rows that did not suggest it.
        - `other_rate`: The rate of the rows that are in no subgroup.

    Notes:
        The estimate is doubly robust: it is right if either a regression of the outcome, or the
        ratio that `method` fits, is right. The intervals are for these target rows, with the noise
        of their own outcomes, and stay inside the range of the outcomes. The observed change is
        known, so the mix and the rate have the same error as `mean`.

        - No outcome may be missing, unless all the target's are. With `Totals`, a row without one
          is left out, with a warning, and the others are raked.
        - If both tables have an outcome of two values, a column whose levels, gaps or zeros account
          for over 99% of its variance is left out. Over 80% gives a warning, as does a column in
          which any other outcome is linear.
        - A subgroup has up to three conditions, and its rate must differ both from zero and from
          that of the other rows. So a rate that all rows share has no subgroup.
        - Free text counts only as far as its encoding holds its meaning, and no subgroup is made of
          words.
        - The metrics do not use the target's labels. A probability of ½ or more predicts 1. The
          prediction is a feature, so it takes a part of the mix from the columns that it sums up.
        - With `Totals`, `mean` is that of the raked source, and there are no subgroups or metrics.
          A total for the outcome itself is the `target_mean`, and no constraint.
    """
    estimator = Estimator.from_config(method)
    options = RowOptions(groups, time, sample_weight, encoders)
    tables = {"source": as_table(source, "source")}
    if not isinstance(target, Totals):
        tables["target"] = as_table(target, "target")
    views = list(tables.values())
    outcomes = Outcomes.read("outcome", outcome, views, with_gaps=isinstance(target, Totals))
    ignore = outcomes.ignoring("outcome", columns, ignore)
    with threads(jobs(estimator, n_jobs)):
        if isinstance(target, Totals):
            if prediction is not None:
                raise ConfigError(
                    "totals have no predictions, so give the target's rows for metrics"
                )
            totals, after = without_outcome(target, outcomes.columns)
            options, ignore = of_respondents(views[0], outcomes.values[0], options, ignore)
            raking = Raking.of(views[0], totals, method, seed, columns, ignore, options)
            alone = TwoTables.open(estimator, seed, tables, raking.margins.columns, (), options)
            result = _of_totals(raking, alone, outcomes.values[0], after)
        else:
            scores = [] if prediction is None else _scores(prediction, views, outcomes.values[0])
            if prediction is not None and match([prediction], ignore)[0] is not None:
                raise ConfigError(
                    f"column {quoted(prediction)} holds the prediction, so it cannot also be "
                    "ignored or be the outcome"
                )
            if (
                prediction
                and columns is not None
                and match([prediction], as_names(columns))[0] is None
            ):
                columns = [*as_names(columns), prediction]
            refuse_cells(views[0], views[1], sample_weight is not None)
            pair = TwoTables.open(estimator, seed, tables, columns, ignore, options)
            chosen = [] if columns is None else as_names(columns)
            chosen += [prediction] if prediction else []
            leaks = Leaks.of(pair, outcomes.values, chosen)
            if leaks.copies:
                ignore = [*ignore, *leaks.copies]
                pair = TwoTables.open(estimator, seed, tables, columns, ignore, options)
            result = _of_rows(pair, outcomes.values, scores, leaks)
    return result.assign_attrs(outcome=next(iter(outcomes.columns), ""))
