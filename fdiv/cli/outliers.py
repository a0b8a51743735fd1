"""`fdiv outliers`: rank candidate rows against a clean reference."""

import argparse

import fdiv
from fdiv.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_pair_options(parser, "reference", "candidates", "each candidate's score and p-value")


def run(args: argparse.Namespace) -> None:
    common.run_on_pair(args, fdiv.outlier_scores, "score", "p_value")
