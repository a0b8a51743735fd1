import numpy as np
import pytest

import fdiv
from fdiv import problems


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "n_features", "most"),
    [
        ("dependent", 10, 0.04),
        ("overlapped", 50, 0.05),
        ("bumps", 10, 0.04),
        ("one-column", 80, 0.01),
    ],
)
def test_the_default_is_accurate(name, n_features, most):
    problem = problems.make(name, n_features)
    fit = fdiv.fit(problem.numerator, problem.denominator)
    assert problem.error(fit) < most
    assert fit.n_components == 1
    assert problem.angle(fit) < 0.3
    result = fit.result
    assert abs(result["divergence"] - problem.divergence()) < most + 3 * result["divergence_se"]
    assert result["candidate_weight"].sel(candidate=result.attrs["winner"]) > 0
    if name == "one-column":
        assert result["feature_importance"].sel(feature="x0") > 0.95


@pytest.mark.parametrize("shape", [(60, 200), (200, 5), (5, 1)])
def test_equal_distributions_give_the_constant_ratio(shape):
    rows = np.random.default_rng(0).standard_normal((2, *shape))
    fit = fdiv.fit(*rows)
    assert fit.n_components == 0
    assert fit.result.attrs["winner"] == "none"
    assert (fit.ratio(rows[0]) == 1).all()
    assert fit.transform(rows[0]).shape == (shape[0], 0)
    assert fit.summary().startswith("No difference found.")


@pytest.mark.slow
def test_a_difference_in_every_direction_keeps_the_full_space():
    rows = np.random.default_rng(0).standard_normal((2, 500, 12))
    fit = fdiv.fit(0.8 * rows[0], rows[1])
    truth = np.exp(-(rows[1] ** 2).sum(axis=1) * (1 / 0.64 - 1) / 2) / 0.8**12
    assert fit.n_components == 12
    assert np.mean((fit.ratio(rows[1]) - truth) ** 2) < 0.25 * truth.var()


@pytest.mark.slow
def test_wild_noise_columns_do_not_hide_a_difference():
    rng = np.random.default_rng(0)
    a, b = rng.standard_cauchy((2, 400, 6))
    a[:, 2] *= 0.3
    assert fdiv.fit(a, b).result["feature_importance"].idxmax() == "x2"


@pytest.mark.slow
@pytest.mark.parametrize(
    "divergence", ["relative-pearson", "kl", "reverse-kl", "hellinger", "jensen-shannon"]
)
def test_every_divergence_is_estimated(divergence):
    problem = problems.make("bumps", 2, 600)
    config = {"preset": "auto", "divergence": divergence}
    fit = fdiv.fit(problem.numerator, problem.denominator, config)
    result, truth = fit.result, problem.divergence(divergence)
    assert abs(result["divergence"] - truth) < 0.15 * truth + 3 * result["divergence_se"]
    assert problem.error(fit) < 0.04


@pytest.mark.parametrize("m", [1, 2, 5])
def test_a_given_dimension_is_kept_even_without_a_difference(m):
    rows = np.random.default_rng(0).standard_normal((2, 60, 7))
    assert fdiv.fit(*rows, {"preset": "auto", "n_components": m}).n_components == m


@pytest.mark.slow
def test_rows_beyond_the_pilot_improve_the_fit():
    problem = problems.make("one-column", 3, 30_000)
    config = {"preset": "auto", "max_rows": 300}
    few = fdiv.fit(problem.numerator[:300], problem.denominator[:300], config)
    assert problem.error(fdiv.fit(problem.numerator, problem.denominator, config)) < min(
        0.002, problem.error(few) / 2
    )
