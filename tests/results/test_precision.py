import re

import numpy as np
import pytest

import fdiv
from fdiv.contracts import PairSampling, Scores
from fdiv.documents import html
from fdiv.documents.values import Sources
from fdiv.fitting.diagnostics import divergence_error
from fdiv.tasks.fit_report import document

pytestmark = pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")


def normals(distance, n_rows, n_features=1, seed=1):
    a, b = np.random.default_rng(seed).normal(size=(2, n_rows, n_features))
    return a + distance / np.sqrt(n_features), b


def said(fit):
    return re.search(r"divergence +(.*?) \(", fit.summary())[1]


@pytest.mark.parametrize(
    ("distance", "n_rows", "n_features"), [(2.2, 400, 1), (3.0, 100, 2), (1.0, 150, 40)]
)
def test_an_estimate_far_below_the_truth_is_called_a_bound(distance, n_rows, n_features):
    fit = fdiv.fit(*normals(distance, n_rows, n_features), "ulsif")
    result, truth = fit.result, np.expm1(distance**2) / 2
    assert truth > result["divergence"] + 3 * result["divergence_se"]
    assert result["divergence_is_bound"]
    assert 0 <= float(said(fit).removeprefix("at least ")) <= max(result["divergence"], 0)
    assert said(fit) in fit._repr_html_()


@pytest.mark.slow
def test_a_page_and_the_tasks_say_so_too(tmp_path):
    samples = normals(2.2, 200)
    fit = fdiv.fit(*samples, "ulsif")
    html.write(tmp_path / "page.html", document(fit), Sources(["a", "b"], samples))
    assert said(fit).startswith("at least")
    assert said(fit) in (tmp_path / "page.html").read_text(encoding="utf-8")
    for task in (fdiv.importance_weights, fdiv.two_sample_test):
        assert task(*samples, "ulsif")["divergence_is_bound"]


@pytest.mark.slow
def test_a_close_estimate_keeps_its_interval():
    problem = fdiv.problems.make("overlapped", 2, 1000)
    fit = fdiv.fit(problem.numerator, problem.denominator)
    value, error = map(float, said(fit).split(" +/- "))
    assert abs(value - problem.divergence()) < 3 * error < value
    assert not fit.result["divergence_is_bound"]


@pytest.mark.parametrize(("name", "scale"), [("pearson", 1), ("kl", 1), ("jensen-shannon", 1 / 4)])
def test_the_error_of_a_constant_ratio_is_the_noise_in_the_means(name, scale):
    """Equal normal laws: half the squared distance between the means, of which JS is a quarter."""
    sizes, divergence = (300, 150), fdiv.component("divergence", name)
    rng = np.random.default_rng(0)
    first, second = (rng.normal(size=(4000, 20)) / np.sqrt(n) for n in sizes)
    noise = np.std(scale * np.square(first - second).sum(axis=1) / 2)
    losses = divergence.row_losses(Scores(*(divergence.to_score(np.zeros(n)) for n in sizes)))
    error = divergence_error(divergence, losses, PairSampling.independent(sizes), sizes, 20)
    assert error == pytest.approx(noise, rel=0.05)


@pytest.mark.parametrize("name", ["pearson", "kl", "hellinger", "relative-pearson"])
@pytest.mark.parametrize("second", [0.0, 1.0], ids=["equal", "apart"])
def test_constant_samples_leave_an_error(name, second):
    method = {"preset": "ulsif", "divergence": name}
    result = fdiv.fit(np.zeros(30), np.full(30, second), method).result
    assert result["divergence_se"] > 1e-3
    assert result["divergence_is_bound"]


def test_groups_leave_a_larger_error():
    a, b = (np.repeat(side, 10, axis=0) for side in normals(0, 20, 3))
    groups = np.arange(200) // 10
    result = fdiv.fit(a, b, "ulsif", groups=(groups, groups + 20)).result
    assert result["divergence_se"] > 0.9 * np.sqrt(3 / 2) * (1 / 20 + 1 / 20)
