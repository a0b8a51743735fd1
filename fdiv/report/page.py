"""A page as plain text, tables and pictures, and the one template that turns it into HTML.

The template escapes everything. Pictures are SVG inside `img` elements, where nothing can run.
"""

import base64
import io
import json
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any

import attrs
import jinja2
import matplotlib.style
import xarray as xr
from matplotlib.figure import Figure

from fdiv.results.words import doubt, grounds
from fdiv.support.wording import joined

# The width in inches of half a desktop page, which a phone shows only slightly smaller.
_NARROW = 4.5
_WIDE = 9.3  # two narrow pictures and their gap
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "fdiv", "font.size": 9.5}
_MOST_NOTES = 200  # a wide table can have thousands


@attrs.frozen
class Picture:
    """`source` is a data URI, and `wide_source` one for a picture that spans a desktop page.

    Unless it is `captioned`, the caption is only for readers who cannot see it.
    """

    caption: str
    source: str
    wide_source: str | None = None
    captioned: bool = True


@attrs.frozen
class TextTable:
    caption: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_prose: bool = False


@attrs.frozen
class Section:
    """The title of one that `is_finding` is a whole sentence."""

    title: str
    text: str = ""
    pictures: Sequence[Picture] = ()
    tables: Sequence[TextTable] = ()
    is_finding: bool = False


@attrs.frozen
class Page:
    """`findings` and `lead` follow the headline. `figures` are numbers and what they are."""

    subject: str
    headline: str
    lead: Sequence[str]
    figures: Sequence[tuple[str, str]]
    sections: Sequence[Section]
    findings: Sequence[str] = ()


def picture(
    caption: str, draw: Callable[[Any], object], height: float = 3.6, *, wide: bool = False
) -> Picture:
    """Call `draw` on new axes of `height` inches."""

    def at(width: float) -> str:
        svg = io.BytesIO()
        with matplotlib.style.context(["default", _STYLE]):
            figure = Figure((width, height), dpi=170, layout="constrained")
            draw(figure.add_subplot())
            figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator"]))
        return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

    return Picture(caption, at(_NARROW), at(_WIDE) if wide else None)


def rows_height(n_rows: int) -> float:
    """The height of a picture with that many named rows."""
    return 1.1 + 0.22 * max(n_rows, 3)


def in_words(names: Sequence[str]) -> str:
    """Quoted names as in a sentence: “a”, “b” and “c”."""
    return joined([f"“{name}”" for name in names])


def render(page: Page, result: xr.Dataset) -> str:
    """The whole document. The result gives the warnings, the notes and the settings."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    said = [f"This rests on {grounds(result)}."] * bool(grounds(result))
    said += [f"Take this with care: {doubt(result)}."] * bool(doubt(result))
    page = attrs.evolve(page, lead=[*page.lead, *said])
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    stamp = {k: json.loads(result.attrs[k]) for k in ("warnings", "notes", "config", "versions")}
    if (more := len(stamp["notes"]) - _MOST_NOTES) > 0:
        stamp["notes"][_MOST_NOTES:] = [f"and {more} more notes, which --json prints"]
    stamp["config"] = json.dumps(stamp["config"], indent=2, ensure_ascii=False)
    return environment.from_string(template).render(page=page, seed=result.attrs["seed"], **stamp)
