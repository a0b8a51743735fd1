"""Record what a release promises: its names, flags, result variables, saved files and pickles.

Run it with the release's checkout first on the path, and give it a new folder's name:

    PYTHONPATH=CHECKOUT:CHECKOUT/plugins python tests/release/freeze.py COMMIT

It never replaces a folder, since that stands for what users have.
"""

import enum
import gzip
import inspect
import json
import pickle
import shutil
import sys
import tempfile
import warnings
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import fdiv
import fdiv.sklearn as adapters
from fdiv.cli.main import _parser

MODULES = ("", ".contracts", ".contracts.settings", ".parallel", ".plot", ".problems", ".search")
MODULES += (".sklearn", ".testing")
COMMANDS = ("fit", "score", "weights", "outliers", "test", "changes", "compare", "plugins", "demo")
COMMANDS += ("explain", "monitor", "loss")
PRESETS = ("auto", "ulsif", "rulsif", "d3-lfda", "d3-lhss", "kliep", "lsif", "kmm", "kde")
PRESETS += ("logistic", "trees", "neural", "telescoping")
COMPONENTS = {
    "divergence": "pearson relative-pearson kl reverse-kl hellinger jensen-shannon relative",
    "model": "kernel adaptive kliep lsif kmm kde logistic classifier linear neural telescoping "
    "trees oblique-trees",
    "optimizer": "gradient natural-gradient givens rotation lfda portfolio",
    "selector": "kfold loo blend",
}
LIBRARIES = ("attrs", "numpy", "pandas", "scikit-learn", "scipy", "xarray")


def parameters(function):
    """Each parameter's name, kind and default. Only a plain default is recorded."""

    def default(value):
        plain = isinstance(value, str | int | float | tuple | None)
        return "required" if value is inspect.Parameter.empty else repr(value) if plain else "given"

    found = inspect.signature(function).parameters.values()
    return [f"{each.name} {each.kind.name} {default(each.default)}" for each in found]


def members(name, cls):
    words = {word for base in filter(is_ours, cls.__mro__) for word in vars(base)}
    found = {f"{name} must implement": sorted(getattr(cls, "__abstractmethods__", ()))}
    for word in sorted(words):
        if not word.startswith("_") and not word.endswith("_request"):
            member = getattr(cls, word)
            found[f"{name}.{word}"] = parameters(member) if inspect.isfunction(member) else []
    return found


def public():
    for module in (import_module(f"fdiv{suffix}") for suffix in MODULES):
        for word in module.__all__:
            yield f"{module.__name__}.{word}", getattr(module, word)


def is_ours(value):
    is_code = inspect.isfunction(value) or inspect.isclass(value)
    return is_code and value.__module__.startswith("fdiv")


def names():
    found = {}
    for name, value in public():
        found[name] = parameters(value) if inspect.isfunction(value) else []
        if inspect.isclass(value) and is_ours(value):
            found |= members(name, value)
            built_by_fdiv = name.endswith((".Fitted", ".Problem", ".Check", ".Stream"))
            if not (built_by_fdiv or issubclass(value, BaseException | enum.Enum)):
                found[name] = parameters(value)
    for kind, words in COMPONENTS.items():
        for word in words.split():
            found[f"{kind} {word}"] = parameters(type(fdiv.component(kind, word)))
    return found


def flags():
    found = {}
    for command in COMMANDS:
        parser = _parser([command])._actions[-1].choices[command]
        positions = [action for action in parser._actions if not action.option_strings]
        for action in parser._actions:
            for flag in action.option_strings or [f"argument {positions.index(action)}"]:
                found[f"{command} {flag}"] = f"{action.nargs} {action.default}"
    return found


def tables():
    """Two samples, a query and a response, with text, gaps and a heavy tail."""
    rng = np.random.default_rng(0)

    def table(n, shift):
        frame = pd.DataFrame(
            {
                "size": rng.normal(shift, 1, n),
                "spend": np.exp(2 * rng.standard_normal(n)),
                "colour": rng.choice(["red", "green", "blue"], n),
            }
        )
        frame.loc[::9, "spend"] = np.nan
        return frame

    a, b, query = table(70, 1.2), table(80, 0), table(6, 0.5)
    return a, b, query, a["size"].to_numpy() + 0.4 * rng.standard_normal(len(a))


