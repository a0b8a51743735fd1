"""Change points: accuracy beside ruptures, and speed beside changepoynt.

    python tests/benchmarks/changes.py annotated DATA   # DATA/tcpd holds the Turing data set
    python tests/benchmarks/changes.py generated
    python tests/benchmarks/changes.py noise
    python tests/benchmarks/changes.py methods --methods rulsif auto
    python tests/benchmarks/changes.py speed

The defaults were chosen on seeds below 100; the figures here use seeds from 1000.
"""

import argparse
import json
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

import fdiv

MARGIN = 5
FIRST_SEED = 1000
STEPS, SEGMENT = 5000, 100
TRUTH = [range(SEGMENT, STEPS, SEGMENT)]
KINDS = ("mean", "variance", "correlation", "frequency")


def detect(series, method=None):
    # The default's positions do not depend on the score's window, so the cheapest one is used.
    options = {"method": method} if method else {"window": 5, "lag": 1}
    return fdiv.change_points(series, **options)["change_point"].values.tolist()


def matched(truth, found):
    free, count = set(found), 0
    for point in truth:
        if near := [(abs(point - x), x) for x in free if abs(point - x) <= MARGIN]:
            free.remove(min(near)[1])
            count += 1
    return count


def f1(annotations, found):
    """Van den Burg and Williams (2020): row 0 counts as a change, and recall is by annotator."""
    truths, found = [{0, *points} for points in annotations], {0, *found}
    precision = matched(set().union(*truths), found) / len(found)
    recall = np.mean([matched(truth, found) / len(truth) for truth in truths])
    return 2 * precision * recall / (precision + recall)


def cover(annotations, found, n):
    ours, each = np.unique([0, *found, n]), []
    for points in annotations:
        theirs = np.unique([0, *points, n])[:, None]
        lengths = np.diff(theirs, axis=0)
        common = np.maximum(
            np.minimum(theirs[1:], ours[1:]) - np.maximum(theirs[:-1], ours[:-1]), 0
        )
        each.append((lengths * common / (lengths + np.diff(ours) - common)).max(axis=1).sum() / n)
    return np.mean(each)


def table(header, rows):
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()


def standardised(series):
    return (series - series.mean(axis=0)) / series.std(axis=0)


def annotated(args):
    import ruptures

    assert round(f1([[], [10], [50]], [10]), 5) == 0.90909
    assert round(cover([[], [10], [40]], [10], 45), 6) == 0.795414
    folder = args.data / "tcpd"
    methods = {
        "fdiv": detect,
        "fdiv, rulsif": lambda x: detect(x, "rulsif"),
        "ruptures Pelt, l2, penalty 3 log n": lambda x: (
            ruptures.Pelt("l2", jump=1).fit(standardised(x)).predict(pen=3 * np.log(len(x)))[:-1]
        ),
        "ruptures KernelCPD, rbf, penalty 2 log n": lambda x: (
            ruptures.KernelCPD("rbf").fit(standardised(x)).predict(pen=2 * np.log(len(x)))[:-1]
        ),
        "no change": lambda x: [],
    }
    scores = {}
    for name, marks in json.loads((folder / "annotations.json").read_text()).items():
        path = folder / f"{name}.json"
        if not path.exists() or name.startswith(("quality_control", "uk_coal", "run_log")):
            continue
        x = np.array(
            [channel["raw"] for channel in json.loads(path.read_text())["series"]], float
        ).T
        found = [method(x) for method in methods.values()]
        scores[name] = [(f1(marks.values(), c), cover(marks.values(), c, len(x))) for c in found]
    table(["F1", *methods], ([name, *(f for f, _ in row)] for name, row in scores.items()))
    means = np.mean(list(scores.values()), axis=0)
    rows = ([name, *mean] for name, mean in zip(methods, means, strict=True))
    table([f"mean of {len(scores)} series", "F1", "cover"], rows)


