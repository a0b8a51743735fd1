"""The options that every command shares for reading its tables.

`fdiv --help` imports this module, so the libraries are imported only when a file is read.
"""

import argparse
import csv
from typing import TYPE_CHECKING, Any

import fdiv
from fdiv.support.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

READ_OPTIONS = (
    "separator",
    "decimal",
    "header",
    "encoding",
    "day_first",
    "missing",
    "sheet",
    "keep_spellings",
)


def name_list(text: str) -> list[str]:
    cells = next(csv.reader([text.replace("\n", " ")], skipinitialspace=True), [])
    return [name for name in cells if name.strip()]


def encoders(args: argparse.Namespace) -> dict[str, Any]:
    """The `encoders` argument, if there are any."""
    given: dict[str, str] = {}
    for text in args.encoder or ():
        column, _, name = text.partition("=")
        if not (column and name):
            raise InputError(f"--encoder takes COLUMN=NAME, as in message=sentence, not {text!r}")
        if given.setdefault(column, name) != name:
            raise InputError(f"--encoder gives column {column!r} two encoders; keep one")
    return {"encoders": given} if given else {}


def add_read_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that select columns and say how a file is written."""
    group = parser.add_argument_group("reading tables", "What is not given is found from the file.")
    for option, text in (
        ("--columns", "use only these columns, even ones that would be left out"),
        ("--ignore", "leave these columns out"),
    ):
        group.add_argument(option, type=name_list, action="extend", metavar="A,B", help=text)
    group.add_argument(
        "--encoder",
        action="append",
        metavar="COLUMN=NAME",
        help="encode this column of text so, as in message=sentence; may be repeated",
    )
    group.add_argument("--separator", metavar="CHAR", help="between cells: a character, or 'tab'")
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ','")
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns"
    )
    group.add_argument("--encoding", metavar="NAME", help="of the text, such as cp1251")
    order = group.add_mutually_exclusive_group()
    for option, value, month in (
        ("--day-first", True, "February"),
        ("--month-first", False, "January"),
    ):
        order.add_argument(
            option,
            dest="day_first",
            action="store_const",
            const=value,
            help=f"01/02/2024 is in {month}",
        )
    group.add_argument(
        "--missing",
        action="append",
        metavar="VALUE",
        help="a value that marks a missing cell, such as -999; may be repeated",
    )
    group.add_argument(
        "--sheet", metavar="NAME", help="the Excel sheet: a name, or a position from 0"
    )
    group.add_argument(
        "--keep-spellings",
        action="store_const",
        const=True,
        help="keep labels that differ in case, such as Private and PRIVATE, as two levels",
    )


def add_pair_arguments(parser: argparse.ArgumentParser, first: str, second: str) -> None:
    """Add two files, called `first` and `second`, or one file and `--split`."""
    parser.add_argument(
        "first_file", metavar=first.upper(), help="a CSV, TSV, Excel, Parquet, NPY or netCDF file"
    )
    parser.add_argument(
        "second_file", metavar=second.upper(), nargs="?", help="another; omit it with --split"
    )
    parser.add_argument(
        "--split",
        metavar="COLUMN=VALUE",
        help=f"split one file: matching rows are {first.upper()}, the rest {second.upper()}",
    )
    add_row_options(parser)
    add_read_options(parser)


def add_totals_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--totals",
        metavar="FILE",
        help="in place of TARGET, its counts and means: JSON, TOML, or a table of column, level "
        "and value",
    )


def add_row_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how the rows were sampled", "A named column is no feature.")
    for option, text in (
        ("--groups", "rows with one value belong together, such as a patient's"),
        ("--time", "rows depend on their neighbours in this order"),
        ("--sample-weight", "sampling weights; one sample may lack the column"),
    ):
        group.add_argument(option, metavar="COLUMN", help=text)
    group.add_argument(
        "--independent",
        action="store_true",
        help="look for no subjects and no order of time, beyond any that are named",
    )


def row_options(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `add_row_options`, for a command that has them."""
    if "groups" not in args:
        return {}
    unnamed = False if args.independent else None
    given = {"groups": args.groups, "time": args.time}
    options = {name: unnamed if column is None else column for name, column in given.items()}
    return options | {"sample_weight": args.sample_weight}


def read_options(args: argparse.Namespace) -> dict[str, Any]:
    """What was said of how a file is written, as keywords of `fdiv.read_table`."""
    return {name: value for name in READ_OPTIONS if (value := getattr(args, name)) is not None}


def read_one(path: str, args: argparse.Namespace) -> "pd.DataFrame":
    """Read one file with the options of `add_read_options`."""
    return fdiv.read_table(path, **read_options(args))


def read_pair(args: argparse.Namespace) -> "tuple[pd.DataFrame, pd.DataFrame | fdiv.Totals]":
    """Read the two samples of `add_pair_arguments`, or one and the other's `--totals`."""
    if getattr(args, "totals", None):
        if args.split or args.second_file:
            raise InputError("--totals stands for the target, so give one file and no --split")
        return read_one(args.first_file, args), fdiv.Totals.read(args.totals)
    if (args.split is None) == (args.second_file is None):
        raise InputError("give either two files, or one file and --split COLUMN=VALUE")
    if args.split is None:
        return read_one(args.first_file, args), read_one(args.second_file, args)
    from fdiv.tables.splitting import split_table

    column, equals, value = args.split.partition("=")
    if not equals:
        raise InputError(f"--split takes COLUMN=VALUE, such as group=a, not {args.split!r}")
    return split_table(read_one(args.first_file, args), column, value, args.first_file)


def selection(args: argparse.Namespace) -> dict[str, Any]:
    """The `columns`, `ignore` and `encoders` arguments for `fdiv.fit` or a task."""
    columns, ignore = args.columns, args.ignore or []
    if split := getattr(args, "split", None):
        from fdiv.reading.names import match

        def without_split(names: list[str]) -> list[str]:
            gone = match([split.partition("=")[0]], names)[0]
            return [name for position, name in enumerate(names) if position != gone]

        columns, ignore = columns and without_split(columns), without_split(ignore)
    return {"columns": columns, "ignore": tuple(ignore)} | encoders(args)
