"""The verdict on a result, and the phrases that summaries, notebooks and reports share."""

import json
from bisect import bisect
from collections.abc import Sequence

import numpy as np
import xarray as xr

from fdiv.findings.finding import Finding, Mask, from_json
from fdiv.fitting.importance import marginal_rows
from fdiv.support.wording import digits_to_show, number

BALANCED = 0.1  # the customary limit on a standardised gap in means
SIZES = ("slight", "moderate", "strong", "very strong")
_SEVERITIES = (0.3, 0.6, 2.0)  # between them: deviations, if every row moved
_AUCS = (0.6, 0.75, 0.95)  # the same by how well rows are told apart
_NOISE_LEVEL = 0.02  # the chance that any column is listed for its noise alone
_LEAST_IMPORTANCE = 0.1  # of the largest; a fit gives less to columns that are all noise
_FAIR = 0.25  # of the leading channel's share in a change
_NEAR_CEILING = 0.7  # of it; from about there, the limits on the ratio take a tenth or more off KL


def is_modelled(result: xr.Dataset) -> bool:
    """Whether the fitted ratio shows a difference on held-out rows, by its divergence or ranks.

    The second catches samples so far apart that the divergence's standard error is huge.
    """
    sizes = result.get("effective_rows", result["n_rows"]).values
    n, m = np.minimum(sizes, json.loads(result.attrs["config"])["max_rows"])
    chance_se = np.sqrt((n + m + 1.0) / (12.0 * n * m))
    return bool(
        result["divergence"] > 2 * result["divergence_se"] or result["auc"] > 0.5 + 4 * chance_se
    )


def differs(result: xr.Dataset) -> bool:
    """The verdict of a fit or a test. A fit from the first release has no p-value to go by."""
    return bool(result["differ"]) if "differ" in result else is_modelled(result)


def is_too_weak(result: xr.Dataset) -> bool:
    """Whether a fit's samples differ, but its ratio is no better than the constant."""
    return differs(result) and not (result["divergence"] > 0 or is_modelled(result))


def is_capped(result: xr.Dataset) -> bool:
    """Whether the divergence may be far larger than so few rows can show."""
    if "divergence_ceiling" not in result:
        return False
    most = max(float(result["divergence"]), float(result["divergence_uncapped"]))
    return most >= _NEAR_CEILING * float(result["divergence_ceiling"]) and bool(
        result["divergence"] > 0
    )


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


def verdict(result: xr.Dataset) -> str:
    if is_too_weak(result):
        return f"{difference_found(result, ', but the difference is too weak to model')}."
    if differs(result):
        return f"{difference_found(result)}."
    most = json.loads(result.attrs["config"])["max_rows"]
    if result["n_rows"].max() > most:
        return (
            f"No clear difference in {most} random rows a sample; two_sample_test reads them all."
        )
    if result["divergence"] < 0:
        return (
            "No clear difference. A negative estimate means that the fitted ratio did worse on "
            "held-out rows than a constant would."
        )
    return "No difference found." if result["n_components"] == 0 else "No clear difference."


def grounds(result: xr.Dataset) -> str:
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


def size_word(findings: Sequence[Finding], auc: float = 0.5) -> str:
    """How large a difference is: by its most severe finding, or by the AUC if that says more."""
    severity = max((own.severity for own in findings), default=0.0)
    return SIZES[max(bisect(_SEVERITIES, severity), bisect(_AUCS, auc))]


def findings_in(result: xr.Dataset) -> list[Finding]:
    return from_json(result.attrs.get("findings", "[]"))


def finding_lines(findings: Sequence[Finding]) -> list[str]:
    return [f"{own.text} ({size_word([own])}; p = {own.p_value:.2g})" for own in findings]


def counted_rows(result: xr.Dataset) -> str:
    """Which rows a fit's findings count, unless that is all of them."""
    most = json.loads(result.attrs["config"])["max_rows"]
    is_all = "task" in result.attrs or result["n_rows"].max() <= most
    return "" if is_all else f"{most} random rows a sample; explain counts them all"