def generate(kind, seed):
    """The four series of Liu, Yamada, Collier and Sugiyama (2013), whose changes grow with time."""
    rng = np.random.default_rng(seed)
    segment, noise = np.arange(STEPS) // SEGMENT, rng.standard_normal(STEPS)
    number, later = segment + 1, np.arange(2, STEPS // SEGMENT + 1)
    if kind == "correlation":
        rho = np.where(number % 2, -1, 1) * (0.8 + (number - 2) / 500)
        other = rho * noise + np.sqrt(1 - rho**2) * rng.standard_normal(STEPS)
        return np.column_stack([noise, other])
    if kind == "frequency":
        # At whole steps only the frequency modulo 2π matters, and reducing it keeps the precision.
        frequency = np.cumprod([1, *np.log(np.e + later / 2)]) % (2 * np.pi)
        return (np.sin(frequency[segment] * np.arange(STEPS)) + 0.8 * noise)[:, None]
    if kind == "mean":
        shocks = np.cumsum([0, *later / 16])[segment] + 1.5 * noise
    else:
        shocks = noise * np.where(number % 2, 1, np.log(np.e + number / 4))
    return lfilter([1], [1, -0.6, 0.5], shocks)[:, None]


def peer(cost, series):
    """ruptures' exact penalised search, as a function of the penalty."""
    import ruptures

    x, shift = standardised(series), 0
    if cost == "rbf on 5 lags":
        x, shift = sliding_window_view(x, 5, axis=0).reshape(len(x) - 4, -1), 2
    if cost == "normal":
        # Every fifth row, as by default. That helps it here: the true changes are on such rows.
        search = ruptures.Pelt("normal", min_size=20, jump=5)
    else:
        search = ruptures.KernelCPD(cost.split()[0], min_size=20)
    search.fit(x)
    return lambda penalty: [point + shift for point in search.predict(pen=penalty)[:-1]]


PENALTIES = {
    "linear": (0.03, 0.06, 0.1, 0.2, 3, 6, 10),
    "rbf": (0.05, 0.1, 0.2, 0.5, 1, 2, 3, 5),
    "rbf on 5 lags": (0.1, 0.5, 1, 1.5, 2, 3, 5),
}


def generated(args):
    """ruptures gets its best cost and penalty for each kind, judged by the truth on other seeds."""

    def row(kind):
        trials = {}
        for seed in range(2):
            for cost, penalties in PENALTIES.items():
                search = peer(cost, generate(kind, seed))
                for penalty in penalties:
                    trials.setdefault((cost, penalty), []).append(f1(TRUTH, search(penalty)))
        cost, penalty = max(trials, key=lambda setting: np.mean(trials[setting]))
        scores = []
        for seed in range(FIRST_SEED, FIRST_SEED + args.seeds):
            x = generate(kind, seed)
            found = [detect(x), peer(cost, x)(penalty)]
            found += [peer("normal", x)(args.normal)] if args.normal else []
            scores.append([f1(TRUTH, points) for points in found])
        ours, theirs, *normal = np.mean(scores, axis=0)
        return [kind, ours, theirs, f"{cost}, penalty {penalty}", *normal]

    header = ["change in", "fdiv", "ruptures KernelCPD", "its best setting"]
    header += [f"ruptures Pelt, normal, penalty {args.normal}"] if args.normal else []
    table(header, map(row, args.kinds))


def remembered(shocks, memory):
    return lfilter([1], [1, -memory], shocks)[200:]


NOISES = {
    "Gaussian": lambda rng, n: rng.standard_normal(n),
    "Gaussian, 3 channels": lambda rng, n: rng.standard_normal((n, 3)),
    "Student's t, 2 degrees": lambda rng, n: rng.standard_t(2, n),
    "log-normal": lambda rng, n: rng.lognormal(size=n),
    "Poisson counts, mean 1": lambda rng, n: rng.poisson(1, n),
    "AR(1), 0.5": lambda rng, n: remembered(rng.standard_normal(n + 200), 0.5),
    "AR(1), 0.9": lambda rng, n: remembered(rng.standard_normal(n + 200), 0.9),
    "AR(1), 0.7, t shocks": lambda rng, n: remembered(rng.standard_t(3, n + 200), 0.7),
    "random walk": lambda rng, n: rng.standard_normal(n).cumsum(),
}


def noise(args):
    def alarms(draw, n):
        seeds = range(FIRST_SEED, FIRST_SEED + (args.seeds * 5 if n < 1000 else args.seeds))
        return f"{sum(bool(detect(draw(np.random.default_rng(s), n))) for s in seeds)}/{len(seeds)}"

    lengths = (20, 200, 2000)
    rows = ([name, *(alarms(draw, n) for n in lengths)] for name, draw in NOISES.items())
    table(["series with an alarm", *(f"{n} steps" for n in lengths)], rows)


def methods(args):
    """Methods that decide by held-out scores, on steady series and on Liu's last three changes."""
    seeds = range(FIRST_SEED, FIRST_SEED + args.seeds)
    truth = [[100, 200, 300]]

    def column(method):
        start, cells = time.process_time(), []
        for draw in NOISES.values():
            steady = (draw(np.random.default_rng(seed), 200) for seed in seeds)
            cells.append(f"{sum(bool(detect(x, method)) for x in steady)}/{len(seeds)}")
        for kind in args.kinds:
            found = (detect(generate(kind, seed)[-400:], method) for seed in seeds)
            cells.append(np.mean([cover(truth, points, 400) for points in found]))
        return [*cells, (time.process_time() - start) / len(seeds) / len(cells)]

    names = [*(f"alarms: {name}" for name in NOISES), *(f"cover: {kind}" for kind in args.kinds)]
    columns = [column(json.loads(name) if "{" in name else name) for name in args.methods]
    table(["", *args.methods], zip([*names, "processor seconds a series"], *columns, strict=True))


def timed(call, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def stepped(n):
    """A jump of 3 every 200 rows, up or down at random, so that they are no season."""
    rng = np.random.default_rng(FIRST_SEED)
    return rng.standard_normal(n) + np.repeat(rng.choice([-3, 3], n // 200).cumsum(), 200)


def speed(args):
    from changepoynt.algorithms.rulsif import RuLSIF

    x, other = stepped(400), RuLSIF(window_length=10, n_windows=50)
    other.transform(x[:112])  # compiles its kernels
    theirs = timed(lambda: other.transform(x))
    ours = timed(lambda: fdiv.change_points(x, window=50, lag=10), repeats=5)
    table(
        ["steps", "changepoynt, s", "fdiv, s", "ratio"], [[400, theirs, ours, round(theirs / ours)]]
    )

    def row(n):
        seconds = timed(lambda: fdiv.change_points(stepped(n), window=50, lag=10))
        tracemalloc.start()
        found = fdiv.change_points(stepped(n), window=50, lag=10)["change_point"].values
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return [n, seconds, round(peak / 1e6), f1([range(200, n, 200)], found)]

    table(["steps", "fdiv, s", "peak MB", "F1"], [row(10_000)])


if __name__ == "__main__":
    modes = {mode.__name__: mode for mode in (annotated, generated, noise, methods, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("mode", choices=modes)
    parser.add_argument("data", type=Path, nargs="?", default=Path("data"))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--methods", nargs="+", default=["segments", "rulsif"], help="or JSON")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument(
        "--normal", type=float, help="also run Pelt's Gaussian cost at this penalty"
    )
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="ruptures")
    modes[arguments.mode](arguments)
