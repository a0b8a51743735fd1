import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

import fdiv
from fdiv.contracts import PairSampling, Samples, Scores
from fdiv.documents import html
from fdiv.documents.values import Sources
from fdiv.fitting.diagnostics import ceiling, clipped_losses, uncapped
from fdiv.numerics.network import Network
from fdiv.tasks.fit_report import document
from fdiv_builtin.neural import telescoping
from fdiv_builtin.neural.model import NeuralModel
from fdiv_builtin.neural.normal_bridge import NormalBridge

pytestmark = pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")
DIVERGENCES = ["pearson", "kl", "reverse-kl", "hellinger", "jensen-shannon", "relative-pearson"]


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(1, 4), min_size=1, max_size=4), st.integers(0, 99))
def test_backpropagation_matches_finite_differences(widths, seed):
    rng = np.random.default_rng(seed)
    net = Network.random(widths, rng)
    net.weights[:] = rng.normal(size=len(net.weights))
    rows, slopes = rng.normal(size=(5, widths[0])), rng.normal(size=5)
    by_weight, by_row = net.backward(*net.forward(rows), slopes)
    expected = approx_fprime(net.weights, lambda w: slopes @ Network(net.widths, w)(rows))
    np.testing.assert_allclose(by_weight, expected, atol=1e-4)
    expected = approx_fprime(rows.ravel(), lambda x: slopes @ net(x.reshape(rows.shape)))
    np.testing.assert_allclose(by_row.ravel(), expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("loss", DIVERGENCES)
def test_each_loss_trains_a_network_toward_the_true_ratio(loss):
    problem = fdiv.problems.make("overlapped", 2, 2000)
    fit = fdiv.fit(
        problem.numerator, problem.denominator, {"model": {"name": "neural", "loss": loss}}
    )
    assert problem.error(fit) < 0.04


@pytest.mark.slow
def test_lhss_climbs_a_network():
    problem = fdiv.problems.make("bumps", 3, 600)
    method = {"preset": "d3-lhss", "model": "neural", "n_components": 1}
    fit = fdiv.fit(problem.numerator, problem.denominator, method)
    assert np.cos(problem.angle(fit)) > 0.95
    assert problem.error(fit) < 0.08


def apart(kl, n=1500):
    a, b = np.random.default_rng(0).normal(size=(2, n, 6))
    return a + np.sqrt(kl / 3), b


def test_the_bridge_undoes_an_increasing_map_of_each_column():
    a, b = apart(6, 5000)
    bridge = NormalBridge.of(Samples(np.exp(a), np.exp(b)))
    assert np.abs(bridge.latent(np.exp(a)) - a).mean() < 0.05
    truth = np.sqrt(2) * a.sum(axis=1) - 6
    assert np.abs(bridge.log_ratio(bridge.latent(np.exp(a))) - truth).mean() < 0.4


@pytest.mark.slow
@pytest.mark.parametrize("warp", [np.asarray, np.sinh])
def test_telescoping_sees_past_the_ceiling(warp, tmp_path):
    samples = list(map(warp, apart(15)))
    fit = fdiv.fit(*samples, "telescoping")
    result = fit.result
    assert result["divergence_ceiling"] == pytest.approx(1 + np.log(1500) - 1 / 1500)
    assert result["divergence"] <= result["divergence_ceiling"]
    assert result["divergence_uncapped"] == pytest.approx(15, rel=0.15)
    assert "at least" in fit.summary()
    html.write(tmp_path / "r.html", document(fit), Sources(["a", "b"], samples))
    assert "at least" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_links_carry_what_normal_laws_miss():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 2000, 2))
    a[:, 1] = (a[:, 0] ** 2 - 1 + 0.2 * a[:, 1]) / np.sqrt(2)
    truth = 0.02 / 2 - np.log(0.2 / np.sqrt(2))
    kl, model = fdiv.component("divergence", "kl"), fdiv.component("model", "telescoping")
    fit = model.fit(kl, Samples(a[:1500], b), {}, 0)
    assert fit.first
    found = fit.score(a[1500:]).mean()
    assert found == pytest.approx(truth, rel=0.25)


@pytest.mark.slow
def test_a_small_divergence_is_not_called_capped():
    fit = fdiv.fit(*apart(0.5), {"preset": "auto", "divergence": "kl"})
    assert fit.result["divergence_uncapped"] == pytest.approx(0.5, rel=0.2)
    assert "at least" not in fit.summary()


@pytest.mark.parametrize("name", DIVERGENCES)
def test_the_true_ratio_gives_the_true_divergence_uncapped(name):
    problem, divergence = (
        fdiv.problems.make("separate", 1, 50_000),
        fdiv.component("divergence", name),
    )
    if name == "reverse-kl":  # the floor on the log ratio would cut its tail
        problem = fdiv.problems.make("bumps", 1, 50_000)
    rows = problem.numerator, problem.denominator
    scores = Scores(*(divergence.to_score(problem.log_ratio(side)) for side in rows))
    found = uncapped(divergence, scores, PairSampling.independent((50_000, 50_000)))
    assert found == pytest.approx(problem.divergence(name), rel=0.03)


@pytest.mark.parametrize("name", DIVERGENCES)
def test_samples_that_are_told_wholly_apart_reach_the_ceiling(name):
    divergence, sampling = fdiv.component("divergence", name), PairSampling.independent((40, 70))
    scores = Scores(*(divergence.to_score(np.full(n, s)) for n, s in ((40, 20.0), (70, -20.0))))
    shown = -clipped_losses(divergence, scores, sampling).mean()
    assert shown == pytest.approx(ceiling(divergence, scores))


def awkward():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 60, 3))
    return {
        "five rows": (a[:5], b[:5]),
        "one column": (a[:, 0] + 1, b[:, 0]),
        "the same rows": (a, a),
        "wider than long": rng.normal(size=(2, 12, 70)),
        "flags": (a > 1.5, b > 0),
        "constant in one sample": (a * [0, 1, 1], b),
        "two constants": (np.zeros((30, 1)), np.ones((30, 1))),
        "apart": (a + 1e3, b),
        "a wild cell": (np.vstack([a, [1e300, 0, 0]]), b),
    }


@pytest.mark.slow
@pytest.mark.parametrize("model", ["trees", "oblique-trees", "linear", "neural", "telescoping"])
@pytest.mark.parametrize("case", awkward())
def test_awkward_samples_give_finite_ratios_in_silence(model, case, capfd, monkeypatch):
    monkeypatch.setattr(telescoping, "_LINK", NeuralModel(max_steps=100))
    a, b = awkward()[case]
    quick = {"name": model} | {"neural": {"max_steps": 100}, "telescoping": {"cuts": 0}}.get(
        model, {}
    )
    fit = fdiv.fit(a, b, {"model": quick})
    assert np.isfinite(fit.log_ratio(np.concatenate([a, b, np.sign(1.0 * b) * 1e200]))).all()
    assert capfd.readouterr() == ("", "")
