import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.special import expit
from sklearn import metrics

import fdiv
from fdiv.cli.main import main
from fdiv.tasks.estimate import robust
from fdiv.tasks.two_tables import TwoTables


def customers(seed=0, n=600, rate=0.0):
    """The target is older, and has more phones. A `rate` is added in the north from age 40."""
    rng, tables = np.random.default_rng(seed), []
    for k in (0, 1):
        t = pd.DataFrame(
            {
                "age": rng.normal(40 + 5 * k, 10, n).round(),
                "region": rng.choice(["north", "south", "east"], n),
                "phone": 1 * (rng.random(n) < 0.4 + 0.2 * k),
                "visits": rng.poisson(3 + k, n),
            }
        )
        y = t["age"] / 10 - t["phone"] + rng.normal(0, 0.5, n)
        tables.append(t.assign(y=y + k * rate * is_affected(t)))
    return tables


def is_affected(table):
    return (table["region"] == "north") & (table["age"] >= 40)


def estimate(source, target, outcome="y", **options):
    return fdiv.estimate(source, target, outcome, "ulsif", **options)


def covers(result, name, truth):
    return bool(((result[f"{name}_low"] <= truth) & (truth <= result[f"{name}_high"])).all())


@pytest.mark.slow
def test_a_change_is_split_into_its_columns_and_its_subgroup():
    source, target = customers(n=1500, rate=1.0)
    result = fdiv.estimate(source, target, "y")
    assert result["source_mean"] == pytest.approx(source["y"].mean())
    assert result["mix"] + result["rate"] == pytest.approx(target["y"].mean() - source["y"].mean())
    assert covers(result, "rate", is_affected(target).mean())
    assert result["rate_high"] - result["rate_low"] < 0.12
    gaps = target[["age", "phone"]].mean() - source[["age", "phone"]].mean()
    parts = [gaps["age"] / 10, 0, -gaps["phone"], 0]
    np.testing.assert_allclose(result["contribution"], parts, atol=0.04)
    assert result["contribution"].sum() == pytest.approx(result["mix"])
    (text,) = result["text"].values
    assert "region is 'north'" in text
    assert "age is at least 40" in text
    np.testing.assert_array_equal(result["member"][0], is_affected(target))
    assert covers(result, "finding_rate", 1)
    assert covers(result, "other_rate", 0)


@pytest.mark.slow
def test_intervals_cover_and_a_rate_of_all_rows_has_no_subgroup():
    results = []
    for seed in range(10):
        source, target = customers(seed, 300)
        results.append(estimate(source, target.assign(y=target["y"] + 0.5), seed=seed))
    assert sum(covers(own, "rate", 0.5) for own in results) >= 9
    assert not any(own.sizes["finding"] for own in results)


@pytest.mark.slow
def test_two_subgroups_come_by_their_parts_of_the_rate():
    source, target = customers(n=1500)
    target["y"] += 0.8 * (target["region"] == "east") - 3 * (target["visits"] >= 8)
    result = estimate(source, target)
    first, second = result["text"].values
    assert "region is 'east'" in first
    assert not result["member"].all("finding").any()
    assert second.startswith("Where visits is at least 8, the outcome is 2.")


@pytest.mark.slow
def test_the_mean_does_not_depend_on_the_targets_outcomes(tmp_path):
    source, target = customers(n=200, rate=1.0)
    labelled, bare = estimate(source, target), estimate(source, target.drop(columns="y"))
    for name in ("mean", "mean_low", "contribution"):
        xr.testing.assert_equal(labelled[name], bare[name])
    assert "rate" not in bare
    xr.testing.assert_identical(estimate(source, target.assign(y=np.nan)), bare)
    labelled.to_netcdf(tmp_path / "result.nc")


@pytest.mark.slow
def test_an_outcome_may_be_arrays_or_the_column_itself():
    source, target = customers(n=100)
    named, features = estimate(source, target), [t.drop(columns="y") for t in (source, target)]
    xr.testing.assert_equal(estimate(*features, (source["y"].values, target["y"].values)), named)
    xr.testing.assert_equal(estimate(source, target, source["y"]), named)


