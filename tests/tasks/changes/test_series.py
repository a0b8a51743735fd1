"""Series as people have them: seasons, recurring shapes, growth, calendars and many channels."""

import json

import attrs
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import fdiv

HOURS = np.arange(12 * 168)
OFFICE = (HOURS % 24 >= 9) & (HOURS % 24 < 17) & (HOURS % 168 < 120)


def noise(*shape, seed=2):
    return np.random.default_rng(seed).standard_normal(shape)


def changes(series, **options):
    return fdiv.change_points(series, window=5, lag=1, **options)


def points(series, **options):
    return changes(series, **options)["change_point"].values.tolist()


def notes(result):
    return " ".join(json.loads(result.attrs["notes"]))


def beats(count, second_wave, seed):
    """Two waves a beat, at an uneven pace."""
    rng = np.random.default_rng(seed)
    phase = np.concatenate([np.arange(n) / n for n in rng.integers(30, 50, count)])
    waves = np.exp(-(((phase - 0.3) / 0.05) ** 2)) + 0.5 * np.exp(
        -(((phase - second_wave) / 0.1) ** 2)
    )
    return waves + 0.03 * rng.standard_normal(len(phase))


STEADY = {
    "square wave": 10 + 5 * (HOURS // 25 % 2) + 0.5 * noise(len(HOURS)),
    "square wave without noise": 10.0 + 5 * (HOURS // 25 % 2),
    "office hours": 10 + 10 * OFFICE + noise(len(HOURS)),
    "office hours with holes": np.where(HOURS % 101 < 6, np.nan, 10 + 10 * OFFICE + noise(2016)),
    "a period of 37.3 rows": 3 + np.sin(2 * np.pi * HOURS / 37.3) + 0.2 * noise(len(HOURS)),
}


@pytest.mark.parametrize("name", STEADY)
def test_a_season_is_no_change_until_its_level_rises(name):
    assert points(STEADY[name]) == []
    risen = STEADY[name] * np.where(HOURS < 1210, 1, 1.3)
    assert points(risen) == [pytest.approx(1210, abs=3)]


@pytest.mark.slow
def test_the_period_is_reported_and_can_be_turned_off():
    result = changes(STEADY["office hours"])
    assert result["period"].values.tolist() == [168]
    assert "repeats every 168 rows" in notes(result)
    assert points(STEADY["square wave"][:500], period=0) == list(range(25, 500, 25))


def test_a_season_keeps_its_phase_across_rows_that_are_absent():
    hours = pd.date_range("2024-01-01", periods=len(HOURS), freq="h")
    load = pd.Series(STEADY["office hours"] * np.where(HOURS < 1210, 1, 1.3), hours)
    result = changes(load[noise(len(HOURS), seed=5) < 1.7])
    assert result["period"].values.tolist() == [168]
    assert result.sizes["change"] == 1
    assert abs(result["change_time"].to_index()[0] - hours[1210]) <= pd.Timedelta(hours=3)


def test_a_known_period_serves_where_too_few_cycles_would_show_it():
    series = 5 * (np.arange(400) // 50 % 2) + noise(400) + 3 * (np.arange(400) >= 270)
    assert len(points(series)) == 8
    assert points(series, period=100) == [270]


def test_even_steps_that_never_return_are_changes():
    assert points(4 * (np.arange(600) // 50) + 0.5 * noise(600)) == list(range(50, 600, 50))


@pytest.mark.parametrize("spread", [0, 1, 20])
def test_kinks_are_found_at_any_noise(spread):
    line = np.repeat([0.2, 0.6, 1.1], [250, 350, 400]).cumsum()
    result = changes(line + spread * noise(1000, seed=0))
    assert result["change_point"].values == pytest.approx([250, 600], abs=1 + spread / 2)
    assert result["kind"].values.tolist() == ["trend", "trend"]


@pytest.mark.parametrize("curve", [np.sqrt, np.square])
def test_a_smooth_curve_has_no_kinks(curve):
    values = curve(np.linspace(0, 1, 1000))
    assert points(values + 1e-3 * noise(1000)) == []


def test_one_wild_cell_does_not_hide_a_step():
    series = noise(400) + 3 * (np.arange(400) >= 200)
    series[50] = 1e20
    assert points(series) == [200]


@pytest.mark.parametrize(("n", "rate"), [(120, 0.03), (1000, 0.003), (1000, 0.02)])
def test_steady_growth_is_no_change_until_its_rate_changes(n, rate):
    rows, relative = np.arange(n), 1 + 0.03 * noise(n)
    result = changes(np.exp(rate * rows) * relative)
    assert result.sizes["change"] == 0
    assert "logarithms" in notes(result)
    faster = np.exp(rate * (rows + np.maximum(rows - n // 2, 0))) * relative
    assert points(faster) == [pytest.approx(n // 2, abs=5)]


def monthly():
    months = pd.date_range("2010-01-01", periods=120, freq="MS")
    return months, pd.DataFrame({"Year": months.year, "Month": months.month, "sales": noise(120)})


@pytest.mark.parametrize("named", [False, True])
def test_year_and_month_tell_the_time(named):
    months, frame = monthly()
    result = changes(frame.assign(Month=months.strftime("%B")) if named else frame)
    assert result.sizes["change"] == 0
    assert result["feature"].values.tolist() == ["sales"]
    assert result.indexes["time"].equals(months)


def test_parts_of_a_date_beside_it_are_no_channels_unless_chosen():
    months, frame = monthly()
    frame["date"] = months
    assert changes(frame)["feature"].values.tolist() == ["sales"]
    assert changes(frame, columns=["Month", "sales"]).sizes["feature"] == 2


def test_a_column_that_only_has_a_calendar_name_stays_a_channel():
    _, frame = monthly()
    frame["Month"] = frame["Month"].to_numpy()[::-1] // 2
    assert changes(frame).sizes["feature"] == 3


@pytest.mark.slow
@pytest.mark.parametrize("width", [100, 1000])
def test_one_of_many_channels_is_found_and_named(width):
    series = noise(2000, width)
    series[1200:, 37] += 1.5
    result = changes(series)
    assert result["change_point"].values == pytest.approx([1200], abs=5)
    assert result["feature_importance"].values[0, 37] > 0.9


def test_a_faint_change_in_many_channels_is_shared_among_them():
    result = changes(noise(400, 60) + 0.3 * (np.arange(400) >= 250)[:, None])
    assert result["change_point"].values == pytest.approx([250], abs=5)
    assert result["feature_importance"].max() < 0.15


def test_uneven_beats_change_only_when_their_shape_does():
    first, second = beats(25, 0.6, 0), beats(25, 0.8, 1)
    assert points(beats(50, 0.6, 2)) == []
    both = np.r_[first, second]
    result = changes(pd.DataFrame({"other": beats(70, 0.6, 3)[: len(both)], "lead": both}))
    assert result["change_point"].values == pytest.approx([len(first)], abs=40)
    assert result["kind"].values.tolist() == ["shape"]
    assert result["feature_importance"].sel(feature="lead") > 0.9


def test_uneven_beats_change_when_they_grow():
    first = beats(25, 0.6, 0)
    result = changes(np.r_[first, 2.5 * beats(25, 0.6, 1)])
    assert result["change_point"].values == pytest.approx([len(first)], abs=40)


def test_a_square_wave_that_changes_its_pace_changes_once():
    rows = np.arange(600)
    series = np.r_[rows // 10 % 2, rows // 17 % 2, rows // 17 % 2] + 0.1 * noise(1800)
    assert points(series[:1200]) == [pytest.approx(600, abs=20)]


@pytest.mark.parametrize("rhythm", [beats(40, 0.6, 0)[:1200], STEADY["office hours"][:1200]])
def test_a_rhythm_in_one_channel_hides_no_episode_in_another(rhythm):
    other = noise(1200, seed=4) + np.repeat([0, 6, 0, 50], [400, 60, 690, 50])
    result = changes(np.column_stack([rhythm, other]))
    assert result["change_point"].values.tolist() == [400, 460, 1150]
    assert (result["feature_importance"].values[:, 1] == 1).all()


def test_a_change_in_a_seasonal_and_a_plain_channel_is_one_change():
    late = np.arange(1200) >= 700
    result = changes(
        np.column_stack([STEADY["office hours"][:1200], noise(1200, seed=4)]) + 4 * late[:, None]
    )
    assert result["change_point"].values.tolist() == [700]
    assert result["feature_importance"].min() > 0.2


def test_many_steps_under_a_season_are_all_found():
    lengths = [40, 55, 38, 60, 45, 50, 42, 58, 47, 45]
    levels = np.repeat([0, 5, 1, 7, 2, 9, 3, -2, 4, 0], lengths)
    series = levels + 3 * np.sin(np.arange(480) * np.pi / 12) + 0.5 * noise(480)
    assert points(series) == np.cumsum(lengths)[:-1].tolist()


def test_office_hours_that_move_by_an_hour_change_in_timing():
    result = changes(10 + 10 * np.where(HOURS < 700, OFFICE, np.roll(OFFICE, 1)) + noise(2016))
    assert result["change_point"].values == pytest.approx([700], abs=16)
    assert result["kind"].values.tolist() == ["timing"]


@pytest.mark.slow
def test_incidents_at_random_times_are_changes():
    starts = 30 * np.array([2, 5, 6, 13, 17, 24, 26, 33, 41, 45])
    edges = np.sort([*starts, *(starts + 15)])
    series = noise(1500) + 6 * (np.searchsorted(edges, np.arange(1500), "right") % 2)
    assert points(series) == edges.tolist()


def test_jumps_in_a_walk_rank_by_their_size():
    result = changes(noise(900, seed=3).cumsum() + np.repeat([0, 30, 42], 300))
    assert result["change_point"].values == pytest.approx([300, 600], abs=1)
    assert result["kind"].values.tolist() == ["level", "level"]
    assert result["strength"][0] > result["strength"][1]


def test_months_that_are_absent_leave_the_year_whole():
    months = pd.date_range("2000-01-01", periods=200, freq="MS")
    series = pd.Series(3 * np.sin(np.arange(200) * np.pi / 6) + noise(200), months)
    assert changes(series.drop(months[[50, 120]]))["period"].values.tolist() == [12]


@pytest.mark.parametrize(
    ("shape", "options"),
    [((11,), {"period": 3}), ((60, 9), {"period": 12}), ((30, 30), {"n_changes": 4})],
)
def test_options_work_on_the_smallest_series(shape, options):
    result = changes(noise(*shape), **options)
    assert [*result["period"].values, None][0] == options.get("period")
    assert result.sizes["change"] == options.get("n_changes", result.attrs["n_found"])


LATE = np.arange(400) >= 200
FIRST, SECOND, THIRD = noise(3, 400)
KINDS = {
    "level": (FIRST + 3 * LATE, SECOND, {"a"}),
    "spread": (FIRST, SECOND * (1 + 3 * LATE), {"b"}),
    "trend": (FIRST + 0.1 * LATE.cumsum(), SECOND, {"a"}),
    "correlation": (FIRST, np.where(LATE, 0.9, -0.9) * FIRST + 0.4 * SECOND, {"a", "b"}),
    "dynamics": (FIRST, np.sin(np.arange(400) * (0.4 + LATE)) + 0.3 * SECOND, {"b"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_change_has_its_kind_and_its_channels(kind):
    a, b, responsible = KINDS[kind]
    result = changes(pd.DataFrame({"a": a, "b": b, "c": THIRD})).isel(change=0)
    assert result["kind"] == kind
    shares = result["feature_importance"].to_series()
    assert set(shares.index[shares > 0.2]) == responsible


def test_a_channel_that_shares_the_noise_is_not_blamed():
    result = changes(np.column_stack([FIRST + 3 * LATE, FIRST + 0.3 * SECOND]))
    assert result["feature_importance"].values.round(2).tolist() == [[1, 0]]


def test_strength_is_the_log_likelihood_ratio():
    series = noise(2000) + (np.arange(2000) >= 1000)
    halves = series.reshape(2, -1)
    spread = np.sqrt(halves.var(axis=1).mean())
    apart = norm.logpdf(halves, halves.mean(axis=1, keepdims=True), spread).sum()
    together = norm.logpdf(series, series.mean(), spread).sum()
    # The memory that is fitted to the noise is not quite 0.
    assert changes(series)["strength"].item() == pytest.approx(apart - together, rel=0.2)


STAIRS = noise(600) + np.repeat([0, 3, 15, 9], [150, 150, 40, 260])


@pytest.mark.slow
def test_the_strongest_changes_can_be_asked_for():
    assert points(STAIRS) == [150, 300, 340]
    assert points(STAIRS, top=2) == points(STAIRS, n_changes=2) == [300, 340]
    assert points(STAIRS, top=9) == [150, 300, 340]
    assert points(STAIRS, min_length=50) == [150, 300]
    assert set(points(STAIRS, n_changes=5)) > {150, 300, 340}


def test_a_change_that_is_nearly_far_enough_is_moved_and_one_left_out_is_noted():
    assert points(noise(600) + 5 * (np.arange(600) >= 95), min_length=100) == [100]
    result = changes(STAIRS, min_length=50)
    assert result.attrs["n_found"] == 3
    assert "3 changes stood out; the result has 2" in notes(result)


def test_a_change_that_is_asked_for_is_the_likeliest():
    faint = noise(300, seed=3) + 0.4 * (np.arange(300) >= 150)
    assert points(faint) == []
    assert points(faint, n_changes=1) == [pytest.approx(150, abs=25)]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.booleans(), st.integers(0, 4), st.integers(1, 60))
def test_the_number_and_length_of_segments_are_as_asked(shaped, count, least):
    series = np.r_[beats(10, 0.6, 0), beats(10, 0.8, 1)] if shaped else STAIRS
    found = points(series, n_changes=count, min_length=least)
    assert len(found) == count
    assert np.diff([0, *found, len(series)]).min() >= least


@attrs.frozen(kw_only=True)
class Leaning(fdiv.contracts.SegmentingModel):
    """Says of every vector that it belongs to one side, whichever is the numerator."""

    score: float = 0.0

    def segment(self, problem):
        return fdiv.component("model", "segments").segment(problem)

    def grid(self, samples):
        return fdiv.contracts.Grid({})

    def fit(self, divergence, samples, params, seed):
        first, second = (side[:, 0].mean() for side in samples)
        return LeaningFit(self.score * np.sign(first - second))


@attrs.frozen
class LeaningFit(fdiv.contracts.RatioFit):
    value: float

    def score(self, rows):
        return np.full(len(rows), self.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    "series",
    [noise(300) + 0.9 * (np.arange(300) >= 150), np.r_[beats(12, 0.6, 0), beats(12, 0.85, 1)]],
    ids=["steps", "shapes"],
)
def test_the_methods_ratio_settles_the_position(series):
    def place(score):
        method = {"divergence": "kl", "model": Leaning(score=score)}
        return fdiv.change_points(series, window=100, method=method)["change_point"].item()

    early, late = sorted([place(-3.0), place(3.0)])
    assert early < place(0.0) < late


def test_a_method_with_more_components_than_a_change_has_features_still_works():
    method = {"preset": "d3-lfda", "n_components": 3}
    result = fdiv.change_points(STAIRS[100:200], window=40, method=method)
    # Row 49 lies midway between the two levels, so a ratio may give it to either.
    assert result["change_point"].values.tolist() in ([49], [50])
    assert result["divergence"].item() > 0


def test_the_result_can_be_saved(tmp_path):
    result = changes(STEADY["square wave"][:500] + 9 * (np.arange(500) >= 260))
    result.to_netcdf(tmp_path / "changes.nc")
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "changes.nc"), result)
