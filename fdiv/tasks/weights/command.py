"""`fdiv weights`: weight training rows toward a target sample."""

import argparse

import fdiv
from fdiv.commands import common, inputs

NAME = "weights"
PURPOSE = "weight training rows toward a target sample"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_pair_options(parser, "train", "target", "each training row's weight")
    inputs.add_totals_option(parser)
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


def run(args: argparse.Namespace) -> None:
    from fdiv.tasks.weights.document import document

    options = {"alpha": args.alpha, "tau": args.tau, "calibrate": args.calibrate}
    common.run_on_pair(args, fdiv.importance_weights, document, "weight", **options)