@pytest.mark.slow
def test_a_true_ratio_mends_a_regression_that_knows_nothing(monkeypatch):
    monkeypatch.setattr(robust.Fit, "expected", property(lambda fit: np.zeros(fit.n_target)))
    monkeypatch.setattr(robust.Fit, "residuals", property(lambda fit: fit.outcome))
    source, target = np.random.default_rng(0).normal([[[0]], [[0.5]]], 1, (2, 3000, 1))
    found = []
    for slope in (0.0, 0.5):
        log_ratio = slope * source[:, 0] - slope**2 / 2
        monkeypatch.setattr(TwoTables, "held_out_log_ratio", lambda *_, r=log_ratio, **__: r)
        found.append(float(estimate(source, target, source[:, 0])["mean"]))
    np.testing.assert_allclose(found - source.mean(), [0, 0.5], atol=0.05)


@pytest.mark.slow
def test_every_level_of_a_wide_column_counts():
    rng = np.random.default_rng(1)
    effect = rng.random(200)
    chance = np.exp(3 * effect) / np.exp(3 * effect).sum()
    shops = rng.integers(0, 200, 1500), rng.choice(200, 1500, p=chance)
    tables = [pd.DataFrame({"shop": [f"s{k}" for k in own]}) for own in shops]
    result = estimate(*tables, effect[shops[0]] + rng.normal(0, 0.1, 1500))
    assert result["mean"] == pytest.approx(effect[shops[1]].mean(), abs=0.015)


def test_the_interval_of_a_rare_event_stays_in_its_range():
    source, target = customers(n=200)
    result = estimate(source.assign(y=np.arange(200) == 7), target.assign(y=False))
    assert result["mean_low"] == 0 == result["rate_high"]
    assert 0.01 < result["mean_high"] < 0.1
    with pytest.warns(fdiv.FdivWarning, match="the same outcome"):
        assert estimate(source.assign(y=0), target.assign(y=0))["mean_high"] > 0.005


@pytest.mark.slow
def test_groups_widen_the_interval_unless_both_samples_have_them():
    source, target = customers()
    who, effects = np.arange(60).repeat(10), np.random.default_rng(1).normal(0, 2, 60)
    tables = [t.assign(y=t["y"] + effects[who]) for t in (source, target)]
    plain, apart, shared = (
        estimate(*tables, groups=own, time=False) for own in (False, (who, who + 60), (who, who))
    )
    widths = [float(own["rate_high"] - own["rate_low"]) for own in (shared, plain, apart)]
    assert widths[0] < 1.2 * widths[1] < widths[2] / 2
    assert covers(shared, "rate", 0)


@pytest.mark.slow
@pytest.mark.parametrize("time", ["day", None])
def test_day_effects_in_the_outcome_alone_widen_the_interval(time):
    day, effects = np.arange(600) // 20, np.random.default_rng(1).normal(0, 0.5, 60)
    tables = [
        t.assign(day=pd.to_datetime(day + k, unit="D"), y=t["y"] + effects[day + k])
        for k, t in zip((0, 30), customers(), strict=True)
    ]
    result = estimate(*tables, time=time)
    assert result["rate_high"] - result["rate"] > 1.6 * 0.5 * np.sqrt(2 / 30)


def test_weights_aim_it_and_rows_of_no_weight_keep_their_places():
    source, target = customers(n=400)
    result = estimate(source, target.assign(w=target["phone"]), sample_weight="w")
    assert result["target_mean"] == pytest.approx(target["y"][target["phone"] == 1].mean())
    expected = target["age"] / 10 - target["phone"]
    assert covers(result, "mean", expected[target["phone"] == 1].mean())
    np.testing.assert_allclose(result["expected"], expected, atol=0.4)


@pytest.mark.slow
def test_a_classifiers_metrics_follow_a_subgroup_that_its_score_ignores():
    rng, tables = np.random.default_rng(0), []
    for share in (0.2, 0.7):
        x, is_new = rng.standard_normal(3000), rng.random(3000) < share
        y = rng.random(3000) < expit(2 * x - 2 * is_new)
        tables.append(pd.DataFrame({"new": is_new, "p": expit(2 * x).round(1), "y": y}))
    result = estimate(tables[0], tables[1].drop(columns="y"), prediction="p")
    calls = metrics.accuracy_score, metrics.precision_score, metrics.recall_score, metrics.f1_score
    before, after = (
        [*(call(t["y"], t["p"] >= 0.5) for call in calls), metrics.roc_auc_score(t["y"], t["p"])]
        for t in tables
    )
    assert list(result["name"]) == ["accuracy", "precision", "recall", "f1", "auc"]
    np.testing.assert_allclose(result["source_metric"], before)
    assert covers(result, "metric", after)
    assert not covers(result.sel(name="precision"), "metric", before[1])


