"""A comparison as a plain-text table: a block for each problem, the best method first."""

import itertools
import json
from collections import Counter
from typing import Any

import numpy as np
import xarray as xr
from scipy.stats import gmean, rankdata

from fdiv.comparison.cases import Description
from fdiv.comparison.layout import (
    TEXTS,
    blocks,
    measures,
    method_axes,
    method_labels,
    metric_names,
    variable_of,
)
from fdiv.comparison.ranking import LEVEL, exceeds_level, sign_of
from fdiv.comparison.tasks import TASKS

Row = dict[str, Any]


def block_rows(place: dict[str, Any], about: Description, block: xr.Dataset) -> list[Row]:
    """Each method on one problem, summarised over its repeats, as plain data."""
    axes, numbers = method_axes(block), measures(block)
    best, comparable = (block[name].values.ravel() for name in ("best", "comparable"))
    runs = {name: block[name].values.reshape(len(best), -1) for name in (*numbers, *TEXTS)}
    rows = []
    for k, labels in enumerate(itertools.product(*axes.values())):
        counts = Counter(map(str, runs["status"][k]))
        counts.pop("missing", None)
        if not counts:
            continue
        kept = {name: runs[name][k][~np.isnan(runs[name][k])] for name in numbers}
        scores = kept[about.criterion]
        is_valid = about.task != "test" or not exceeds_level(kept["false_alarms"])
        rows.append(
            {
                **place,
                **dict(zip(axes, labels, strict=True)),
                "best": bool(best[k]),
                "comparable": bool(comparable[k]),
                **{name: float(v.mean()) if len(v) else None for name, v in kept.items()},
                "task": about.task,
                "criterion": about.criterion,
                "ranked": is_valid and set(counts) == {"ok"},
                "sd": float(scores.std(ddof=1)) if len(scores) > 1 else None,
                "median": float(np.median(scores)) if len(scores) else None,
                "runs": dict(counts),
                "reasons": [str(text) for text in dict.fromkeys(runs["reason"][k]) if text],
                "warnings": [str(text) for text in dict.fromkeys(runs["warning"][k]) if text],
            }
        )
    return rows


def rows_of(result: xr.Dataset) -> list[Row]:
    return [row for at, about, own in blocks(result) for row in block_rows(at, about, own)]


def format_table(result: xr.Dataset) -> str:
    axes, lines, tables = list(method_axes(result)), [], []
    further = {"estimate": variable_of("divergence", result), "truth": "true_divergence"}
    further |= {name: name for name in metric_names(result)}
    for place, about, block in blocks(result):
        tables.append(block_rows(place, about, block))
        lines.append(
            f"{place['problem']}: {about.n_features} feature(s), "
            f"{about.numerator_rows} and {about.denominator_rows} rows"
        )
        gain = {"gain": "gain"} if about.criterion == "loss" else {}
        lines += [*_block(tables[-1], axes, about.criterion, gain | further), ""]
    rows = [row for table in tables for row in table]
    tasks = dict.fromkeys(row["task"] for row in rows)
    for task in tasks:
        title = f"over all the problems{f' of the task {task}' * (len(tasks) > 1)}"
        lines += _overall([x for x in tables if x and x[0]["task"] == task], axes, title)
    criteria = dict.fromkeys(row["criterion"] for row in rows)
    ends = (f"the {'highest' if sign_of(name) < 0 else 'lowest'} mean {name}" for name in criteria)
    lines.append(f"* {' or '.join(ends)}")
    if any(sum(row["runs"].values()) < result.sizes["repeat"] for row in rows):
        lines[-1] += " on the seeds that the methods share"
    if result.sizes["repeat"] > 1:
        lines[-1] += f"; o near it, and not separable by a paired t-test at {LEVEL:.0%}"
    else:
        lines[-1] += "; a single repeat allows no t-test"
    if "loss" in criteria:
        scoring = json.loads(result.attrs["loss"])["name"]
        lines.append(
            f"The loss is that of {scoring} on held-out rows; the constant ratio scores 0."
        )
    if criteria.keys() & {"loss", "gain"}:
        lines.append(
            "The gain is in nats on held-out rows, from 0 for the constant ratio to 0.693."
        )
    lines += filter(None, (TASKS[task].legend for task in tasks))
    lines += [f"Note: {note}" for note in json.loads(result.attrs["notes"])]
    return "\n".join(lines + _duplicates(result) + _remarks(rows, axes))


