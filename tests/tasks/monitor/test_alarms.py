import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import fdiv
from fdiv.tasks.monitor.episodes import alarm_headline, episodes, period_labels
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.sums import Layout, period_sums


def monitor(reference, stream, **options):
    return fdiv.monitor(reference, stream, **{"time": "when", "every": "W"} | options)


@pytest.mark.slow
@pytest.mark.parametrize("every", ["W", "D", "6h", 300])
def test_day_effects_and_weekends_are_no_alarm(log, every):
    runs = [monitor(log(seed, 0, 42), log(seed, 42, 38), every=every) for seed in range(4)]
    assert np.concatenate([run["alarm"] for run in runs]).mean() <= 0.05


def test_a_change_has_its_onset_column_and_finding(log):
    stream = log(0, 42, 35)
    stream.loc[stream["when"].between("2024-02-26", "2024-03-10 23:59"), "sum"] *= 1.8
    result = monitor(log(0, 0, 42), stream)
    assert result["alarm"].values.tolist() == [False, False, True, True, False]
    assert (result["alarm"] == (result["divergence"] > result["threshold"])).all()
    assert result["period"][result["onset"]].values == np.datetime64("2024-02-26")
    onset = result.isel(period=2)
    assert onset["feature_importance"].sel(feature="sum") > 0.9
    assert onset["changed"].values.tolist() == [True, False, False]
    assert onset["text"].values[0].startswith("sum is about 1.")
    assert not any(result["text"].values[0])


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("shop", "d", "'d'"),
        ("wait", np.nan, "missing"),
        ("wait", 999.0, "999"),
        ("money", "USD", "'USD'"),
        ("remark", "late", "remark"),
    ],
)
def test_a_fault_in_a_tenth_of_the_rows(log, column, value, words):
    reference, stream = (log(0, *x).assign(money="EUR", remark=None) for x in ((0, 42), (42, 7)))
    stream.loc[::10, column] = value
    result = monitor(reference, stream).isel(period=0)
    assert result["feature"][result["changed"]].values.tolist() == [column]
    assert words in result["text"].values[0]


def test_a_broken_relation(log):
    reference, stream = log(0, 0, 42), log(0, 42, 7)
    reference["tax"], stream["tax"] = reference["sum"] / 5, stream["sum"].to_numpy() / 5
    stream["tax"] = stream.groupby(stream["when"].dt.day)["tax"].transform(lambda x: x.values[::-1])
    result = monitor(reference, stream).isel(period=0)
    assert result["feature"][result["changed"]].values.tolist() == ["sum", "tax"]
    assert "relation" in result["text"].values[0]


def test_the_divergence_is_the_relative_pearson_of_a_flag():
    """For a column of two values, a ratio that is linear in it is exact."""
    reference, stream = np.arange(40_000) % 10 < 2, np.arange(10_000) % 10 < 5
    result = fdiv.monitor(1.0 * reference, 1.0 * stream, every=10_000)
    p, q = np.array([0.5, 0.5]), np.array([0.2, 0.8])
    expected = (p + q) / 2 @ np.square(2 * p / (p + q) - 1) / 2
    assert result["divergence"].item() == pytest.approx(expected, rel=0.01)


def test_a_periods_sums_against_their_definitions():
    rng = np.random.default_rng(0)
    frame, weights, groups = (
        pd.DataFrame({"x": rng.normal(size=60)}),
        rng.random(60),
        rng.integers(25, size=60),
    )
    rows = Log(frame, np.arange(60) / 20, weights, groups)
    score, shares, feature = frame["x"].to_numpy(), weights / weights.sum(), 0
    members = csr_array(1.0 * (groups < 9)[None])
    layout, followed = Layout(is_dated=True, by_day=True), np.array([0])
    sums = period_sums(rows, lambda at: score[at, None], 1, layout, members, followed)
    assert sums.subgroups.squares.item() == pytest.approx((groups < 9) @ (shares * score**2))
    parts = shares * (score - shares @ score)
    is_pair = (groups[:, None] == groups) & ~np.eye(60, dtype=bool)
    assert sums.means[1, feature] == pytest.approx(np.average(score[20:40], weights=weights[20:40]))
    assert sums.pair_shares[-1] == pytest.approx(shares @ is_pair @ shares)
    assert sums.within_groups[feature] == pytest.approx(parts @ is_pair @ parts)


@pytest.mark.slow
def test_fewer_and_larger_groups_are_no_alarm_unless_taken_as_independent():
    def visits(seed, n_groups, size):
        rng, who = np.random.default_rng(seed), np.arange(n_groups).repeat(size)
        values = rng.standard_normal((n_groups, 2))[who] + 0.5 * rng.standard_normal((len(who), 2))
        return pd.DataFrame(values, columns=["x", "y"]).assign(who=who + 10**6 * seed)

    tables = visits(0, 2000, 2), visits(1, 100, 50)
    assert fdiv.monitor(*tables, every=500, groups="who")["alarm"].sum() <= 1
    assert fdiv.monitor(*tables, every=500, ignore=["who"])["alarm"].sum() <= 1
    independent = fdiv.monitor(*tables, every=500, ignore=["who"], groups=False)
    assert independent["alarm"].sum() >= 7


