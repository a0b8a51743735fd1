"""`fdiv estimate`: why an outcome's mean moved, or what it will be."""

import argparse

import fdiv
from fdiv.commands import common, inputs

NAME = "estimate"
PURPOSE = "say why an outcome's mean moved, or estimate it or a model's metrics on a target"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    out = "each target row's expected outcome, or with --totals each source row's weight"
    common.add_pair_options(parser, "source", "target", out)
    inputs.add_totals_option(parser)
    parser.add_argument(
        "--outcome", metavar="COLUMN", required=True, help="numbers in SOURCE, and perhaps TARGET"
    )
    parser.add_argument(
        "--prediction", metavar="COLUMN", help="a model's, in both tables; estimates its metrics"
    )


def run(args: argparse.Namespace) -> None:
    from fdiv.tasks.estimate.document import document

    options = {"outcome": args.outcome, "prediction": args.prediction}
    by_row = "weight" if args.totals else "expected"
    common.run_on_pair(args, fdiv.estimate, document, by_row, **options)
