"""An estimated loss in words: how large, driven by which columns, and on which rows."""

from functools import partial

import xarray as xr

from fdiv.documents import words
from fdiv.documents.shown import ShownTables
from fdiv.documents.values import (
    Chart,
    Document,
    Fact,
    Ranking,
    Report,
    Section,
    Sources,
    rows_height,
)
from fdiv.results.judgements import leading
from fdiv.support.wording import digits_to_show, number, percent


def document(result: xr.Dataset) -> Document:
    loss, error, before = (float(result[name]) for name in ("loss", "loss_se", "train_loss"))
    digits = digits_to_show(loss, error)
    low, high = (number(loss + sign * 2 * error, digits) for sign in (-1, 1))
    headline = (
        f"The loss on the target is about {number(loss, digits)} ({low} to {high}), against "
        f"{number(before, digits)} on the training rows."
    )
    uncovered = f"{percent(float(result['uncovered_share']))} of the target"
    facts: list[Fact | Ranking] = [
        *words.data_facts(result),
        Ranking("driven by", _drivers(result)),
        Fact("not covered", uncovered, is_key=True),
    ]
    return Document(result, headline, facts, report=partial(_report, result))


def _drivers(result: xr.Dataset) -> list[tuple[str, str]]:
    """The columns that move the loss by more than its noise, and by how much."""
    parts = result["contribution"]
    least = max(float(result["loss_se"]) / 4, 0.1 * float(abs(parts).max()))
    sizes = ((name, float(parts.sel(feature=name))) for name, _ in leading(abs(parts), least=least))
    return [(name, "+" * (size > 0) + number(size, 2)) for name, size in sizes]


def _report(result: xr.Dataset, sources: Sources) -> Report:
    from fdiv.tasks.loss.plot import contributions

    pair = ShownTables.of(result, sources)
    change, error = float(result["loss"] - result["train_loss"]), float(result["loss_se"])
    title = "No clear change in the loss"
    if abs(change) > 2 * error:
        title = f"The loss will be {'higher' if change > 0 else 'lower'} on the target"
    lead = ["A change in the outcome given the features cannot be seen without labels."]
    interval = f"{number(result['loss'])} +/- {number(2 * error, 2)}"
    facts = [*pair.sizes(result), Fact("loss", interval, "two standard errors", is_key=True)]

    parts = result["contribution"].to_series()
    bars = Chart(
        "What each column's shift adds to the loss.",
        partial(contributions, parts[pair.leading]),
        rows_height(len(pair.leading)),
    )
    table = pair.column_table({"Adds": [number(size, 2) for size in parts]})
    expected = result["expected_loss"].values
    caption = f"Rows of {pair.names[1]} with the highest expected loss."
    rows = pair.row_table(caption, 1, expected, {"Expected loss": expected})
    sections = [
        Section("What drives the change", "", [bars, pair.distribution(pair.leading[0])], [table]),
        Section("The most affected rows", tables=[rows]),
    ]
    return Report(f"The loss on {pair.names[1]}", title, lead, facts, sections)
