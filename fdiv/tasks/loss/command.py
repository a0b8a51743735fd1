"""`fdiv loss`: a model's loss on a target that has no labels."""

import argparse

import fdiv
from fdiv.commands import common

NAME = "loss"
PURPOSE = "estimate a model's loss on a target sample that has no labels"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_pair_options(parser, "train", "target", "each target row's expected loss")
    parser.add_argument(
        "--loss", metavar="COLUMN", required=True, help="the model's loss on each row of TRAIN"
    )


def run(args: argparse.Namespace) -> None:
    from fdiv.tasks.loss.document import document

    common.run_on_pair(args, fdiv.estimate_loss, document, "expected_loss", loss=args.loss)