def crossed():
    """Samples that differ in how the colour goes with the size, for `auto` to stack trees on."""
    rng = np.random.default_rng(1)
    pool = tables()[1].sample(1200, replace=True, random_state=rng, ignore_index=True)
    pool["size"], pool["spend"] = rng.normal(size=1200), rng.lognormal(size=1200)
    chosen = (np.sin(4 * pool["size"]) > 0) ^ (pool["colour"] == "red") ^ (rng.random(1200) < 0.1)
    return pool[chosen], pool[~chosen]


def simulations():
    rng = np.random.default_rng(2)
    parameters = rng.normal(size=(200, 2))
    return parameters, np.abs(parameters) + rng.normal(size=(200, 2)) / 2


def log():
    """Five weeks of reference and four of stream, in which the amounts triple after two."""
    rng = np.random.default_rng(3)
    when = pd.date_range("2024-01-01", periods=63 * 24, freq="h")
    frame = pd.DataFrame({"when": when, "amount": rng.lognormal(3, 0.5, len(when))})
    frame["device"] = rng.choice(["phone", "desktop", "tablet"], len(frame))
    frame["who"], frame["weight"] = frame.index // 2, 1 + frame.index % 3
    frame.loc[49 * 24 :, "amount"] *= 3
    return frame[: 35 * 24], frame[35 * 24 :]


STATES = {
    "weekly": {"time": "when", "every": "W", "groups": "who", "sample_weight": "weight"},
    "counted": {"method": "rulsif", "every": 168, "ignore": ["when", "who", "weight"]},
}
SEEN = 560  # the rows of the stream that a state holds


def history(state):
    """The first three periods are whole in a state, and the next batch ends the fourth."""
    result = fdiv.monitor(None, log()[1][SEEN:], state=state)
    whole = {name: result[name].values[:3].tolist() for name in ("divergence", "threshold", "text")}
    return whole | {name: result[name].values.tolist() for name in ("n_rows", "alarm")}


def variables():
    a, b, _, y = tables()
    results = {preset: fdiv.fit(a, b, preset).result for preset in PRESETS}
    results |= {
        "weights": fdiv.importance_weights(a, b, "ulsif"),
        "outliers": fdiv.outlier_scores(a, b, "ulsif"),
        "test": fdiv.two_sample_test(a, b, "ulsif"),
        "changes": fdiv.change_points(a),
        "information": fdiv.mutual_information(a, y),
        "compare": fdiv.compare("ulsif", "bumps:2", n_rows=50, repeats=2, n_jobs=1),
        "explain": fdiv.explain(a, b, "ulsif"),
        "loss": fdiv.estimate_loss(a, b, y**2, "ulsif"),
        "monitor": fdiv.monitor(*log(), "ulsif", **STATES["weekly"]),
        "simulations": fdiv.likelihood_ratio(*simulations(), method="ulsif").result,
        "causes": fdiv.causal_direction(a["size"], y),
        "components": fdiv.independent_components(numbers(a)),
        "active": fdiv.choose_rows(a, 20),
        "tasks": fdiv.task_weights(a, "colour"),
    }
    found = {}
    for task, result in results.items():
        for name, variable in result.variables.items():
            kind = variable.dtype.kind.replace("O", "U")
            found[f"{task} {name}"] = " ".join([kind, *variable.dims])
        found |= {f"{task} attribute {name}": "" for name in result.attrs}
    return found


