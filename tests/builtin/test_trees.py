import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import fdiv
from fdiv.rows import pool
from fdiv.tables import encode_samples
from fdiv_builtin.trees.bins import bin_edges
from fdiv_builtin.trees.table import TreeColumns

pytestmark = pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")


def log_odds(x):
    return 2.0 * np.sign(x[:, 0] * x[:, 1]) * np.sign(x[:, 2] - 0.3) + 1.5 * (x[:, 3] > 0.5) - 0.5


def boxes(n, seed=0):
    """Samples that differ in many ways at once, and no two of them along one direction."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2 * n, 5))
    chosen = rng.random(2 * n) < expit(log_odds(x))
    return x[chosen], x[~chosen]


def gain(fit):
    first, second = (fit.log_ratio(side).values for side in boxes(4000, 1))
    return np.log(2) - (np.logaddexp(0, -first).mean() + np.logaddexp(0, second).mean()) / 2


@pytest.fixture(scope="module")
def stacked():
    return fdiv.fit(*boxes(1500))


def test_trees_find_the_ratio_of_a_category_and_of_a_gap():
    rng = np.random.default_rng(0)

    def table(shares, missing):
        return pd.DataFrame(
            {
                "kind": rng.choice(list("abcd"), 6000, p=shares),
                "size": np.where(rng.random(6000) < missing, np.nan, rng.normal(size=6000)),
            }
        )

    fit = fdiv.fit(table([0.4, 0.1, 0.4, 0.1], 0.4), table([0.25] * 4, 0.2), "trees")
    rows = pd.DataFrame({"kind": list("abab"), "size": [0.0, 0.0, np.nan, np.nan]})
    np.testing.assert_allclose(fit.ratio(rows), [1.2, 0.3, 3.2, 0.8], rtol=0.2)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 6), min_size=1, max_size=5), st.integers(0, 99))
def test_trees_get_each_column_back_as_it_was(levels, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            f"c{k}": rng.choice(list("abcdef")[:n], 80) if n > 2 else rng.normal(size=80)
            for k, n in enumerate(levels)
        }
    )
    frame = frame.mask((rng.random(frame.shape) < 0.1) & (np.array(levels) == 1))
    encoding, (encoded,) = encode_samples({"x": frame})
    table = TreeColumns.of(encoding.indicators, len(encoding.features)).gathered(encoded.values)
    order = np.argsort(np.array(levels) > 2, kind="stable")
    np.testing.assert_allclose(table, encoding.decode(encoded.values)[:, order], rtol=1e-6)


def test_directions_let_trees_see_an_oblique_difference():
    problem = fdiv.problems.make("overlapped", 15)
    plain, oblique = (
        problem.error(fdiv.fit(problem.numerator, problem.denominator, {"model": name}))
        for name in ("trees", "oblique-trees")
    )
    assert oblique < plain / 2


@pytest.mark.slow
def test_auto_stacks_trees_where_they_help_and_keeps_its_subspace(stacked):
    without = fdiv.fit(*boxes(1500), {"preset": "auto", "other_models": []})
    assert gain(stacked) > 1.3 * gain(without)
    assert stacked.result["candidate_weight"].sel(candidate=["trees", "oblique-trees"]).sum() > 0.5
    assert "blended with" in stacked.summary()
    xr.testing.assert_equal(stacked.result["basis"], without.result["basis"])
    assert stacked.result["feature_importance"].idxmin() == "x4"
    assert stacked.result["feature_importance"].min() < 0.05


@pytest.mark.slow
def test_the_held_out_estimate_of_a_stack_is_honest():
    fit = fdiv.fit(*boxes(1500), {"preset": "auto", "divergence": "jensen-shannon"})
    assert fit.result["divergence"] < gain(fit) + 2 * fit.result["divergence_se"]


@pytest.mark.slow
def test_trees_leave_a_difference_along_one_direction_alone():
    problem = fdiv.problems.make("overlapped", 6)
    samples = problem.numerator, problem.denominator
    without = fdiv.fit(*samples, {"preset": "auto", "other_models": []})
    xr.testing.assert_allclose(fdiv.fit(*samples).ratio(samples[1]), without.ratio(samples[1]))


def test_other_models_that_cannot_be_tried_are_noted():
    result = fdiv.fit(*boxes(200), {"preset": "auto", "n_components": 2}).result
    assert "other models are not tried" in result.attrs["notes"]
    assert "trees" not in result["candidate"]


@pytest.mark.slow
@pytest.mark.parametrize("selector", ["kfold", "blend"])
def test_trees_may_win_alone(selector):
    method = {"preset": "auto", "n_components": [0, 5], "outer_selector": selector}
    fit = fdiv.fit(*boxes(1500), method)
    assert fit.n_components == 5
    assert gain(fit) > 0.1


def test_a_stack_is_saved_and_pickled_whole(stacked, tmp_path):
    stacked.save(tmp_path / "fit.nc")
    rows = boxes(50, 2)[0]
    for copy in (fdiv.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(stacked))):
        xr.testing.assert_identical(copy.ratio(rows), stacked.ratio(rows))
        xr.testing.assert_identical(copy.result, stacked.result)
        assert copy.estimator == stacked.estimator


@pytest.mark.slow
def test_the_number_of_threads_does_not_matter(stacked):
    rows = boxes(50, 2)[0]
    xr.testing.assert_identical(fdiv.fit(*boxes(1500), n_jobs=1).ratio(rows), stacked.ratio(rows))


@pytest.mark.parametrize("model", ["trees", "neural"])
def test_the_rows_that_stop_a_model_are_other_groups(model):
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(60), 20)
    rows = rng.normal(size=(60, 4))[ids] + 0.1 * rng.normal(size=(1200, 4))
    fit = fdiv.fit(rows[:600], rows[600:], model, groups=(ids[:600], ids[600:]))
    assert np.abs(fit.log_ratio(rows)).mean() < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["auto", "trees"])
def test_trees_learn_from_rows_beyond_the_pilot_in_memory_and_on_dask(preset, monkeypatch):
    a, b = (pd.DataFrame(side).add_prefix("x") for side in boxes(6000))
    method = {"preset": preset, "max_rows": 600}
    pilot_only = fdiv.fit(a[:600], b[:600], method)
    monkeypatch.setattr(pool, "_POOL_ROWS", 4000)
    fit = fdiv.fit(a, b, method)
    assert gain(fit) > 1.1 * gain(pilot_only)
    assert "trees on 4000 and 4000" in fit.result.attrs["notes"]
    lazy = fdiv.fit(dd.from_pandas(a, 3), dd.from_pandas(b, 4), method)
    np.testing.assert_allclose(lazy.ratio(b), fit.ratio(b), rtol=1e-6)


def test_rows_beyond_the_pilot_keep_their_groups_and_weights():
    rng, ids = np.random.default_rng(0), np.repeat(np.arange(800), 10)
    rows = rng.normal(size=(800, 3))[ids] + 0.1 * rng.normal(size=(8000, 3))
    weights = np.where(rows[:4000, 0] > 0, 4.0, 1.0)
    options = {"groups": (ids[:4000], ids[4000:]), "sample_weight": (weights, None)}
    fit = fdiv.fit(rows[:4000], rows[4000:], {"preset": "trees", "max_rows": 500}, **options)
    ratio, is_heavy = fit.ratio(rows).values, rows[:, 0] > 0
    np.testing.assert_allclose(
        [ratio[is_heavy].mean(), ratio[~is_heavy].mean()], [1.6, 0.4], atol=0.3
    )
    assert ratio[is_heavy].std() < 0.7


def test_no_direction_is_one_along_which_the_rows_differ_only_by_rounding():
    rng = np.random.default_rng(0)
    a, b = (np.eye(3)[rng.choice(3, 200, p=p)] for p in ([0.6, 0.2, 0.2], [0.2, 0.2, 0.6]))
    model, divergence = fdiv.component("model", "oblique-trees"), fdiv.component("divergence", "kl")
    fit = model.fit(divergence, fdiv.contracts.Samples(a, b), {}, 0)
    assert (a @ fit.columns.directions.T).std(axis=0).min() > 0.1


@pytest.mark.parametrize(("reach", "sign"), [(1e6, 1), (1e11, 1), (1e9, -1)])
def test_near_values_of_a_wide_count_stay_apart(reach, sign):
    rng = np.random.default_rng(0)

    def counts(shares):
        small = rng.choice(3, 1000, p=shares)
        return sign * np.where(rng.random(1000) < 0.6, small, rng.integers(3, reach, 1000))

    fit = fdiv.fit(counts([0.2, 0.6, 0.2]), counts([0.4, 0.2, 0.4]), "trees")
    np.testing.assert_allclose(fit.ratio(sign * np.arange(3)), [0.5, 3, 0.5], rtol=0.3)


def test_a_column_is_measured_from_its_common_values_and_not_a_chance_pair():
    rare = 1e9 + np.arange(0, 40_000, 1000).repeat(2) + np.tile([0, 0.5], 40)
    assert 0 < bin_edges(np.r_[np.zeros(50), np.ones(50), rare], 256)[1] < 1


def test_a_number_beyond_the_range_is_no_gap():
    rng = np.random.default_rng(0)
    a, b = (np.where(rng.random(600) < gaps, np.nan, rng.random(600)) for gaps in (0.6, 0.2))
    fit = fdiv.fit(a, b, "trees")
    np.testing.assert_array_equal(fit.ratio([-40.0, 40.0]), fit.ratio([0.0, 1.0]))
    assert fit.ratio([-40.0, 40.0]).max() < 1 < 2 < fit.ratio([np.nan]).item()
