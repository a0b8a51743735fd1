"""Time and peak memory for large files and for a column of many levels, each in a new process.

python tests/benchmarks/reading.py [--parts files levels] [--megabytes 200]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

# ru_maxrss would carry over the parent's peak.
MEASURE = """
import json, time, pandas as pd, fdiv, fdiv.reading.files, bs4.dammit
start = time.perf_counter()
shown = {}
seconds = time.perf_counter() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([seconds, int(peak.split()[1]) / 1024, shown]))
"""


def measured(code, runs=3):
    def run():
        done = subprocess.run([sys.executable, "-c", MEASURE.format(code)], capture_output=True)
        assert not done.returncode, done.stderr.decode()
        return json.loads(done.stdout)

    return min(run() for _ in range(runs))


def numbers(rng, n):
    return pd.DataFrame(rng.normal(size=(n, 10)).round(6)).add_prefix("x")


def mixed(rng, n):
    towns = np.array(["Leeds", "Köln", "York", "Hull, East"])
    frame = numbers(rng, n).iloc[:, :5].assign(n=rng.poisson(9, n), town=rng.choice(towns, n))
    return frame.assign(
        plan=rng.choice(["free", "team"], n), gappy=frame["x0"].mask(frame["x1"] > 1)
    )


def log(rng, n):
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(10**8, size=n), "s")
    return mixed(rng, n).assign(at=times, user=[f"u{k:012x}" for k in rng.integers(2**48, size=n)])


FILES = {
    "numbers": (numbers, {}, {}),
    "numbers, text and gaps": (mixed, {}, {}),
    "the same, with NA and quoted text": (mixed, {"na_rep": "NA", "quoting": 2}, {}),
    "the same, with `;` and decimal commas": (mixed, *[{"sep": ";", "decimal": ","}] * 2),
    "with ids and timestamps, which pandas leaves as text": (log, {}, {}),
}


def files(folder, megabytes):
    print(
        "| file | pandas, s | fdiv, s | ratio | pandas, MB | fdiv, MB | ratio |\n"
        + "|---" * 7
        + "|"
    )
    path, rng = folder / "table.csv", np.random.default_rng(0)
    for name, (make, writing, reading) in FILES.items():
        rows = int(megabytes * 1e9 / len(make(rng, 1000).to_csv(index=False, **writing)))
        text = make(rng, rows).to_csv(index=False, **writing)
        path.write_text(text.replace('"NA"', "NA"), encoding="utf-8")
        plain = measured(f"len(pd.read_csv({str(path)!r}, **{reading}))")
        own = measured(f"len(fdiv.read_table({str(path)!r}))")
        assert plain[2] == own[2] == rows
        cells = (
            f"{a:.{k}f} | {b:.{k}f} | {b / a:.2f}"
            for a, b, k in zip(plain, own, (2, 0), strict=False)
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def levels(folder, _):
    rng, n, count = np.random.default_rng(0), 400_000, 5000
    flat, is_even = np.ones(count), np.arange(count) % 2
    shifts = {
        "none": (flat, flat),
        "one town has 2% of the rows": (np.where(np.arange(count) == 77, 100, 1), flat),
        "each town is 1.5 times as common in one sample": (2 + is_even, 3 - is_even),
    }
    print("\n| shift | seconds | peak MB | p-value | the town's importance |\n" + "|---" * 5 + "|")
    paths = [str(folder / name) for name in ("a.csv", "b.csv")]
    for name, chances in shifts.items():
        for path, own in zip(paths, chances, strict=True):
            town = pd.Series(rng.choice(count, n, p=own / own.sum())).map("town {}".format)
            numbers(rng, n).iloc[:, :4].assign(town=town).to_csv(path, index=False)
        shown = (
            '[float((r := fdiv.fit(*{}).result)["p_value"]), float(r["feature_importance"][-1])]'
        )
        seconds, peak, (p_value, share) = measured(shown.format(paths), 1)
        print(f"| {name} | {seconds:.0f} | {peak:.0f} | {p_value:.3f} | {share:.2f} |", flush=True)


def main():
    parts = {"files": files, "levels": levels}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--megabytes", type=float, default=200)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in args.parts:
            parts[part](Path(folder), args.megabytes)


if __name__ == "__main__":
    main()
