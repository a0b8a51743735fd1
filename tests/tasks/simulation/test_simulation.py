import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fdiv
from fdiv.cli.main import main
from fdiv.contracts import Paired, Sampling
from fdiv.tasks.simulation.calibration import check_coverage

pytestmark = pytest.mark.filterwarnings("error::fdiv.FdivWarning")

NOISE = 0.5
KEPT = Path(__file__).parents[2] / "fixtures" / "simulations"


def simulations(n, seed=0):
    rng = np.random.default_rng(seed)
    theta = rng.normal(size=(n, 2))
    data = theta + NOISE * rng.normal(size=(n, 2))
    return pd.DataFrame(theta, columns=["rate", "größe"]), pd.DataFrame(data, columns=["a", "b"])


PRIOR = simulations(20_000, 1)[0]


@pytest.fixture(scope="module")
def ratio():
    return fdiv.likelihood_ratio(*simulations(2000))


@pytest.mark.slow
def test_the_log_ratio_is_the_likelihood_over_the_evidence(ratio):
    theta, data = simulations(500, 2)
    truth = stats.norm(theta, NOISE).logpdf(data) - stats.norm(0, np.hypot(1, NOISE)).logpdf(data)
    assert np.abs(ratio.log_ratio(theta, data) - truth.sum(axis=1)).mean() < 0.15
    assert ratio.result["information"] == pytest.approx(np.log(1 + NOISE**-2), abs=0.25)
    np.testing.assert_allclose(ratio.result["coverage"], ratio.result["level"], atol=0.08)
    assert "90% regions" in repr(ratio)


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 6])
def test_the_posterior_is_the_conjugate_one(ratio, count):
    observed = [0.8, -0.4] + NOISE * np.random.default_rng(3).normal(size=(count, 2))
    draws = ratio.posterior(observed, PRIOR, 3000)
    precision = 1 + count / NOISE**2
    assert draws.dims == ("draw", "parameter")
    assert draws.shape == (3000, 2)
    assert draws["parameter"].values.tolist() == ["rate", "größe"]
    assert 2000 < draws.attrs["effective_draws"] <= len(PRIOR)
    exact = observed.sum(axis=0) / NOISE**2 / precision
    np.testing.assert_allclose(draws.mean("draw"), exact, atol=NOISE / 5)
    np.testing.assert_allclose(draws.std("draw"), precision**-0.5, rtol=0.15)


def test_another_prior_within_the_simulated_one_is_followed(ratio):
    draws = ratio.posterior([0.0, 0.0], PRIOR[PRIOR["rate"] > PRIOR["größe"]], 5000).to_pandas()
    assert (draws["rate"] > draws["größe"]).all()


@pytest.mark.slow
def test_every_form_of_one_observation_gives_the_same_draws(ratio):
    row = pd.DataFrame({"b": [0.2], "a": [1.0]})
    first, *others = (
        ratio.posterior(own, PRIOR, 50) for own in ([1.0, 0.2], [[1.0, 0.2]], row, row.iloc[0])
    )
    assert all(first.identical(other) for other in others)
    assert not first.equals(ratio.posterior(row, PRIOR, 50, seed=1))
    assert len(ratio.log_ratio(first, row)) == 50


@pytest.mark.slow
def test_counts_give_the_gamma_posterior():
    rng = np.random.default_rng(0)
    rate = rng.gamma(2, 1, 2000)
    draws = fdiv.likelihood_ratio(rate, rng.poisson(rate)).posterior(
        [0, 2, 1], rng.gamma(2, 1, 10_000)
    )
    assert stats.kstest(draws.values[:, 0], stats.gamma(5, scale=1 / 4).cdf).statistic < 0.1


@pytest.mark.slow
def test_a_ratio_method_does_the_work_and_is_saved(tmp_path):
    ratio = fdiv.likelihood_ratio(*simulations(2000), method="ulsif")
    assert json.loads(ratio.result.attrs["config"])["model"]
    draws = ratio.posterior([1.0, -1.0], PRIOR, 500)
    np.testing.assert_allclose(draws.mean("draw"), [0.8, -0.8], atol=0.25)
    ratio.save(tmp_path / "ratio.nc")
    assert fdiv.load(tmp_path / "ratio.nc").posterior([1.0, -1.0], PRIOR, 500).identical(draws)


def test_a_saved_ratio_is_the_same_and_is_no_fit(ratio, tmp_path, capsys):
    ratio.save(path := tmp_path / "ratio.nc")
    loaded, rows = fdiv.load(path), simulations(20, 4)
    assert loaded.log_ratio(*rows).identical(ratio.log_ratio(*rows))
    assert loaded.result.identical(ratio.result)
    with pytest.raises(fdiv.InputError, match="outside the simulations"):
        loaded.posterior([50, 0], PRIOR)
    rows[1].to_csv(tmp_path / "rows.csv", index=False)
    assert main(["score", str(path), str(tmp_path / "rows.csv")])
    assert "a likelihood ratio, not a saved fit" in capsys.readouterr().err


def test_a_kept_file_predicts_as_it_did():
    kept = json.loads((KEPT / "ratio.json").read_text())
    found = fdiv.load(KEPT / "ratio.nc").log_ratio(kept["parameters"], kept["data"])
    np.testing.assert_allclose(found, kept["log_ratio"], atol=1e-4)


@pytest.mark.slow
def test_the_seed_decides_and_the_threads_do_not():
    theta, data = simulations(60)
    logs = [
        fdiv.likelihood_ratio(theta, data, **options).log_ratio(theta, data)
        for options in ({"n_jobs": 1}, {"n_jobs": 2}, {"seed": 1})
    ]
    assert logs[0].equals(logs[1])
    assert not logs[0].equals(logs[2])


