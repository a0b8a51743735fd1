"""A comparison as a plain-text table: a block for each problem, the best method first."""

import itertools
import json
from collections import Counter
from typing import Any

import numpy as np
import xarray as xr

from fdiv.comparison.ranking import LEVEL

_MEASURES = ("error", "loss", "angle", "n_components", "time")
_TEXTS = ("status", "reason", "warning")


def method_axes(result: xr.Dataset) -> dict[str, list[str]]:
    return {str(axis): result[axis].values.tolist() for axis in result["status"].dims[1:-1]}


def rows_of(result: xr.Dataset) -> list[dict[str, Any]]:
    """Each method on each problem, summarised over its repeats, as plain data."""
    axes, criterion = method_axes(result), result.attrs["criterion"]
    cells = itertools.product(result["problem"].values.tolist(), itertools.product(*axes.values()))
    runs = {
        name: result[name].values.reshape(-1, result.sizes["repeat"])
        for name in (*_MEASURES, *_TEXTS)
    }
    best, comparable = (result[name].values.ravel() for name in ("best", "comparable"))
    rows = []
    for k, (problem, labels) in enumerate(cells):
        counts = Counter(map(str, runs["status"][k]))
        counts.pop("missing", None)
        if not counts:
            continue
        kept = {name: runs[name][k][np.isfinite(runs[name][k])] for name in _MEASURES}
        scores = kept[criterion]
        rows.append(
            {
                "problem": problem,
                **dict(zip(axes, labels, strict=True)),
                "best": bool(best[k]),
                "comparable": bool(comparable[k]),
                **{name: float(v.mean()) if len(v) else None for name, v in kept.items()},
                "sd": float(scores.std(ddof=1)) if len(scores) > 1 else None,
                "median": float(np.median(scores)) if len(scores) else None,
                "runs": dict(counts),
                "reasons": [str(text) for text in dict.fromkeys(runs["reason"][k]) if text],
                "warnings": [str(text) for text in dict.fromkeys(runs["warning"][k]) if text],
            }
        )
    return rows


def format_table(result: xr.Dataset) -> str:
    axes, rows = list(method_axes(result)), rows_of(result)
    criterion = result.attrs["criterion"]
    lines = []
    for k, problem in enumerate(result["problem"].values.tolist()):
        about = {name: result[name].values[k] for name in result["problem"].coords}
        lines.append(
            f"{problem}: {about['n_features']} feature(s), "
            f"{about['numerator_rows']} and {about['denominator_rows']} rows"
        )
        lines += [*_block([row for row in rows if row["problem"] == problem], axes, criterion), ""]
    lines.append(f"* the lowest mean {criterion}")
    if any(sum(row["runs"].values()) < result.sizes["repeat"] for row in rows):
        lines[-1] += " on the seeds that the methods share"
    if result.sizes["repeat"] > 1:
        lines[-1] += f"; o not separable from it by a paired t-test at {LEVEL:.0%}"
    else:
        lines[-1] += "; a single repeat allows no t-test"
    if criterion == "loss":
        judge = json.loads(result.attrs["loss"])["name"]
        lines.append(f"The loss is that of {judge} on held-out rows; the constant ratio scores 0.")
    lines += [f"Note: {note}" for note in json.loads(result.attrs["notes"])]
    return "\n".join(lines + _remarks(rows, axes))


def _block(rows: list[dict[str, Any]], axes: list[str], criterion: str) -> list[str]:
    def number(value: float | None, form: str = "#.3g") -> str:
        return "-" if value is None else format(value, form).rstrip(".")

    def place(row: dict[str, Any]) -> tuple[bool, float]:
        return set(row["runs"]) != {"ok"}, np.inf if row[criterion] is None else row[criterion]

    table = [[" ", *axes, criterion, "sd", "median", "angle", "dimension", "seconds", "runs"]]
    for row in sorted(rows, key=place):
        table.append(
            [
                "*" if row["best"] else "o" if row["comparable"] else " ",
                *(row[axis] for axis in axes),
                *(number(row[name]) for name in (criterion, "sd", "median")),
                number(row["angle"], ".3f"),
                number(row["n_components"], ".1f"),
                number(row["time"], ".2f"),
                ", ".join(f"{count} {status}" for status, count in row["runs"].items()),
            ]
        )
    columns = []
    for k, column in enumerate(zip(*table, strict=True)):
        is_text = k <= len(axes) or k == len(table[0]) - 1
        if is_text or set(column[1:]) != {"-"}:
            width = max(map(len, column))
            columns.append([cell.ljust(width) if is_text else cell.rjust(width) for cell in column])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _remarks(rows: list[dict[str, Any]], axes: list[str]) -> list[str]:
    """A line for each method that broke down or warned, with the first thing that it said."""
    said: dict[str, dict[str, None]] = {}
    for row in rows:
        method = " + ".join(row[axis] for axis in axes)
        outcome = "failed" if "failed" in row["runs"] else "was refused"
        for verb, texts in ((outcome, row["reasons"]), ("warned", row["warnings"])):
            if texts:
                said.setdefault(f"{method} {verb}", {}).update(dict.fromkeys(texts))
    return [
        f"{start}: {first}" + (f" (and {len(others)} more, in the result)" if others else "")
        for start, (first, *others) in said.items()
    ]
