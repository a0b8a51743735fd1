"""A fit's Dataset in a few lines of plain words."""

import json

import numpy as np
import xarray as xr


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


def remarks(result: xr.Dataset, most: int = 20) -> list[str]:
    """A result's notes and warnings, a line each."""
    notes = [f"Note: {note}" for note in json.loads(result.attrs["notes"])]
    if len(notes) > most:
        notes[most:] = [f"Note: and {len(notes) - most} more notes, which the result holds"]
    return notes + [f"Warning: {warning}" for warning in json.loads(result.attrs["warnings"])]


def summarize(result: xr.Dataset) -> str:
    config = json.loads(result.attrs["config"])
    divergence = config["divergence"].pop("name")
    if "alpha" in config["divergence"]:
        divergence += f", alpha {config['divergence']['alpha']:g}"
    n_numerator, n_denominator = result["n_rows"].values
    rows = {
        "data": f"{n_numerator} and {n_denominator} rows, {result.sizes['feature']} column(s)",
        "divergence": f"{float(result['divergence']):.4g} +/- {float(result['divergence_se']):.2g}"
        f" ({divergence}; held out, a lower bound)",
        "subspace": f"{int(result['n_components'])} dimension(s), candidate "
        f"{result.attrs['winner']!r} of {result.sizes['candidate']}",
    }
    if finds_difference(result):
        used = leading(result["feature_importance"], least=0.01)
        alone = leading(result["marginal_difference"])
        rows["ratio relies on"] = ", ".join(f"{name} ({share:.0%})" for name, share in used)
        rows["differ most alone"] = ", ".join(f"{name} ({gap:.2f})" for name, gap in alone)
    table = [f"  {label:<18} {text}" for label, text in rows.items() if text]
    return "\n".join([verdict(result), *table, *remarks(result)])
