"""Each check catches a component that is wrong in the way it looks for."""

import itertools
import threading

import attrs
import numpy as np
import pytest

import fdiv
from fdiv.contracts import (
    Blend,
    DifferentiableFit,
    Loss,
    PairSampling,
    RatioFit,
    Rows,
    Samples,
    Scores,
    SearchResult,
    Selection,
    Weights,
)
from fdiv.search import orthonormalize, random_basis
from fdiv.testing import check_component, contract_checks
from fdiv.testing._fixtures import Blocks
from fdiv_builtin.divergences.logarithmic import KullbackLeibler as KL
from fdiv_builtin.kernel.model import KernelModel as Kernel
from fdiv_builtin.lfda.optimizer import LocalFisher as Fisher
from fdiv_builtin.lhss.optimizers import NaturalGradient as Natural
from fdiv_builtin.selection.validation import KFold

CALLS = itertools.count(1)


def broken(base, **members):
    """An instance of `base` with some members replaced."""
    return type("Broken", (base,), members)()


def altered(base, method, change):
    """An instance of `base` where `change(result, *arguments)` replaces a method's result."""
    original = getattr(base, method)
    return broken(base, **{method: lambda self, *args: change(original(self, *args), *args)})


def reweighing(method, position, change=lambda weights: None):
    """The kernel model, whose `method` does `change` to the weights that follow its arguments."""

    def replaced(self, *args, weights=None):
        weights = args[position] if len(args) > position else weights
        return getattr(Kernel, method)(self, *args[:position], weights and change(weights))

    def fit(self, divergence, samples, params, seed, weights=None):
        return replaced(self, divergence, samples, params, seed, weights)

    return broken(Kernel, **{method: fit if method == "fit" else replaced})


def unweighted(stream):
    return Blocks(stream.samples, stream.block_rows)


def ignoring_sampling(self, tuning, rng):
    return KFold().select(
        attrs.evolve(tuning, sampling=PairSampling.independent(tuning.sizes)), rng
    )


def scribble(result, array):
    array += 1e-3
    return result


@attrs.frozen
class Wrapped(RatioFit):
    function: object

    def score(self, rows):
        return self.function(rows)


def rescored(change):
    """The kernel model, with `change(score, rows)` for its scores."""
    return altered(
        Kernel, "fit", lambda fit, *_: Wrapped(lambda rows: change(fit.score(rows), rows))
    )


class Tampered(DifferentiableFit):
    def __init__(self, optimum, offset=0.0, factors=(1.0, 1.0)):
        self.fit, self._optimum, self._offset, self._factors = optimum.fit, optimum, offset, factors

    @property
    def value(self):
        return self._optimum.value + self._offset

    def gradient(self):
        return Samples(*map(np.multiply, self._optimum.gradient(), self._factors))


def without_centre_term(optimum, *_):
    optimum._center_rows = np.zeros(len(optimum.fit.centers), int)  # it all lands on one row
    return optimum


class Undecorated(KL):
    power: float = 2.0


@attrs.frozen
class Positional(KL):
    power: float = 2.0


@attrs.frozen(kw_only=True)
class Locked(KL):
    lock: object = attrs.field(factory=threading.Lock)


@attrs.frozen(kw_only=True)
class Tupled(KL):
    powers: tuple = (1, 2)  # a config gives a list back


class Remembering(KL):
    def __init__(self):
        object.__setattr__(self, "history", [])


def self_scoring(share):
    def change(left_out, divergence, samples, grid, seed):
        seen = Kernel().holdout_scores(divergence, samples, samples, grid, seed)
        return Scores(*(a + share * (b - a) for a, b in zip(left_out, seen, strict=True)))

    return altered(Kernel, "leave_one_out_scores", change)


def shared_generator(self, problem, dimensions, rng):
    def search():
        return SearchResult(random_basis(1, problem.samples.n_features, rng))

    return {"first": search, "second": search}


def leaky(self, tuning, rng):
    every = Rows(*map(np.arange, tuning.sizes))
    return Selection(loss=np.zeros(4), best=2, scores=tuning.holdout(every, every).at(2))


def overwriting(selection, tuning, rng):
    rows = Rows(np.arange(5), np.arange(5))
    return scribble(selection, tuning.holdout(rows, rows).numerator)


def select_with(**changes):
    return altered(KFold, "select", lambda found, *_: attrs.evolve(found, **changes))


def drawing(result, *_):
    np.random.random()  # noqa: NPY002
    return result


def blending(found, *_):
    return attrs.evolve(found, blend=Blend(np.array([0.0, 1.0, 0.0, 0.0])))


