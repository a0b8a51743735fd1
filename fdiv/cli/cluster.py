"""`fdiv fit --scheduler`: read Parquet lazily, and sum over it on a Dask cluster."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fdiv.commands.inputs import READ_OPTIONS
from fdiv.rows.cluster import connect
from fdiv.support.errors import InputError
from fdiv.support.extras import require


@contextlib.contextmanager
def parquet_on_cluster(args: argparse.Namespace) -> Iterator[tuple[Any, Any]]:
    """The two samples as Dask frames, with the cluster at `args.scheduler` as the current one."""
    for option in ("split", "report", *READ_OPTIONS):  # they act on a table read in this process
        if getattr(args, option) is not None:
            raise InputError(f"--{option.replace('_', '-')} cannot be used with --scheduler")
    if args.second_file is None:
        raise InputError("--scheduler needs two Parquet files or folders")
    from fdiv.reading.files import parquet_options

    frames = require("dask.dataframe", "dask")
    tables = []
    for path in (args.first_file, args.second_file):
        try:
            whole = parquet_options(path) if Path(path).is_dir() else {}
            tables.append(frames.read_parquet(path, dataset=whole))
        except (OSError, ValueError) as error:
            raise InputError(
                f"--scheduler needs Parquet, and cannot read {path}: {error}"
            ) from error
    with connect(args.scheduler) as client, require("dask", "dask").config.set(scheduler=client):
        yield tables[0], tables[1]
