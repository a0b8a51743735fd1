"""The two tables behind a result, as a reader knows them: typical values, and whole rows."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from fdiv.contracts import FloatArray, Sampling
from fdiv.documents.values import Chart, Fact, Sources, Table
from fdiv.findings.finding import Finding, Mask, shown_value
from fdiv.reading.frames import as_frame, as_table
from fdiv.reading.names import match
from fdiv.results.judgements import beyond_noise, differs
from fdiv.support.wording import digits_to_show, number
from fdiv.tables import Encoding, encode_samples
from fdiv.tables.alignment import locate
from fdiv.tables.columns import Column
from fdiv.tables.declarations import Lookup, RowOptions
from fdiv.tables.prose_rules import TextOptions

MAX_COLUMNS = 12  # as many as the plots show
_T = TypeVar("_T")


@attrs.frozen(eq=False)
class ShownTables:
    """Two named tables, and the `encoding` of the columns that matter most.

    `every` has those columns in all the rows, and `values` in rows that need no weights.
    """

    sources: Sources
    used: list[str]
    leading: list[str]
    encoding: Encoding
    every: list[FloatArray]
    values: list[FloatArray]

    @classmethod
    def of(
        cls,
        result: xr.Dataset,
        sources: Sources,
        findings: Sequence[Finding] = (),
        *,
        relevance: FloatArray | None = None,
        keeping_spellings: bool = False,
        most: int = MAX_COLUMNS,
    ) -> "ShownTables":
        """The findings' columns lead, then the others by `relevance`, or else by importance."""
        used = result["feature"].values.tolist()
        if relevance is None:
            # Of two columns that carry one difference, a fit may need only one; both are shown.
            relevance = (result["feature_importance"] + result.get("marginal_difference", 0)).values
        order = np.argsort(-relevance, kind="stable")
        if "marginal_difference" in result and differs(result):
            chosen = beyond_noise(result, findings)
            order = order[chosen[order]] if chosen.any() else order
        named = [name for own in findings for name in own.columns]
        leading = list(dict.fromkeys([*named, *(used[k] for k in order[:most])]))
        roles = result["sample"].values.tolist()
        samples = {role: as_table(x, role) for role, x in zip(roles, sources.tables, strict=True)}
        if keeping_spellings:
            samples = {role: table.keeping_spellings() for role, table in samples.items()}
        # A page shows only where a text is missing, so no encoder need run again.
        given = match(list(sources.row_options.get("encoders", ())), leading)
        text = TextOptions({leading[at]: _no_vectors for at in given if at is not None})
        encoding, encoded = encode_samples(samples, columns=leading, min_rows=1, text=text)
        leading = [name for name in leading if name in encoding.columns][:most]
        # Typical values and histograms are those of the weighted rows.
        weighted = RowOptions(sample_weight=sources.row_options.get("sample_weight"))
        declared, _ = weighted.read(list(map(Lookup.of, samples.values())), None, (), 1)
        rows = [Sampling(own.n_rows, own.sample_weight).representative(0)[0] for own in declared]
        every = [encoding.decode(each.values) for each in encoded]
        values = [own[at] for own, at in zip(every, rows, strict=True)]
        return cls(sources, used, leading, encoding, every, values)

    def within(self, finding: Finding) -> "ShownTables":
        """Its subgroup, with its columns first."""
        values = [own[finding.subgroup(self.encoding.rules, own)] for own in self.values]
        leading = list(dict.fromkeys([*finding.columns, *self.leading]))
        return attrs.evolve(self, values=values, leading=leading)

    def again(self, task: Callable[..., _T], result: xr.Dataset) -> _T:
        """Another task on these tables, with the settings of `result`."""
        config, seed = json.loads(result.attrs["config"]), int(result.attrs["seed"])
        return task(*self.tables, config, seed=seed, columns=self.used, **self.sources.row_options)

    @property
    def names(self) -> Sequence[str]:
        return self.sources.names

    @property
    def tables(self) -> Sequence[object]:
        return self.sources.tables

    @property
    def subject(self) -> str:
        return f"{self.names[0]} against {self.names[1]}"

    def sizes(self, result: xr.Dataset) -> list[Fact]:
        """How many rows each sample has, and what the notes and warnings call it."""
        counts = zip(result["n_rows"].values, self.names, result["sample"].values, strict=True)
        return [Fact(f"rows in {name}", f"{n:,}", role, is_key=True) for n, name, role in counts]

    def column(self, name: str) -> tuple[Column, list[FloatArray]]:
        """A column's rule, and its values in each table: NaN if missing, a level's position."""
        position = self.encoding.columns.index(name)
        return self.encoding.rules[position], [side[:, position] for side in self.values]

    def typical(self, name: str) -> list[str]:
        """What a column is like in each table."""
        rule, sides = self.column(name)
        if levels := _levels(rule, sides):
            shares = _shares(sides, levels)
            k = int(np.argmax(np.abs(shares[0] - shares[1]) + 1e-9 * np.arange(len(levels))))
            texts = [f"{share:.0%} “{list(levels.values())[k]}”" for share in shares[:, k]]
        else:
            texts = [_middle(rule, side[~np.isnan(side)]) for side in sides]
        gaps = (np.isnan(side).mean() for side in sides)
        return [
            ", ".join(filter(None, [text, f"{number(100 * gap, 2)}% missing" if gap else ""]))
            for text, gap in zip(texts, gaps, strict=True)
        ]

    def column_table(self, measures: Mapping[str, Sequence[str]]) -> Table:
        """The leading columns. Each of the `measures` has a text for every column in use."""
        rows = [
            [name, *self.typical(name), *(m[self.used.index(name)] for m in measures.values())]
            for name in self.leading
        ]
        caption = "Medians, with the middle half of the values in brackets."
        if len(rows) < len(self.used):
            caption += f" These are the leading {len(rows)} of {len(self.used)} columns."
        return Table(caption, ["Column", *self.names, *measures], rows)

    def before_and_after(self) -> Table:
        """The leading columns in the table's order, with the second table first."""
        rows = []
        for name in filter(self.leading.__contains__, self.used):
            rule, sides = self.column(name)
            known, change = [side[~np.isnan(side)] for side in sides], ""
            if rule.kind in ("number", "date") and all(map(len, known)):
                gap = float(known[0].mean() - known[1].mean())
                change = "+" * (gap > 0) + number(gap, 2) + " days" * (rule.kind == "date")
            rows.append([name, *self.typical(name)[::-1], change])
        caption = (
            "Medians, with the middle half of the values in brackets; "
            "of labels, the one whose share changed most."
        )
        if len(rows) < len(self.used):
            caption += f" These are the leading {len(rows)} of {len(self.used)} columns."
        head = ["Column", f"Before: {self.names[1]}", f"After: {self.names[0]}", "Change in mean"]
        return Table(caption, head, rows)

    def distribution(self, name: str) -> Chart:
        """One column in both tables."""
        from fdiv.documents import sample_charts

        rule, sides = self.column(name)
        levels = _levels(rule, sides)
        if levels or any(np.isnan(side).all() for side in sides):
            shares = _shares(sides, levels)
            draw = partial(sample_charts.level_bars, name, sides, list(levels.values()), shares)
        else:
            draw = partial(sample_charts.column_histograms, rule, sides)
        caption = f"“{name}” in both samples."
        return Chart(caption, partial(draw, self.names), 2.4, is_captioned=False)

    def row_table(
        self,
        caption: str,
        side: int,
        key: FloatArray,
        measures: Mapping[str, FloatArray],
        among: Mask | None = None,
    ) -> Table:
        """The rows of one table with the highest `key`, `among` any given, as they were read.

        A row is known by its label. No column is shown that the analysis did not use.
        """
        frame, view = as_frame(self.tables[side]), as_table(self.tables[side], self.names[side])
        hidden = [
            own.name for own in self.encoding.rules if own.prose and not self.sources.examples
        ]
        # With the measures, five fit a desktop page.
        shown = [name for name in self.leading if name not in hidden][:5]
        columns = self.encoding.columns
        found = locate(view, columns, self.encoding.inputs, self.encoding.named)
        positions = [found[columns.index(name)] for name in shown]
        order = np.argsort(-key, kind="stable")
        order = order[:10] if among is None else order[among[order]][:5]
        rows = [
            [
                _cell(frame.index[row]),
                *(number(values[row]) for values in measures.values()),
                *(_cell(frame.iloc[row, position]) for position in positions),
            ]
            for row in order
        ]
        if among is None and (tied := int((key >= key[order[-1]]).sum()) - len(order)):
            caption += f" The last is tied with {tied:,} more."
        return Table(f"{caption} Rows are counted from 0.", ["Row", *measures, *shown], rows)


