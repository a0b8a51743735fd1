"""`fdiv fit`: compare two tables."""

import argparse
from contextlib import nullcontext

import fdiv
from fdiv.cli import cluster, common, inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_pair_options(parser, "numerator", "denominator")
    parser.add_argument("--save", metavar="FIT.nc", help="save the fit, for `fdiv score`")
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="fit Parquet files or folders on this Dask cluster"
    )


def run(args: argparse.Namespace) -> None:
    common.check_outputs(args, [args.first_file, args.second_file])
    if args.save and args.method:
        from fdiv.storage.fits import check_storable

        check_storable(fdiv.Estimator.from_config(args.method))
    opened = (
        cluster.parquet_on_cluster(args) if args.scheduler else nullcontext(inputs.read_pair(args))
    )
    with opened as tables:
        fit = fdiv.fit(tables[0], tables[1], **common.method_options(args))
    if args.save:
        fit.save(args.save)
    common.show(args, fit.result, common.pair_names(args), tables, fit)