def picklable():
    a, b, _, y = tables()
    x, other, labels = numbers(a), numbers(b), np.where(y > 1, "high", "low")
    found = {f"fit {preset}": fdiv.fit(a, b, preset) for preset in PRESETS}
    many = b.assign(colour=[f"shade {k % 4}" for k in range(len(b))])
    wide = np.column_stack([y, np.exp(3 * y) + a["size"] ** 2])
    return found | {
        "fit stacked": fdiv.fit(*crossed()),
        "fit linear": fdiv.fit(a, b, {"model": "linear"}),
        "fit oblique": fdiv.fit(*crossed(), {"model": "oblique-trees"}),
        "fit extra": fdiv.fit(a, b, {"preset": "auto", "extra_models": ["kernel"]}),
        "outliers of levels": fdiv.outlier_model(pd.concat([many, a], ignore_index=True), b),
        "density skewed": fdiv.conditional_density(a, np.exp(3 * y)),
        "density unrelated": fdiv.conditional_density(a, y[::-1]),
        "density by auto": fdiv.conditional_density(a, y, method="auto"),
        "densities of two": fdiv.conditional_density(a, wide),
        "simulations mixtures": fdiv.likelihood_ratio(*simulations()),
        "simulations by method": fdiv.likelihood_ratio(*simulations(), method="ulsif"),
        "transform components": adapters.IndependentComponents().fit(x),
        "names public": {name: value for name, value in public() if is_ours(value)},
        "fit classifier": fdiv.fit(a, b, {"model": "classifier"}),
        "fit relative": fdiv.fit(a, b, {"preset": "auto", "divergence": "relative"}),
        "outliers with ratio": fdiv.outlier_model(a, b),
        "outliers alone": fdiv.outlier_model(a),
        "density lscde": fdiv.conditional_density(a, y),
        "density ratio": fdiv.conditional_density(a, y, method="ulsif"),
        "labels lspc": fdiv.conditional_density(a, labels),
        "labels ratio": fdiv.conditional_density(a, labels, method="ulsif"),
        "predict weighted": adapters.ImportanceWeighted(Ridge(), other).fit(x, y),
        "predict weighted cv": adapters.ImportanceWeightedCV(Ridge(), other).fit(x, y),
        "decision_function detector": adapters.OutlierDetector().fit(x, candidates=other),
        "predict_proba classifier": adapters.LeastSquaresClassifier().fit(x, labels),
        "predict_proba reduced": adapters.LeastSquaresClassifier(reduce=True).fit(x, labels),
        "transform selector": adapters.InformationSelector(1).fit(x, y),
        "transform projection": adapters.InformationProjection(1).fit(x, y),
        "estimator": attrs.evolve(fdiv.Estimator.from_config("rulsif"), max_rows=50),
        "problem": fdiv.problems.make("bumps", 2, 10),
        "call": partial(fdiv.fit, method="ulsif"),
    }


def numbers(table):
    return table[["size", "spend"]].fillna(1.0).to_numpy()


def predictions(name, thing):
    """What the pickle called `name` predicts. The name's first word says how it is used."""
    a, b, query, y = tables()
    uses = {
        "fit": lambda: np.column_stack([thing.log_ratio(query), thing.transform(query)]),
        "outliers": lambda: [*thing.score(query), *thing.p_value([0, 1]), thing.threshold(0.1)],
        "density": lambda: thing.log_density(query, y[:6]),
        "densities": lambda: thing.log_density(query, np.column_stack([y[:6], y[:6] ** 2])),
        "simulations": lambda: thing.log_ratio(*(own[:6] for own in simulations())),
        "names": lambda: [value is dict(public())[name] for name, value in thing.items()],
        "labels": lambda: thing.density(query, ["high", "low"] * 3),
        "estimator": lambda: [thing.max_rows, thing.divergence.alpha],
        "problem": lambda: thing.ratio(thing.numerator),
        "call": lambda: thing(a, b).n_components,
    }
    use = name.split()[0]
    values = uses[use]() if use in uses else getattr(thing, use)(numbers(query))
    return np.asarray(values, dtype=float).tolist()


def main():
    folder = Path(__file__).with_name(sys.argv[1])
    folder.mkdir()
    warnings.simplefilter("ignore", fdiv.FdivWarning)
    things = picklable()
    for name, thing in things.items():
        data = gzip.compress(pickle.dumps(thing), mtime=0)
        (folder / f"{name.replace(' ', '-')}.pickle.gz").write_bytes(data)
        if hasattr(thing, "save") and name != "fit classifier":
            thing.save(folder / f"{name.replace(' ', '-')}.nc")
    histories, (reference, stream) = {}, log()
    for name, options in STATES.items():
        fdiv.monitor(reference, stream[:SEEN], state=folder / f"{name}.state", **options)
        with tempfile.TemporaryDirectory() as scratch:
            histories[name] = history(shutil.copy(folder / f"{name}.state", scratch))
    records = {
        "histories": histories,
        "names": names(),
        "flags": flags(),
        "variables": variables(),
        "predictions": {name: predictions(name, thing) for name, thing in things.items()},
        "libraries": {library: version(library) for library in LIBRARIES},
    }
    for name, record in records.items():
        lines = ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in record.items())
        (folder / f"{name}.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    main()
