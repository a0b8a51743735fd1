"""`fdiv fit`: compare two tables."""

import argparse

import fdiv
from fdiv.cli import common, inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_pair_arguments(parser, "numerator", "denominator")
    common.add_method_options(parser)
    common.add_output_options(parser)
    parser.add_argument("--save", metavar="FIT.nc", help="save the fit, for `fdiv score`")


def run(args: argparse.Namespace) -> None:
    common.check_outputs(args, [args.first_file, args.second_file])
    if args.save and args.method:
        from fdiv._storage import check_storable

        check_storable(fdiv.Estimator.from_config(args.method))
    tables = inputs.read_pair(args)
    fit = fdiv.fit(*tables, **common.method_options(args), **inputs.selection(args))
    if args.save:
        fit.save(args.save)
    common.maybe_report(args, fit.result, names=common.pair_names(args), tables=tables, fit=fit)
    if args.json:
        common.print_json(common.as_json(fit.result))
    else:
        common.print_summary(fit.summary())
