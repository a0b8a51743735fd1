"""Whole numbers in y: counts have a probability each, and class codes stay a closed set."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.integrate import trapezoid
from scipy.optimize import approx_fprime

import fdiv
from fdiv.numerics.mixture import WhitenedIntervals
from fdiv.tasks.conditional.counts import are_codes, are_counts

LAWS = {
    "few": lambda x: stats.poisson(np.exp(-1.3 + 0.5 * x)),
    "many": lambda x: stats.nbinom(1, 1 / (1 + np.exp(2 + 0.5 * x))),
    "signed": lambda x: stats.skellam(np.exp(x / 2), 1.5),
}


@pytest.mark.parametrize(
    ("law", "method"),
    [*((law, "ulsif") for law in LAWS), pytest.param("many", "lscde", marks=pytest.mark.slow)],
)
def test_counts_get_their_probabilities(law, method, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    y = LAWS[law](x).rvs(random_state=rng)
    fdiv.conditional_density(x, y, method=method).save(tmp_path / "fit.nc")
    fit, grid = fdiv.load(tmp_path / "fit.nc"), np.arange(-60, 1500)
    found = fit.density(0.3, grid).values
    assert found.sum() == pytest.approx(1, abs=1e-4)
    assert np.abs(found - LAWS[law](0.3).pmf(grid)).sum() / 2 < 0.15
    assert (found[(grid >= 0) & (grid < y.max() + 9)] > 0).all()
    assert found[grid < 0].any() == (law == "signed")
    assert np.isfinite(fit.log_density(0.3, 1e18).item())
    assert "probability" in repr(fit)
    assert any("counts" in note for note in fit.notes)


def test_codes_are_a_closed_set_and_the_option_decides():
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    codes, counts = np.digitize(x + rng.normal(size=200), [-0.5, 0.5]), rng.poisson(2, 200)

    def fitted(y, **options):
        return fdiv.conditional_density(x, y, method="ulsif", **options)

    assert fitted(codes).density(0.0, [0, 1, 2]).sum() == pytest.approx(1, abs=1e-12)
    assert fitted(counts, categorical=True).density(0.0, counts.max() + 1).item() == 0
    smooth = fitted(codes, categorical=False).density(0.0, grid := np.linspace(-20, 20, 2001))
    assert trapezoid(smooth, grid) == pytest.approx(1, abs=1e-3)
    assert len(np.unique(smooth)) > 1000


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({0: 290, 1: 3}, True),
        ({0: 210, 1: 60, 2: 30}, True),
        ({1: 20, 2: 45, 3: 90, 4: 80, 5: 65}, True),
        ({200: 280, 404: 19, 500: 1}, True),
        ({0: 2714, 1: 271, 2: 15}, False),
        ({7: 3, 8: 50, 9: 110, 10: 137}, False),
        ({0: 280, 12: 1, 40: 1, 700: 1}, False),
    ],
)
def test_what_is_taken_for_codes(sizes, expected):
    assert are_codes(*np.array(list(sizes.items()), float).T) == expected


def test_poisson_counts_are_seldom_taken_for_codes():
    rng = np.random.default_rng(0)
    draws = (rng.poisson(rng.uniform(0.3, 9), rng.integers(40, 3000)) for _ in range(500))
    assert sum(are_codes(*np.unique(y, return_counts=True)) for y in draws) <= 2


def test_measurements_in_whole_units_keep_a_density():
    salaries = np.random.default_rng(0).normal(5e4, 1e4, (500, 1))
    assert not are_counts(salaries.round())
    assert not are_counts(salaries.round(-3))
    assert are_counts(np.maximum(salaries.round() - 5e4, 0))


def test_an_interval_s_probability_and_gradient():
    def whitened(theta):
        logits, means, log_scales = theta.reshape(3, 1, 2)
        return WhitenedIntervals(logits, *((end - means) / np.exp(log_scales) for end in (1, 2)))

    theta = np.array([0.0, np.log(3), 0.2, 3.0, 0.0, np.log(0.5)])
    mass, _ = integrate.quad(lambda y: stats.norm.pdf(y, [0.2, 3], [1, 0.5]) @ [0.25, 0.75], 1, 2)
    assert whitened(theta).log_density() == pytest.approx(np.log(mass))
    by = whitened(theta).gradient()
    np.testing.assert_allclose(
        np.r_[by.logits[0], -by.z.ravel() / [1, 0.5], by.log_scales.ravel()],
        approx_fprime(theta, lambda theta: whitened(theta).log_density()[0]),
        atol=1e-5,
    )
