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


def _lazy_frame(name: str) -> Any:
    from fdiv.reading.files import reading
    from fdiv.reading.parquet import Parts

    frames, path = require("dask.dataframe", "dask"), Path(name).expanduser()
    # Dask would otherwise make text of decimals, vectors, and booleans that have a gap.
    with require("dask", "dask").config.set({"dataframe.convert-string": False}):
        try:
            if not path.exists():  # a pattern or a URL
                return frames.read_parquet(name)
            with reading(path):
                parts = Parts.of(path.absolute(), [])
                read, meta = parts.columns.frame, parts.empty()
                return frames.from_map(read, parts.parts, meta=meta, enforce_metadata=False)
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler needs Parquet files or folders: {error}") from error


@contextlib.contextmanager
def parquet_on_cluster(args: argparse.Namespace) -> Iterator[tuple[Any, Any]]:
    """The two samples as Dask frames, with the cluster at `args.scheduler` as the current one."""
    for option in ("split", "report", *READ_OPTIONS):  # they act on a table read in this process
        if getattr(args, option) is not None:
            raise InputError(f"--{option.replace('_', '-')} cannot be used with --scheduler")
    if args.second_file is None:
        raise InputError("--scheduler needs two Parquet files or folders")
    tables = list(map(_lazy_frame, (args.first_file, args.second_file)))
    with connect(args.scheduler) as client, require("dask", "dask").config.set(scheduler=client):
        yield tables[0], tables[1]
