"""The phrases and facts that several documents share."""

import json
from bisect import bisect
from collections.abc import Sequence

import numpy as np
import xarray as xr

from fdiv.documents.values import Fact, Item, Listing, Ranking
from fdiv.findings.finding import Finding, Mask
from fdiv.results.judgements import is_capped, leading, pilot_tested
from fdiv.support.wording import joined

NOT_PROOF = "That does not prove them equal: a small difference may take more rows to show."


def in_words(names: Sequence[str]) -> str:
    """Quoted names as in a sentence: “a”, “b” and “c”."""
    return joined([f"“{name}”" for name in names])


def doubt(result: xr.Dataset) -> str:
    """Why the verdict may be overstated, or nothing."""
    advice = {
        "time": "their order (time)",
        "groups": "a subject's id (groups)",
        "more time": "a drift that outlasts the blocks of time",
    }
    reasons = [advice[key] for key in json.loads(result.attrs.get("doubts", "[]"))]
    return f"the rows look dependent through {' and '.join(reasons)}" if reasons else ""


def difference_found(result: xr.Dataset, how: str = "") -> str:
    """That the samples differ, without a full stop, and with its qualification if it needs one."""
    if doubt(result):
        return "The samples seem to differ, but rows that look dependent may explain it"
    return f"The samples differ{how}"


def size_word(findings: Sequence[Finding], auc: float = 0.5) -> str:
    """How large a difference is: by its most severe finding, or by the AUC if that says more."""
    severity = max((own.severity for own in findings), default=0.0)
    grade = max(bisect((0.3, 0.6, 2.0), severity), bisect((0.6, 0.75, 0.95), auc))
    return ("slight", "moderate", "strong", "very strong")[grade]


def finding_list(findings: Sequence[Finding]) -> Listing:
    items = [Item(f"{own.text} ({size_word([own])}; p = {own.p_value:.2g})") for own in findings]
    return Listing(items, is_numbered=True)


def counted_rows(result: xr.Dataset) -> str:
    """Which rows a fit's findings count, unless that is all of them."""
    most = pilot_tested(result)
    return f"{most} random rows a sample; explain counts them all" if most else ""


def _grounds(result: xr.Dataset) -> str:
    """How many groups or effective rows an answer rests on; nothing if that is simply its rows."""
    if "effective_rows" not in result:
        return ""
    sizes, worth = np.ravel(result["effective_rows"]), ""
    if not np.allclose(sizes, result["n_rows"]):
        worth = " and ".join(f"{size:.0f}" for size in sizes) + " effective rows"
    if (units := result.attrs["sampling_unit"]) == "rows":
        return worth
    counts = " and ".join(map(str, np.ravel(result["n_groups"])))
    return f"{counts} {units}" + (f", worth {worth}" if worth else "")


def data_facts(result: xr.Dataset, rows: str = "") -> list[Fact]:
    """How much data an answer rests on. By default `rows` counts each sample by name."""
    sizes = zip(result["n_rows"].values, result["sample"].values, strict=True)
    rows = rows or ", ".join(f"{n} rows in {name}" for n, name in sizes)
    return [
        Fact("data", f"{rows}, {result.sizes['feature']} column(s)"),
        Fact("rests on", _grounds(result), sentence="This rests on {}."),
        Fact("caution", doubt(result), sentence="Take this with care: {}."),
    ]


def p_value_fact(result: xr.Dataset, remark: str = "") -> Fact:
    value = f"{float(result['p_value']):.3g}" if "p_value" in result else ""
    return Fact("p-value", value, remark, is_key=True, hint="0.05 or less is a difference")


def divergence_fact(result: xr.Dataset) -> Fact:
    settings = json.loads(result.attrs["config"])["divergence"]
    numbers = [f"{key} {value:g}" for key, value in settings.items() if type(value) is float]
    name = ", ".join([settings["name"], *numbers])
    estimate, error = float(result["divergence"]), float(result["divergence_se"])
    value, caveat = f"{estimate:.4g} +/- {error:.2g}", "held out"
    # A fit from an earlier release does not say, and may have no standard error.
    if result.get("divergence_is_bound", True):
        value = f"at least {max(estimate - 2 * error, 0):.3g}"
        caveat = f"the held-out estimate, {estimate:.4g}, may be far too low"
    if is_capped(result):
        caveat += (
            f"; these rows can show {float(result['divergence_ceiling']):.4g} at most, and "
            f"without that cap the estimate is {float(result['divergence_uncapped']):.3g}"
        )
    return Fact("divergence", value, f"{name}; {caveat}", is_key=True, hint="0 for equal samples")


def column_ranking(label: str, sizes: xr.DataArray, form: str, least: float = 0.0) -> Ranking:
    """The columns with the largest `sizes`, which run from 0 to 1 and are shown in this `form`."""
    largest = leading(sizes, 8, least=least)
    entries = [(name, form.format(size)) for name, size in largest]
    return Ranking(label, entries, [size for _, size in largest])


def importance_ranking(label: str, result: xr.Dataset, among: Mask | bool = True) -> Ranking:
    return column_ranking(label, result["feature_importance"] * among, "{:.0%}", least=0.01)