def importance_column(result: xr.Dataset) -> dict[str, list[str]]:
    """A measure for `ShownTables.column_table`."""
    return {"Importance": [f"{share:.0%}" for share in result["feature_importance"].values]}


def _no_vectors(texts: Sequence[str]) -> FloatArray:
    return np.zeros((len(texts), 1))


def _cell(value: Any) -> str:
    if np.ndim(value) == 0 and pd.isna(value):
        return "missing"
    if isinstance(value, float | np.floating):
        return (
            f"{value:.0f}"
            if float(value).is_integer() and abs(float(value)) < 1e16
            else f"{value:.7g}"
        )
    text = str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)
    return text if len(text) <= 80 else f"{text[:79]}…"


def _middle(rule: Column, values: FloatArray) -> str:
    if not len(values):
        return ""
    quartiles = np.quantile(values, [0.25, 0.5, 0.75], method="nearest")
    digits = digits_to_show(np.abs(quartiles).max(), quartiles[2] - quartiles[0])
    low, median, high = (shown_value(rule, q, digits) for q in quartiles)
    return median if low == high else f"{median} ({low} to {high})"


def _levels(rule: Column, sides: Sequence[FloatArray]) -> dict[float, str]:
    """The values and names of a text column's levels, or of a column with only two values."""
    if rule.kind == "text":
        return dict(enumerate(rule.levels))
    if rule.prose:
        return {0.0: "free text"}
    pooled = np.concatenate(sides)
    values = np.unique(pooled[~np.isnan(pooled)])
    is_flag = rule.kind == "number" and len(values) <= 2
    return {value: _cell(value) for value in values.tolist()} if is_flag else {}


def _shares(sides: Sequence[FloatArray], levels: Mapping[float, str]) -> FloatArray:
    return np.array([[np.mean(side == level) for level in levels] for side in sides])
