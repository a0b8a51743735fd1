"""A document as a page that stands alone. This is the only renderer that draws its charts.

The template escapes everything. Charts are SVG inside `img` elements, where nothing can run.
"""

import base64
import io
import json
import os
import warnings
from importlib.resources import files

import jinja2
import matplotlib.style
from matplotlib.figure import Figure

from fdiv.documents.values import Chart, Document, Fact, Sources, typeset
from fdiv.support.atomic import write_atomically
from fdiv.support.errors import FdivWarning


def _data_uri(chart: Chart, *, wide: bool = False) -> str:
    # In inches. The narrow one is half a desktop page, which a phone shows only slightly smaller.
    width = 9.3 if wide else 4.5
    style = {"svg.fonttype": "none", "svg.hashsalt": "fdiv", "font.size": 9.5}
    svg = io.BytesIO()
    with matplotlib.style.context(["default", style]):
        figure = Figure((width, chart.height), dpi=170, layout="constrained")
        chart.draw(figure.add_subplot())
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _page(document: Document, sources: Sources) -> str:
    report, headline = document.report(sources), document.headline.removesuffix(".")
    title = report.title or headline
    lead, key_facts, rows = list(report.lead), [], []
    for fact in [*report.facts, *document.stated]:
        if not isinstance(fact, Fact):
            rows.append((fact.label, fact.text))
        elif fact.sentence:
            lead.append(fact.sentence.format(fact.text))
        elif fact.is_key:
            key_facts.append(fact)
        else:
            rows.append((fact.label, typeset(fact.text)))

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"typeset": typeset, "data_uri": _data_uri}
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    stamp = document.result.attrs
    return environment.from_string(template).render(
        document=document,
        report=report,
        title=title,
        repeats_headline=title.startswith(headline),
        lead=lead,
        key_facts=key_facts,
        rows=rows,
        notes=document.notes(200),
        version=json.loads(stamp["versions"])["fdiv"],
        seed=stamp["seed"],
        config=json.dumps(json.loads(stamp["config"]), indent=2, ensure_ascii=False),
    )


def write(path: str | os.PathLike[str], document: Document, sources: Sources) -> None:
    with warnings.catch_warnings():
        # The analysis has already warned about these tables, and the page lists what it said.
        warnings.simplefilter("ignore", FdivWarning)
        # The browser draws the letters, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        page = _page(document, sources)
    write_atomically(path, page.encode(errors="backslashreplace"))
