"""The page that `--report` writes: a result in plain words, with its pictures. Internal."""

import os
import warnings
from collections.abc import Sequence

import xarray as xr

from fdiv._estimator import Fitted, findings_of
from fdiv.report import changes, difference, loss, monitor, outliers, weights
from fdiv.report.page import render
from fdiv.report.shown import ShownTables
from fdiv.results.words import findings_in
from fdiv.support.atomic import write_atomically
from fdiv.support.errors import FdivWarning

_SERIES_PAGES = {"changes": changes.page, "monitor": monitor.page}
_PAIR_PAGES = {
    "weights": weights.page,
    "outliers": outliers.page,
    "loss": loss.page,
    "test": difference.test_page,
    "explain": difference.explain_page,
}


def write_report(
    path: str | os.PathLike[str],
    result: xr.Dataset,
    *,
    names: Sequence[str],
    tables: Sequence[object],
    fit: Fitted | None = None,
    **options: object,
) -> None:
    """Write the page for a task's `result`, or for `fit`, on the `tables` called `names`.

    `options` are the `groups`, `time` and `sample_weight` that the result was made with.
    """
    with warnings.catch_warnings():
        # The analysis has already warned about these tables, and the page lists what it said.
        warnings.simplefilter("ignore", FdivWarning)
        # The browser draws the letters, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        if fit is not None:
            page = difference.fit_page(
                fit, ShownTables.of(result, names, tables, options, findings_of(fit))
            )
        elif result.attrs["task"] in _SERIES_PAGES:
            page = _SERIES_PAGES[result.attrs["task"]](result, names[0])
        else:
            page = _PAIR_PAGES[result.attrs["task"]](
                result, ShownTables.of(result, names, tables, options, findings_in(result))
            )
    write_atomically(path, render(page, result).encode(errors="backslashreplace"))
