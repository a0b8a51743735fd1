import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

import fdiv
from fdiv import problems
from fdiv.contracts import Scores

P, Q = stats.norm(0, 0.6).pdf, stats.norm(0, 1.2).pdf


def mixed(p, q, alpha):
    return alpha * p + (1 - alpha) * q


DEFINITIONS = [
    ("pearson", lambda p, q: (p - q) ** 2 / (2 * q)),
    ("kl", lambda p, q: p * np.log(p / q)),
    ("reverse-kl", lambda p, q: q * np.log(q / p)),
    ("hellinger", lambda p, q: (np.sqrt(p) - np.sqrt(q)) ** 2 / 2),
    (
        "jensen-shannon",
        lambda p, q: (p * np.log(2 * p / (p + q)) + q * np.log(2 * q / (p + q))) / 2,
    ),
    (
        {"name": "relative-pearson", "alpha": 0.3},
        lambda p, q: (p - mixed(p, q, 0.3)) ** 2 / (2 * mixed(p, q, 0.3)),
    ),
    ({"name": "relative", "base": "kl"}, lambda p, q: p * np.log(p / mixed(p, q, 0.5))),
]
SPECS = [spec for spec, _ in DEFINITIONS]


@pytest.mark.parametrize(("spec", "integrand"), DEFINITIONS, ids=map(str, SPECS))
def test_the_bound_at_the_true_ratio_is_the_textbook_divergence(spec, integrand):
    expected = integrate.quad(lambda u: integrand(P(u), Q(u)), -12, 12)[0]
    assert problems.make("overlapped", 1, 5).divergence(spec) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("spec", SPECS, ids=str)
@settings(derandomize=True, deadline=None, max_examples=20)
@given(log_ratio=st.floats(-5, 5), miss=st.floats(-2, 2))
def test_no_score_beats_the_true_one(spec, log_ratio, miss):
    divergence = fdiv.component("divergence", spec)
    best = divergence.to_score(np.array([log_ratio]))

    def loss(score):
        numerator, denominator = (
            divergence.numerator_loss(score),
            divergence.denominator_loss(score),
        )
        return np.exp(log_ratio) * numerator.value + denominator.value

    assert loss(best) <= loss(best + miss) + 1e-9
    assert divergence.plain_log_ratio(best) == pytest.approx(log_ratio, abs=1e-9)


@pytest.mark.parametrize("spec", SPECS, ids=str)
def test_the_constant_ratio_gives_zero(spec):
    divergence = fdiv.component("divergence", spec)
    flat = divergence.to_score(np.zeros(3))
    assert divergence.bound(Scores(flat, flat)) == pytest.approx(0, abs=1e-15)


@pytest.mark.parametrize("alpha", [-0.1, 1, 1.5, "half", True, float("nan")])
def test_alpha_outside_its_range_is_refused(alpha):
    with pytest.raises(fdiv.ConfigError, match=r"alpha must be a number in \[0, 1\)"):
        fdiv.component("divergence", {"name": "relative-pearson", "alpha": alpha})