def _ranked_loss(row: Row) -> float:
    value = row[row["criterion"]]
    if value is None:
        return np.inf
    return float(sign_of(row["criterion"]) * value)


def _aligned(table: list[list[str]], texts: set[int]) -> list[str]:
    """The columns at `texts` go to the left. Any other is left out if it has no number."""
    columns = []
    for k, column in enumerate(zip(*table, strict=True)):
        if k in texts or set(column[1:]) != {"-"}:
            width = max(map(len, column))
            columns.append([x.ljust(width) if k in texts else x.rjust(width) for x in column])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]


def _overall(tables: list[list[Row]], axes: list[str], title: str) -> list[str]:
    """Each method's mean place and its error over the best, if all ran on several problems."""
    methods = [[[row[axis] for axis in axes] for row in table] for table in tables]
    if len(tables) < 2 or len(methods[0]) < 2 or any(own != methods[0] for own in methods):
        return []
    losses = [[_ranked_loss(row) if row["ranked"] else np.inf for row in x] for x in tables]
    places = rankdata(np.array(losses, np.float32), axis=1).mean(axis=0)  # rounding makes no order
    marked = np.sum([[row["comparable"] for row in table] for table in tables], axis=0)
    errors, factors = np.array(losses), [None] * len(places)
    if (
        all(table[0]["criterion"] == "error" for table in tables)
        and errors.min() > 0
        and np.isfinite(errors.min(axis=1)).all()
    ):
        factors = gmean(errors / errors.min(axis=1, keepdims=True)).tolist()
    table = [[" ", *axes, "error / best", "mean place", "marked"]]
    for k in sorted(range(len(places)), key=lambda k: factors[k] or places[k]):
        figures = number(factors[k]), f"{places[k]:.1f}", f"{marked[k]} of {len(tables)}"
        table.append([" ", *methods[0][k], *figures])
    return [title, *_aligned(table, set(range(len(axes) + 1))), ""]


def _duplicates(result: xr.Dataset) -> list[str]:
    groups: dict[str, list[str]] = {}
    labels = method_labels(method_axes(result))
    for label, first in zip(labels, result["same_as"].values.ravel().tolist(), strict=True):
        groups.setdefault(first or label, []).append(label)
    return [
        f"These rows are one estimator here, with the same ratio in every run: {'; '.join(group)}"
        for group in groups.values()
        if len(group) > 1
    ]


def number(value: float | None, form: str = "#.3g") -> str:
    return "-" if value is None else format(value, form).rstrip(".")


def _block(rows: list[Row], axes: list[str], criterion: str, further: dict[str, str]) -> list[str]:
    """`further` has the heading and the variable of each column that follows the dimension."""
    # A run's power is 0 or 1, so its spread says nothing more.
    beside = ["false_alarms"] if criterion == "power" else ["sd", "median"]
    shown = [criterion, *beside]
    further = {title: name for title, name in further.items() if name not in shown}
    table = [[" ", *axes, *shown, "angle", "dimension", *further, "seconds", "cpu", "runs"]]
    for row in sorted(rows, key=lambda row: (not row["ranked"], _ranked_loss(row))):
        table.append(
            [
                "*" if row["best"] else "o" if row["comparable"] else " ",
                *(row[axis] for axis in axes),
                *(number(row[name]) for name in shown),
                number(row.get("angle"), ".3f"),
                number(row.get("n_components"), ".1f"),
                *(number(row.get(name)) for name in further.values()),
                *(number(row.get(name), ".2f") for name in ("time", "cpu_seconds")),
                ", ".join(f"{count} {status}" for status, count in row["runs"].items()),
            ]
        )
    return _aligned(table, {*range(len(axes) + 1), len(table[0]) - 1})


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
