"""`fdiv loss`: a model's loss on a target that has no labels."""

import argparse

import fdiv
from fdiv.cli import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_pair_options(parser, "train", "target", "each target row's expected loss")
    parser.add_argument(
        "--loss", metavar="COLUMN", required=True, help="the model's loss on each row of TRAIN"
    )


def run(args: argparse.Namespace) -> None:
    common.run_on_pair(args, fdiv.estimate_loss, "expected_loss", loss=args.loss)
