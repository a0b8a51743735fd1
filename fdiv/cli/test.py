"""`fdiv test`: test whether two samples differ."""

import argparse

import fdiv
from fdiv.cli import common, inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_pair_arguments(parser, "a", "b")
    common.add_method_options(parser)
    parser.add_argument(
        "--permutations", type=int, default=999, help="more allow a smaller p-value (default: 999)"
    )
    common.add_output_options(parser)


def run(args: argparse.Namespace) -> None:
    common.run_on_pair(args, fdiv.two_sample_test, permutations=args.permutations)
