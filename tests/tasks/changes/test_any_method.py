"""A model that meets only the basic contract decides, by its held-out scores."""

import attrs
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter
from scipy.spatial import KDTree

import fdiv
from fdiv.contracts import (
    Change,
    FeatureModel,
    Features,
    RatioFit,
    Segmentation,
    SegmentingModel,
    SlidingModel,
)


@attrs.frozen
class Fit(RatioFit):
    function: object

    def score(self, rows):
        return self.function(rows)


def parity(rows):
    return np.rint(1000 * rows[:, 0]).astype(int) % 2


@attrs.frozen(kw_only=True)
class Parity(fdiv.RatioModel):
    def fit(self, divergence, samples, params, seed):
        above, below = ((np.bincount(parity(x), minlength=2) + 1) / (len(x) + 2) for x in samples)
        return Fit(lambda rows: divergence.to_score(np.log(above / below)[parity(rows)]))


class ParityFeatures(Features):
    def transform(self, rows):
        return 2.0 * parity(rows)[:, None] - 1


@attrs.frozen(kw_only=True)
class LinearParity(FeatureModel):
    def features(self, rows, seed):
        return ParityFeatures()


@attrs.frozen(kw_only=True)
class Nearest(fdiv.RatioModel):
    """Learns its rows by heart."""

    def fit(self, divergence, samples, params, seed):
        tree, n = KDTree(np.vstack(samples)), samples.sizes[0]
        return Fit(lambda rows: divergence.to_score(np.where(tree.query(rows)[1] < n, 3.0, -3.0)))


@attrs.frozen(kw_only=True)
class Constant(fdiv.RatioModel):
    value: float = 0.0
    shape: tuple[int, ...] = ()

    def fit(self, divergence, samples, params, seed):
        return Fit(lambda rows: divergence.to_score(np.full((len(rows), *self.shape), self.value)))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def digits(*lengths):
    """The first channel's last digit is even, then odd, and so on."""
    odd = np.repeat(np.arange(len(lengths)) % 2, lengths)
    series = noise(len(odd), 2)
    series[:, 0] = (2 * np.rint(500 * series[:, 0]) + odd) / 1000
    return series


def changes(series, model, **options):
    return fdiv.change_points(series, method={"model": model, "scale": False}, **options)


def points(series, model, **options):
    return changes(series, model, **options)["change_point"].values.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("model", [Parity(), LinearParity()])
def test_a_model_that_alone_sees_a_change_finds_it(model):
    series = digits(130, 170, 100)
    assert not fdiv.change_points(series).sizes["change"]
    result = changes(series, model)
    assert result["change_point"].values.tolist() == [130, 300]
    assert (result["feature_importance"].values[:, 0] == 1).all()
    assert set(result["kind"].values) == {"distribution"}
    assert min(abs(result["score"].values.argmax() - at) for at in (130, 300)) <= 5


def test_a_ratio_of_one_finds_nothing():
    step = noise(150) + 100 * (np.arange(150) >= 70)
    result = changes(step, Constant())
    assert not result.sizes["change"]
    np.testing.assert_allclose(result["score"], 0, atol=1e-12)
    with pytest.raises(fdiv.ConfigError, match="scores all their rows alike"):
        changes(step, Constant(), n_changes=1)


@pytest.mark.slow
@pytest.mark.parametrize("memory", [0, 0.9, 1])
def test_a_model_that_overfits_raises_few_alarms(memory):
    steady = (lfilter([1], [1, -memory], noise(200, 5, seed=seed), axis=0) for seed in range(20))
    assert sum(bool(points(series, Nearest(), window=100)) for series in steady) <= 1


def test_the_options_choose_among_the_changes():
    series, model = digits(200, 200, 70), LinearParity()
    assert points(series, model) == [200, 400]
    for option in {"top": 1}, {"n_changes": 1}, {"min_length": 80}:
        assert points(series, model, **option) == [200]


def test_further_cuts_are_made_if_they_are_asked_for():
    result = changes(noise(200), Nearest(), window=100, n_changes=3, min_length=20)
    assert (result.attrs["n_found"], result.sizes["change"]) == (0, 3)
    assert np.diff([0, *result["change_point"].values, 200]).min() >= 20


def test_times_and_gaps_keep_their_rows():
    frame = pd.DataFrame(digits(90, 110)).assign(day=pd.date_range("2024-01-01", periods=200))
    frame.iloc[20:40, :2] = np.nan
    result = changes(frame[::-1], LinearParity(), time="day")
    assert result["change_time"].values == [frame["day"][90]]


@pytest.mark.slow
def test_a_period_is_taken_out():
    steps = np.arange(400)
    series = 20 * noise(25)[steps % 25] + noise(400, seed=1) + 4 * (steps >= 230)
    result = changes(series, Nearest(), period=25)
    assert result["change_point"].values.tolist() == [pytest.approx(230, abs=3)]
    assert result["period"].values.tolist() == [25]


@pytest.mark.slow
def test_a_lag_shows_a_change_of_dynamics():
    series = np.r_[lfilter([1], [1, 0.8], noise(400)), lfilter([1], [1, -0.8], noise(400, seed=1))]
    assert points(series, Nearest(), window=200) == []
    assert points(series, Nearest(), window=200, lag=4) == [pytest.approx(400, abs=10)]


@pytest.mark.slow
def test_the_released_default_still_finds_a_step_on_any_number_of_threads():
    step = noise(160) + 4 * (np.arange(160) >= 70)
    one, two = (fdiv.change_points(step, method="rulsif", n_jobs=n) for n in (1, 2))
    xr.testing.assert_identical(one, two)
    assert (one["change_point"].item(), one["kind"].item()) == (70, "level")
    xr.testing.assert_equal(one["score"], fdiv.change_points(step)["score"])


def test_too_few_rows_are_noted():
    assert "needs 20 rows" in changes(noise(15), Nearest()).attrs["notes"]


@attrs.frozen(kw_only=True)
class Cutter(Constant, SegmentingModel):
    position: int = 30

    def segment(self, problem):
        return Segmentation([Change(self.position, self.value, "level", np.ones(1), 0.0)], 1)


@attrs.frozen(kw_only=True)
class Slider(Constant, SlidingModel):
    def sliding_scores(self, divergence, vectors, window):
        return np.arange(3), np.zeros(3)


def test_a_model_may_cut_the_series_itself():
    assert points(noise(60), Cutter()) == [30]


@pytest.mark.parametrize(
    "model", [Constant(value=np.nan), Constant(shape=(2,)), Cutter(position=60), Slider()], ids=repr
)
def test_a_faulty_model_is_named(model):
    with pytest.raises(fdiv.PluginError, match=type(model).__name__):
        changes(noise(60), model)
