"""A fit as a small piece of HTML for notebooks, made without any optional library."""

import json
from collections.abc import Sequence
from html import escape

import numpy as np
import xarray as xr

from fdiv.findings.finding import Finding, Mask
from fdiv.results.summaries import fit_facts
from fdiv.results.words import beyond_noise, differs, finding_lines, verdict
from fdiv.support.wording import counted

_MOST_COLUMNS = 8  # so that a cell's output stays short
_MOST_NOTES = 50  # they are folded away, but still weigh on the notebook's file
# Inline styles and inherited colours, so that it suits light and dark themes and leaks into none.
_CELL = "text-align:left;padding:2px 14px 2px 0;max-width:36em;overflow-wrap:anywhere"
_BAR = "display:inline-block;height:0.7em;margin-right:0.5em;background:#2b8cbe"
_WARNING = "border-left:4px solid #e69f00;padding-left:0.6em"


def _table(rows: list[list[str]], *, headed: bool) -> str:
    """The cells are HTML already. The first row is the heading, or else the first column is."""
    lines = []
    for i, row in enumerate(rows):
        tags = ["th" if (i if headed else j) == 0 else "td" for j in range(len(row))]
        pairs = zip(tags, row, strict=True)
        cells = "".join(f'<{tag} style="{_CELL}">{cell}</{tag}>' for tag, cell in pairs)
        lines.append(f'<tr style="background:none">{cells}</tr>')
    return f'<table style="margin:0.5em 0;border:0">{"".join(lines)}</table>'


def _columns(result: xr.Dataset, chosen: Mask) -> str:
    shares, alone = result["feature_importance"].values, result["marginal_difference"].values
    rows = [["column", "importance", "difference alone (0 to 1)"]]
    for k in [k for k in np.lexsort((-alone, -shares)) if chosen[k]][:_MOST_COLUMNS]:
        bar = f'<span style="{_BAR};width:{10 * shares[k]:.2f}em"></span>{shares[k]:.0%}'
        rows.append([escape(str(result["feature"].values[k])), bar, f"{alone[k]:.2f}"])
    return _table(rows, headed=True)


def fit_html(result: xr.Dataset, findings: Sequence[Finding]) -> str:
    """What a fit's summary says, with bars for the columns that matter most."""
    warnings, notes = (json.loads(result.attrs[key]) for key in ("warnings", "notes"))
    parts = [f"<p><strong>{escape(verdict(result))}</strong></p>"]
    if findings:
        items = "".join(f"<li>{escape(line)}</li>" for line in finding_lines(findings))
        parts.append(f"<ol>{items}</ol>")
    parts += [f'<p style="{_WARNING}">Warning: {escape(text)}</p>' for text in warnings]
    facts = fit_facts(result, findings, counted, "±").items()
    parts.append(_table([[name, escape(text)] for name, text in facts], headed=False))
    if differs(result):
        parts.append(_columns(result, beyond_noise(result, findings)))
    if notes:
        items = "".join(f"<li>{escape(note)}</li>" for note in notes[:_MOST_NOTES])
        items += "<li>… the result holds the rest</li>" * (len(notes) > _MOST_NOTES)
        title = counted(len(notes), "note")
        parts.append(f"<details><summary>{title}</summary><ul>{items}</ul></details>")
    # The classes keep a notebook from reading a name with dollar signs as maths.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
