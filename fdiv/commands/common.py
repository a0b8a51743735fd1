"""The options and the output that the analysis commands share."""

import argparse
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fdiv.commands import inputs
from fdiv.support.atomic import is_read_only
from fdiv.support.csv_output import write_csv
from fdiv.support.errors import InputError
from fdiv.support.extras import require

if TYPE_CHECKING:
    import xarray as xr

    from fdiv.documents.values import Document


def add_method_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--method", help="a preset's name, or the path of a TOML config")
    parser.add_argument("--seed", type=int, default=0, help="the random seed (default: 0)")
    parser.add_argument("--jobs", type=int, help="the number of threads (default: every core)")


def method_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `fdiv.fit` or a task. Without --method, the call's default stands."""
    options = (
        {"seed": args.seed, "n_jobs": args.jobs} | inputs.selection(args) | inputs.row_options(args)
    )
    return options if args.method is None else options | {"method": args.method}


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object, not a summary")
    parser.add_argument("--report", metavar="OUT.html", help="write a self-contained HTML page")
    parser.add_argument(
        "--examples", action="store_true", help="show free text in the page's example rows"
    )


def add_pair_options(
    parser: argparse.ArgumentParser, first: str, second: str, out: str = ""
) -> None:
    """All that the commands on two samples share. `out` says what --out writes, if anything."""
    inputs.add_pair_arguments(parser, first, second)
    add_method_options(parser)
    add_output_options(parser)
    if out:
        parser.add_argument("--out", metavar="OUT.csv", help=f"write {out}")


def check_outputs(args: argparse.Namespace, read: Iterable[str | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    methods = getattr(args, "methods", None) or [getattr(args, "method", None)]
    configs = [name for name in methods if name and Path(name).expanduser().is_file()]
    taken = {Path(name).expanduser().resolve() for name in (*read, *configs) if name}
    for option in ("report", "out", "save", "state"):
        if not (name := getattr(args, option, None)):
            continue
        path = Path(name).expanduser().resolve()
        # A file may have several names, and may be read as part of a folder.
        places = [path, *path.parents] if path.is_file() else []
        if path in taken or any(own.samefile(x) for x in taken if x.exists() for own in places):
            raise InputError(
                f"--{option} {name} is already an input or output; choose another name"
            )
        if path.is_file() and is_read_only(path):
            raise InputError(f"--{option} {name} is read-only; choose another name")
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"--{option} {name} must name a file in a folder that exists")
        taken.add(path)
    if getattr(args, "examples", False) and not args.report:
        raise InputError("--examples adds to a page, so give --report too")
    if getattr(args, "report", None):
        require("matplotlib", "plot")
        require("jinja2", "plot")


def strict(value: Any, otherwise: Callable[[Any], Any] = repr) -> Any:
    """`value` as strict JSON can hold it, with `otherwise` of each part that it cannot."""
    if isinstance(value, Mapping):
        return {str(key): strict(item, otherwise) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item, otherwise) for item in value]
    is_finite = isinstance(value, float) and math.isfinite(value)
    return value if is_finite or isinstance(value, str | int | None) else otherwise(value)


def as_json(result: "xr.Dataset", skip: Sequence[str] = ()) -> dict[str, Any]:
    """A result's variables and attributes as plain data. One over text labels becomes a mapping."""
    data: dict[str, Any] = {}
    for name, variable in result.data_vars.items():
        if name in skip:
            continue
        values = strict(variable.values.tolist(), lambda _: None)
        labels = variable[variable.dims[0]].values.tolist() if variable.ndim == 1 else []
        is_named = labels and all(isinstance(label, str) for label in labels)
        unique = is_named and len(set(labels)) == len(labels)
        data[str(name)] = dict(zip(labels, values, strict=True)) if unique else values
    encoded = ("config", "versions", "plugins", "notes", "warnings", "doubts", "findings")
    for name, value in result.attrs.items():
        data[name] = json.loads(value) if name in encoded else value
    return data


def row_labels(result: "xr.Dataset") -> list[Any]:
    """For JSON. A time keeps its zone, which xarray drops from the coordinate's values."""
    return list(strict(result.indexes["row"].tolist(), str))


def print_json(data: dict[str, Any]) -> None:
    print(json.dumps(data, allow_nan=False, default=str))


def show(
    args: argparse.Namespace,
    document: "Document",
    names: Sequence[str],
    tables: Sequence[object],
    **replaced: object,
) -> None:
    """Write the page if --report was given, and print the document, or its result as JSON.

    `names` say what the input `tables` are called. In JSON, the `replaced` entries stand in for
    the result's own, and None leaves one out.
    """
    from fdiv.documents import terminal
    from fdiv.documents.values import Sources

    if args.report:
        from fdiv.documents import html

        options = inputs.row_options(args) | inputs.encoders(args)
        html.write(args.report, document, Sources(names, tables, options, args.examples))
    if args.json:
        given = {name: value for name, value in replaced.items() if value is not None}
        print_json(as_json(document.result, list(replaced)) | given)
    else:
        # The warnings went to stderr as they arose.
        print(terminal.render(document, with_warnings=False))


def run_on_pair(
    args: argparse.Namespace,
    task: "Callable[..., xr.Dataset]",
    document: "Callable[[xr.Dataset], Document]",
    *by_row: str,
    **options: object,
) -> None:
    """Run `task` on the two samples, and show its `document`. --out gets the variables `by_row`."""
    check_outputs(args, [args.first_file, args.second_file, getattr(args, "totals", None)])
    tables = inputs.read_pair(args)
    result = task(*tables, **options, **method_options(args))
    if by_row and args.out:
        write_csv(result[list(by_row)].to_dataframe(), args.out)
    rows = row_labels(result) if by_row else None
    show(args, document(result), pair_names(args), tables, row=rows, null_statistic=None)


def pair_names(args: argparse.Namespace) -> tuple[str, str]:
    """What a person would call the two samples of `inputs.add_pair_arguments`."""
    if args.split:
        from fdiv.reading.names import match

        is_ignored = match([args.split.partition("=")[0]], args.ignore or [])[0] is not None
        return "the chosen rows" if is_ignored else args.split, "the rest"
    paths = args.first_file, args.second_file or args.totals
    first, second = (Path(path).name for path in paths)
    return (first, second) if first != second else paths
