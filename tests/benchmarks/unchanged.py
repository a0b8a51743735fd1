"""Whether a change that should keep every result does: each preset and task on fixed seeds.

    PYTHONPATH=OLD_CHECKOUT:OLD_CHECKOUT/plugins python tests/benchmarks/unchanged.py before.npz
    python tests/benchmarks/unchanged.py before.npz

The first run writes the file. Later ones compare with it, and exit with 1 on any difference.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import dask.array
import numpy as np
import pandas as pd
import xarray as xr
from sklearn.linear_model import Ridge

import fdiv
import fdiv.sklearn as adapters

PRESETS = "auto ulsif rulsif d3-lfda d3-lhss kliep lsif kmm kde logistic".split()  # noqa: SIM905
PRESETS += ["trees", "neural", "telescoping"]
ROUNDING = 1e-9


def mixed(n, shift, rng):
    frame = pd.DataFrame(
        {
            "size": rng.normal(shift, 1, n),
            "spend": np.exp(2 * rng.standard_normal(n)),
            "colour": rng.choice(["red", "green", "blue"], n),
            "flag": rng.choice(["on", "off"], n),
            "wild": np.where(np.arange(n) == 3, 1e9, rng.standard_normal(n)),
            "constant": 2.0,
        }
    )
    frame.loc[rng.random(n) < 0.1, "spend"] = np.nan
    frame.loc[rng.random(n) < 0.1, "colour"] = None
    return frame


def pair_cases(a, b, presets):
    def fit(method):
        fitted = fdiv.fit(a, b, method, seed=3)
        return fitted.result.assign(ratio=fitted.ratio(b).variable)

    for method in presets:
        yield f"fit {method}", partial(fit, method)
    for method in ("auto", "rulsif"):
        tasks = fdiv.importance_weights, fdiv.outlier_scores, fdiv.two_sample_test, fdiv.explain
        for task in tasks:
            yield f"{task.__name__} {method}", partial(task, a, b, method, seed=3)


def response_cases(x, y):
    def density(y, **options):
        return fdiv.conditional_density(x, y, seed=3, **options).log_density(x[:50], y[:50])

    for kind, values in {"numbers": y, "labels": np.digitize(y, [-0.5, 0.5]).astype(str)}.items():
        for options in ({}, {"method": "ulsif"}):
            information = partial(fdiv.mutual_information, x, values, seed=3, **options)
            yield f"information {kind} {options}", information
            yield f"density {kind} {options}", partial(density, values, **options)


def other_cases(rng):
    x, target = rng.standard_normal((300, 4)), rng.normal(0.4, 1, (200, 4))
    y = np.sin(x[:, 0] + x[:, 1]) + 0.3 * rng.standard_normal(300)
    two = np.column_stack([y, x[:, 2] + rng.standard_normal(300)])
    series = np.concatenate([x, 2 + 3 * target])
    series[rng.random(series.shape) < 0.02] = np.nan
    counts = np.concatenate([rng.poisson(2, 200), rng.poisson(5, 200)])
    lazy = [dask.array.from_array(side, chunks=(70, 4)) for side in (x, target)]
    classifier, sweep = adapters.LeastSquaresClassifier, {"repeats": 3, "n_jobs": 1}
    return {
        "information of two": lambda: fdiv.mutual_information(x, two),
        "density of two": lambda: fdiv.conditional_density(x, two).log_density(x, two),
        "changes": lambda: fdiv.change_points(series),
        "changes in counts": lambda: fdiv.change_points(counts),
        "changes by kliep": lambda: fdiv.change_points(counts[150:250], method="kliep"),
        "dask": lambda: fdiv.fit(*lazy, {"preset": "auto", "max_rows": 120}).result,
        "paper": lambda: (
            fdiv.fit(x, target, {"preset": "d3-lhss", "dimension_rule": "paper"}).result
        ),
        "fit classifier": lambda: fdiv.fit(x, target, {"model": "classifier"}).result,
        "compare": lambda: fdiv.compare(["ulsif", "auto"], "bumps:3", n_rows=150, **sweep),
        "compare samples": lambda: fdiv.compare(["ulsif", "kde"], samples=(x, target), **sweep),
        "weighted": lambda: adapters.ImportanceWeightedCV(Ridge(), target).fit(x, y).predict(x),
        "detector": lambda: adapters.OutlierDetector().fit(x).decision_function(target),
        "classifier": lambda: classifier(reduce=True).fit(x, y > 0).predict_proba(target),
        "selector": lambda: adapters.InformationSelector().fit(x, y).scores_,
        "projection": lambda: adapters.InformationProjection().fit(x, y).components_,
        "lfda": lambda: adapters.InformationProjection(2, optimizer="lfda").fit(x, y).components_,
    }.items()


def further_cases(rng):
    a, b = mixed(400, 0.6, rng), mixed(400, 0, rng)
    x, target = rng.standard_normal((300, 3)), rng.normal(0.4, 1, (200, 3))
    y = np.tanh(2 * x[:, 0]) + 0.3 * rng.standard_normal(300)
    log = mixed(1500, 0, rng).assign(when=pd.date_range("2024-01-01", periods=1500, freq="h"))
    log.loc[1200:, "spend"] *= 20
    wave = np.sin(np.arange(1200) * np.pi / 12)
    wave[600:] = np.sign(wave[600:])
    wave += 0.1 * rng.standard_normal(1200)
    sources = rng.exponential(size=(500, 3)) @ rng.standard_normal((3, 3))
    groups, steps = [np.arange(400) // 8] * 2, [np.arange(400)] * 2

    def posterior(**options):
        ratio = fdiv.likelihood_ratio(x[:, :1], y, **options)
        return ratio.posterior([0.3], np.linspace(-3, 3, 2000), 50)

    return {
        "groups": lambda: fdiv.two_sample_test(a, b, groups=groups),
        "time": lambda: fdiv.two_sample_test(a, b, time=steps),
        "loss": lambda: fdiv.estimate_loss(x, target, y**2),
        "monitor": lambda: fdiv.monitor(log[:840], log[840:], time="when", every="W"),
        "seasons": lambda: fdiv.change_points(wave),
        "simulations": posterior,
        "simulations by ulsif": partial(posterior, method="ulsif"),
        "causes": lambda: fdiv.causal_direction(x[:, 0], y),
        "components": lambda: fdiv.independent_components(sources),
        "active": lambda: fdiv.choose_rows(x, 30),
        "tasks": lambda: fdiv.task_weights(a, "flag"),
        "aic": lambda: adapters.weighted_aic(Ridge().fit(x, y), x, y, np.exp(0.4 * x[:, 0])),
    }.items()


def arrays():
    rng = np.random.default_rng(0)
    small, large = (fdiv.problems.make("overlapped", 5, n) for n in ((300, 250), (12_000, 10_500)))
    table, long = mixed(260, 0.8, rng), rng.standard_normal((11_000, 2))
    groups = {
        "generated": pair_cases(small.numerator, small.denominator, PRESETS),
        "large": pair_cases(large.numerator, large.denominator, ["auto", "ulsif", "kliep"]),
        "mixed": pair_cases(table, mixed(300, 0, rng), PRESETS),
        "table": response_cases(table, table["size"].to_numpy() - rng.normal(0.8, 0.5, 260)),
        "long": response_cases(long, long[:, 0] + rng.standard_normal(len(long))),
        "other": other_cases(rng),
        "further": further_cases(rng),
    }
    for group, cases in groups.items():
        for name, run in cases:
            result = run()
            if not isinstance(result, xr.Dataset):
                yield f"{group}, {name}", np.asarray(result)
                continue
            for key in set(result.data_vars) - {"time"}:
                yield f"{group}, {name}: {key}", result[key].values
            for key in ("notes", "warnings"):
                yield f"{group}, {name}: {key}", np.array(result.attrs[key])


def main():
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    path, found = Path(sys.argv[1]), dict(arrays())
    if not path.exists():
        np.savez(path, **found)
        return 0
    changed, identical, before = 0, 0, np.load(path)
    for name, old in before.items():
        new, is_number = found.get(name, np.array("absent")), old.dtype.kind == "f"
        if np.array_equal(old, new, equal_nan=is_number):
            identical += 1
        elif not is_number or old.shape != new.shape:
            changed += 1
            print(f"{name}: was {old}, is {new}")
        elif not np.allclose(old, new, ROUNDING, ROUNDING, equal_nan=True):
            changed += 1
            print(f"{name}: off by {np.nanmax(np.abs(old - new)):.2g}")
    print(f"{len(before)} arrays: {identical} identical, {changed} changed beyond rounding")
    return int(changed > 0)


if __name__ == "__main__":
    sys.exit(main())
