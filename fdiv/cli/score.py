"""`fdiv score`: the ratio of a saved fit at new rows."""

import argparse
from pathlib import Path

from fdiv.commands import common, inputs
from fdiv.support.csv_output import write_csv
from fdiv.support.errors import InputError

NAME = "score"
PURPOSE = "score new rows with a saved fit"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", metavar="FIT.nc", help="a file from `fdiv fit --save`")
    parser.add_argument("rows", metavar="ROWS", help="a table with the columns that the fit uses")
    parser.add_argument("--out", metavar="OUT.csv", help="write the CSV here; else it is printed")
    parser.add_argument(
        "--components", action="store_true", help="add each row's coordinates in the subspace"
    )
    inputs.add_read_options(parser)


def run(args: argparse.Namespace) -> None:
    import pandas as pd

    from fdiv._estimator import parts, restore_fit
    from fdiv.reading.files import checked_options, read_file
    from fdiv.tasks.loading import read_saved

    common.check_outputs(args, [args.fit, args.rows])
    fit = read_saved(args.fit, {"fit": restore_fit}, inputs.encoders(args).get("encoders"))
    # What the options do not say, and a few rows may not show, is as in the fitted files.
    given, usual = checked_options(**inputs.read_options(args)), parts(fit)[0].spelling
    rows: object = read_file(Path(args.rows).expanduser(), given, usual)
    if args.columns or args.ignore:
        rows = _selected(rows, args)
    ratio = fit.ratio(rows)
    columns = {"ratio": ratio.values, "log_ratio": fit.log_ratio(rows).values}
    if args.components:
        columns |= {f"component_{k}": x for k, x in enumerate(fit.transform(rows).values.T)}
    write_csv(pd.DataFrame(columns, index=ratio.indexes["row"]), args.out)


def _selected(rows: object, args: argparse.Namespace) -> object:
    """The columns that were asked for. Only a file without a header needs to lose any."""
    from fdiv.reading.frames import as_frame
    from fdiv.reading.names import match
    from fdiv.support.wording import listed, quoted

    frame = as_frame(rows)
    present = list(frame.columns)

    def positions(names: list[str]) -> list[int]:
        found = match(names, present)
        if None in found:
            absent = quoted(names[found.index(None)])
            raise InputError(f"{args.rows} has no column {absent}; it has {listed(present)}")
        return [position for position in found if position is not None]

    dropped = positions(args.ignore or [])
    return frame.iloc[:, sorted(set(positions(args.columns or present)) - set(dropped))]