class Known:
    """The true log ratio but for a constant, times `power`."""

    def __init__(self, power):
        self.power = power

    def paired(self, data, theta):
        return -self.power * np.square(theta - data)[:, 0] / 2

    def crossed(self, data, theta):
        return -self.power * np.square(data - theta.T) / 2


@pytest.mark.parametrize("levels", [3, 1000])
def test_coverage_passes_the_true_ratio_and_catches_a_narrow_one(levels):
    rng = np.random.default_rng(0)
    theta, draws = rng.choice(np.linspace(-2, 2, levels), (2, 1000, 1))
    held = Paired(theta + rng.normal(size=(1000, 1)), theta, (False,), [0], Sampling(1000))
    right, warnings = check_coverage(Known(1), held, draws, 0)
    np.testing.assert_allclose(right["coverage"], right["level"], atol=0.04)
    assert not warnings
    assert "too narrow" in check_coverage(Known(8), held, draws, 0)[1][0]


def test_regions_that_have_always_held_still_have_an_error():
    theta = np.linspace(-2, 2, 20)[:, None]
    held = Paired(theta, theta, (False,), [0], Sampling(20))
    result = check_coverage(Known(1), held, np.linspace(-2, 2, 500)[:, None], 0)[0]
    assert (result["coverage"] == 1).all()
    np.testing.assert_allclose(result["coverage_se"], 1 / 21)


@given(st.lists(st.floats(1e-6, 1), min_size=1, max_size=20), st.integers(1, 50))
@settings(max_examples=50, deadline=None, derandomize=True)
def test_a_row_is_resampled_within_one_of_the_times_that_it_is_due(weights, count):
    weights = np.array(weights)
    rows = Sampling(len(weights), weights).resampled(count, np.random.default_rng(0))
    due = count * weights / weights.sum()
    assert len(rows) == count
    assert np.abs(np.bincount(rows, minlength=len(due)) - due).max() < 1 + 1e-9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t, d: (t[:20], d[:20]), "has 20 rows, and the minimum is 50"),
        (lambda t, d: (t[:70], d), "data has 80 rows but parameters has 70"),
        (lambda t, d: (t.assign(rate=1.0), d), "parameters column 'rate' is constant"),
        (lambda t, d: (t, d * 0), "constant"),
        (lambda t, d: (t.assign(rate=["x", "y"] * 40), d), "'rate' holds labels"),
        (lambda t, d: (t, d.assign(a=np.inf)), "infinit"),
        (lambda t, d: (np.tile(t, 16), d), "32 columns, and the limit is 30"),
    ],
)
def test_simulations_that_cannot_work_are_refused(change, message):
    with pytest.raises(fdiv.InputError, match=message):
        fdiv.likelihood_ratio(*change(*simulations(80)))


@pytest.mark.parametrize(
    ("observed", "draws", "message"),
    [
        ([0, 30], PRIOR, "outside the simulations: column 'b' is 30 in row 0"),
        ([0, np.nan], PRIOR, "1 missing cell"),
        ([0, 0, 0], PRIOR, "observation has 3 columns"),
        (np.zeros((0, 2)), PRIOR, "observation has 0 rows"),
        ([0, 0], PRIOR[:1], "prior_draws has 1 row"),
        ([0, 0], PRIOR[["rate"]], "prior_draws lacks 'größe'"),
        ([0, 0], PRIOR.mask(PRIOR > 3), "missing cell"),
    ],
)
def test_a_posterior_that_cannot_work_is_refused(ratio, observed, draws, message):
    with pytest.raises(fdiv.InputError, match=message):
        ratio.posterior(observed, draws)


def test_an_unlike_combination_of_usual_values_is_refused():
    theta, data = simulations(300)
    data["b"] = data["a"] + 0.05 * data["b"]
    with pytest.raises(fdiv.InputError, match="none comes near row 1"):
        fdiv.likelihood_ratio(theta, data, method="ulsif").posterior([[1, 1], [2, -2]], PRIOR)


@pytest.mark.parametrize(
    ("observed", "draws", "message"),
    [
        ([1, 1], PRIOR[:100], "100 prior draws are worth only"),
        ([1, 1], PRIOR.assign(rate=PRIOR["rate"] + 20), "'rate' lies outside the simulations"),
        ([4.5, 0], PRIOR, "at the edge of the simulations"),
    ],
)
def test_a_doubtful_posterior_is_warned_of(ratio, observed, draws, message):
    with pytest.warns(fdiv.FdivWarning) as caught:
        found = ratio.posterior(observed, draws, 200)
    assert any(message in str(each.message) for each in caught)
    assert message in found.attrs["warnings"]


@pytest.mark.slow
def test_a_saved_index_is_no_parameter(tmp_path):
    theta, data = simulations(100)
    theta.to_csv(path := tmp_path / "parameters.csv")
    draws = fdiv.likelihood_ratio(path, data).posterior({"a": 0.0, "b": 0.5}, PRIOR, 100)
    assert draws["parameter"].values.tolist() == ["rate", "größe"]


def test_log_ratios_warn_of_far_and_refuse_reordered_rows(ratio):
    theta, data = simulations(20, 2)
    with pytest.warns(fdiv.FdivWarning, match="a guess for 1 row far outside"):
        ratio.log_ratio([[0, 0], [50, 0]], [0, 0])
    with pytest.raises(fdiv.InputError, match="in another order"):
        ratio.log_ratio(theta, data[::-1])


def test_a_ragged_observation_is_refused(ratio):
    with pytest.raises(fdiv.InputError, match="observation"):
        ratio.posterior([[0, 0], [1]], PRIOR)
