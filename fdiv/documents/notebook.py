"""A document as a small piece of HTML for a notebook, made without any optional library."""

import json
from collections.abc import Iterable
from html import escape

from fdiv.documents.values import Document, Fact, Listing, Ranking, typeset
from fdiv.support.wording import counted

# Styles are inline and colours inherited, to suit light and dark themes and leak into neither.


def _table(rows: Iterable[Iterable[str]], first_tag: str = "th") -> str:
    """The cells are HTML already."""
    style = "text-align:left;padding:2px 14px 2px 0;max-width:36em;overflow-wrap:anywhere"
    lines = []
    for first, *rest in rows:
        cells = [f'<{first_tag} style="{style}">{first}</{first_tag}>']
        cells += [f'<td style="{style}">{cell}</td>' for cell in rest]
        lines.append(f'<tr style="background:none">{"".join(cells)}</tr>')
    return f'<table style="margin:0.5em 0;border:0">{"".join(lines)}</table>'


def _bullets(texts: Iterable[str]) -> str:
    items = "".join(f"<li>{escape(text)}</li>" for text in texts)
    return f"<ul>{items}</ul>" if items else ""


def _listing(listing: Listing) -> str:
    title = f"<p>{escape(listing.title)}</p>" if listing.title else ""
    tag = "ol" if listing.is_numbered else "ul"
    items = "".join(f"<li>{escape(x.text)}{_bullets(x.details)}</li>" for x in listing.items)
    return f"{title}<{tag}>{items}</{tag}>" if items else ""


def _value(fact: Fact | Ranking) -> str:
    if isinstance(fact, Fact):
        return escape(typeset(fact.text))
    if not fact.bars:
        return escape(fact.text)
    style = "display:inline-block;height:0.7em;margin-right:0.5em;background:#2b8cbe"
    rows = (
        [escape(name), f'<span style="{style};width:{10 * bar:.2f}em"></span>{escape(size)}']
        for (name, size), bar in zip(fact.entries, fact.bars, strict=True)
    )
    return _table(rows, first_tag="td")


def render(document: Document) -> str:
    parts = [f"<p><strong>{escape(document.headline)}</strong></p>"]
    if table := document.table:
        parts += [f"<p>{escape(table.caption)}</p>", _table(map(escape, x) for x in table.rows)]
    parts.append(_listing(document.findings))
    style = "border-left:4px solid #e69f00;padding-left:0.6em"
    parts += [f'<p style="{style}">Warning: {escape(text)}</p>' for text in document.warnings]
    parts.append(_table([escape(fact.label), _value(fact)] for fact in document.stated))
    if notes := document.notes(50):
        title = counted(len(json.loads(document.result.attrs["notes"])), "note")
        parts.append(f"<details><summary>{title}</summary>{_bullets(notes)}</details>")
    # The classes keep a notebook from reading a name with dollar signs as maths.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
