"""`fdiv outliers`: rank candidate rows against a clean reference."""

import argparse

import fdiv
from fdiv.cli import common, inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_pair_arguments(parser, "reference", "candidates")
    common.add_method_options(parser)
    common.add_output_options(parser)
    parser.add_argument("--out", metavar="OUT.csv", help="write each candidate's score and p-value")


def run(args: argparse.Namespace) -> None:
    common.run_on_pair(args, fdiv.outlier_scores, "score", "p_value")
