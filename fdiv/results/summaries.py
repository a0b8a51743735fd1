"""Any result in a few lines of plain words."""

import json
from collections.abc import Callable, Sequence

import attrs
import numpy as np
import xarray as xr

from fdiv.findings.finding import Finding, Mask
from fdiv.fitting.verdict import LEVEL
from fdiv.results.alarms import alarm_headline, episodes, period_labels
from fdiv.results.words import (
    beyond_noise,
    change_labels,
    changed_channels,
    counted_rows,
    differ_alone,
    difference_found,
    differs,
    divergence_name,
    doubt,
    finding_lines,
    findings_in,
    grounds,
    is_capped,
    leading,
    loss_drivers,
    loss_verdict,
    partners,
    strongest_changes,
    verdict,
)
from fdiv.support.wording import counted, listed, number, percent

_MOST_NOTES = 20  # with the lines above them, they fill one screen
_MOST_EPISODES = 8  # the latest, which fill a screen with their findings
_MOST_RANKED = 5  # the report ranks more
_MOST_CHANGES = 50  # more are better read from a file


@attrs.frozen
class Summary:
    """A headline, the lines below it, and the result whose notes and warnings follow them."""

    headline: str
    lines: list[str]
    result: xr.Dataset

    def text(self, *, with_warnings: bool = True) -> str:
        notes, warnings = (json.loads(self.result.attrs[key]) for key in ("notes", "warnings"))
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [
                f"and {len(notes) - _MOST_NOTES} more notes, which the result holds"
            ]
        remarks = [f"Note: {note}" for note in notes]
        remarks += [f"Warning: {warning}" for warning in warnings if with_warnings]
        return "\n".join([self.headline, *self.lines, *remarks])


def _table(rows: dict[str, str]) -> list[str]:
    return [f"  {label:<18} {text}" for label, text in rows.items() if text]


def _basis(result: xr.Dataset) -> dict[str, str]:
    return {"rests on": grounds(result), "caution": doubt(result)}


def _of_pair(headline: str, rows: dict[str, str], result: xr.Dataset) -> Summary:
    sizes = zip(result["n_rows"].values, result["sample"].values, strict=True)
    data = ", ".join(f"{n} rows in {name}" for n, name in sizes)
    return Summary(
        headline,
        _table({"data": f"{data}, {result.sizes['feature']} column(s)"} | _basis(result) | rows),
        result,
    )


def fit_facts(
    result: xr.Dataset,
    findings: Sequence[Finding],
    count: Callable[[int, str], str] = "{} {}(s)".format,
    within: str = "+/-",
) -> dict[str, str]:
    """What every view of a fit states. `count` words a number of things."""
    first, second = result["n_rows"].values
    value = f"{float(result['divergence']):.4g} {within} {float(result['divergence_se']):.2g}"
    caveat = "held out, a lower bound"
    if is_capped(result):
        value = f"at least {float(result['divergence']):.4g}"
        caveat = f"these rows can show {float(result['divergence_ceiling']):.4g} at most, and "
        caveat += f"without that cap the estimate is {float(result['divergence_uncapped']):.3g}"
    facts = {
        "findings count": counted_rows(result) * bool(findings),
        "data": f"{first} and {second} rows, {count(result.sizes['feature'], 'column')}",
        **_basis(result),
        "p-value": f"{float(result['p_value']):.3g}" if "p_value" in result else "",
        "divergence": f"{value} ({divergence_name(result)}; {caveat})",
        "subspace": f"{count(int(result['n_components']), 'dimension')}, "
        f"candidate {result.attrs['winner']!r} of {result.sizes['candidate']}",
        "blended with": ", ".join(f"{name} ({weight:.2f})" for name, weight in partners(result)),
    }
    return {name: text for name, text in facts.items() if text}


def _numbered(findings: Sequence[Finding]) -> list[str]:
    return [f"  {k}. {line}" for k, line in enumerate(finding_lines(findings), 1)]


def _fit(result: xr.Dataset, findings: Sequence[Finding]) -> Summary:
    rows = fit_facts(result, findings)
    if differs(result):
        alone = leading(result["marginal_difference"] * differ_alone(result))
        rows["ratio relies on"] = _shares(result, beyond_noise(result, findings))
        rows["differ most alone"] = ", ".join(f"{name} ({gap:.2f})" for name, gap in alone)
    return Summary(verdict(result), [*_numbered(findings), *_table(rows)], result)


def _shares(result: xr.Dataset, chosen: Mask | bool = True) -> str:
    shares = leading(result["feature_importance"] * chosen, least=0.01)
    return ", ".join(f"{name} ({share:.0%})" for name, share in shares)


def _explain(result: xr.Dataset) -> Summary:
    findings, share = findings_in(result), float(result["novel_share"])
    headline = f"{counted(len(findings), 'finding')}." if findings else "No finding."
    summary = _of_pair(headline, {"new in kind": f"{percent(share)} of a" * (share > 0)}, result)
    return attrs.evolve(summary, lines=[*_numbered(findings), *summary.lines])


