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
    from fdiv.tasks._summaries import test_summary

    common.check_outputs(args, [args.first_file, args.second_file])
    first, second = tables = inputs.read_pair(args)
    result = fdiv.two_sample_test(
        first,
        second,
        permutations=args.permutations,
        **common.method_options(args),
        **inputs.selection(args),
    )
    common.maybe_report(args, result, names=common.pair_names(args), tables=tables)
    if args.json:
        common.print_json(common.as_json(result, skip=["null_statistic"]))
    else:
        common.print_summary(test_summary(result))
