"""What an optimizer does for `auto`, and whether every built-in part has an effect.

python tests/benchmarks/extras.py [--parts oracle climbers combinations]

`climbers` needs plugins/fdiv-example to be installed.
"""

import argparse
import itertools
import warnings
from collections import Counter

import attrs
import numpy as np
from joblib import Parallel, delayed

import fdiv
from fdiv.contracts import SearchResult
from fdiv.registry.catalog import registry
from fdiv.search import orthonormalize, random_basis


@attrs.frozen(kw_only=True)
class Oracle(fdiv.SubspaceOptimizer):
    """The true subspace, for samples that are scaled by their pooled deviations."""

    basis: tuple

    @classmethod
    def of(cls, problem):
        scale = np.vstack([problem.numerator, problem.denominator]).std(axis=0)
        return cls(basis=tuple(map(tuple, orthonormalize(problem.basis * scale))))

    def dimensions(self, n_features):
        return [len(self.basis)]

    def search(self, problem, rng):
        return SearchResult(np.array(self.basis))


@attrs.frozen(kw_only=True)
class Noise(fdiv.SubspaceOptimizer):
    def search(self, problem, rng):
        return SearchResult(random_basis(problem.n_components, problem.samples.n_features, rng))


def error(problem, seed, **config):
    warnings.simplefilter("ignore")
    estimator = fdiv.Estimator(preset="auto", n_jobs=1, **config)
    return problem.error(estimator.fit(problem.numerator, problem.denominator, seed=seed))


def oracle_run(name, d, seed):
    problem = fdiv.problems.make(name, d, seed=seed)
    true = Oracle.of(problem)
    extras = [], [Noise()], [true, Noise()], [Noise(), true]
    errors = [error(problem, seed, optimizer={"extra": extra}) for extra in extras]
    return [*errors, error(problem, seed, optimizer=true, other_models=[])]


def oracle(seeds, cases):
    print("| case | `auto` | with noise | with the truth first | last | the truth alone |")
    print("|---" * 6 + "|")
    for name, d in (case.split(":") for case in cases):
        means = np.mean(Parallel(-1)(delayed(oracle_run)(name, int(d), s) for s in seeds), axis=0)
        print(f"| {name}, d = {d} | {' | '.join(f'{x:.3g}' for x in means)} |", flush=True)


def climber_run(optimizer, seed):
    return error(fdiv.problems.make("overlapped", seed=seed), seed, optimizer=optimizer)


def climbers(seeds, _):
    constant = fdiv.problems.make("overlapped").divergence("pearson")
    print("| optimizer | mean error | worst | worst over the constant's |\n" + "|---" * 4 + "|")
    for name in ("gradient", "natural-gradient", "givens", "rotation", "cayley"):
        errors = Parallel(-1)(delayed(climber_run)(name, seed) for seed in seeds)
        worst = max(errors)
        print(f"| {name} | {np.mean(errors):.3g} | {worst:.3g} | {worst / constant:.2f} |")


def outcome(config):
    """A refusal, or the parts that were called idle and all that a fit shows of its parts."""
    a, b = np.random.default_rng(0).standard_normal((2, 80, 3))
    a = a * [0.4, 1, 1] + [0.8, 0.4, 0]
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        try:
            estimator = fdiv.Estimator(n_jobs=1, n_components=None, **config)
        except fdiv.ConfigError as error:
            return str(error)
        result = fdiv.compare([estimator], {"": (a, b)}, repeats=1, n_jobs=1).squeeze()
    assert not heard
    assert result["status"] == "ok", (config, result["reason"].item())
    shown = result["gain"].item(), result["divergence"].item()
    return result["warning"].item(), shown, 0 < result["n_components"] < 3


def combinations(*_):
    """A part is idle if another of its kind, in its place, changes neither ratio nor estimate."""
    names = registry().names
    axes = {
        "divergence": ["pearson"],
        "model": [name for name in names("model") if name != "classifier"],
        "optimizer": ["none", *names("optimizer")],
        "selector": [None, "loo", "blend", *({"name": "kfold", "folds": k} for k in (2, 3))],
        "outer_selector": [None, "loo", "blend", {"name": "kfold", "folds": 2}],
    }
    configs = [dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values())]
    # A search is slow, so it meets each selector and each outer one, but not each pair of them.
    configs = [c for c in configs if None in (c["selector"], c["outer_selector"])]
    plain = [c for c in configs if not (c["selector"] or c["outer_selector"])]
    others = [name for name in names("divergence") if name != "pearson"]
    configs += [c | {"divergence": x} for c in plain if c["optimizer"] == "none" for x in others]
    outcomes = Parallel(-1)(map(delayed(outcome), configs))
    counts, seen = Counter(), {}
    for config, found in zip(configs, outcomes, strict=True):
        if isinstance(found, str) or "has no effect" in found[0]:
            counts["refused" if isinstance(found, str) else "warned"] += 1
            continue
        counts["ran"] += 1
        for key in (key for key, part in config.items() if part):
            twin = seen.setdefault((key, repr(config | {key: ""}), found[1]), config)
            if twin is not config and config["optimizer"] != "none" and not found[2]:
                counts["the constant or the full space won"] += 1
            elif twin is not config:
                counts["the same as another"] += 1
                print(f"{key} {config[key]} gives what {twin[key]} does in {config}")
    print(dict(counts))


def main():
    parts = {"oracle": oracle, "climbers": climbers, "combinations": combinations}
    cases = ["overlapped:10", "overlapped:50", "separate:10", "bumps:10", "many-sided:20"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--cases", nargs="+", default=cases, help="for the oracle")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=5000)
    args = parser.parse_args()
    for part in args.parts:
        parts[part](range(args.first_seed, args.first_seed + args.seeds), args.cases)


if __name__ == "__main__":
    main()