def _monitor(result: xr.Dataset) -> Summary:
    runs, labels, lines = episodes(result), period_labels(result), []
    for run in runs[-_MOST_EPISODES:]:
        lines += [f"  {run.title}", *(f"    {text}" for text in run.findings)]
    rows = {
        "earlier": f"{counted(len(runs) - _MOST_EPISODES, 'run')} of alarms"
        * (len(runs) > _MOST_EPISODES),
        "stream": f"{counted(len(labels), 'period')} from {labels[0]}, "
        f"{int(result['alarm'].sum())} with an alarm",
        "latest": f"{labels[-1]}, {counted(int(result['n_rows'][-1]), 'row')}",
        "reference": f"{int(result['n_reference_periods'])} periods, "
        f"{result.sizes['feature']} column(s)",
    }
    return Summary(f"{alarm_headline(result)}.", [*lines, *_table(rows)], result)


def _loss(result: xr.Dataset) -> Summary:
    drivers = (f"{name} ({size})" for name, size in loss_drivers(result))
    rows = {
        "driven by": ", ".join(drivers),
        "not covered": f"{percent(float(result['uncovered_share']))} of the target",
    }
    return _of_pair(f"{loss_verdict(result)}.", rows, result)


def _weights(result: xr.Dataset) -> Summary:
    weight = result["weight"].values
    before, after = abs(result["balance_before"]), abs(result["balance_after"])
    kind = f"alpha {float(result['alpha']):g}, tau {float(result['tau']):g}"
    gaps = (f"{name} ({gap:.2f} to {after.sel(feature=name):.2f})" for name, gap in leading(before))
    rows = {
        "weights": f"{weight.min():.3g} to {weight.max():.3g}, mean 1 ({kind}"
        + (", calibrated)" if result["calibrated"] else ")"),
        "largest mean gap": f"{before.max():.2f} before, {after.max():.2f} after "
        "(standard deviations)",
        "by column": ", ".join(gaps),
    }
    size = float(result["effective_sample_size"])
    return _of_pair(
        f"The {len(weight)} weighted rows are worth {size:.0f} equal ones.", rows, result
    )


def _outliers(result: xr.Dataset) -> Summary:
    score, threshold = result["score"], float(result["threshold"])
    if score.size == 0:
        return _of_pair(f"1% of clean rows score above {threshold:.3g}.", {}, result)
    top = leading(score, 10, least=-np.inf)
    rows = {
        "most unusual rows": ", ".join(f"{label} ({value:.3g})" for label, value in top),
        "they stand out in": _shares(result),
    }
    headline = (
        f"{int((score > threshold).sum())} of {score.size} candidates score above {threshold:.3g}; "
        f"if all were clean, about {round(score.size / 100)} would."
    )
    return _of_pair(headline, rows, result)


def _test(result: xr.Dataset) -> Summary:
    p_value, parts = float(result["p_value"]), result["part_p_value"].to_series().dropna()
    rows = {
        "p-value": f"{p_value:.3g} ({result.sizes['permutation']} permutations)",
        "each part alone": ", ".join(f"{part} {p:.2g}" for part, p in parts.items()),
    }
    if not differs(result):
        return _of_pair("No difference is shown at the 5% level.", rows, result)
    alone = result["feature_p_value"] <= LEVEL
    gaps = leading(result["marginal_difference"].where(alone, 0.0))
    rows["behind it"] = _shares(result)
    rows["differ alone"] = ", ".join(f"{name} (distance {gap:.2f})" for name, gap in gaps)
    return _of_pair(difference_found(result, " at the 5% level") + ".", rows, result)


def _changes(result: xr.Dataset) -> Summary:
    changes = result["change_point"].values.tolist()
    lines = ["New segments start at these rows, counted from 0:"] if changes else []
    for row, label in zip(changes[:_MOST_CHANGES], change_labels(result), strict=False):
        lines.append(f"  {row:>7}" + ("" if label in (row, None) else f"  {label}"))
    if len(changes) > _MOST_CHANGES:
        lines.append(f"  and {len(changes) - _MOST_CHANGES} more; --json and --out give them all")
    ranked = strongest_changes(result)[:_MOST_RANKED] if "strength" in result else []
    lines += ["The strongest first:"] * (len(ranked) > 1)
    for k in ranked:
        kind, strength = result["kind"].values[k], number(result["strength"].values[k], 2)
        where = listed(changed_channels(result, k), 3)
        lines.append(f"  row {changes[k]}: {kind} in {where} (strength {strength})")
    found = counted(len(changes), "change point") if changes else "No change point"
    channels = listed(result["feature"].values.tolist(), 6)
    return Summary(f"{found} in {result.sizes['time']} rows of {channels}.", lines, result)


def summarize(result: xr.Dataset, findings: Sequence[Finding] = ()) -> Summary:
    """Of a task, or of a fit with its `findings`."""
    tasks = {"weights": _weights, "outliers": _outliers, "test": _test, "changes": _changes}
    tasks |= {"explain": _explain, "monitor": _monitor, "loss": _loss}
    task = result.attrs.get("task", "")
    return tasks[task](result) if task in tasks else _fit(result, findings)
