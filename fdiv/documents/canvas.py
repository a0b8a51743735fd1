"""What all charts share: their axes, their colours, and labels made from users' text."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import xarray as xr
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.text import Text

from fdiv.support.errors import InputError

# From Okabe and Ito's palette, whose colours stay apart under colour blindness.
ORANGE, BLUE, GREY, INK = "#d55e00", "#0072b2", "#8c8c8c", "#222222"
SAMPLE_COLORS = (ORANGE, BLUE)
PALETTE = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK, GREY)


def axes(ax: Axes | None, size: tuple[float, float] = (6.0, 4.2)) -> Axes:
    """`ax` without its box; if it is None, that of a new figure of `size` inches."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.figure(figsize=size, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def split(
    ax: Axes, sizes: Sequence[float], *, across: bool = False, shared: bool = True
) -> list[Axes]:
    """Share the place of `ax` among panels, with one x axis if `shared`. `ax` becomes the first."""
    figure, cell = ax.figure, ax.get_subplotspec()
    assert figure is not None
    if cell is None:
        left, bottom, right, top = ax.get_position().extents
        cell = figure.add_gridspec(left=left, bottom=bottom, right=right, top=top)[0]
    if across:
        grid = cell.subgridspec(1, len(sizes), width_ratios=sizes)
    else:
        grid = cell.subgridspec(len(sizes), 1, height_ratios=sizes)
    ax.set_subplotspec(grid[0])
    x = ax if shared else None
    return [ax, *(axes(figure.add_subplot(grid[k], sharex=x)) for k in range(1, len(sizes)))]


def result_with(source: object, variable: str, maker: str) -> xr.Dataset:
    """The Dataset of `source`, which must hold `variable`, as what `maker` returns does."""
    result = getattr(source, "result", source)
    if not isinstance(result, xr.Dataset) or variable not in result:
        raise InputError(
            f"this plot takes what {maker} returns, which holds {variable!r}; it was given a "
            f"{type(source).__name__} without that"
        )
    return result


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def label(value: object, width: int = 24) -> str:
    """`value` on one line of at most `width` narrow letters, which matplotlib shows literally."""
    text = f"{value:.3g}" if isinstance(value, float) else str(value)
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if _width(text) > width:
        # Long names often differ only in their ends, so the middle is what goes.
        head, tail = text[: width - 1 - width // 3], text[-(width // 3) :]
        while _width(head) + _width(tail) >= width:
            head, tail = (head[:-1], tail) if len(head) > 2 * len(tail) else (head, tail[1:])
        text = f"{head}…{tail}"
    # A legend drops a label that starts with an underscore.
    text = f"\u200b{text}" if text.startswith("_") else text
    return text.replace("$", r"\$") if mpl.rcParams["text.parse_math"] else text


def sample_labels(names: Sequence[object], width: int = 18) -> list[str]:
    """Two samples' names. If they are long, the words that both begin or end with go first."""
    texts = [str(name) for name in names]
    first, second = (re.split(r"(?=[\W_])", text) for text in texts)
    for end in (-1, 0):
        is_long = max(_width("".join(words)) for words in (first, second)) > width
        while is_long and min(len(first), len(second)) > 1 and first[end] == second[end]:
            del first[end], second[end]
            texts = ["".join(words).lstrip("-_./ ") for words in (first, second)]
    return [label(text, width) for text in texts]


def name_rows(ax: Axes, names: Sequence[object]) -> None:
    """Label the positions 0, 1, ... of the y axis, from the top down."""
    ax.set_yticks(range(len(names)), [label(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def shown_of(shown: int, total: int) -> str:
    """The end of an axis' title, if only some columns have a row."""
    return f"\n(the largest {shown} of {total} columns)" if shown < total else ""


def date_ticks(ax: Axes) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def rows_size(n_rows: int) -> tuple[float, float]:
    """The size of a figure with that many named rows."""
    return 6.0, 1.3 + 0.26 * max(n_rows, 3)


def legend(ax: Axes, handles: Sequence[Artist] | None = None) -> None:
    """A legend above the axes, where it hides no data."""
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderaxespad": 0.2}
    place |= {"handlelength": 1.2, "handletextpad": 0.5, "columnspacing": 1.2, "borderpad": 0.1}
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    ax.legend(handles=handles, ncols=3, frameon=False, **place)


def say(ax: Axes, message: str) -> Axes:
    """Show words where there is nothing to draw."""
    ax.text(0.5, 0.5, message, ha="center", va="center", color=INK, transform=ax.transAxes)
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return ax


@functools.cache
def _letters(path: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(path).get_charmap())
    except (OSError, RuntimeError):  # the font has gone since matplotlib listed it
        return frozenset()


@functools.cache
def _family_with(letter: str) -> str | None:
    fonts = sorted(font_manager.fontManager.ttflist, key=lambda font: font.name)
    plain = (f for f in fonts if f.style == "normal" and not f.name.startswith("Last Resort"))
    return next((font.name for font in plain if ord(letter) in _letters(font.fname)), None)


def finish(*panels: Axes) -> Axes:
    """Give text that its font cannot spell an installed font that can. Returns the first panel."""
    for text in (text for panel in panels for text in panel.findobj(Text)):
        if text.get_text().isascii():
            continue
        known = _letters(font_manager.findfont(text.get_fontproperties()))
        others = {_family_with(c) for c in text.get_text() if ord(c) not in known and c != "\n"}
        text.set_fontfamily([*text.get_fontfamily(), *sorted(filter(None, others))])
    return panels[0]
