"""A comparison in a file: every run as CSV or netCDF, or the means as a LaTeX table."""

import os
import re
from pathlib import Path

import numpy as np
import xarray as xr

from fdiv.comparison.layout import blocks, measures, method_axes, method_labels
from fdiv.comparison.table import number
from fdiv.contracts import FloatArray
from fdiv.support.atomic import write_atomically
from fdiv.support.csv_output import write_csv
from fdiv.support.errors import ConfigError
from fdiv.support.wording import listing


def format_of(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower()) in (".json", ".tsv", ".txt", ".xlsx"):
        raise ConfigError(
            f"a comparison is written as FILE.nc, FILE.csv or FILE.tex, not as {path}"
        )
    return suffix


def write_comparison(
    result: xr.Dataset, path: str | os.PathLike[str], *, measure: str | None = None
) -> None:
    """Write what `fdiv.compare` gave, or a selection from it.

    Args:
        result: The comparison.
        path: A ".tex" file gets a table of means, a ".csv" file a line for each run, and any other
            the whole Dataset as netCDF.
        measure: The variable in a LaTeX table; by default the one that was ranked.
    """
    if not isinstance(result, xr.Dataset) or not {"status", "comparable"} <= {*result.data_vars}:
        raise ConfigError("write_comparison takes the Dataset that fdiv.compare returns")
    suffix = format_of(path)
    if suffix == ".tex":
        write_atomically(path, _latex(result, measure).encode(errors="backslashreplace"))
    elif measure is not None:
        raise ConfigError(f"measure is for a LaTeX table, but {path} gets every variable")
    elif suffix == ".csv":
        runs = result.drop_vars("config").expand_dims([] if result["status"].ndim else ["problem"])
        write_csv(runs.to_dataframe([str(name) for name in runs["status"].dims]), path)
    else:
        write_atomically(path, bytes(result.to_netcdf(engine="scipy")))


def _text(label: object) -> str:
    escapes = {sign: f"\\{sign}" for sign in "&%$#_{}"}
    words = ("backslash", "asciitilde", "asciicircum", "less", "greater", "bar")
    escapes |= {sign: f"\\text{word}{{}}" for sign, word in zip("\\~^<>|", words, strict=True)}
    # At the start of a row, the line break before it would take these.
    escapes |= {"[": "{[}", "*": "{*}"}
    return " ".join(str(label).split()).translate(str.maketrans(escapes))


def _math(value: float) -> str:
    return re.sub(r"e\+?(-?)0?(\d+)", r" \\times 10^{\1\2}", number(value)).replace(
        "inf", r"\infty"
    )


def _cell(runs: FloatArray, is_marked: bool) -> str:
    values = runs[~np.isnan(runs)]
    if not len(values):
        return "--"
    mean = f"\\mathbf{{{_math(values.mean())}}}" if is_marked else _math(values.mean())
    return f"${mean}$" + (f" (${_math(values.std(ddof=1))}$)" if len(values) > 1 else "")


def _latex(result: xr.Dataset, measure: str | None) -> str:
    """A row for each problem and size, and a column for each method. It needs no package."""
    if measure is not None and measure not in (known := measures(result)):
        raise ConfigError(f"unknown measure {measure!r}; {listing(measure, known)}")
    methods, rows = method_labels(method_axes(result)), []
    for place, about, block in blocks(result):
        own = [about.criterion, *["false_alarms"] * (about.task == "test")]
        for shown in [measure] if measure else own:
            marks = block["comparable"].values.ravel() & (shown == about.criterion)
            runs = block[shown].values.reshape(len(methods), -1)
            rows.append([*map(_text, (*place.values(), shown)), *map(_cell, runs, marks)])
    head = [*place, "measure", *map(_text, methods)]
    head_line, *lines = (" & ".join(cells) + r" \\" for cells in (head, *rows))
    return "\n".join(
        [
            "% Means, with standard deviations in brackets. Bold: the best and its ties.",
            f"\\begin{{tabular}}{{{'l' * (len(place) + 1)}{'r' * len(methods)}}}",
            *(r"\hline", head_line, r"\hline", *lines, r"\hline"),
            "\\end{tabular}\n",
        ]
    )
