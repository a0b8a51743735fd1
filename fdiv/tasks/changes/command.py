"""`fdiv changes`: the change points of one file."""

import argparse
from typing import TYPE_CHECKING

import fdiv
from fdiv.commands import common, inputs
from fdiv.support.csv_output import write_csv

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

NAME = "changes"
PURPOSE = "find change points in a series"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="SERIES", help="a table with one row for each step")
    parser.add_argument(
        "--time", metavar="COLUMN", help="orders and labels the rows (default: the dates)"
    )
    parser.add_argument("--window", type=int, help="the score's window (default: at most 50)")
    parser.add_argument("--lag", type=int, help="steps in a scored vector (default: at most 10)")
    parser.add_argument("--top", type=int, metavar="K", help="keep the K strongest changes")
    parser.add_argument("--n-changes", type=int, metavar="N", help="cut in exactly N places")
    parser.add_argument("--min-length", type=int, metavar="ROWS", help="the shortest segment")
    parser.add_argument(
        "--period",
        type=float,
        metavar="ROWS",
        help="a known season, or 0 for none (default: found)",
    )
    common.add_method_options(parser)
    common.add_output_options(parser)
    parser.add_argument("--out", metavar="OUT.csv", help="write each row's score and segment")
    inputs.add_read_options(parser)


def run(args: argparse.Namespace) -> None:
    from fdiv.tasks.changes.document import change_labels, document

    common.check_outputs(args, [args.file])
    table = inputs.read_one(args.file, args)
    asked = {name: getattr(args, name) for name in ("top", "n_changes", "min_length", "period")}
    options = common.method_options(args) | asked
    result = fdiv.change_points(table, args.window, args.lag, time=args.time, **options)
    if args.out:
        write_csv(_by_row(result), args.out)
    labels = change_labels(result)
    common.show(args, document(result), [args.file], [table], value=None, change_time=labels)


def _by_row(result: "xr.Dataset") -> "pd.DataFrame":
    """In the file's own order."""
    import numpy as np

    frame = result["score"].to_dataframe()
    frame["segment"] = np.searchsorted(result["change_point"].values, range(len(frame)), "right")
    return frame.iloc[result["row"].values.argsort()]
