"""The page of a monitor: since when it alarms, in which columns, and what changed there."""

from pathlib import Path

import xarray as xr

from fdiv import plot
from fdiv.report.page import Page, Section, TextTable, picture
from fdiv.results.alarms import alarm_headline, changed_columns, episodes, period_table
from fdiv.support.wording import counted, number

_MOST_EPISODES = 5  # the latest, which lead the page
_MOST_PERIODS = 60  # a year of weeks; more are better read from a file
_MOST_COLUMNS = 6  # under the timeline


def page(result: xr.Dataset, name: str) -> Page:
    runs, table = episodes(result)[::-1], period_table(result)[::-1]
    leads = [" — ".join([run.title, *run.findings[:3]]) + "." for run in runs[:_MOST_EPISODES]]
    lead = [
        "A period alarms if it departs from the reference by more than the reference's own periods "
        "do from one another, with the weekdays and the hours allowed for."
    ]
    timeline = picture(
        "The threshold is higher where a period has fewer rows, or a restless column moves.",
        lambda ax: plot.timeline(result, top=_MOST_COLUMNS, ax=ax),
        3.0 + 0.22 * len(changed_columns(result)[:_MOST_COLUMNS]),
        wide=True,
    )
    sections = [Section("The timeline", pictures=[timeline])]
    caption = f"The latest first, {_MOST_PERIODS} at most; --out writes them all."
    if runs:
        alarms = table[table["alarm"]][:_MOST_PERIODS]
        rows = [[str(start), own["findings"] or own["columns"]] for start, own in alarms.iterrows()]
        text = "Figures are for the period, against the reference."
        sections.append(
            Section(
                "The alarms",
                text,
                tables=[TextTable(caption, ["Start", "What changed"], rows, True)],
            )
        )
    rows = [
        [
            str(start),
            f"{own['n_rows']:,}",
            number(own["divergence"], 2),
            number(own["threshold"], 2),
            "alarm" * own["alarm"],
        ]
        for start, own in table[:_MOST_PERIODS].iterrows()
    ]
    head = ["Start", "Rows", "Divergence", "Threshold", "Verdict"]
    sections.append(Section("The periods", tables=[TextTable(caption, head, rows)]))
    figures = [
        (f"{table['n_rows'].sum():,}", f"rows in {counted(len(table), 'period')}"),
        (str(table["alarm"].sum()), "of the periods alarm"),
        (str(int(result["n_reference_periods"])), "periods in the reference"),
    ]
    return Page(
        f"Watching {Path(name).name}", alarm_headline(result), lead, figures, sections, leads
    )
