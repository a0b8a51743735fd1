import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv
from fdiv.contracts import Paired, Sampling
from fdiv.tasks.information.independence import independence_test


def gaussian(rho, n, seed=0):
    x, noise = np.random.default_rng(seed).normal(size=(2, n))
    return x, rho * x + np.sqrt(1 - rho**2) * noise


def information(x, y, **options):
    return fdiv.mutual_information(x, y, **{"permutations": 0, "n_jobs": 1, **options})


def nats(x, y, **options):
    return float(information(x, y, **options)["mutual_information"])


@pytest.mark.slow
def test_gaussian_values_are_the_known_ones():
    assert nats(*gaussian(0.8, 3000)) == pytest.approx(0.511, abs=0.05)
    assert nats(*gaussian(0.0, 3000)) < 0.01
    weak = information(*gaussian(0.4, 2000))
    assert weak["squared_loss_mutual_information"] == pytest.approx(0.16 / 1.68, abs=0.03)
    assert weak["feature_information"].item() == pytest.approx(0.16 / 1.68, abs=0.03)


@pytest.mark.slow
def test_a_non_monotone_link_is_found_among_irrelevant_heavy_tailed_columns():
    # Only the size of column 2 matters, and its sign is independent noise.
    rng = np.random.default_rng(1)
    u, y = gaussian(0.7, 800)
    x = rng.standard_cauchy((800, 4))
    x[:, 2] = rng.choice([-1, 1], 800) * np.exp(u)
    result = information(x, np.exp(3 * y), permutations=99)
    assert result["mutual_information"] == pytest.approx(-np.log(0.51) / 2, abs=0.07)
    assert result["feature_information"].argmax("feature") == 2
    assert result["p_value"] == 0.01


@pytest.mark.slow
def test_several_columns_of_y_add_up():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(300, 2))
    assert nats(x, 0.6 * x + 0.8 * rng.normal(size=(300, 2))) == pytest.approx(0.446, abs=0.1)


@pytest.mark.parametrize("spell", [int, bool, float, lambda v: "yes" if v else "no"])
def test_labels_of_any_type_give_the_information_of_their_table(spell):
    x, y = np.repeat(["a", "a", "b", "b"], [400, 100, 100, 400]), [0, 1, 0, 1]
    y = [spell(label) for label in np.repeat(y, [400, 100, 100, 400])]
    result = information(x, y)
    expected = np.log(2) + 0.8 * np.log(0.8) + 0.2 * np.log(0.2)
    assert result["mutual_information"] == pytest.approx(expected, abs=0.003)
    assert result["squared_loss_mutual_information"] == pytest.approx(0.6**2 / 2, abs=0.003)


@pytest.mark.slow
def test_categorical_says_that_many_integers_have_no_order():
    rng = np.random.default_rng(3)
    y = rng.integers(0, 60, 900)
    assert nats(y % 2, y, categorical=True) == pytest.approx(np.log(2), abs=0.06)
    assert nats(rng.normal(size=900), y, categorical=True) < 0.01


@pytest.mark.slow
def test_p_values_are_uniform_under_independence_with_ties_and_heavy_tails():
    rng = np.random.default_rng(4)
    p_values = []
    for seed in range(120):
        x = np.column_stack([rng.standard_cauchy(30), rng.poisson(1, 30)])
        data = Paired(x, rng.poisson(2, (30, 1)) / 2, (False,), np.arange(2), Sampling(30))
        p_values.append(independence_test(data, fdiv.Estimator(preset="lsmi"), 19, seed)[0])
    assert np.mean(np.array(p_values) <= 0.1) < 0.17
    assert np.mean(p_values) == pytest.approx(0.525, abs=0.07)


def test_the_test_sees_a_dependence_that_no_column_shows_alone():
    x = np.random.default_rng(5).normal(size=(150, 2))
    assert information(x, x.prod(axis=1) > 0, permutations=99)["p_value"] == 0.01


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=3)
@given(st.floats(-100, 100), st.floats(-100, 100), st.floats(-1e3, 1e3))
def test_units_do_not_matter(x_power, y_power, offset):
    x, y = gaussian(0.7, 100)
    moved = nats((x + offset) * 10**x_power, (y - offset) * 10**y_power)
    assert moved == pytest.approx(nats(x, y), abs=1e-5)


