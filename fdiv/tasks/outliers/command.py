"""`fdiv outliers`: rank candidate rows against a clean reference."""

import argparse

import fdiv
from fdiv.commands import common

NAME = "outliers"
PURPOSE = "rank candidate rows against a clean reference"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_pair_options(parser, "reference", "candidates", "each candidate's score and p-value")


def run(args: argparse.Namespace) -> None:
    from fdiv.tasks.outliers.document import document

    common.run_on_pair(args, fdiv.outlier_scores, document, "score", "p_value")
