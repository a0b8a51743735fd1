"""Independent components beside FastICA and Picard: the Amari index, and the CPU time.

python tests/benchmarks/components.py [--seeds 100] [--case TEXT]

All its data is generated. Each peer is shown with its best setting on that case, by hindsight.
"""

import argparse
import time
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
from printing import header, row
from sklearn.decomposition import FastICA
from sources import HELD_OUT, TUNED, amari, mixed

import fdiv

FIRST_SEED = 1000  # lower ones were tuned on
MAIN = next(iter(TUNED)), next(iter(HELD_OUT))


def fast_ica(x, contrast):
    return FastICA(fun=contrast, max_iter=500, random_state=0).fit(x).components_


def by_picard(x, orthogonal):
    from picard import picard

    whitening, unmixing, _ = picard(x.T, ortho=orthogonal, extended=True, random_state=0)
    return unmixing @ whitening


def by_fdiv(x):
    return fdiv.independent_components(x, n_jobs=1)["unmixing"].values


def measured(method, draws):
    """The mean and the median index, and the seconds for each draw."""
    start = time.process_time()
    found = [(method(x), x, mixing) for x, mixing in draws]
    seconds = (time.process_time() - start) / len(draws)
    # The index depends on the sources' scales, so every method's get variance 1.
    indices = [amari(own / (x @ own.T).std(axis=0)[:, None], mixing) for own, x, mixing in found]
    return np.mean(indices), np.median(indices), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100, help="a fifth for all but two cases")
    parser.add_argument("--case", default="", help="only the cases whose names hold this")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    methods = {"FastICA": [partial(fast_ica, contrast=each) for each in ("logcosh", "exp", "cube")]}
    if find_spec("picard"):
        methods["Picard"] = [partial(by_picard, orthogonal=each) for each in (True, False)]
    methods["fdiv"] = [by_fdiv]
    for own in methods.values():
        own[0](mixed(0)[0])  # imports are not timed
    for title, cases in (("tuned", TUNED), ("held out", HELD_OUT)):
        header(title, *methods, "fdiv over FastICA", "seconds: " + ", ".join(methods))
        for name, settings in cases.items():
            if args.case in name:
                count = args.seeds if name in MAIN else max(args.seeds // 5, 1)
                draws = [mixed(FIRST_SEED + seed, **settings) for seed in range(count)]
                best = [min(measured(each, draws) for each in own) for own in methods.values()]
                indices = (f"{mean:.3f} ({median:.3f})" for mean, median, _ in best)
                seconds = ", ".join(f"{each[2]:.2f}" for each in best)
                row(name, *indices, f"{best[-1][0] / best[0][0]:.2f}", seconds)


if __name__ == "__main__":
    main()
