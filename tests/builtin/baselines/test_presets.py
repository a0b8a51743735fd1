"""The rival presets through `fdiv.fit`, on ordinary and on awkward samples."""

import functools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fdiv

PRESETS = ["kliep", "lsif", "kmm", "kde", "logistic"]
pytestmark = [
    pytest.mark.parametrize("preset", PRESETS),
    pytest.mark.filterwarnings("error::fdiv.ConvergenceWarning"),
]
PROBLEM = fdiv.problems.make("overlapped", 2)


def normal(rows, features=2, seed=0):
    return np.random.default_rng([seed, rows]).standard_normal((rows, features))


def fixed(preset, sigma=0.7, **settings):
    """The preset at one grid point, or at the given widths, which is quick."""
    model = {"name": preset, "sigma": sigma, **settings}
    if preset == "kde":
        model["numerator_sigma"] = model["denominator_sigma"] = model.pop("sigma")
    elif preset != "kliep":
        model["regularization"] = 0.01
    return {"preset": preset, "model": model, "selector": {"name": "kfold", "folds": 2}}


@functools.cache
def ordinary(preset):
    return fdiv.fit(PROBLEM.numerator, PROBLEM.denominator, preset)


def test_beats_the_constant_ratio_by_far(preset):
    assert PROBLEM.error(ordinary(preset)) < 0.35 * PROBLEM.divergence("pearson")


def test_queries_near_and_far(preset):
    fit = ordinary(preset)
    assert len(set(fit.ratio(PROBLEM.numerator[:3]).values)) == 3
    assert np.isfinite(fit.log_ratio([[1e3, -1e3], [1e300, 1e300]])).all()
    with pytest.raises(fdiv.InputError, match=r"(?s)(?=.*3)(?=.*2)"):
        fit.ratio(normal(4, 3))


def test_survives_pickling_and_saving(preset, tmp_path):
    fit = ordinary(preset)
    fit.save(tmp_path / "fit.nc")
    for copy in (pickle.loads(pickle.dumps(fit)), fdiv.load(tmp_path / "fit.nc")):
        np.testing.assert_array_equal(copy.ratio(normal(9)), fit.ratio(normal(9)))


def test_same_call_same_result_whatever_the_threads_or_column_order(preset):
    a, b = (pd.DataFrame(normal(n), columns=["x", "y"]) for n in (130, 60))
    method = fixed(preset, [0.5, 1.0])
    first = fdiv.fit(a, b, method, n_jobs=1).result
    assert first.identical(fdiv.fit(a, b[["y", "x"]], method, n_jobs=2).result)


def test_unequal_samples_of_one_law_have_a_divergence_near_zero(preset):
    assert abs(fdiv.fit(normal(40), normal(200), preset).result["divergence"]) < 0.1


def test_a_held_out_row_does_not_score_itself(preset):
    # One that did would show a large divergence at a narrow width.
    result = fdiv.fit(normal(60), normal(70), fixed(preset, 1e-3)).result
    assert result["divergence"] < 0.01


def test_few_rows_are_each_a_centre_once(preset):
    estimator = fdiv.Estimator.from_config(fixed(preset))
    samples = fdiv.contracts.Samples(normal(20), normal(21))
    params = estimator.model.grid(samples).points()[0]
    state = estimator.model.dump(estimator.model.fit(estimator.divergence, samples, params, 0))
    wanted = np.concatenate(samples) if preset in ("kmm", "logistic") else samples.numerator
    np.testing.assert_array_equal(
        state["numerator_means" if preset == "kde" else "centers"], wanted
    )


@pytest.mark.parametrize("sigma", [0.5, np.float32(0.5), (0.5,), np.array([0.5])])
def test_takes_a_grid_in_any_form(preset, sigma):
    built = fdiv.Estimator.from_config(fixed(preset, sigma))
    assert built == fdiv.Estimator.from_config(fixed(preset, [0.5]))


def test_refuses_an_alpha(preset):
    with pytest.raises(fdiv.ConfigError, match="alpha"):
        fdiv.Estimator.from_config({"preset": preset, "divergence": {"alpha": 0.3}})


def test_serves_a_relative_divergence(preset):
    a, b = 0.6 * normal(50), normal(60)
    plain = fdiv.fit(a, b, fixed(preset)).ratio(b)
    relative = fixed(preset) | {"divergence": {"name": "relative-pearson", "alpha": 0.3}}
    np.testing.assert_allclose(fdiv.fit(a, b, relative).ratio(b), plain / (0.3 * plain + 0.7))


def test_samples_far_apart_warn_and_stay_finite(preset):
    with pytest.warns(fdiv.OverlapWarning):
        fit = fdiv.fit(normal(30) + 100, normal(31), preset)
    assert np.isfinite(fit.result["divergence"])
    assert (fit.ratio(normal(31)) > 0).all()


@pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")
def test_extreme_widths_are_finite_or_refused(preset):
    for sigma in (1e-6, 1e6):
        fit = fdiv.fit(normal(30) + 0.5, normal(31), fixed(preset, sigma))
        assert np.isfinite([fit.result["divergence"], *fit.log_ratio(normal(31))]).all()
    with pytest.raises(fdiv.ConfigError, match="width"):
        fdiv.fit(normal(30), normal(31), fixed(preset, 1e200))


def test_duplicates_give_the_ratio_of_frequencies(preset):
    a, b = np.repeat([0.0, 1.0], [150, 50]), np.repeat([0.0, 1.0], [100, 100])
    np.testing.assert_allclose(fdiv.fit(a, b, preset).ratio([0.0, 1.0]), [1.5, 0.5], atol=0.15)


def test_heavy_tails_give_a_sensible_fit(preset):
    rng = np.random.default_rng(0)
    a, b = rng.standard_cauchy((2, 200))
    middle, tail = fdiv.fit(a, 3 * b, preset).ratio([0.0, 6.0]).values  # truly 3 and 0.41
    assert 1.5 < middle < 5
    assert tail < 1


@pytest.mark.parametrize("large", [0, 1])
def test_every_row_counts_and_memory_is_bounded(preset, large):
    method = fixed(preset, n_centers=20) | {"max_rows": 300}
    samples = [normal(300), normal(300)]
    samples[large] = normal(40_000)
    tracemalloc.start()
    before = fdiv.fit(*samples, method).ratio(normal(5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40e6
    samples[large][-1] += 0.5
    assert not np.array_equal(fdiv.fit(*samples, method).ratio(normal(5)), before)
