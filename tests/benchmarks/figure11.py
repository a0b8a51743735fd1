"""The paper's Figure 11: error against the dimension d, and the subspace dimensions chosen.

Usage: python tests/benchmarks/figure11.py [--repeats 20] [--jobs N] [--out figure-11.png]

Finished fits are kept in a checkpoint, so the same command resumes an interrupted run.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator
from PIL import Image

import fdiv

CASES = ("separate", "overlapped", "dependent")
DIMENSIONS = range(2, 11)
COLOURS = {"ulsif": "#555555", "d3-lfda": "#d55e00", "d3-lhss": "#0072b2"}


def by_dimension(result, case):
    return result.isel(problem=result["case"].values == case).swap_dims(problem="n_features")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))


def print_largest(result):
    """At the largest d: mean errors, with the t-test's marks in bold, and how often m = 1."""
    print_header("case", *COLOURS, "ulsif / d3-lhss", "m = 1, d3-lfda", "m = 1, d3-lhss")
    for case in CASES:
        runs = by_dimension(result, case).sel(n_features=DIMENSIONS[-1])
        mean = runs["error"].mean("repeat")
        errors = [
            f"**{error:.4f}**" if marked else f"{error:.4f}"
            for error, marked in zip(mean.values, runs["comparable"].values, strict=True)
        ]
        gain = float(mean.sel(estimator="ulsif") / mean.sel(estimator="d3-lhss"))
        ones = (runs["n_components"] == 1).mean("repeat").sel(estimator=["d3-lfda", "d3-lhss"])
        print_row(case, *errors, f"{gain:.1f}", *(f"{share:.0%}" for share in ones.values))


def print_all(result):
    """Every mean error; * is the best, and o is not separable from it."""
    print_header("case", "method", *(f"d = {d}" for d in DIMENSIONS), "m = 1")
    for case in CASES:
        for method in COLOURS:
            runs = by_dimension(result, case).sel(estimator=method)
            marks = np.where(runs["best"], " *", np.where(runs["comparable"], " o", ""))
            means = runs["error"].mean("repeat").values
            cells = [f"{mean:.4f}{mark}" for mean, mark in zip(means, marks, strict=True)]
            print_row(case, method, *cells, f"{float((runs['n_components'] == 1).mean()):.0%}")


def draw_errors(axes, runs):
    for method, colour in COLOURS.items():
        own = runs.sel(estimator=method)
        d, mean, top = own["n_features"], own["error"].mean("repeat"), own["comparable"].values
        axes.plot(d, mean, color=colour, label=method)
        axes.plot(d[top], mean[top], "o", color=colour, markerfacecolor="white")
        axes.plot(d[~top], mean[~top], "x", color=colour)
    axes.set(yscale="log", xticks=DIMENSIONS)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(axis="y", color="0.9")


def draw_choices(axes, chosen, most):
    """The share of runs that chose each m, where `chosen` is over (n_features, repeat)."""
    sizes = np.arange(1, most + 1)
    shares = (chosen.values == sizes[:, None, None]).mean(axis=-1)
    mesh = axes.pcolormesh(DIMENSIONS, sizes, shares, cmap="Greys", vmin=0, vmax=1)
    axes.set(xticks=DIMENSIONS, yticks=sizes, ylabel="chosen m")
    return mesh


def draw(result, path):
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    grid = figure.subplots(len(CASES), 3, width_ratios=(1.6, 1, 1))
    most = int(result["n_components"].drop_sel(estimator="ulsif").max())
    for case, (left, *others) in zip(CASES, grid, strict=True):
        runs = by_dimension(result, case)
        draw_errors(left, runs)
        left.set(title=case, ylabel="mean error")
        for axes, method in zip(others, ("d3-lhss", "d3-lfda"), strict=True):
            mesh = draw_choices(axes, runs["n_components"].sel(estimator=method), most)
            axes.set_title(f"{case}: {method}")
    for axes in grid[-1]:
        axes.set_xlabel("dimension d")
    figure.colorbar(mesh, ax=grid, shrink=0.4, label=f"share of {result.sizes['repeat']} runs")
    marks = {"o": "best, or not separable from it (t-test, 1%)", "x": "worse"}
    handles = grid[0, 0].get_legend_handles_labels()[0] + [
        Line2D([], [], color="black", marker=marker, markerfacecolor="white", ls="", label=label)
        for marker, label in marks.items()
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False)
    figure.savefig(path, dpi=90, format="png")
    # A palette makes the file a third of the size.
    with Image.open(path) as picture:
        small = picture.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    small.save(path, format="png", optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--jobs", type=int, help="processes (default: every core)")
    parser.add_argument("--out", type=Path, default="build/figure-11.png")
    parser.add_argument("--checkpoint", type=Path, default="build/figure-11.jsonl")
    args = parser.parse_args()
    for path in (args.out, args.checkpoint):
        path.parent.mkdir(parents=True, exist_ok=True)

    def sweep(dimensions):
        options = {"repeats": args.repeats, "n_jobs": args.jobs, "checkpoint": args.checkpoint}
        result = fdiv.compare(list(COLOURS), CASES, n_features=dimensions, **options)
        if not (result["status"] == "ok").all():
            raise SystemExit(result.attrs["table"])
        return result

    # The headline comes first; the full sweep then finds those fits in the checkpoint.
    print_largest(sweep(DIMENSIONS[-1:]))
    result = sweep(DIMENSIONS)
    print_all(result)
    draw(result, args.out)
    print(f"\nThe figure is in {args.out}")


if __name__ == "__main__":
    main()
