"""The page of an estimated loss: how large, driven by which columns, and on which rows."""

import xarray as xr
from matplotlib.axes import Axes

from fdiv.plot import _canvas
from fdiv.report.difference import sizes
from fdiv.report.page import Page, Section, in_words, picture, rows_height
from fdiv.report.shown import ShownTables
from fdiv.results.words import loss_drivers, loss_verdict
from fdiv.support.wording import number, percent


def page(result: xr.Dataset, pair: ShownTables) -> Page:
    change, error = float(result["loss"] - result["train_loss"]), float(result["loss_se"])
    headline = "No clear change in the loss"
    if abs(change) > 2 * error:
        headline = f"The loss will be {'higher' if change > 0 else 'lower'} on the target"
    lead = [f"{loss_verdict(result)}."]
    if drivers := loss_drivers(result):
        lead.append(f"It is moved most by {in_words([name for name, _ in drivers[:3]])}.")
    lead.append("A change in the outcome given the features cannot be seen without labels.")
    parts = result["contribution"].to_series()

    def draw(ax: Axes) -> None:
        shown = parts[pair.leading]
        colors = [_canvas.ORANGE if size > 0 else _canvas.BLUE for size in shown]
        _canvas.axes(ax).barh(range(len(shown)), shown, color=colors)
        _canvas.name_rows(ax, pair.leading)
        ax.axvline(0, color=_canvas.INK, linewidth=0.8)
        ax.locator_params(axis="x", nbins=4)
        ax.set_xlabel("change in the mean loss")

    bars = picture(
        "What each column's shift adds to the loss.", draw, rows_height(len(pair.leading))
    )
    table = pair.column_table({"Adds": [number(size, 2) for size in parts]})
    expected = result["expected_loss"].values
    caption = f"Rows of {pair.names[1]} with the highest expected loss."
    rows = pair.row_table(caption, 1, expected, {"Expected loss": expected})
    figures = [
        *sizes(result, pair),
        (f"{number(result['loss'])} ± {number(2 * error, 2)}", "loss, with two standard errors"),
        (percent(float(result["uncovered_share"])), "of the target is not covered"),
    ]
    sections = [
        Section("What drives the change", "", [bars, pair.distribution(pair.leading[0])], [table]),
        Section("The most affected rows", tables=[rows]),
    ]
    return Page(f"The loss on {pair.names[1]}", headline, lead, figures, sections)