SETTINGS = [
    ("settings_only", "outside attrs", Undecorated()),
    ("settings_only", "by position", Positional()),
    ("settings_only", "run state", Remembering()),
    ("pickling", "cannot pickle", Locked()),
    ("config_round_trip", "a config cannot hold", Locked()),
    ("config_round_trip", "read back", Tupled()),
]
DIVERGENCES = [
    ("derivatives", "slope", altered(KL, "numerator_loss", lambda x, g: x._replace(slope=g))),
    (
        "derivatives",
        "curvature",
        altered(KL, "denominator_loss", lambda x, _: x._replace(curvature=2 * x.curvature)),
    ),
    ("derivatives", "three arrays", altered(KL, "numerator_loss", lambda x, g: Loss(-g, -1, 0))),
    (
        "convexity",
        "negative",
        altered(KL, "denominator_loss", lambda x, _: Loss(*(-part for part in x))),
    ),
    ("convexity", "quadratic", broken(KL, quadratic=True)),
    ("tight_bound", "not least", altered(KL, "to_score", lambda g, _: 2 * g)),
    (
        "tight_bound",
        "sum to 0",
        altered(KL, "numerator_loss", lambda x, _: x._replace(value=x.value + 1)),
    ),
    ("link", "unlike its ratio", altered(KL, "ratio", lambda r, _: 2 * r)),
    ("link", "undo", altered(KL, "plain_log_ratio", lambda g, _: g + 1)),
    ("extremes", "not finite", broken(KL, log_ratio=lambda _, score: score)),
    ("determinism", "two answers", altered(KL, "clip", lambda g, _: g + next(CALLS))),
    ("inputs_untouched", "wrote", altered(KL, "numerator_loss", scribble)),
]
MODELS = [
    ("sliding", "top score", altered(Kernel, "sliding_scores", lambda x, *_: x and (x[0], -x[1]))),
    ("equal_weights", "weights of 1", reweighing("fit", 4, lambda w: Weights(w[0].cumsum(), w[1]))),
    ("whole_weights", "numerator's whole", reweighing("fit", 4)),
    ("whole_weights", "denominator's", reweighing("fit", 4, lambda w: Weights(w[0], w[1] ** 0))),
    ("weighted_holdout", "loop over fit", reweighing("holdout_scores", 5)),
    ("weighted_leave_one_out", "ignores", reweighing("leave_one_out_scores", 4)),
    ("weighted_gradient", "weighted bound", reweighing("optimum", 4)),
    (
        "weighted_streaming",
        "ignores",
        broken(Kernel, refit=lambda _, d, s, pilot: Kernel().refit(d, unweighted(s), pilot)),
    ),
    ("scores", "not a RatioFit", broken(Kernel, fit=lambda *_: np.zeros(3))),
    ("scores", "not a Grid", broken(Kernel, grid=lambda *_: {"sigma": [1.0]})),
    ("scores", "shapes", rescored(lambda score, _: score[:, None])),
    ("scores", "the other rows", rescored(lambda score, _: score / score.mean())),
    ("scores", "far from", rescored(lambda g, rows: np.where(rows.max(1) > 99, np.nan, g))),
    ("scores", "refuses every", broken(Kernel, refusals=lambda *_: ["no"])),
    (
        "learning",
        "numerator on top",
        broken(
            Kernel,
            holdout_scores=lambda _, divergence, train, *rest: Kernel().holdout_scores(
                divergence, Samples(*train[::-1]), *rest
            ),
        ),
    ),
    ("determinism", "two different", rescored(lambda g, _: g + 1e-6 * next(CALLS))),
    ("determinism", "global generator", altered(Kernel, "fit", drawing)),
    ("inputs_untouched", "wrote", altered(Kernel, "fit", lambda x, _, s, *__: scribble(x, s[1]))),
    ("fit_pickling", "pickle|local object", rescored(lambda score, _: score)),
    (
        "holdout",
        "unlike a loop",
        altered(Kernel, "holdout_scores", lambda x, *_: Scores(*(side[::-1] for side in x))),
    ),
    ("leave_one_out", "score itself", self_scoring(1.0)),
    ("leave_one_out", "score itself", self_scoring(0.7)),
    (
        "leave_one_out",
        "denominator rows",
        altered(Kernel, "leave_one_out_scores", lambda x, *_: Scores(x[0], x[1][:, ::-1])),
    ),
    ("gradient", "numerator rows", altered(Kernel, "optimum", without_centre_term)),
    (
        "gradient",
        "denominator rows",
        altered(Kernel, "optimum", lambda x, *_: Tampered(x, factors=(1, 1.01))),
    ),
    ("gradient", "penalised bound", altered(Kernel, "optimum", lambda x, *_: Tampered(x, 0.01))),
    ("streaming", "ignores further", broken(Kernel, refit=lambda _, __, ___, pilot: pilot)),
    (
        "streaming",
        "another answer",
        altered(Kernel, "refit", lambda x, *_: attrs.evolve(x, coefficients=2 * x.coefficients)),
    ),
    (
        "streaming",
        "pickle|local object",
        altered(Kernel, "refit", lambda x, _, stream, __: stream.total(lambda *_: np.zeros(1))),
    ),
    ("storage", "once restored", altered(Kernel, "dump", lambda x, _: x | {"sigma": np.array(1)})),
    ("storage", "numeric array", altered(Kernel, "dump", lambda x, _: x | {"kind": "rbf"})),
    ("storage", "ASCII", altered(Kernel, "dump", lambda x, _: x | {"σ": np.ones(1)})),
]
OPTIMIZERS = [
    (
        "weights",
        "heavy rows",
        broken(
            Fisher, search=lambda _, x, rng: Fisher().search(attrs.evolve(x, weights=None), rng)
        ),
    ),
    (
        "orthonormality",
        "not orthonormal",
        altered(Fisher, "search", lambda x, *_: SearchResult(1.01 * x.basis)),
    ),
    ("orthonormality", "needs_objective", broken(Natural, needs_objective=False)),
    ("recovery", "misses", altered(Fisher, "search", lambda *_: SearchResult(np.eye(4)[:1]))),
    (
        "determinism",
        "two different",
        altered(
            Fisher, "search", lambda x, *_: SearchResult(orthonormalize(x.basis + next(CALLS)))
        ),
    ),
    (
        "inputs_untouched",
        "wrote",
        altered(Fisher, "search", lambda x, problem, _: scribble(x, problem.samples[0])),
    ),
    (
        "proposals",
        "depend on the rows",
        altered(Fisher, "propose", lambda x, problem, *_: {str(problem.samples.sizes): x["m=1"]}),
    ),
    ("proposals", "another order", broken(Fisher, propose=shared_generator)),
    ("move", "not orthonormal", broken(Natural, move=lambda _, basis, way, t: basis + t * way)),
    ("move", "up the gradient", altered(Natural, "direction", lambda way, *_: -way)),
    ("move", "step of 0", altered(Natural, "move", lambda moved, *_: -moved)),
]
SELECTORS = [
    ("groups", "group that it also", broken(KFold, select=ignoring_sampling)),
    ("weights", "heavy rows", broken(KFold, select=ignoring_sampling)),
    ("choice", "prefers a reversed", select_with(best=1)),
    ("choice", "least loss", select_with(loss=np.arange(4.0))),
    ("splits", "also trains on", broken(KFold, select=leaky)),
    ("held_out_scores", "its choice", select_with(scores=Scores(np.ones(9), np.ones(9)))),
    ("held_out_scores", "`blends` is false", altered(KFold, "select", blending)),
    (
        "held_out_scores",
        "its blend",
        broken(KFold, blends=True, select=lambda _, *args: blending(KFold().select(*args))),
    ),
    (
        "determinism",
        "two ways",
        broken(
            KFold, select=lambda _, x, __: KFold().select(x, np.random.default_rng(next(CALLS)))
        ),
    ),
    ("inputs_untouched", "wrote", altered(KFold, "select", overwriting)),
]
CASES = [*SETTINGS, *DIVERGENCES, *MODELS, *OPTIMIZERS, *SELECTORS]


@pytest.mark.parametrize(("name", "words", "component"), CASES, ids=[c[0] for c in CASES])
def test_check_catches(name, words, component):
    (check,) = (check for check in contract_checks(component) if check.name == name)
    with pytest.raises(fdiv.PluginError, match=f"(?s)fails '{name}': .*({words})"):
        check()


@pytest.mark.parametrize(
    ("sound", "cases"),
    [(KL(), DIVERGENCES), (Kernel(), MODELS), (Natural(), OPTIMIZERS), (KFold(), SELECTORS)],
)
def test_no_check_lacks_a_wrong_component(sound, cases):
    assert {check.name for check in contract_checks(sound)} == {c[0] for c in SETTINGS + cases}


def test_one_call_lists_every_failure():
    with pytest.raises(fdiv.PluginError, match=r"(?s)Locked.*'pickling'.*'config_round_trip'"):
        check_component(Locked())


@pytest.mark.parametrize("wrong", [KL, "kl", None])
def test_takes_only_instances(wrong):
    with pytest.raises(fdiv.ConfigError, match="instance"):
        check_component(wrong)