@pytest.mark.slow
def test_a_regressors_errors_grow_where_it_is_worse():
    source, target = (t.assign(p=t["age"] / 10) for t in customers(n=1000))
    result = estimate(source, target, prediction="p", columns=["age", "phone"])
    errors = target["y"] - target["p"]
    assert list(result["name"]) == ["mae", "rmse"]
    assert covers(result, "metric", [errors.abs().mean(), np.sqrt(np.mean(errors**2))])
    assert (result["metric_low"] > result["source_metric"]).all()


def test_totals_give_the_post_stratified_mean_and_its_error():
    source, counts = customers(n=2000)[0], {0: 100, 1: 900}
    result = fdiv.estimate(source, fdiv.Totals({"phone": counts, "y": 3.5}), "y")
    strata, shares = source.groupby("phone")["y"], np.array([0.1, 0.9])
    assert result["mean"] == pytest.approx(shares @ strata.mean())
    error = np.sqrt(shares**2 @ (strata.var() / strata.size()))
    assert result["mean_high"] - result["mean"] == pytest.approx(1.96 * error, rel=0.05)
    assert result["rate"] == pytest.approx(3.5 - result["mean"])
    assert result["contribution"].sel(feature="phone") == pytest.approx(result["mix"])


@pytest.mark.parametrize(
    ("source", "target", "options", "message"),
    [
        ({}, {}, {"outcome": "sales"}, "source has no column 'sales' for outcome"),
        ({}, {}, {"outcome": None}, "outcome must be a column's name"),
        ({}, {}, {"outcome": np.ones(7)}, "outcome has the wrong length for source: 7 values"),
        ({}, {}, {"outcome": "region"}, "'region' holds the outcome, which must be numbers"),
        ({"y": [1.0, None] * 25}, {}, {}, "source column 'y' has a missing value in row 1"),
        ({}, {"y": [1.0, None] * 25}, {}, "target column 'y' has a missing value in row 1"),
        ({"year": 2024}, {"year": 2025}, {}, "'year' separates the source from the target"),
        ({"shop": ["a", "b"] * 25}, {"shop": ["c", "d"] * 25}, {}, "'shop' separates"),
        ({}, {}, {"columns": ["age", "y"]}, "holds the outcome, so it cannot be a feature"),
        ({"p": 0.5}, {}, {"prediction": "p"}, "target has no column 'p' for prediction"),
        ({"y": [0, 1] * 25}, {}, {"prediction": "age"}, "predicted labels or probabilities"),
        ({}, {}, {"prediction": "age", "ignore": ["age"]}, "cannot also be ignored"),
    ],
)
def test_bad_input_is_named(source, target, options, message):
    tables = (t.assign(**own) for t, own in zip(customers(n=50), (source, target), strict=True))
    with pytest.raises(fdiv.FdivError, match=message):
        estimate(*tables, **options)


@pytest.mark.slow
def test_the_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in zip("ab", customers(rate=2.0), strict=True):
        table.rename(columns={"region": "<b>"}).to_csv(f"{name}.csv", index=False)
    command = ["estimate", "a.csv", "b.csv", "--outcome", "y", "--method", "ulsif"]
    assert main([*command, "--report", "out.html", "--out", "out.csv"]) == 0
    text, page = capsys.readouterr().out, (tmp_path / "out.html").read_text(encoding="utf-8")
    for words in ("The mix of rows accounts for", "<b> is 'north'", "not covered", "common causes"):
        assert words in text
    assert "<b>" not in page
    assert page.index("<img") < page.index("The rate arises")
    assert len(pd.read_csv("out.csv")["expected"]) == 600
    (tmp_path / "totals.json").write_text('{"age": 45}')
    command = ["estimate", "a.csv", "--totals", "totals.json", "--outcome", "y"]
    assert main([*command, "--json", "--report", "out.html"]) == 0
    assert json.loads(capsys.readouterr().out)["mix"] == pytest.approx(0.5, abs=0.15)


