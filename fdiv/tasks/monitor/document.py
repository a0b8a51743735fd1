"""A monitor in words: since when it alarms, in which columns, and what changed there."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

from fdiv.documents.values import (
    Chart,
    Document,
    Fact,
    Item,
    Listing,
    Report,
    Section,
    Sources,
    Table,
)
from fdiv.support.wording import counted, number
from fdiv.tasks.monitor.episodes import (
    alarm_headline,
    episodes,
    few_names,
    period_labels,
    period_table,
    standing_steps,
)


def document(result: xr.Dataset) -> Document:
    runs, labels = episodes(result), period_labels(result)
    earlier, latest, steps = runs[:-8], runs[-8:], standing_steps(result)
    said, onsets = {text for step in steps for text in step.findings}, {x.first for x in steps}
    items = [
        Item(run.title, texts)
        for run in latest
        if (texts := [x for x in run.findings if x not in said]) or run.first not in onsets
    ]
    items += [Item(step.title, step.findings) for step in steps]
    if (drift := json.loads(result.attrs["drift"]))["columns"]:
        title = f"Slow drift from the reference, which is no alarm: {few_names(drift['columns'])}"
        items.append(Item(title, [own["text"] for own in drift["findings"]]))
    accepted = [labels[k] for k in np.flatnonzero(result["is_accepted"])]
    n_alarms, n_reference = int(result["alarm"].sum()), int(result["n_reference_periods"])
    stream = f"{counted(len(labels), 'period')} from {labels[0]}, {n_alarms} with an alarm"
    facts = [
        Fact("earlier", f"{counted(len(earlier), 'run')} of alarms" if earlier else ""),
        Fact("stream", stream),
        Fact("latest", f"{labels[-1]}, {counted(int(result['n_rows'][-1]), 'row')}"),
        Fact("reference", f"{n_reference} periods, {result.sizes['feature']} column(s)"),
        Fact("compared with", "the recent periods" * result.attrs["follow"]),
        Fact("accepted", few_names(accepted[::-1])),
        Fact("muted", few_names(json.loads(result.attrs["muted"]))),
    ]
    headline = f"{alarm_headline(result)}."
    return Document(result, headline, facts, Listing(items), report=partial(_report, result))


def _report(result: xr.Dataset, sources: Sources) -> Report:
    from fdiv.tasks.monitor.plot import timeline

    n_columns, n_periods = 12, 60
    usual = "the recent periods" if result.attrs["follow"] else "the reference"
    chart = Chart(
        "Each bar is a column's score in a period, and one that passes the line is an alarm."
        + " A row is shaded while a step stands." * result.attrs["follow"],
        lambda ax: timeline(result, top=n_columns, ax=ax),
        2.6 + 0.32 * min(result.sizes["feature"] + 1, n_columns),
        is_wide=True,
    )
    sections = [Section("The timeline", charts=[chart])]
    periods = period_table(result)[::-1]
    caption = f"The latest first, {n_periods} at most; --out writes them all."
    if len(alarms := periods[periods["alarm"]][:n_periods]):
        rows = [[str(start), own["findings"] or own["columns"]] for start, own in alarms.iterrows()]
        table = Table(caption, ["Start", "What changed"], rows, is_prose=True)
        text = f"Figures are for the period, against {usual}."
        sections.append(Section("The alarms", text, tables=[table]))
    rows = [
        [
            str(start),
            f"{own['n_rows']:,}",
            number(own["divergence"], 2),
            number(own["threshold"], 2),
            "alarm" if own["alarm"] else "",
        ]
        for start, own in periods[:n_periods].iterrows()
    ]
    head = ["Start", "Rows", "Divergence", "Threshold", "Verdict"]
    text = (
        "The divergence is that of the feature that moved most, so that of all the columns "
        "together is at least as large."
    )
    sections.append(Section("The periods", text, tables=[Table(caption, head, rows)]))
    lead = [
        f"A period alarms if a column, a subgroup or its number of rows departs from {usual} by "
        "more than ordinary periods do, with the weekdays and the hours allowed for."
    ]
    facts = [Fact("rows in all", f"{periods['n_rows'].sum():,}")]
    return Report(f"Watching {Path(sources.names[0]).name}", "", lead, facts, sections)
