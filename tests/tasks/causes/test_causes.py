import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import fdiv
from fdiv.contracts import Sampling
from fdiv.tasks.causes.adequacy import noise_test, shape_functions
from fdiv.tasks.causes.direction import neighbour_gap
from fdiv.tasks.causes.models import location_scale, spacing_entropy
from fdiv.tasks.causes.smoothing import Smoother
from fdiv.tasks.causes.ties import spread_ties, uncensored

X, E, F = np.random.default_rng(0).normal(size=(3, 600))
Y = np.sin(2 * X) + 0.3 * E


@pytest.mark.parametrize(
    ("x", "y", "verdict"),
    [
        (X, Y, "x causes y"),
        (Y, X, "y causes x"),
        (X, (0.2 + abs(X)) * E, "x causes y"),
        (X, X + abs(F), "x causes y"),
        (X, X + E, "both directions fit"),
        (np.sin(2 * X) + 0.1 * E, np.cos(2 * X) + 0.1 * F, "neither direction fits"),
        (E, F, "independent"),
    ],
)
def test_verdicts(x, y, verdict):
    assert fdiv.causal_direction(x, y)["verdict"] == verdict


def test_a_direction_in_words_allows_for_a_hidden_cause():
    sign = X + 0.01 * F  # it has no effect on Y
    forward, backward = fdiv.causal_direction(sign, Y), fdiv.causal_direction(Y, sign)
    assert forward["text"] == "x drives y, or stands close to something that does"
    assert backward["text"] == "y drives x, or stands close to something that does"
    assert "stands close to something" in str(forward["verdict"])


def test_the_result_is_labelled_and_survives_a_file(tmp_path):
    result = fdiv.causal_direction(pd.Series(X), list(Y))
    forward, backward = (result.sel(direction=way) for way in ("x->y", "y->x"))
    assert 0.5 < result["score"] <= 1
    assert forward["dependence"] < 0.02 < backward["dependence"]
    assert backward["p_value"] < 0.05 < forward["p_value"]
    result.to_netcdf(tmp_path / "result.nc", engine="scipy")
    assert xr.load_dataset(tmp_path / "result.nc")["verdict"] == "x causes y"
    assert result.identical(fdiv.causal_direction(X, Y, n_jobs=2))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the score favours")
@settings(max_examples=4, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 100),
    decimals=st.sampled_from([0, 1, 12]),
    factor=st.sampled_from([-1e150, -3.0, 1e-150]),
    weighted=st.booleans(),
)
def test_swapping_negates_the_score_and_units_leave_it(seed, decimals, factor, weighted):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, 80))
    x, y = x.round(decimals), (np.exp(x) + noise).round(decimals)
    options = {"sample_weight": rng.uniform(1, 2, 80) if weighted else None}
    plain, swapped, moved = (
        fdiv.causal_direction(*pair, **options)
        for pair in [(x, y), (y, x), (factor * (x + 7), 5 - y / 3)]
    )
    assert swapped["score"] == -plain["score"]
    assert swapped["independence_p_value"] == plain["independence_p_value"]
    np.testing.assert_array_equal(swapped["p_value"].values[::-1], plain["p_value"])
    assert float(moved["score"]) == pytest.approx(float(plain["score"]), abs=1e-5)


def test_gaps_are_left_out_with_a_warning():
    x, y = X.copy(), Y.copy()
    x[0], y[1] = np.nan, np.nan
    with pytest.warns(fdiv.FdivWarning, match="missing in 2 rows"):
        result = fdiv.causal_direction(x, y)
    assert result["n_rows"] == 598
    assert result["score"] == fdiv.causal_direction(X[2:], Y[2:])["score"]


def test_a_wild_cell_changes_little():
    assert fdiv.causal_direction(X, np.r_[1e300, Y[1:]])["score"] > 0.5


def test_weights_choose_the_rows_that_count():
    weights = np.where(np.arange(600) < 400, 1e-6, 1.0)
    x, y = np.r_[X[:400], Y[400:]], np.r_[Y[:400], X[400:]]
    assert fdiv.causal_direction(x, y, sample_weight=weights)["score"] < -0.5


def test_groups_may_be_a_column_and_few_are_warned_of():
    table = pd.DataFrame({"dose": X, "Ward": np.arange(600) % 6})
    with pytest.warns(fdiv.FdivWarning, match="only 6 sets of rows are independent"):
        result = fdiv.causal_direction(table, Y, groups="ward")
    assert result["n_groups"] == 6
    assert result["p_value"].min() > 0.01


def test_a_count_is_not_named_as_the_cause_of_its_rate():
    rng = np.random.default_rng(0)
    rate = rng.normal(size=1000)
    count = rng.poisson(np.exp(rate))
    with pytest.warns(fdiv.FdivWarning, match="favours y, but most of its rows share a few values"):
        assert fdiv.causal_direction(rate, count)["verdict"] == "unclear"


def test_many_rows_are_sampled():
    x, noise = np.random.default_rng(1).normal(size=(2, 20_000))
    result = fdiv.causal_direction(x, x**2 + noise)
    assert result["score"] > 0.5
    assert json.loads(result.attrs["notes"]) == ["the models were fitted on 5000 random rows"]


