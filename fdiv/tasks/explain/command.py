"""`fdiv explain`: what differs between two tables, and for whom."""

import argparse
from itertools import compress

import fdiv
from fdiv.commands import common, inputs
from fdiv.support.csv_output import write_csv

NAME = "explain"
PURPOSE = "say in plain words what differs between two samples, and in which rows"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A is the new sample and B the old one. A finding gives A's figure first."
    common.add_pair_options(parser, "a", "b", "which findings each row of A is in")


def run(args: argparse.Namespace) -> None:
    from fdiv.tasks.explain.document import document

    common.check_outputs(args, [args.first_file, args.second_file])
    tables = inputs.read_pair(args)
    result = fdiv.explain(*tables, **common.method_options(args))
    member, rows = result["member"], common.row_labels(result)
    if args.out:
        frame = result["log_ratio"].to_dataframe()
        write_csv(
            frame.assign(**{f"finding_{k}": x for k, x in enumerate(member.values, 1)}), args.out
        )
    members = [list(compress(rows, own)) for own in member.values]
    names = common.pair_names(args)
    common.show(args, document(result), names, tables, member=members, log_ratio=None)
