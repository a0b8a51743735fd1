"""`fdiv test`: test whether two samples differ."""

import argparse

import fdiv
from fdiv.commands import common

NAME = "test"
PURPOSE = "test whether two samples differ"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_pair_options(parser, "a", "b")
    parser.add_argument(
        "--permutations", type=int, default=999, help="more allow a smaller p-value (default: 999)"
    )


def run(args: argparse.Namespace) -> None:
    from fdiv.tasks.two_sample.document import document

    common.run_on_pair(args, fdiv.two_sample_test, document, permutations=args.permutations)
