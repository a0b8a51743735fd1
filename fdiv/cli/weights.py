"""`fdiv weights`: weight training rows toward a target sample."""

import argparse

import fdiv
from fdiv.cli import common, inputs
from fdiv.cli.csv_output import write_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_pair_arguments(parser, "train", "target")
    common.add_method_options(parser)
    parser.add_argument(
        "--alpha", type=float, help="relative weights, from 0 (the plain ratio) to below 1"
    )
    parser.add_argument(
        "--tau", type=float, default=1.0, help="flatten the weights by this power, from 0 to 1"
    )
    parser.add_argument(
        "--calibrate",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="adjust the weights to match the columns' means (default: on)",
    )
    common.add_output_options(parser)
    parser.add_argument("--out", metavar="OUT.csv", help="write each training row's weight")


def run(args: argparse.Namespace) -> None:
    from fdiv.tasks._summaries import weights_summary

    common.check_outputs(args, [args.first_file, args.second_file])
    first, second = tables = inputs.read_pair(args)
    result = fdiv.importance_weights(
        first,
        second,
        alpha=args.alpha,
        tau=args.tau,
        calibrate=args.calibrate,
        **common.method_options(args),
        **inputs.selection(args),
    )
    if args.out:
        write_csv(result[["weight"]].to_dataframe(), args.out)
    common.maybe_report(args, result, names=common.pair_names(args), tables=tables)
    if args.json:
        common.print_json(common.as_json(result) | {"row": result["row"].values.tolist()})
    else:
        common.print_summary(weights_summary(result))