@pytest.mark.parametrize(("x", "y", "sign"), [(F > 0, (F > 0) + E, 1), (X > 0, X + E / 9, -1)])
def test_one_two_valued_variable_gets_a_guess(x, y, sign):
    with pytest.warns(fdiv.FdivWarning, match="x has only two values"):
        result = fdiv.causal_direction(x, y)
    assert np.sign(result["score"]) == sign
    assert result["verdict"] == "unclear"
    assert np.isnan(result["p_value"].sel(direction="y->x"))


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        (np.ones(600), Y, "x is constant in 600 of the 600 rows"),
        (X, np.arange(600) < 3, "y is constant in 597"),
        (X > 0, Y > 0, "only two values each"),
        (X, 3 - 2 * X, "one variable in two units"),
        (X, np.where(Y > 0, "high", "low"), "y holds labels"),
        (np.c_[X, E], Y, "x has 2 columns .* pass one column"),
        (X[:29], Y[:29], "29 rows, and the minimum is 30"),
        (X, Y[:100], "x has 600 rows but y has 100"),
        (X, np.r_[np.inf, Y[1:]], "y column .* holds infinity in row 0"),
        (X, np.r_[Y[:20], [np.nan] * 580], "both known in 20 rows"),
    ],
)
def test_refusals(x, y, words):
    with pytest.raises(fdiv.InputError, match=words):
        fdiv.causal_direction(x, y)


def test_the_smoother_keeps_a_line_and_finds_a_curve():
    smoother, weights = Smoother(X), np.ones(600)
    fitted, leverage = smoother.fit(2 * X + E, weights)
    np.testing.assert_allclose(fitted, np.polyval(np.polyfit(X, 2 * X + E, 1), X), atol=0.1)
    assert leverage.sum() < 3
    assert np.std(smoother.fit(Y, weights)[0] - np.sin(2 * X)) < 0.06


@pytest.mark.parametrize("distribution", [stats.norm(), stats.uniform(0, 3), stats.expon()])
def test_the_entropy_of_known_distributions(distribution):
    assert spacing_entropy(distribution.rvs(5000, random_state=0)) == pytest.approx(
        distribution.entropy(), abs=0.04
    )


def test_a_true_model_costs_the_joint_entropy_and_recovers_the_noise():
    noise, cost = location_scale(X, np.sin(X) + np.exp(X / 2) * E, np.random.default_rng(0))
    truth = -(stats.norm.logpdf(X) + stats.norm.logpdf(E) - X / 2).mean()
    assert cost == pytest.approx(truth, abs=0.03)
    assert np.corrcoef(noise, E)[0, 1] > 0.99


def test_spread_ties_keep_their_order_and_lone_values_stay():
    values = np.array([0.0, 0, 0, 1, 5, 5, 9])
    spread = spread_ties(values, np.random.default_rng(0))
    assert len(set(spread)) == 7
    assert (abs(spread - values) <= [0.5, 0.5, 0.5, 0, 2, 2, 0]).all()


def test_a_floor_becomes_a_tail_and_a_count_is_left_alone():
    floored, rng = np.maximum(X, 0), np.random.default_rng(0)
    found = uncensored(floored, rng)
    assert len(set(found)) == 600
    assert found[X < 0].max() < found[X > 0].min()
    assert np.corrcoef(found[X > 0], X[X > 0])[0, 1] == pytest.approx(1)
    assert stats.kstest(found, "norm").statistic < 0.1
    counts = rng.geometric(0.2, 600).astype(float)
    np.testing.assert_array_equal(uncensored(counts, rng), counts)


@pytest.mark.parametrize(
    ("x", "y"),
    [(X, np.maximum(Y, -0.5)), (np.maximum(X, 0), np.sin(2 * np.maximum(X, 0)) + 0.3 * E)],
    ids=["effect", "cause"],
)
@pytest.mark.filterwarnings("ignore:the score favours")
def test_a_floor_does_not_decide_the_direction(x, y):
    assert fdiv.causal_direction(x, y)["score"] > 0


def test_the_neighbour_gap_is_four_times_the_quantile_loss():
    levels = np.linspace(0.005, 0.995, 100)
    errors = E[:, None] - stats.norm.ppf(levels)
    loss = np.maximum(levels * errors, (levels - 1) * errors).mean()
    assert neighbour_gap(X, X + E, np.random.default_rng(0)) == pytest.approx(4 * loss, rel=0.04)


def test_shape_functions_are_blind_to_a_shift_and_a_stretch():
    noise = np.random.default_rng(0).uniform(-1, 1, 20_000)
    for moved in (noise + 0.01, noise * 1.01):
        own, other = shape_functions(np.r_[noise, moved]).reshape(2, 20_000, -1).mean(axis=1)
        assert abs(own - other).max() < 1e-3


@pytest.mark.slow
def test_the_noise_test_has_about_its_level_after_a_fit():
    p_values = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=200)
        noise, _ = location_scale(x, np.sin(x) + np.exp(x / 3) * rng.uniform(-1, 1, 200), rng)
        p_values.append(noise_test(x, noise, Sampling(200), seed))
    assert np.mean(np.array(p_values) <= 0.05) <= 0.12
    assert 0.4 < np.mean(p_values) < 0.62


def test_a_saved_index_is_no_variable(tmp_path):
    pd.DataFrame({"dose": X}).to_csv(path := tmp_path / "x.csv")
    result = fdiv.causal_direction(path, Y)
    assert float(result["score"]) == pytest.approx(float(fdiv.causal_direction(X, Y)["score"]))
    assert "saved index" in result.attrs["notes"]


def test_a_shuffled_series_is_refused_beside_another_but_not_beside_an_array():
    shuffled = pd.Series(Y).sample(frac=1, random_state=0)
    with pytest.raises(fdiv.InputError, match="in another order"):
        fdiv.causal_direction(pd.Series(X), shuffled)
    assert fdiv.causal_direction(X[shuffled.index], shuffled).attrs["warnings"] == "[]"
