"""What a document is made of. All text is plain; a renderer escapes it."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import xarray as xr

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@attrs.frozen
class Fact:
    """A labelled value, with a `remark` in brackets. One with no value is not shown.

    A page sets a fact that `is_key` in large type, with its `hint` for a new reader. If there is
    a `sentence`, a page says that instead, with the value in its braces.
    """

    label: str
    value: str
    remark: str = ""
    is_key: bool = attrs.field(default=False, kw_only=True)
    hint: str = attrs.field(default="", kw_only=True)
    sentence: str = attrs.field(default="", kw_only=True)

    @property
    def text(self) -> str:
        return f"{self.value} ({self.remark})" if self.remark else self.value


@attrs.frozen
class Ranking:
    """Names with their sizes as text, the largest first. A line holds the first `n_inline`.

    A notebook lists them all, beside any `bars`, whose lengths run from 0 to 1.
    """

    label: str
    entries: Sequence[tuple[str, str]]
    bars: Sequence[float] = ()
    n_inline: int = 5

    @property
    def text(self) -> str:
        return ", ".join(f"{name} ({size})" for name, size in self.entries[: self.n_inline])


@attrs.frozen
class Item:
    text: str
    details: Sequence[str] = ()


@attrs.frozen
class Listing:
    items: Sequence[Item] = ()
    title: str = ""
    is_numbered: bool = False


@attrs.frozen
class Table:
    """The first cell names its row. The cells of a table that `is_prose` hold sentences."""

    caption: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_prose: bool = False


@attrs.frozen
class Chart:
    """A page calls `draw` on axes of `height` inches. One that `is_wide` spans a desktop page.

    Unless it `is_captioned`, the caption is only for readers who cannot see it.
    """

    caption: str
    draw: Callable[["Axes"], object]
    height: float = 3.6
    is_wide: bool = False
    is_captioned: bool = True


@attrs.frozen
class Section:
    """The title of one that `is_finding` is a whole sentence."""

    title: str
    text: str = ""
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()
    is_finding: bool = False


@attrs.frozen
class Report:
    """What a page adds to a document. A `title` grades the headline, and stands above it.

    A `chart` that shows the headline stands right under it.
    """

    subject: str
    title: str = ""
    lead: Sequence[str] = ()
    facts: Sequence[Fact] = ()
    sections: Sequence[Section] = ()
    chart: Chart | None = None


@attrs.frozen(eq=False)
class Sources:
    """The tables behind a result, what they are called, and how their rows were read.

    Free text is shown only in `examples`, if those were asked for.
    """

    names: Sequence[str]
    tables: Sequence[object]
    row_options: Mapping[str, Any] = attrs.Factory(dict)
    examples: bool = False


@attrs.frozen(eq=False)
class Document:
    """What is said of a `result`, which also gives the notes and the warnings.

    Every renderer shows the headline, the findings and the facts. Only a page calls `report`,
    which may read the tables and fit again; its sections take the place of the short `table`.
    """

    result: xr.Dataset
    headline: str
    facts: Sequence[Fact | Ranking] = ()
    findings: Listing = Listing()
    table: Table | None = None
    report: Callable[[Sources], Report] = lambda sources: Report(", ".join(sources.names))

    @property
    def stated(self) -> list[Fact | Ranking]:
        return [fact for fact in self.facts if fact.text]

    @property
    def warnings(self) -> list[str]:
        return list(json.loads(self.result.attrs["warnings"]))

    def notes(self, limit: int) -> list[str]:
        """A wide table can have thousands. The task's own come last, and are kept."""
        notes = list(json.loads(self.result.attrs["notes"]))
        if len(notes) > limit:
            more = f"and {len(notes) - limit} more notes, which the result holds"
            notes = [*notes[: limit - 5], *notes[-5:], more]
        return notes


def rows_height(n_rows: int) -> float:
    """The height of a chart with that many named rows."""
    return 1.1 + 0.22 * max(n_rows, 3)


def typeset(text: str) -> str:
    """A fact for a browser. A terminal keeps "+/-" and "3 column(s)", which scripts can match."""
    text = re.sub(r"\b(1 \w+)\(s\)", r"\1", text)
    return text.replace("(s)", "s").replace("+/-", "±")
