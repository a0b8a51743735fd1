"""`fdiv changes`: the change points of one file, whose rows are in order of time."""

import argparse
from typing import TYPE_CHECKING

import fdiv
from fdiv.cli import common, inputs
from fdiv.cli.csv_output import write_csv

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_LISTED = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="SERIES", help="a table with one row for each step")
    parser.add_argument("--time", metavar="COLUMN", help="the time labels (default: the dates)")
    parser.add_argument("--window", type=int, help="the score's window (default: at most 50)")
    parser.add_argument("--lag", type=int, help="steps in a scored vector (default: at most 10)")
    common.add_method_options(parser)
    common.add_output_options(parser)
    parser.add_argument("--out", metavar="OUT.csv", help="write each row's score and segment")
    inputs.add_read_options(parser)


def run(args: argparse.Namespace) -> None:
    common.check_outputs(args, [args.file])
    table = inputs.read_one(args.file, args)
    options = common.method_options(args) | inputs.selection(args)
    result = fdiv.change_points(table, args.window, args.lag, time=args.time, **options)
    if args.out:
        write_csv(_by_row(result), args.out)
    common.maybe_report(args, result, names=[args.file], tables=[table])
    if args.json:
        data = common.as_json(result, skip=["value", "change_time"])
        common.print_json(data | {"change_time": _labels(result)})
    else:
        common.print_summary(_summary(result))


def _labels(result: "xr.Dataset") -> list[object]:
    """The changes' times as finite numbers or text. Dates at midnight have no time of day."""
    times = result.indexes["time"]
    if times.dtype.kind not in "iuf":
        times = times.astype(str)
    changes = times[result["change_point"].values]
    return [None if gap else label for label, gap in zip(changes, changes.isna(), strict=True)]


def _by_row(result: "xr.Dataset") -> "pd.DataFrame":
    import numpy as np

    frame = result["score"].to_dataframe()
    frame["segment"] = np.searchsorted(result["change_point"].values, range(len(frame)), "right")
    return frame


def _summary(result: "xr.Dataset") -> str:
    from fdiv._summary import remarks
    from fdiv.tables.names import counted, listed

    changes = result["change_point"].values.tolist()
    found = counted(len(changes), "change point") if changes else "No change point"
    channels = listed(result["feature"].values.tolist(), 6)
    lines = [f"{found} in {result.sizes['time']} rows of {channels}."]
    if changes:
        lines.append("New segments start at these rows, counted from 0:")
    for row, label in zip(changes[:_LISTED], _labels(result), strict=False):
        lines.append(f"  {row:>7}" + ("" if label in (row, None) else f"  {label}"))
    if len(changes) > _LISTED:
        lines.append(f"  and {len(changes) - _LISTED} more; --json and --out give them all")
    return "\n".join(lines + remarks(result))
