import json
import subprocess
import sys
from html import unescape

import attrs
import pytest
import xarray as xr

from fdiv.documents import html, notebook, terminal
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
    typeset,
)

STAMP = {"notes": ["<i>note"], "warnings": ["<i>warning"], "config": {}, "versions": {"fdiv": "1"}}
DOCUMENT = Document(
    xr.Dataset(attrs={key: json.dumps(value) for key, value in STAMP.items()} | {"seed": 0}),
    "<i>headline.",
    [
        Fact("<i>label", "<i>value", "<i>remark"),
        Fact("<i>key", "<i>figure", is_key=True),
        Fact("basis", "<i>grounds", sentence="It rests on {}."),
        Fact("unsaid", ""),
        Ranking("<i>ranking", [("<i>name", "<i>size")], [0.5]),
        Ranking("unsaid", []),
    ],
    Listing([Item("<i>finding", ["<i>detail"])], "<i>title", is_numbered=True),
)


@pytest.fixture
def page(tmp_path):
    def render(document):
        html.write(tmp_path / "page.html", document, Sources(["<i>file"], []))
        return (tmp_path / "page.html").read_text(encoding="utf-8")

    return render


def test_every_renderer_says_it_all_and_text_stays_text(page):
    marked_up = notebook.render(DOCUMENT), page(DOCUMENT)
    assert not any("<i>" in text for text in marked_up)
    said = "headline label value remark key figure grounds ranking name size finding detail title"
    for text in (terminal.render(DOCUMENT), *map(unescape, marked_up)):
        assert [word for word in f"{said} note warning".split() if f"<i>{word}" not in text] == []
        assert "unsaid" not in text


def test_a_short_table_is_shown_without_a_page():
    document = attrs.evolve(DOCUMENT, table=Table("Starts:", ["Row", "Time"], [["7", "<i>May"]]))
    assert terminal.render(document).splitlines()[1:3] == ["Starts:", "        7  <i>May"]
    assert "&lt;i&gt;May</td>" in notebook.render(document)


@pytest.mark.parametrize("title", ["", "<i>headline, strongly", "Other"])
def test_a_page_says_the_headline_once(page, title):
    document = attrs.evolve(DOCUMENT, report=lambda _: Report("subject", title))
    assert page(document).count("headline") == 1


def test_only_a_page_makes_the_report_and_draws_its_charts(page):
    made, drawn = [], []

    def report(sources):
        made.append(sources.names)
        return Report("subject", sections=[Section("Charts", charts=[Chart("one", drawn.append)])])

    document = attrs.evolve(DOCUMENT, report=report)
    terminal.render(document)
    notebook.render(document)
    assert made == drawn == []
    assert "data:image/svg+xml" in page(document)
    assert (made, len(drawn)) == ([["<i>file"]], 1)


@pytest.mark.slow
def test_no_document_needs_an_extra():
    script = (
        "import importlib, pathlib, sys; sys.modules.update(matplotlib=None, jinja2=None)\n"
        "import numpy, fdiv, fdiv.tasks.fit_report\n"
        "for path in pathlib.Path(fdiv.tasks.__file__).parent.glob('*/document.py'):\n"
        "    importlib.import_module(f'fdiv.tasks.{path.parent.name}.document')\n"
        "a, b = numpy.random.default_rng(0).normal(size=(2, 40, 1))\n"
        "fit = fdiv.fit(a + 3, b, 'rulsif'); print(fit.summary(), fit._repr_html_())"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.count("The samples differ.") == 2, done.stderr


@pytest.mark.parametrize(
    ("plain", "shown"),
    [("1 column(s)", "1 column"), ("21 column(s)", "21 columns"), ("1 +/- 2", "1 ± 2")],
)
def test_a_browser_gets_plurals_and_signs(plain, shown):
    assert typeset(plain) == shown
