import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

import fdiv
from fdiv import problems
from fdiv.contracts import Samples
from fdiv.fitting.pipeline import learner_of
from fdiv.search import random_basis
from fdiv_builtin.kernel import sweep

DIVERGENCES = [
    "pearson",
    "relative-pearson",
    "kl",
    "reverse-kl",
    "hellinger",
    "jensen-shannon",
    "relative",
]


def kernels(rows, centers, sigma):
    return np.exp(-cdist(rows, centers, "sqeuclidean") / (2 * sigma**2))


def closed_form(numerator, denominator, alpha, ridge, sizes=None):
    n, d = sizes or (len(numerator), len(denominator))
    h = alpha * numerator.T @ numerator / n + (1 - alpha) * denominator.T @ denominator / d
    return np.linalg.solve(h + ridge * np.eye(len(h)), numerator.sum(axis=0) / n)


def fixed(preset="ulsif", **model):
    return {"preset": preset, "model": model, "scale": False}


@pytest.mark.parametrize(("preset", "alpha"), [("ulsif", 0.0), ("rulsif", 0.5)])
def test_the_presets_are_the_papers_closed_form(samples, preset, alpha):
    fit = fdiv.fit(*samples, fixed(preset, sigma=0.9, regularization=0.002))
    nu, de = (kernels(side, samples.numerator, 0.9) for side in samples)
    theta = closed_form(nu, de, alpha, 0.002)
    assert (de @ theta).min() < 0, "the case should exercise the clipping"
    expected = np.maximum(de @ theta, 0)
    np.testing.assert_allclose(fit.ratio(samples.denominator), expected, rtol=0, atol=1e-10)

    r_nu, r_de = nu @ theta, de @ theta
    a = -alpha / 2 * np.mean(r_nu**2) - (1 - alpha) / 2 * np.mean(r_de**2) + r_nu.mean() - 0.5
    assert float(fit.result["divergence_a"]) == pytest.approx(a, abs=1e-10)
    assert float(fit.result["divergence_b"]) == pytest.approx(r_nu.mean() / 2 - 0.5, abs=1e-10)


def test_the_kl_fit_is_the_penalised_optimum(samples):
    fit = fdiv.fit(*samples, fixed(sigma=1.2, regularization=0.05) | {"divergence": "kl"})
    nu, de = (kernels(side, samples.numerator, 1.2) for side in samples)

    def objective(theta):
        return -np.mean(nu @ theta) + np.mean(np.exp(de @ theta)) + 0.025 * theta @ theta

    theta = minimize(objective, np.zeros(len(nu)), tol=1e-9).x
    np.testing.assert_allclose(fit.log_ratio(samples.denominator), de @ theta, atol=1e-4)


@pytest.mark.parametrize("alpha", [0.0, 0.3])
def test_leave_one_out_matches_refitting_without_the_row_or_its_centre(samples, alpha):
    divergence = fdiv.component("divergence", {"name": "relative-pearson", "alpha": alpha})
    model = fdiv.component(
        "model",
        {"name": "kernel", "n_centers": 20, "sigma": [0.1, 0.4, 2], "regularization": [1e-3, 1]},
    )
    grid = model.grid(samples)
    fast = model.leave_one_out_scores(divergence, samples, grid, 3)
    for at, point in enumerate(grid.points()):
        centers = model.fit(divergence, samples, point, 3).centers
        for side, rows in enumerate(samples):
            for i, row in enumerate(rows):
                kept = centers[(centers != row).any(axis=1)]
                train = [kernels(x, kept, point["sigma"]) for x in samples]
                own, train[side] = train[side][i], np.delete(train[side], i, axis=0)
                theta = closed_form(*train, alpha, point["regularization"], samples.sizes)
                assert fast[side][at, i] == pytest.approx(own @ theta, abs=1e-8)


@pytest.mark.parametrize("name", DIVERGENCES)
@pytest.mark.parametrize("m", [1, 2])
def test_the_subspace_gradient_matches_finite_differences(samples, name, m):
    basis = random_basis(m, 3, np.random.default_rng(1))
    objective = learner_of(fdiv.Estimator(divergence=name), 0).objective_at(samples, basis)
    steps = 1e-5 * np.eye(basis.size).reshape(-1, *basis.shape)
    numeric = [(objective.value(basis + e) - objective.value(basis - e)) / 2e-5 for e in steps]
    np.testing.assert_allclose(objective.gradient(basis).ravel(), numeric, atol=1e-7)


@pytest.mark.parametrize("preset", ["ulsif", "rulsif"])
@pytest.mark.parametrize("n_features", [1, 10])
def test_single_precision_leaves_the_selection_unchanged(monkeypatch, preset, n_features):
    problem = problems.make("overlapped", n_features, 600)
    single = fdiv.fit(problem.numerator, problem.denominator, preset).result
    monkeypatch.setattr(sweep, "single_is_safe", lambda *_: False)
    double = fdiv.fit(problem.numerator, problem.denominator, preset).result
    assert not np.array_equal(single["selection_loss"], double["selection_loss"])
    np.testing.assert_allclose(single["selection_loss"], double["selection_loss"], atol=1e-4)


@pytest.mark.parametrize(
    ("sizes", "ridge", "tolerance"),
    [((9000, 700), 1e-3, 1e-8), ((500, 110_000), 1e-3, 5e-5), ((500, 110_000), 1e-5, 1e-7)],
    ids=["double", "single", "ridge too small for single"],
)
def test_a_streamed_fit_uses_every_row(sizes, ridge, tolerance):
    problem = problems.make("overlapped", 3, sizes)
    samples = Samples(problem.numerator, problem.denominator)
    config = fixed(n_centers=40, sigma=1.0, regularization=ridge) | {"max_rows": 400}
    fit = fdiv.fit(*samples, config)
    centers = fit._predictor.members[0].fit.centers
    nu, de = (kernels(side, centers, 1.0) for side in samples)
    expected = np.maximum(de[:500] @ closed_form(nu, de, 0, ridge), 0)
    np.testing.assert_allclose(fit.ratio(samples.denominator[:500]), expected, atol=tolerance)


def test_each_of_few_rows_is_a_centre_once(samples):
    model, divergence = fdiv.component("model", "kernel"), fdiv.component("divergence", "pearson")
    few = Samples(samples.numerator[:20], samples.denominator)
    fit = model.fit(divergence, few, {"sigma": 1.0, "regularization": 0.1}, 0)
    np.testing.assert_array_equal(fit.centers, few.numerator)


@pytest.mark.parametrize("selector", ["loo", "kfold"])
def test_a_tiny_width_cannot_win_by_rows_scoring_themselves(samples, selector):
    fit = fdiv.fit(*samples, fixed(sigma=[1e-4, 1.5], regularization=1e-3) | {"selector": selector})
    assert float(fit.result["selection_loss"].sel(sigma=1e-4).item()) == pytest.approx(0.5)
