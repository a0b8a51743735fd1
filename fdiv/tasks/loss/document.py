"""An estimated loss in words: how large, driven by which columns, and on which rows."""

from functools import partial

import xarray as xr

from fdiv.documents import words
from fdiv.documents.shown import ShownTables
from fdiv.documents.values import Document, Fact, Ranking, Report, Section, Sources
from fdiv.support.wording import percent
from fdiv.tasks.estimate.document import (
    drivers,
    level_step,
    mix_steps,
    rounding_of,
    waterfall_chart,
)


def document(result: xr.Dataset) -> Document:
    shown = rounding_of(result, "loss")
    headline = (
        f"The loss on the target is about {shown.with_ends(result, 'loss')}, against "
        f"{shown(result['train_loss'])} on the training rows."
    )
    uncovered = f"{percent(float(result['uncovered_share']))} of the target"
    facts: list[Fact | Ranking] = [
        *words.data_facts(result),
        Ranking("driven by", [(name, shown(size, "+")) for name, size in drivers(result, shown)]),
        Fact("not covered", uncovered, is_key=True),
    ]
    return Document(result, headline, facts, report=partial(_report, result))


def _report(result: xr.Dataset, sources: Sources) -> Report:
    pair, shown = ShownTables.of(result, sources), rounding_of(result, "loss")
    before, title = float(result["train_loss"]), "No clear change in the loss"
    change = float(result["loss"]) - before
    if not result["loss_low"] <= before <= result["loss_high"]:
        title = f"The loss will be {'higher' if change > 0 else 'lower'} on the target"
    lead = ["A change in the outcome given the features cannot be seen without labels."]
    steps = [
        level_step(result, shown, "training rows", "train_loss"),
        *mix_steps(result, shown, change),
        level_step(result, shown, "target", "loss"),
    ]
    chart = waterfall_chart(steps, "mean loss", "What each column's shift adds to the loss.")
    table = pair.column_table({"Adds": [shown(x, "+") for x in result["contribution"].values]})
    expected = result["expected_loss"].values
    caption = f"Rows of {pair.names[1]} with the highest expected loss."
    rows = pair.row_table(caption, 1, expected, {"Expected loss": expected})
    sections = [
        Section("What drives the change", "", [pair.distribution(pair.leading[0])], [table]),
        Section("The most affected rows", tables=[rows]),
    ]
    return Report(f"The loss on {pair.names[1]}", title, lead, pair.sizes(result), sections, chart)
