"""`fdiv fit`: compare two tables."""

import argparse
import json
from contextlib import nullcontext

import fdiv
from fdiv.cli import cluster
from fdiv.commands import common, inputs

NAME = "fit"
PURPOSE = "estimate the ratio and divergence of two samples, and where they differ"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_pair_options(parser, "numerator", "denominator")
    parser.add_argument("--save", metavar="FIT.nc", help="save the fit, for `fdiv score`")
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="fit Parquet files or folders on this Dask cluster"
    )


def run(args: argparse.Namespace) -> None:
    from fdiv._estimator import findings_of
    from fdiv.findings.finding import to_json
    from fdiv.tasks.fit_report import document

    common.check_outputs(args, [args.first_file, args.second_file])
    if args.save and args.method:
        from fdiv.storage.fits import check_storable

        check_storable(fdiv.Estimator.from_config(args.method))
    opened = (
        cluster.parquet_on_cluster(args) if args.scheduler else nullcontext(inputs.read_pair(args))
    )
    with opened as tables:
        fit = fdiv.fit(tables[0], tables[1], **common.method_options(args))
        findings = json.loads(to_json(findings_of(fit)))  # the verdict reads the rows again
    if args.save:
        fit.save(args.save)
    common.show(args, document(fit), common.pair_names(args), tables, findings=findings)