def test_an_outcome_without_noise_has_no_rate():
    source, target = (t.assign(y=t["age"] - t["phone"]) for t in customers(n=300))
    result = estimate(source, target)
    assert abs(result["rate"]) + result["rate_high"] - result["rate_low"] < 0.01 * source["y"].std()
    assert not result.sizes["finding"]


def test_totals_refuse_what_they_cannot_give():
    source = customers(n=50)[0].assign(y=[0, 1] * 25)
    with pytest.raises(fdiv.InputError, match="must be a share, not 30"):
        fdiv.estimate(source, fdiv.Totals({"age": 41, "y": 30}), "y")
    with pytest.raises(fdiv.ConfigError, match="totals have no predictions"):
        fdiv.estimate(source, fdiv.Totals({"age": 41}), "y", prediction="phone")


@pytest.mark.slow
def test_a_column_that_is_given_as_an_array_does_not_predict_itself():
    source, target = customers(n=150)
    target["y"] += 1
    expected = estimate(source, target)
    for outcome in (source["y"].to_numpy(), (source["y"], target["y"].tolist())):
        xr.testing.assert_allclose(estimate(source, target, outcome), expected)
    assert covers(expected, "rate", 1)


@pytest.mark.slow
def test_chance_alone_leaves_nothing_uncovered():
    rng = np.random.default_rng(0)
    for _ in range(3):
        source, target = rng.normal(size=(2, 40, 2))
        assert estimate(source, target + 0.5, rng.normal(size=40))["uncovered_share"] == 0


def sessions():
    """The same visitors, who buy half as often."""
    rng = np.random.default_rng(0)
    return [
        pd.DataFrame({"age": rng.normal(40, 9, 500), "y": 1 * (rng.random(500) < rate)})
        for rate in (0.4, 0.2)
    ]


@pytest.mark.parametrize(
    "record",
    [
        lambda t: t["age"].where(t["y"] == 1),
        lambda t: t["age"] * t["y"],
        lambda t: np.where(t["y"], "paid", np.where(t["age"] > 40, "left", "bounced")),
    ],
    ids=["gaps", "zeros", "labels"],
)
def test_a_column_that_records_the_event_again_takes_nothing_from_the_rate(record):
    result = estimate(*(t.assign(sale=record(t)) for t in sessions()))
    assert covers(result, "rate", -0.2)
    assert "column 'sale' is left out: it gives the outcome away" in result.attrs["notes"]


def test_a_column_that_was_chosen_or_only_nearly_gives_the_event_away_is_kept():
    exact = [t.assign(before=t["y"]) for t in sessions()]
    assert abs(estimate(*exact, columns=["age", "before"])["rate"]) < 0.02
    near = [t.assign(before=t["y"] * (t.index % 20 > 0)) for t in sessions()]
    with pytest.warns(fdiv.FdivWarning, match="'before' nearly gives the outcome away"):
        assert "before" in estimate(*near)["feature"]


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_survey_s_mean_is_that_of_those_who_answered_in_each_stratum(weight):
    survey, shares = customers()[0], {"north": 0.6, "south": 0.3, "east": 0.1}
    survey["w"] = 1.0 + survey["phone"] * bool(weight)
    survey.loc[::7, "y"] = np.nan
    with pytest.warns(fdiv.FdivWarning, match="outcome is missing in 86 rows"):
        result = fdiv.estimate(survey, fdiv.Totals({"region": shares}), "y", sample_weight=weight)
    strata = survey.dropna().groupby("region")
    truth = sum(shares[k] * np.average(own["y"], weights=own["w"]) for k, own in strata)
    assert result["mean"] == pytest.approx(truth)
    assert not result["weight"][::7].any()


def test_a_tax_on_the_outcome_is_warned_of():
    with pytest.warns(fdiv.FdivWarning, match="'tax' nearly gives the outcome away"):
        estimate(*(t.assign(tax=(0.19 * t["y"]).round(2)) for t in customers(n=200)))
