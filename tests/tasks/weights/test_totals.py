import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv
from fdiv.cli.main import main

TOTALS = {
    "region": {"north": 200, "south": 500, "isles": 300},
    "kids": {0: 0.7, 1: 0.3},
    "pay": 3e4,
}


def survey(n=400, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "region": rng.choice(["north", "south", "isles"], n, p=[0.6, 0.3, 0.1]),
            "kids": rng.integers(0, 2, n),
            "pay": rng.lognormal(10, 0.5, n).round(),
            "other": rng.normal(size=n),
        }
    )


def weights(table, totals, **options):
    return fdiv.importance_weights(table, fdiv.Totals(totals), **options)["weight"].values


def test_counts_give_the_weights_of_iterative_proportional_fitting():
    table, base = survey(), np.random.default_rng(1).uniform(0.5, 2, 400)
    totals, expected = {name: TOTALS[name] for name in ("region", "kids")}, pd.Series(base)
    for _ in range(100):
        for name, counts in totals.items():
            expected *= table[name].map(counts) / expected.groupby(table[name]).transform("sum")
    found = weights(table, totals, sample_weight=base)
    np.testing.assert_allclose(found, expected / expected.mean(), rtol=1e-8)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.sampled_from([0.1, 1.0, 3.0]))
def test_totals_that_some_weights_meet_are_met(seed, spread):
    table = survey(60, seed)
    hidden = np.random.default_rng(seed).lognormal(0, spread, 60)

    def totals(w):
        counts = {k: pd.Series(w / w.sum()).groupby(table[k]).sum() for k in ("region", "kids")}
        return counts | {k: np.average(table[k], weights=w) for k in ("pay", "other")}

    wanted = totals(hidden)
    for name, total in totals(weights(table, wanted)).items():
        np.testing.assert_allclose(total, wanted[name], rtol=0, atol=1e-6)


def test_a_count_of_zero_leaves_rows_out_and_none_counts_missing_cells():
    table = survey()
    table.loc[:39, "region"] = None
    w = weights(table, {"region": {"North": 3, "south": 6, "isles": 0, None: 1}})
    assert not w[table["region"] == "isles"].any()
    assert w[:40].sum() == pytest.approx(40)
    assert w[table["region"] == "north"].sum() == pytest.approx(120)


def test_a_mean_is_that_of_the_rows_with_a_value_and_the_gaps_keep_their_share():
    table = survey()
    table.loc[:79, "other"] = np.nan
    alone = fdiv.importance_weights(table, fdiv.Totals({"other": 1.2}))
    w = alone["weight"].values
    np.testing.assert_allclose(w[80:], weights(table[80:], {"other": 1.2}), rtol=1e-3)
    np.testing.assert_allclose(w[:80], 1, rtol=1e-3)
    assert "without the gaps in 80 rows" in alone.attrs["notes"]
    # The gaps may be one level's rows, whose share must change.
    table["asked"] = np.arange(400) >= 80
    w = weights(table, {"other": 0.5, "asked": {True: 1, False: 1}})
    assert np.average(table["other"][80:], weights=w[80:]) == pytest.approx(0.5)
    assert w[:80].sum() == pytest.approx(200)
    with pytest.raises(fdiv.InputError, match="cannot be met"):
        weights(table.assign(twin=table["other"]), {"other": 0.5, "twin": -0.5})
    with pytest.raises(fdiv.InputError, match="cannot be met"):
        weights(table, {"other": 0.5, "asked": {True: 0, False: 1}})
    with pytest.raises(fdiv.InputError, match="'other' is empty"):
        weights(table[:80], {"other": 0.5})


@pytest.mark.parametrize(
    ("totals", "words"),
    [
        ({"region": {**TOTALS["region"], "west": 5}}, "no row with 'west'"),
        ({"region": {"north": 1, "south": 1}}, "has 'isles' in"),
        ({"pay": 1e9}, "'pay' runs from"),
        ({"height": 170}, "'height', which train lacks"),
        ({"region": 3.0}, "'region' should hold numbers"),
        ({"kids": {0: 1, 1: 1}, "twin": {0: 1, 1: 3}}, "in '(kids|twin)' cannot be met"),
        ({"kids": {0: -1, 1: 1}}, "count of 0 in 'kids' is negative"),
        ({"pay": float("nan")}, "mean of 'pay' must be a finite number"),
        ({}, "takes a mapping"),
    ],
)
@pytest.mark.filterwarnings("ignore:the counts add up")
def test_totals_that_cannot_be_met_name_the_cause(totals, words):
    with pytest.raises(fdiv.InputError, match=words):
        weights(survey().assign(twin=lambda x: x["kids"]), totals)


@pytest.mark.parametrize(
    "option", [{"method": "ulsif"}, {"calibrate": False}, {"ignore": ["pay"]}, {"columns": ["pay"]}]
)
def test_no_setting_is_ignored(option):
    with pytest.raises(fdiv.ConfigError, match="total"):
        weights(survey(), TOTALS, **option)


def test_counts_of_different_populations_are_doubted():
    with pytest.warns(fdiv.FdivWarning, match="1000 for 'region', 500 for 'kids'"):
        weights(survey(), {"region": TOTALS["region"], "kids": {0: 300, 1: 200}})


@pytest.mark.parametrize("options", [{"sample_weight": "people"}, {}])
def test_a_table_of_cells_points_to_totals(options):
    table = survey()[["region", "kids"]]
    cells = table.drop_duplicates().assign(people=np.arange(1, 7) * 1e5)
    with pytest.raises(fdiv.InputError, match="Totals"):
        fdiv.importance_weights(table, cells, **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.json", json.dumps(TOTALS)),
        ("t.toml", "pay = 3e4\nkids = {0 = 70, 1 = 30}\n[region]\nnorth=2\nsouth=5\nisles=3"),
        (
            "t.csv",
            "column;level;value\nregion;north;2\nregion;south;5\nregion;isles;3\n"
            "kids;0;0,7\nkids;1;0,3\npay;;30000\n",
        ),
    ],
)
def test_the_command_reads_totals_from_a_file(tmp_path, capsys, name, text):
    survey().to_csv(table := tmp_path / "survey.csv", index=False)
    (tmp_path / name).write_text(text)
    assert not main(["weights", str(table), "--totals", str(tmp_path / name), "--json"])
    np.testing.assert_allclose(
        json.loads(capsys.readouterr().out)["weight"], weights(survey(), TOTALS)
    )


@pytest.mark.slow
def test_the_summary_and_the_report_need_no_target_rows(tmp_path, capsys):
    survey().to_csv(table := tmp_path / "survey.csv", index=False)
    (totals := tmp_path / "t.json").write_text(json.dumps(TOTALS))
    page = tmp_path / "page.html"
    assert not main(["weights", str(table), "--totals", str(totals), "--report", str(page)])
    assert "0.00 after" in capsys.readouterr().out
    assert "survey.csv weighted toward t.json" in page.read_text()