def differ_alone(result: xr.Dataset) -> Mask:
    """The columns whose own distributions differ by more than chance, by Smirnov's bound."""
    features = result.sizes.get("encoded", result.sizes["feature"])
    most = min(marginal_rows(features), json.loads(result.attrs["config"])["max_rows"])
    sizes = np.minimum(result.get("effective_rows", result["n_rows"]).values, most)
    noise = np.sqrt(np.log(2 * result.sizes["feature"] / _NOISE_LEVEL) / 2 * np.sum(1 / sizes))
    return np.asarray(result["marginal_difference"].values > noise)


def beyond_noise(result: xr.Dataset, findings: Sequence[Finding]) -> Mask:
    """The columns that differ alone, are in a finding, or matter to what no finding explains."""
    found = np.isin(result["feature"].values, [name for own in findings for name in own.columns])
    if not findings or not all(own.column for own in findings):
        importance = result["feature_importance"].values
        found |= importance > _LEAST_IMPORTANCE * importance.max()
    return found | differ_alone(result)


def loss_verdict(result: xr.Dataset) -> str:
    loss, error, before = (float(result[name]) for name in ("loss", "loss_se", "train_loss"))
    digits = digits_to_show(loss, error)
    low, high = (number(loss + sign * 2 * error, digits) for sign in (-1, 1))
    return (
        f"The loss on the target is about {number(loss, digits)} ({low} to {high}), against "
        f"{number(before, digits)} on the training rows"
    )


def loss_drivers(result: xr.Dataset) -> list[tuple[str, str]]:
    """The columns that move the loss by more than its noise, and by how much."""
    parts = result["contribution"]
    least = max(float(result["loss_se"]) / 4, _LEAST_IMPORTANCE * float(abs(parts).max()))
    sizes = ((name, float(parts.sel(feature=name))) for name, _ in leading(abs(parts), least=least))
    return [(name, "+" * (size > 0) + number(size, 2)) for name, size in sizes]


def partners(result: xr.Dataset) -> list[tuple[str, float]]:
    """The other models in a fit's blend, and their weights. They see more than its subspace."""
    config = json.loads(result.attrs["config"])
    others = *config.get("other_models", ()), *config.get("extra_models", ())
    names = {model["name"].rpartition(".")[2] for model in others}
    weights = leading(result["candidate_weight"], result.sizes["candidate"])
    return [each for each in weights if each[0] in names - {result.attrs["winner"]}]


def leading(values: xr.DataArray, count: int = 5, *, least: float = 0.0) -> list[tuple[str, float]]:
    """The labels and values of the largest entries above `least`, largest first."""
    labels, numbers = values[values.dims[0]].values, values.values
    order = np.argsort(-numbers, kind="stable")[:count]
    return [(str(labels[k]), float(numbers[k])) for k in order if numbers[k] > least]


def divergence_name(result: xr.Dataset) -> str:
    """The divergence that a result was configured with, and its settings that are numbers."""
    settings = json.loads(result.attrs["config"])["divergence"]
    numbers = [f"{key} {value:g}" for key, value in settings.items() if type(value) is float]
    return ", ".join([settings["name"], *numbers])


def change_labels(result: xr.Dataset) -> list[object]:
    """The changes' times as finite numbers or text. Dates at midnight have no time of day."""
    times = result.indexes["time"]
    if times.dtype.kind not in "iuf":
        times = times.astype(str)
    changes = times[result["change_point"].values]
    return [None if gap else label for label, gap in zip(changes, changes.isna(), strict=True)]


def strongest_changes(result: xr.Dataset) -> list[int]:
    """Positions along `change`, the strongest first."""
    return [int(k) for k in np.argsort(-result["strength"].values, kind="stable")]


def changed_channels(result: xr.Dataset, change: int) -> list[str]:
    """The channels that hold a fair part of one change, the largest first."""
    shares = result["feature_importance"].values[change]
    order = np.argsort(-shares, kind="stable")
    return [str(result["feature"].values[k]) for k in order if shares[k] >= _FAIR * shares.max()]
