"""An estimate in words: how far the mean moved, and how much of that is mix and how much rate."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from fdiv.documents import words
from fdiv.documents.shown import ShownTables
from fdiv.documents.values import (
    Chart,
    Document,
    Fact,
    Item,
    Listing,
    Ranking,
    Report,
    Section,
    Sources,
    Table,
    rows_height,
)
from fdiv.results.judgements import leading
from fdiv.support.wording import number, percent


class Step(NamedTuple):
    """A row of a waterfall: a level of the mean, or a change in it."""

    name: str
    kind: Literal["level", "mix", "rate"]
    size: float
    text: str
    interval: Sequence[float] = ()


class Rounding(NamedTuple):
    """Numbers to the decimal place at which an interval of this `width` has two digits."""

    width: float

    def __call__(self, value: object, sign: str = "") -> str:
        value = float(value)  # type: ignore[arg-type]
        if not (math.isfinite(value) and 1e-9 < self.width < 1e12):
            return "+" * bool(sign and value > 0) + number(value)
        places = 1 - math.floor(math.log10(self.width))
        return f"{value:{sign}z,.{max(places, 0)}f}"

    def with_ends(self, result: xr.Dataset, name: str, sign: str = "") -> str:
        value, low, high = (self(result[name + end], sign) for end in ("", "_low", "_high"))
        return f"{value} ({low} to {high})"


def rounding_of(result: xr.Dataset, name: str) -> Rounding:
    return Rounding(float(result[f"{name}_high"] - result[f"{name}_low"]))


def _is_clear(result: xr.Dataset, name: str) -> bool:
    return name in result and bool(result[f"{name}_low"] > 0 or result[f"{name}_high"] < 0)


def _subject(result: xr.Dataset) -> str:
    name = result.attrs["outcome"]
    return f"mean of {words.in_words([name])}" if name else "mean outcome"


def drivers(result: xr.Dataset, shown: Rounding, count: int = 5) -> list[tuple[str, float]]:
    """The columns that move the mean by more than a little of its noise, and by how much."""
    parts = result["contribution"]
    least = max(shown.width / 16, 0.05 * float(abs(parts).max()))
    largest = leading(abs(parts), count, least=least)
    return [(name, float(parts.sel(feature=name))) for name, _ in largest]


def _headline(result: xr.Dataset, shown: Rounding) -> str:
    before, mix = shown(result["source_mean"]), shown.with_ends(result, "mix", "+")
    if "rate" not in result:
        return (
            f"The {_subject(result)} on the target is about {shown.with_ends(result, 'mean')}, "
            f"against {before} in the source. A different mix of rows accounts for {mix}."
        )
    change = shown(result["target_mean"] - result["source_mean"], "+")
    return (
        f"The {_subject(result)} went from {before} in the source to "
        f"{shown(result['target_mean'])} in the target, a change of {change}. The mix of rows "
        f"accounts for {mix}. The rate, which is the change among similar rows, accounts for "
        f"{shown.with_ends(result, 'rate', '+')}."
    )


def _findings(result: xr.Dataset) -> Listing:
    items = [Item(str(text)) for text in result["text"].values]
    return Listing(items, "The rate arises in these subgroups:" * bool(items), is_numbered=True)


def _metrics(result: xr.Dataset) -> list[list[str]]:
    """Each one's name, its value on the target, and that in the source."""
    rows = []
    for name in result["name"].values.tolist() if "metric" in result else ():
        shown = rounding_of(own := result.sel(name=name), "metric")
        text = shown.with_ends(own, "metric") if np.isfinite(own["metric"]) else "undefined"
        rows.append([name if len(name) > 4 else name.upper(), text, shown(own["source_metric"])])
    return rows


