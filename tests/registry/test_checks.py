"""Whatever a component returns, the error names it and its plugin."""

import types

import attrs
import numpy as np
import pytest

import fdiv
from fdiv.contracts import (
    Axis,
    Blend,
    Grid,
    PairSampling,
    RatioFit,
    Rows,
    Sampling,
    Scores,
    SearchResult,
    Selection,
    Status,
    Tuning,
)
from fdiv.registry import checks as _checks
from fdiv_builtin.selection.validation import KFold

MODEL, OPTIMIZER = fdiv.component("model", "kernel"), fdiv.component("optimizer", "lfda")
BASIS = np.eye(3)[:1]
SELECTION = Selection(loss=np.zeros(2), best=1, scores=Scores(np.ones(3), np.ones(4)))
TUNING = Tuning(divergence=None, grid=Grid({"k": Axis([1, 2])}), sizes=(5, 4), holdout=None)


class Blending(KFold):
    blends = True


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        (None, "one numeric array for each"),
        ((np.ones(3),), "one numeric array for each"),
        (Scores(["a", "b", "c"], np.ones(4)), "one numeric array for each"),
        (Scores([1.0, [2.0]], np.ones(4)), "one numeric array for each"),
        (Scores(np.ones(3) * 1j, np.ones(4)), "one numeric array for each"),
        (Scores(np.ones(4), np.ones(3)), r"shapes \(4,\) and \(3,\), not \(3,\) and \(4,\)"),
        (Scores(np.ones(3), np.full(4, np.inf)), "not finite"),
    ],
)
def test_bad_scores(scores, words):
    with pytest.raises(fdiv.PluginError, match=rf"model 'kernel' \(plugin 'kernel'\) .*{words}"):
        _checks.checked_scores(MODEL, scores, (3, 4))


def test_sound_scores_come_back_as_arrays():
    scores = _checks.checked_scores(MODEL, ([[1, 2]], [[3]]), (2, 1), (1,))
    assert scores.mean().tolist() == [4.5]


def test_bad_grid_and_fit():
    with pytest.raises(fdiv.PluginError, match="a dict, not a Grid"):
        _checks.checked_grid(MODEL, {})
    with pytest.raises(fdiv.PluginError, match="a NoneType, not a RatioFit"):
        _checks.checked_fit(MODEL, None)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (BASIS, "a ndarray, not a SearchResult"),
        (SearchResult(None), "real numbers"),
        (SearchResult([[1.0, 0.0], [1.0]]), "real numbers"),
        (SearchResult(BASIS[0]), r"shape \(3,\), not \(1, 3\)"),
        (SearchResult(BASIS.T), r"shape \(3, 1\)"),
        (SearchResult(np.eye(3)[:2]), r"shape \(2, 3\)"),
        (SearchResult(1.001 * BASIS), "not orthonormal"),
        (SearchResult(1e200 * BASIS), "not orthonormal"),
        (SearchResult(np.nan * BASIS), "not orthonormal"),
        (SearchResult(BASIS, "done"), "status 'done', not one of direct"),
        (SearchResult(BASIS, np.ones(2)), "status"),
        (SearchResult(BASIS, trace=None), "trace"),
        (SearchResult(BASIS, trace=["high"]), "trace"),
    ],
)
def test_bad_search(result, words):
    with pytest.raises(fdiv.PluginError, match=rf"optimizer 'lfda' \(plugin 'lfda'\) .*{words}"):
        _checks.checked_search(OPTIMIZER, result, (1,), 3)


def test_a_sound_search_is_put_in_standard_form():
    given = SearchResult([[0, 1, 0]], "converged", np.arange(2))
    result = _checks.checked_search(OPTIMIZER, given, (1, 2), 3)
    assert result.basis.dtype == float
    assert result.status is Status.CONVERGED
    assert result.trace == [0.0, 1.0]


@pytest.mark.parametrize("dimensions", [2, [], [-1], [1.5], [True], "12"])
def test_bad_dimensions(dimensions):
    with pytest.raises(fdiv.PluginError, match="offered the dimensions"):
        _checks.checked_dimensions(OPTIMIZER, dimensions)


@pytest.mark.parametrize("proposals", [[print], {}, {1: print}, {"a": BASIS}, {"full": print}])
def test_bad_proposals(proposals):
    with pytest.raises(fdiv.PluginError, match=r"'lfda'.* proposed"):
        _checks.checked_proposals(OPTIMIZER, proposals)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"loss": None}, "real numbers"),
        ({"loss": np.zeros(3)}, r"shape \(3,\), not \(2,\)"),
        ({"best": 2}, "the choice 2"),
        ({"best": -1}, "the choice -1"),
        ({"best": 1.0}, "the choice 1.0"),
        ({"scores": None}, "held-out scores"),
        ({"scores": Scores(np.ones((2, 3)), np.ones((2, 4)))}, "held-out scores"),
        ({"scores": Scores(np.ones(3), np.full(4, np.nan))}, "not finite"),
        ({"blend": np.ones(2)}, "a blend without"),
        ({"blend": Blend(np.ones(3))}, "a blend without"),
        ({"blend": Blend(np.ones(2), np.nan)}, "a blend without"),
    ],
)
def test_bad_selection(changes, words):
    with pytest.raises(fdiv.PluginError, match=f"selector .*Blending.*{words}"):
        _checks.checked_selection(Blending(), attrs.evolve(SELECTION, **changes), TUNING)


def test_a_blend_must_be_declared():
    selection = attrs.evolve(SELECTION, blend=Blend(np.ones(2)))
    assert _checks.checked_selection(Blending(), selection, TUNING).blend is selection.blend
    with pytest.raises(fdiv.PluginError, match="`blends` is false"):
        _checks.checked_selection(KFold(), selection, TUNING)


def test_scores_of_some_weighted_rows_must_say_which():
    sampling = PairSampling(Sampling(5, np.arange(1.0, 6.0)), Sampling(4))
    weighted = attrs.evolve(TUNING, sampling=sampling)
    with pytest.raises(fdiv.PluginError, match="only some rows"):
        _checks.checked_selection(KFold(), SELECTION, weighted)
    told = attrs.evolve(SELECTION, rows=Rows(np.arange(3), np.arange(4)))
    assert _checks.checked_selection(KFold(), told, weighted).rows is told.rows


class NotFinite(RatioFit):
    def score(self, rows):
        return np.full(len(rows), np.nan)


@pytest.mark.parametrize(
    ("kind", "hook", "base", "members"),
    [
        ("model", "fdiv_ratio_models", fdiv.RatioModel, {"fit": lambda *_: NotFinite()}),
        ("optimizer", "fdiv_subspace_optimizers", fdiv.SubspaceOptimizer, {"search": lambda *_: 1}),
        ("selector", "fdiv_model_selectors", fdiv.ModelSelector, {"select": lambda *_: 1}),
    ],
)
def test_a_fit_names_the_plugin_at_fault(kind, hook, base, members):
    offer = fdiv.hookimpl(lambda: {"odd": type("Odd", (base,), members)})
    fdiv.register_plugin(types.SimpleNamespace(**{hook: offer}), "guest")
    try:
        with pytest.raises(fdiv.PluginError, match=rf"{kind} 'odd' \(plugin 'guest'\)"):
            fdiv.fit(*np.random.default_rng(0).standard_normal((2, 20, 2)), {kind: "odd"})
    finally:
        fdiv.unregister_plugin("guest")
