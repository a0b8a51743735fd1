"""The Datasets of the weights, the outlier scores and the test, in a few lines of plain words."""

import numpy as np
import xarray as xr

from fdiv._summary import leading, remarks

_LEVEL = 0.05


def _text(headline: str, rows: dict[str, str], result: xr.Dataset) -> str:
    sizes = zip(result["n_rows"].values, result["sample"].values, strict=True)
    data = ", ".join(f"{n} rows in {name}" for n, name in sizes)
    rows = {"data": f"{data}, {result.sizes['feature']} column(s)", **rows}
    table = [f"  {label:<18} {text}" for label, text in rows.items() if text]
    return "\n".join([headline, *table, *remarks(result)])


def _shares(result: xr.Dataset) -> str:
    shares = leading(result["feature_importance"], least=0.01)
    return ", ".join(f"{name} ({share:.0%})" for name, share in shares)


def weights_summary(result: xr.Dataset) -> str:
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
    return _text(f"The {len(weight)} weighted rows are worth {size:.0f} equal ones.", rows, result)


def outliers_summary(result: xr.Dataset) -> str:
    score, threshold = result["score"], float(result["threshold"])
    if score.size == 0:
        return _text(f"1% of clean rows score above {threshold:.3g}.", {}, result)
    top = leading(score, 10, least=-np.inf)
    rows = {
        "most unusual rows": ", ".join(f"{label} ({value:.3g})" for label, value in top),
        "they stand out in": _shares(result),
    }
    headline = (
        f"{int((score > threshold).sum())} of {score.size} candidates score above {threshold:.3g}; "
        f"if all were clean, about {round(score.size / 100)} would."
    )
    return _text(headline, rows, result)


def test_summary(result: xr.Dataset) -> str:
    p_value, parts = float(result["p_value"]), result["part_p_value"].to_series().dropna()
    rows = {
        "p-value": f"{p_value:.3g} ({result.sizes['permutation']} permutations)",
        "each part alone": ", ".join(f"{part} {p:.2g}" for part, p in parts.items()),
    }
    if p_value > _LEVEL:
        return _text("No difference is shown at the 5% level.", rows, result)
    alone = result["feature_p_value"] <= _LEVEL
    gaps = leading(result["marginal_difference"].where(alone, 0.0))
    rows["behind it"] = _shares(result)
    rows["differ alone"] = ", ".join(f"{name} (distance {gap:.2f})" for name, gap in gaps)
    return _text("The samples differ at the 5% level.", rows, result)
