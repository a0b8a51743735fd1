"""`fdiv outliers`: rank candidate rows against a clean reference."""

import argparse

import fdiv
from fdiv.cli import common, inputs
from fdiv.cli.csv_output import write_csv


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_pair_arguments(parser, "reference", "candidates")
    common.add_method_options(parser)
    common.add_output_options(parser)
    parser.add_argument("--out", metavar="OUT.csv", help="write each candidate's score and p-value")


def run(args: argparse.Namespace) -> None:
    from fdiv.tasks._summaries import outliers_summary

    common.check_outputs(args, [args.first_file, args.second_file])
    first, second = tables = inputs.read_pair(args)
    result = fdiv.outlier_scores(
        first, second, **common.method_options(args), **inputs.selection(args)
    )
    if args.out:
        write_csv(result[["score", "p_value"]].to_dataframe(), args.out)
    common.maybe_report(args, result, names=common.pair_names(args), tables=tables)
    if args.json:
        common.print_json(common.as_json(result) | {"row": result["row"].values.tolist()})
    else:
        common.print_summary(outliers_summary(result))
