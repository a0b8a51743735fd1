"""`fdiv compare`: rank methods on generated problems or on tables, or merge saved rankings."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fdiv
from fdiv.commands import common, inputs
from fdiv.support.errors import FdivError, InputError

if TYPE_CHECKING:
    import xarray as xr

NAME = "compare"
PURPOSE = "rank methods on generated problems or on your samples"
_COMPONENTS = ("divergence", "model", "optimizer", "selector", "outer_selector")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _counts(text: str) -> list[int]:
    if not all(name.isdecimal() for name in _names(text) or [""]):
        raise argparse.ArgumentTypeError(f"expected whole numbers such as 2,5,10, not {text!r}")
    return [int(name) for name in _names(text)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "first_file", metavar="NUMERATOR", nargs="?", help="a table; omit it for generated problems"
    )
    parser.add_argument(
        "second_file",
        metavar="DENOMINATOR",
        nargs="?",
        help="another; with neither it nor --split, a known difference is planted in the first",
    )
    parser.add_argument("more_files", nargs="*", default=[], help=argparse.SUPPRESS)  # of --merge
    parser.add_argument("--split", metavar="COLUMN=VALUE", help="split one file in two samples")
    listed: dict[str, Any] = {"type": _names, "action": "extend", "metavar": "A,B"}

    group = parser.add_argument_group("what to compare", "Every combination of the lists is run.")
    group.add_argument(
        "--task",
        help="rank by the ratio (default), or by test, outliers, information, weights or changes",
    )
    group.add_argument(
        "--methods",
        "--method",
        **listed,
        help="presets or TOML files (default: the task's own, auto, ulsif, d3-lfda and d3-lhss)",
    )
    for kind in _COMPONENTS:
        flag = f"--{kind.replace('_', '-')}"
        group.add_argument(flag, f"{flag}s", **listed, help=f"{kind.replace('_', ' ')}s, by name")
    group.add_argument(
        "--plugins",
        action="store_true",
        help="every installed plugin's parts, alone and inside auto, on its problems and others",
    )

    group = parser.add_argument_group("on what")
    group.add_argument(
        "--problems",
        "--problem",
        **listed,
        help="generated ones, as NAME or NAME:FEATURES (default: separate,overlapped,dependent)",
    )
    for option, metavar, text in (
        ("features", "D,D", "the problems' dimensions (default: 10)"),
        ("rows", "N[,N]", "their rows a sample, or a size for each (default: 1000; for test, 100)"),
    ):
        group.add_argument(
            f"--{option}", dest=f"n_{option}", type=_counts, metavar=metavar, help=text
        )
    group.add_argument(
        "--sizes", type=_counts, metavar="N,N", help="several numbers of rows, in place of --rows"
    )
    group.add_argument(
        "--loss", metavar="DIVERGENCE", help="scores held-out rows (default: relative-pearson)"
    )
    group.add_argument("--repeats", type=int, metavar="N", help="how many seeds (default: 10)")
    group.add_argument("--seed", type=int, help="the first seed (default: 0)")

    group = parser.add_argument_group("running")
    group.add_argument(
        "--jobs", dest="n_jobs", type=int, metavar="N", help="processes (default: every core)"
    )
    group.add_argument("--scheduler", dest="client", metavar="ADDRESS", help="of a Dask cluster")
    group.add_argument(
        "--checkpoint",
        metavar="FILE",
        help="keep finished fits here, and reuse them (default: beside --out, until it is written)",
    )

    group = parser.add_argument_group("output")
    group.add_argument(
        "--out", metavar="FILE", help="write every run (.nc, .csv) or a table (.tex)"
    )
    group.add_argument("--json", action="store_true", help="print one JSON object, not a table")
    group.add_argument("--strict", action="store_true", help="exit with 1 if any fit failed")
    group.add_argument(
        "--merge",
        nargs="+",
        action="extend",
        metavar="PATH",
        help="run nothing; combine these results or folders",
    )
    inputs.add_row_options(parser)
    inputs.add_read_options(parser)


def run(args: argparse.Namespace) -> None:
    from fdiv.comparison.export import format_of, write_comparison
    from fdiv.comparison.table import rows_of

    files = [*(args.merge or ()), args.first_file, args.second_file, *args.more_files]
    if args.more_files and not args.merge:
        raise InputError(f"compare takes two tables at most; leave out {args.more_files[0]}")
    common.check_outputs(args, [*files, args.checkpoint])
    format_of(args.out or "")
    scratch = f"{args.out}.partial" if args.out and not (args.checkpoint or args.merge) else None
    result = _merged(args, files) if args.merge else _swept(args, scratch)
    if args.out:
        write_comparison(result, args.out)
    if scratch:
        Path(scratch).expanduser().unlink(missing_ok=True)

    if args.json:
        details = {name: json.loads(result.attrs[name]) for name in ("loss", "versions", "notes")}
        criterion = result.attrs["criterion"]
        common.print_json({"criterion": criterion, "rows": rows_of(result), **details})
    else:
        print(result.attrs["table"])
    if not (result["status"] == "ok").any():
        raise FdivError("no method gave a result; the reasons are listed above")
    if args.strict and (failed := int((result["status"] == "failed").sum())):
        raise FdivError(f"{failed} fit(s) failed; the reasons are listed above")


def _given(args: argparse.Namespace) -> dict[str, Any]:
    data = ("task", "problems", "n_features", "n_rows", "sizes", "loss", "repeats", "seed")
    names = ("methods", *_COMPONENTS, *data, "n_jobs", "client", "checkpoint")
    values = {name: getattr(args, name) for name in names} | inputs.row_options(args)
    return {name: value for name, value in values.items() if value is not None}


def _swept(args: argparse.Namespace, scratch: str | None) -> "xr.Dataset":
    options: dict[str, Any] = {"checkpoint": scratch} | _given(args) | inputs.selection(args)
    for name in ("n_features", "n_rows"):
        if len(options.get(name, ())) == 1:
            options[name] = options[name][0]
    if args.first_file and not (args.second_file or args.split):
        if args.problems:
            raise InputError("give either --problems or a table, not both")
        table = inputs.read_one(args.first_file, args)
        options["problems"] = {Path(args.first_file).name: table}
    elif args.first_file or args.split:
        if not args.first_file:
            raise InputError("--split needs the file to split")
        options["samples"] = inputs.read_pair(args)
    if args.plugins:
        from fdiv.comparison.plugins import plugin_sweep

        methods, problems = plugin_sweep(args.task or "ratio")
        options["methods"] = methods | {name: name for name in args.methods or ()}
        options = options if args.first_file else {"problems": problems} | options
    return fdiv.compare(**options)


def _merged(args: argparse.Namespace, files: list[str | None]) -> "xr.Dataset":
    from fdiv.comparison.merging import merge, read_results

    if _given(args) or args.split or args.plugins:
        raise InputError("--merge runs nothing, so it takes only --out, --json and --strict")
    return merge(read_results(filter(None, files)))