def document(result: xr.Dataset) -> Document:
    shown = rounding_of(result, "mean")
    facts: list[Fact | Ranking] = []
    if result.sizes["finding"]:
        other = rounding_of(result, "other_rate").with_ends(result, "other_rate", "+")
        facts.append(Fact("rate elsewhere", other))
    elif "other_rate" in result and _is_clear(result, "rate"):
        facts.append(Fact("subgroups", "none stands out"))
    facts.append(Ranking("mix by column", [(k, shown(x, "+")) for k, x in drivers(result, shown)]))
    if "uncovered_share" in result:
        share = f"{percent(float(result['uncovered_share']))} of the target"
        facts.append(Fact("not covered", share, sentence="Rows unlike the source's are {}."))
    worth = f"{float(result['effective_sample_size']):.0f} equal ones"
    facts += [*words.data_facts(result), Fact("weighted source", f"its rows are worth {worth}")]
    headline, report = _headline(result, shown), partial(_report, result)
    table = None
    if rows := _metrics(result):
        lines = [[f"{name:<9}", f"{value}, against {before}"] for name, value, before in rows]
        table = Table("The model on the target, against the source:", [], lines)
    return Document(result, headline, facts, _findings(result), table, report)


def mix_steps(result: xr.Dataset, shown: Rounding, mix: float) -> list[Step]:
    """The leading columns' parts, and the rest together."""
    parts = drivers(result, shown, 6)
    if len(parts) < result.sizes["feature"]:
        parts.append(("other columns" if parts else "all columns", mix - sum(x for _, x in parts)))
    return [Step(name, "mix", size, shown(size, "+")) for name, size in parts]


def level_step(result: xr.Dataset, shown: Rounding, label: str, name: str) -> Step:
    ends = [float(result[name + end]) for end in ("_low", "_high") if name + end in result]
    return Step(label, "level", float(result[name]), shown(result[name]), ends)


def waterfall_chart(steps: Sequence[Step], label: str, caption: str) -> Chart:
    from fdiv.tasks.estimate.plot import waterfall

    caption += " The line through a point is its 95% interval."
    return Chart(caption, partial(waterfall, steps, label), rows_height(len(steps) + 2), True)


def _waterfall(result: xr.Dataset, shown: Rounding) -> Chart:
    steps = [
        level_step(result, shown, "source", "source_mean"),
        *mix_steps(result, shown, float(result["mix"])),
        level_step(result, shown, "after the mix" if "rate" in result else "target", "mean"),
    ]
    caption = "From the source's mean, each column's shift adds its part of the mix."
    if "rate" in result:
        sizes = result["finding_share"] * result["finding_rate"] if result.sizes["finding"] else []
        parts = [(f"subgroup {k}", float(size)) for k, size in enumerate(sizes, 1)]
        rest = float(result["rate"]) - sum(size for _, size in parts)
        parts.append(("other rows" if parts else "all rows", rest))
        steps += [Step(name, "rate", size, shown(size, "+")) for name, size in parts]
        steps.append(level_step(result, shown, "target", "target_mean"))
        caption += " The rate is what is left."
    return waterfall_chart(steps, _subject(result), caption)


def _title(result: xr.Dataset) -> str:
    is_mix, is_rate = (_is_clear(result, name) for name in ("mix", "rate"))
    if "rate" not in result:
        way = "higher" if result["mix"] > 0 else "lower"
        return f"The mean is {way} on the target" if is_mix else "No clear change in the mean"
    if is_rate or result.sizes["finding"]:
        return (
            "Both the mix and the rate changed" if is_mix else "Similar rows now behave differently"
        )
    return "The mix of rows explains the change" if is_mix else "No clear change in mix or rate"


def _report(result: xr.Dataset, sources: Sources) -> Report:
    shown, sections, title = rounding_of(result, "mean"), [], _title(result)
    if rows := _metrics(result):
        caption = "Estimated without the target's labels, with 95% intervals."
        table = Table(caption, ["Metric", *sources.names[::-1]], rows)
        sections.append(Section("The model on the target", tables=[table]))
    if "uncovered_share" in result:
        parts = result["contribution"].values
        pair = ShownTables.of(result, sources, relevance=np.abs(parts))
        charts = [pair.distribution(name) for name, _ in drivers(result, shown, 2)]
        table = pair.column_table({"Adds": [shown(size, "+") for size in parts]})
        text = "A column adds to the mix only if it both shifted and bears on the outcome."
        sections.append(Section("How the mix changed", text, charts, [table]))
    lead = ["A change in the outcome given the features cannot be seen without outcomes."]
    if "rate" in result:
        lead = ["The rate is an effect only if the columns hold all the common causes."]
    subject = f"From {sources.names[0]} to {sources.names[1]}"
    return Report(subject, title, lead, sections=sections, chart=_waterfall(result, shown))
