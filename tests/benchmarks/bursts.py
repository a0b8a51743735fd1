"""Change points in series of recurring bursts: none while they are steady, and one when not.

    python tests/benchmarks/bursts.py [--seeds 4]

The kinds in `UNSEEN`, and seeds from 1000, were not used in tuning.
"""

import argparse
import zlib

import numpy as np
from changes import FIRST_SEED, detect, remembered, table

ROWS = np.arange(3000)
EDITS = ("steady", "level", "rate", "size", "end")


def noise(rng):
    return rng.standard_normal(len(ROWS))


def about(low, high):
    return lambda rng: rng.uniform(low, high)


def added(size, background=noise):
    return lambda rng, bursts: background(rng) + size * bursts


def kind(observe, wait=None, duration=lambda _: 10, shape=np.ones, spread=0.0):
    """`observe` makes a series of the bursts, whose sizes are log-normal with that `spread`."""
    return observe, wait or about(70, 210), duration, shape, spread


TUNED = {
    "plain": kind(added(15)),
    "faint": kind(added(4)),
    "at random times": kind(added(8), lambda rng: rng.exponential(100)),
    "on the clock": kind(added(8), lambda _: 110),
    "of any size and length": kind(added(10), duration=about(6, 30), spread=0.3),
    "short and frequent": kind(added(10), about(25, 60), about(4, 8)),
    "of noise": kind(lambda rng, x: noise(rng) * (1 + 5 * x), duration=about(20, 30)),
    "decaying": kind(added(15), duration=lambda _: 25, shape=lambda n: 0.85 ** np.arange(n)),
    "in counts": kind(lambda rng, x: rng.poisson(2 + 20 * x)),
    "on a trend": kind(added(10, lambda rng: noise(rng) + ROWS / 200)),
    "on a season": kind(added(10, lambda rng: noise(rng) + 3 * np.sin(ROWS * np.pi / 12))),
    "in one of three channels": kind(
        lambda rng, x: np.column_stack([noise(rng) + 8 * x, noise(rng), noise(rng)])
    ),
}
UNSEEN = {
    "dips in AR(1) noise": kind(
        added(-12, lambda rng: remembered(np.r_[noise(rng), [0] * 200][::-1], 0.7))
    ),
    "in t noise": kind(added(10, lambda rng: rng.standard_t(3, len(ROWS))), duration=about(8, 16)),
    "humps": kind(added(12), duration=about(20, 35), shape=np.hanning),
    "of a tone": kind(added(8), duration=about(20, 30), shape=lambda n: np.sin(np.arange(n))),
    "long": kind(added(5), about(150, 250), about(40, 60)),
    "of 0 and 1": kind(lambda _, x: x),
    "log-normal": kind(lambda rng, x: np.exp(0.2 * noise(rng)) * (1 + 4 * x), spread=0.2),
}


def draw(name, edit, seed):
    """A series, and the row from which it is raised, or its bursts are denser, larger or absent."""
    observe, wait, duration, shape, spread = (TUNED | UNSEEN)[name]
    rng = np.random.default_rng([seed, zlib.crc32((name + edit).encode())])
    cut, bursts, at = int(rng.uniform(1300, 1900)), np.zeros(2 * len(ROWS)), int(wait(rng))
    while at < (cut if edit == "end" else len(ROWS)):
        late, length = at >= cut, int(duration(rng))
        size = rng.lognormal(0, spread) * (2 if late and edit == "size" else 1)
        bursts[at : at + length] += size * shape(length)
        at += length + int(wait(rng) / (3 if late and edit == "rate" else 1))
    series = np.asarray(observe(rng, bursts[ROWS]), float).reshape(len(ROWS), -1)
    series[cut:, 0] += series[:, 0].std() * (edit == "level")
    return series, cut


def is_right(edit, found, cut):
    """No change, or else one alone that is within a tenth of the series."""
    return not found if edit == "steady" else len(found) == 1 and abs(found[0] - cut) <= 300


def main(args):
    def right(name, edit):
        seeds = range(FIRST_SEED, FIRST_SEED + args.seeds)
        cases = (draw(name, edit, seed) for seed in seeds)
        return sum(is_right(edit, detect(series), cut) for series, cut in cases)

    for kinds in (TUNED, UNSEEN):
        counts = {name: [right(name, edit) for edit in EDITS] for name in kinds}
        counts["all"] = np.sum(list(counts.values()), axis=0)
        table([f"right of {args.seeds}", *EDITS], ([name, *row] for name, row in counts.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=4)
    main(parser.parse_args())
