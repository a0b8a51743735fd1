"""The time of `fdiv explain` on two files of 60 rows, here and in another checkout.

python tests/benchmarks/startup.py "COMMAND THAT RUNS THE OTHER fdiv" [--runs 7]
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd


def seconds(command):
    """On the clock, and of the processor."""
    start, before = time.perf_counter(), os.times()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=shlex.split)
    parser.add_argument("--runs", type=int, default=7)
    args, rng = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("a.csv", "b.csv")]
        for mean, path in enumerate(paths):
            numbers = {"x": rng.normal(mean, 1, 60), "y": rng.normal(size=60)}
            table = pd.DataFrame(numbers | {"c": rng.choice(list("uvw"), 60)})
            table.round(3).to_csv(path, index=False)
        commands = [
            [*own, "explain", *paths] for own in ([sys.executable, "-m", "fdiv"], args.other)
        ]
        runs = [list(map(seconds, commands)) for _ in range(args.runs + 1)]
    here, other = np.median(runs[1:], axis=0)  # the first compiles the source
    print("| seconds | here | other | ratio |\n|---|---|---|---|")
    for name, own, theirs in zip(("clock", "processor"), here, other, strict=True):
        print(f"| {name} | {own:.2f} | {theirs:.2f} | {own / theirs:.2f} |")


if __name__ == "__main__":
    main()