@pytest.mark.slow
def test_a_frame_with_text_and_gaps_is_reported_by_column_and_repeats_exactly():
    rng = np.random.default_rng(6)
    kind = rng.choice(["red", "green", "blue"], 150)
    size = np.where(rng.random(150) < 0.1, np.nan, rng.normal(size=150))
    x, y = pd.DataFrame({"size": size, "kind": kind}), 3.0 * (kind == "red") + rng.normal(size=150)
    result = information(x, y, permutations=19)
    assert result["feature_information"].idxmax("feature") == "kind"
    assert any("missing" in note for note in json.loads(result.attrs["notes"]))
    assert result.identical(information(x, y, permutations=19, n_jobs=2))


def test_rows_without_a_y_are_counted():
    x, y = gaussian(0.7, 60)
    y[:4] = np.nan
    with pytest.warns(fdiv.FdivWarning, match="y is missing in 4 rows"):
        result = information(x, y)
    assert result["n_rows"] == 56
    assert result["mutual_information"] == nats(x[4:], y[4:])


def test_an_index_in_another_order_is_refused():
    x, y = (pd.Series(v, index=[f"r{i}" for i in range(30)]) for v in gaussian(0.7, 30))
    with pytest.raises(fdiv.InputError, match="in another order"):
        information(x, y[::-1])


@pytest.mark.parametrize("method", ["lsmi", "ulsif"])
def test_a_constant_carries_nothing(method):
    x, constant = gaussian(0, 40)[0], np.full(40, 0.5)
    for pair in ((x, constant), (constant, x)):
        result = information(*pair, permutations=19, method=method)
        assert result["mutual_information"] == pytest.approx(0, abs=1e-9)
        assert result["p_value"] == 1


def test_a_ratio_method_is_honoured():
    x, y = gaussian(0.6, 900)
    result = information(x, y, method="rulsif")
    assert result["mutual_information"] == pytest.approx(0.223, abs=0.06)
    assert json.loads(result.attrs["config"])["divergence"]["name"] == "relative-pearson"
    blind = {"preset": "ulsif", "model": {"name": "kernel", "sigma": 1e4}}
    assert nats(x, y, method=blind) < 0.01


@pytest.mark.slow
def test_many_rows_are_fitted_on_a_subsample_that_the_notes_state():
    rng = np.random.default_rng(7)
    y = rng.integers(0, 2, 21_000)
    result = information(np.where(rng.random(21_000) < 0.8, y, 1 - y), y, permutations=9)
    assert result["mutual_information"] == pytest.approx(0.1927, abs=0.01)
    assert "fitted on 10000 random rows" in result.attrs["notes"]
    assert "test used 20000 random rows" in result.attrs["notes"]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.arange(19.0), {}, "x has 20 rows but y has 19"),
        ([np.inf, *range(19)], {}, "y column .* holds infinity in row 0"),
        (["a", "b"] * 10, {"categorical": False}, "holds labels"),
        (np.arange(20.0), {"categorical": True}, "20 different labels in 20 rows"),
        (np.arange(20.0), {"categorical": "yes"}, "categorical must be"),
        (np.arange(20.0), {"permutations": -1}, "permutations must be"),
        (np.arange(20.0), {"method": "lsmii"}, "unknown preset"),
    ],
)
def test_bad_input_is_refused(y, options, message):
    with pytest.raises(fdiv.FdivError, match=message):
        information(gaussian(0, 20)[0], y, **options)


@pytest.mark.parametrize("method", ["lsmi", "rulsif"])
def test_the_stamped_config_is_a_valid_one(method):
    x, y = np.random.default_rng(0).normal(size=(2, 40))
    stamped = fdiv.mutual_information(x, y, method=method, permutations=0).attrs
    rebuilt = fdiv.Estimator.from_config(json.loads(stamped["config"]))
    assert stamped.get("method") == method or rebuilt == fdiv.Estimator.from_config(method)
