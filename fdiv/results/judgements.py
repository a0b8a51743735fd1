"""What a result's numbers amount to: whether the samples differ, and in which columns."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from fdiv.findings.finding import Finding, Mask
from fdiv.fitting.importance import marginal_rows

BALANCED = 0.1  # the customary limit on a standardised gap in means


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


def pilot_tested(result: xr.Dataset) -> int | None:
    """How many rows a sample a fit's verdict and findings rest on, unless that is all of them."""
    most = int(json.loads(result.attrs["config"])["max_rows"])
    is_all = "task" in result.attrs or result.attrs.get("tested_rows") == "all"
    return None if is_all or result["n_rows"].max() <= most else most


def is_too_weak(result: xr.Dataset) -> bool:
    """Whether a fit's samples differ, but its ratio is no better than the constant."""
    return differs(result) and not (result["divergence"] > 0 or is_modelled(result))


def is_bound(estimates: Mapping[str, float]) -> bool:
    """Whether the true divergence may lie far above the held-out one, beyond its standard error.

    It falls short by the ratio's error. So it is an estimate only if the ratio is well above noise,
    does as well on new rows as on its own, and is calibrated, which makes the uncapped one agree.
    """
    value, error = estimates["divergence"], estimates["divergence_se"]
    return not (
        value > 3 * error
        and estimates["divergence_a"] - value < error
        and abs(estimates["divergence_uncapped"] - value) < error
        and estimates["auc"] < 0.85  # past it, much of a divergence lies where there are no rows
    )


def is_capped(result: xr.Dataset) -> bool:
    """Whether the divergence may be far larger than so few rows can show."""
    if "divergence_ceiling" not in result:
        return False
    most = max(float(result["divergence"]), float(result["divergence_uncapped"]))
    # From about 0.7 of the ceiling, the limits on the ratio take a tenth or more off KL.
    return bool(most >= 0.7 * result["divergence_ceiling"] and result["divergence"] > 0)


def differ_alone(result: xr.Dataset) -> Mask:
    """The columns whose own distributions differ by more than chance, by Smirnov's bound."""
    features = result.sizes.get("encoded", result.sizes["feature"])
    most = min(marginal_rows(features), json.loads(result.attrs["config"])["max_rows"])
    sizes = np.minimum(result.get("effective_rows", result["n_rows"]).values, most)
    level = 0.02  # the chance that any column is listed for its noise alone
    noise = np.sqrt(np.log(2 * result.sizes["feature"] / level) / 2 * np.sum(1 / sizes))
    return np.asarray(result["marginal_difference"].values > noise)


def beyond_noise(result: xr.Dataset, findings: Sequence[Finding]) -> Mask:
    """The columns that differ alone, are in a finding, or matter to what no finding explains."""
    found = np.isin(result["feature"].values, [name for own in findings for name in own.columns])
    if not findings or not all(own.column for own in findings):
        importance = result["feature_importance"].values
        found |= importance > 0.1 * importance.max()  # a column of pure noise gets less
    return found | differ_alone(result)


def leading(values: xr.DataArray, count: int = 5, *, least: float = 0.0) -> list[tuple[str, float]]:
    """The labels and values of the largest entries above `least`, largest first."""
    labels, numbers = values.coords.get("index", values[values.dims[0]]).values, values.values
    order = np.argsort(-numbers, kind="stable")[:count]
    return [(str(labels[k]), float(numbers[k])) for k in order if numbers[k] > least]