def test_weights_undo_a_change_in_the_sampling(log):
    stream = log(0, 42, 14, rows=120)
    kept = (stream["shop"] != "a") | (np.arange(len(stream)) % 4 == 0)
    stream = stream.assign(w=np.where(stream["shop"] == "a", 4, 1))[kept]
    assert monitor(log(0, 0, 42), stream, ignore=["w"])["alarm"].all()
    assert not monitor(log(0, 0, 42), stream, sample_weight="w")["alarm"].any()


def test_the_order_of_the_rows_and_the_place_of_the_time_do_not_matter(log):
    reference, stream = log(0, 0, 28), log(0, 28, 14)
    expected = monitor(reference, stream)["threshold"]
    np.testing.assert_allclose(monitor(reference[::-1], stream[::-1])["threshold"], expected)
    indexed = (own.set_index("when") for own in (reference, stream))
    np.testing.assert_allclose(monitor(*indexed, time=None)["threshold"], expected)


def test_a_period_without_rows_has_no_score_and_alarms(log):
    result = monitor(log(0, 0, 28), pd.concat([log(0, 28, 7), log(0, 42, 7)]))
    assert result["n_rows"].values.tolist() == [280, 0, 280]
    assert np.isnan(result["divergence"][1])
    assert "1 period with under 5 rows, first at 2024-02-05" in result.attrs["notes"]
    assert alarm_headline(result) == "1 alarm in 3 periods, and none in the latest"
    assert result["text"].values[1, 0].startswith("the feed is dead, where about 280 are usual")


def test_a_column_that_joins_an_alarm_has_its_own_date(log):
    stream = log(0, 42, 28).assign(sum=lambda own: 3 * own["sum"])
    stream.loc[stream["when"] >= "2024-03-04", "shop"] = "web"
    (run,) = episodes(monitor(log(0, 0, 42), stream))
    assert run.findings[0].startswith("sum is about")
    assert run.findings[-1].startswith("from 2024-03-04, shop is 'web'")


def test_a_column_that_joins_is_not_confused_with_one_whose_name_holds_its_own():
    rng = np.random.default_rng(0)
    reference, stream = (
        pd.DataFrame(rng.normal(10, 1, (n, 2)), columns=["wage", "age"]) for n in (1200, 800)
    )
    stream["wage"] += 2
    stream.loc[400:, "age"] += 2
    (run,) = episodes(fdiv.monitor(reference, stream, every=200))
    assert [text.partition(" is ")[0] for text in run.findings] == ["wage", "from 400, age"]


def test_a_fault_in_the_reference_is_pointed_out(log):
    reference = log(0, 0, 56)
    reference.loc[560:839, "wait"] = np.nan
    with pytest.warns(fdiv.FdivWarning, match="from 2024-01-15.* unlike the others in 'wait'"):
        monitor(reference, log(0, 56, 7))


def test_days_that_start_at_noon_say_so(log):
    result = monitor(log(0, 0, 28), log(0, 28, 2)[20:], every="D")
    assert period_labels(result) == ["2024-01-29 12:00", "2024-01-30 12:00"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"every": "MS"}, "has 1 period of 'MS', and needs at least 4"),
        ({"every": "10D"}, "has 3 periods of '10D', and needs at least 4"),
        ({"every": "s"}, "the limit is 10000"),
        ({"every": "fortnight"}, "every must be a length"),
        ({"every": None}, "every must be a length"),
        ({"every": 2}, "number of rows of at least 5"),
        ({"time": "wait"}, "needs dates"),
        ({"time": "day"}, "has no column 'day' for time"),
    ],
)
def test_what_cannot_work_is_refused(log, options, message):
    with pytest.raises(fdiv.FdivError, match=message):
        monitor(log(0, 0, 28), log(0, 28, 7), **options)


@pytest.mark.slow
def test_a_column_that_is_lost_in_every_row_is_blamed_on_no_subgroup(log):
    reference, stream = (
        own.assign(wait=own["wait"] + 5 * (own["shop"] == "a"))
        for own in (log(0, 0, 42), log(0, 42, 7))
    )
    result = monitor(reference, stream.assign(wait=np.nan))
    assert result["text"].values[0, 0].startswith("wait is missing in 100% of rows")


def test_an_alarm_always_has_a_finding(log):
    result = monitor(log(0, 0, 42), log(0, 42, 1)[:8].assign(wait=50.0 + np.arange(8)))
    assert result["text"].item().startswith("wait has changed (mean 53.5 against")
