"""A monitor in words: since when it alarms, in which columns, and what changed there."""

from functools import partial
from pathlib import Path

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
    changed_columns,
    episodes,
    period_labels,
    period_table,
)


def document(result: xr.Dataset) -> Document:
    runs, labels = episodes(result), period_labels(result)
    earlier, latest = runs[:-8], runs[-8:]
    n_alarms, n_reference = int(result["alarm"].sum()), int(result["n_reference_periods"])
    stream = f"{counted(len(labels), 'period')} from {labels[0]}, {n_alarms} with an alarm"
    facts = [
        Fact("earlier", f"{counted(len(earlier), 'run')} of alarms" if earlier else ""),
        Fact("stream", stream),
        Fact("latest", f"{labels[-1]}, {counted(int(result['n_rows'][-1]), 'row')}"),
        Fact("reference", f"{n_reference} periods, {result.sizes['feature']} column(s)"),
    ]
    findings = Listing([Item(run.title, run.findings) for run in latest])
    headline = f"{alarm_headline(result)}."
    return Document(result, headline, facts, findings, report=partial(_report, result))


def _report(result: xr.Dataset, sources: Sources) -> Report:
    from fdiv.tasks.monitor.plot import timeline

    n_columns, n_periods = 6, 60
    chart = Chart(
        "The threshold is higher where a period has fewer rows, or a restless column moves.",
        lambda ax: timeline(result, top=n_columns, ax=ax),
        3.0 + 0.22 * len(changed_columns(result)[:n_columns]),
        is_wide=True,
    )
    sections = [Section("The timeline", charts=[chart])]
    periods = period_table(result)[::-1]
    caption = f"The latest first, {n_periods} at most; --out writes them all."
    if len(alarms := periods[periods["alarm"]][:n_periods]):
        rows = [[str(start), own["findings"] or own["columns"]] for start, own in alarms.iterrows()]
        table = Table(caption, ["Start", "What changed"], rows, is_prose=True)
        text = "Figures are for the period, against the reference."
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
        "A period alarms if it departs from the reference by more than the reference's own periods "
        "do from one another, with the weekdays and the hours allowed for."
    ]
    facts = [Fact("rows in all", f"{periods['n_rows'].sum():,}")]
    return Report(f"Watching {Path(sources.names[0]).name}", "", lead, facts, sections)
