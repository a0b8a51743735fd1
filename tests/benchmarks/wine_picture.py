"""Draw docs/images/wine.png: red against white wine, as the default method sees them.

    python tests/benchmarks/wine_picture.py DATA

DATA, or its `shift` folder, holds winequality-red.csv and winequality-white.csv (Cortez, Cerdeira,
Almeida, Matos and Reis, 2009).
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

import fdiv
from fdiv import plot

PICTURE = Path(__file__).parents[2] / "docs" / "images" / "wine.png"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--out", type=Path, default=PICTURE, help="where to write the picture")
    args = parser.parse_args()
    folder = args.data / "shift" if (args.data / "shift").is_dir() else args.data
    red, white = (fdiv.read_table(folder / f"winequality-{kind}.csv") for kind in ("red", "white"))
    fit = fdiv.fit(red, white)

    figure = Figure(figsize=(9, 3.5), layout="constrained")
    figure.get_layout_engine().set(wspace=0.06, w_pad=0.08, h_pad=0.08)
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    plot.subspace(fit, red, white, names=("red wine", "white wine"), ax=left)
    plot.feature_importance(fit, top=7, ax=right)
    figure.savefig(args.out, dpi=130, metadata={"Software": None})
    print(fit.summary())


if __name__ == "__main__":
    main()
