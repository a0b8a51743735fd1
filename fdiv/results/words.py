"""The verdict on a result, and the phrases that summaries, notebooks and reports share."""

import json

import numpy as np
import xarray as xr

BALANCED = 0.1  # the customary limit on a standardised gap in means
LEVEL = 0.05  # the conventional chance of a false alarm, at which every verdict is given


def finds_difference(result: xr.Dataset) -> bool:
    """Whether held-out rows show a difference: by the divergence, or by how the ratio ranks them.

    The second catches samples so far apart that the divergence's standard error is huge.
    """
    n, m = np.minimum(result["n_rows"].values, json.loads(result.attrs["config"])["max_rows"])
    chance_se = np.sqrt((n + m + 1.0) / (12.0 * n * m))
    return bool(
        result["divergence"] > 2 * result["divergence_se"] or result["auc"] > 0.5 + 4 * chance_se
    )


def verdict(result: xr.Dataset) -> str:
    if finds_difference(result):
        return "The samples differ."
    if result["divergence"] < 0:
        return (
            "No clear difference. A negative estimate means that the fitted ratio did worse on "
            "held-out rows than a constant would."
        )
    return "No difference found." if result["n_components"] == 0 else "No clear difference."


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
