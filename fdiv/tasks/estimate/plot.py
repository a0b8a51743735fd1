"""The waterfall from a source's mean to a target's."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from fdiv.documents import canvas

if TYPE_CHECKING:
    from fdiv.tasks.estimate.document import Step


def waterfall(steps: Sequence["Step"], label: str, ax: Axes) -> None:
    """A level is a point, since the axis need not reach 0. A change is a bar from the last end."""
    ax, level = canvas.axes(ax), 0.0
    ax.use_sticky_edges = False
    for row, step in enumerate(steps):
        if row:
            ax.vlines(level, row - 1, row, color=canvas.GREY, linewidth=0.8, zorder=1)
        if step.kind == "level":
            level = step.size
            ax.plot(level, row, "o", color=canvas.INK)
            if step.interval:
                ax.plot(step.interval, [row, row], "|-", color=canvas.INK, linewidth=1.2)
        else:
            color = canvas.BLUE if step.kind == "mix" else canvas.ORANGE
            ax.barh(row, step.size, 0.6, left=level, color=color, label=step.kind, zorder=2)
            level += step.size
    canvas.name_rows(ax, [step.name for step in steps])
    values = ax.secondary_yaxis("right")
    values.set_ticks(range(len(steps)), [step.text for step in steps])
    values.tick_params(length=0)
    values.spines["right"].set_visible(False)
    for step, *texts in zip(steps, ax.get_yticklabels(), values.get_yticklabels(), strict=True):
        for text in texts:
            text.set_fontweight("bold" if step.kind == "level" else "normal")
    ax.locator_params(axis="x", nbins=4)
    ax.set_xlabel(canvas.label(label, 36))
    bars = {name: bar for bar, name in zip(*ax.get_legend_handles_labels(), strict=True)}
    if len(bars) > 1:
        canvas.legend(ax, list(bars.values()))
    canvas.finish(ax)
