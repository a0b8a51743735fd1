"""The main story and its exceptions, few blocks of time, and the order of the rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import ttest_ind

import fdiv
from fdiv.cli.main import main
from fdiv.contracts import PairSampling, Sampling
from fdiv.findings.blocks import welch_test
from fdiv.findings.finding import Condition, Finding
from fdiv.findings.multivariate import marked_novelty
from fdiv.findings.number_changes import number_change
from fdiv.findings.pooled import PooledSample
from fdiv.findings.shifts import matched_quantiles
from fdiv.tables.columns import Column

pytestmark = pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
QUICK = {"preset": "rulsif", "test_models": "columns", "test_subgroups": True, "max_rows": 300}


def sites(seed, warmer=0.0, n=900):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "site": rng.choice(list("ABC"), n),
            "temp": rng.normal(64 + warmer, 8, n).round(),
            "x": rng.normal(size=n),
        }
    )


def test_matched_quantiles_have_the_targets_distribution_and_keep_the_order():
    rng = np.random.default_rng(0)
    source, target = rng.poisson(3, 4000).astype(float), rng.lognormal(size=3000)
    found = matched_quantiles(source, source, target, rng)
    levels = np.linspace(0.1, 0.9, 9)
    np.testing.assert_allclose(np.quantile(found, levels), np.quantile(target, levels), rtol=0.1)
    assert found[source == 2].max() <= found[source == 3].min()


def test_a_plain_shift_is_one_finding_and_nothing_new():
    a, b = sites(0, 30), sites(1)
    result = fdiv.explain(a, b, QUICK)
    assert f"temp is higher by about {a.temp.mean() - b.temp.mean():.0f}" in result["text"].item()
    assert result["novel_share"] == 0


@pytest.mark.parametrize("change", [lambda x: (x - 32) / 1.8, lambda x: x - 24, lambda x: np.nan])
def test_the_shift_comes_first_and_then_its_exception(change):
    a = sites(0, 12)
    a.loc[a.site == "A", "temp"] = change(a.temp)
    result = fdiv.explain(a, sites(1), QUICK)
    first, second = result["text"].values
    assert first.startswith("temp is higher by about 1")
    assert second.startswith("where site is 'A', temp")
    np.testing.assert_array_equal(result["member"][1], a.site == "A")


def test_stray_values_are_no_part_of_a_shift():
    a = sites(0, 12)
    a.loc[::12, "temp"] = -999
    first, second = fdiv.explain(a, sites(1), QUICK)["text"].values
    assert first.startswith("temp is higher by about 1")
    assert second.startswith("temp is -999 in 8%")


def test_a_change_in_most_rows_is_still_a_subgroups():
    a = sites(0)
    a.loc[a.site != "A", "temp"] += 20
    np.testing.assert_array_equal(fdiv.explain(a, sites(1), QUICK)["member"], [a.site != "A"])


def test_a_column_that_follows_a_shift_gets_no_finding():
    a, b = (own.assign(y=own.temp + 8 * own.x) for own in (sites(0, 6), sites(1)))
    assert fdiv.explain(a, b, QUICK)["column"].values.tolist() == ["temp"]


def normals(seed, n=800):
    rng = np.random.default_rng(seed)
    return [
        pd.DataFrame(rng.normal(size=(n, 6)))
        .add_prefix("x")
        .assign(site=rng.choice(list("ABCDE"), n))
        for _ in range(2)
    ]


@pytest.mark.slow
def test_a_large_shift_hides_no_small_one_in_an_unrelated_column():
    a, b = normals(2)
    found = fdiv.explain(a.assign(x0=a.x0 + 1, x1=a.x1 + 0.25), b, QUICK)
    assert found["column"].values.tolist() == ["x0", "x1"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [3, 8])
def test_a_column_that_follows_a_shift_keeps_its_exception(seed):
    a, b = normals(seed)
    a["x0"] += 1.2
    a, b = (own.assign(x1=own.x0 + 0.3 * own.x1) for own in (a, b))
    a.loc[a.site == "A", "x1"] -= 4
    first, second = fdiv.explain(a, b)["text"].values
    assert first.startswith("x0 is higher by about 1")
    assert second.startswith("where site is 'A', x1 is lower")


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2, 11])
def test_a_subgroups_change_is_no_shift_and_no_relation_of_its_label(seed):
    a, b = (own.assign(x1=own.x0 + 0.15 * own.x1) for own in normals(seed))
    a.loc[a.site == "A", "x1"] += 2.5
    assert fdiv.explain(a, b)["text"].item().startswith("where site is 'A', x1 is higher")


def test_a_shift_is_measured_without_a_subgroup_that_has_lost_its_values():
    a, b = (own.assign(temp=own.temp - 20 * (own.site == "A")) for own in (sites(0, 12), sites(1)))
    a.loc[a.site == "A", "temp"] = np.nan
    gap = a.temp.mean() - b.temp[b.site != "A"].mean()
    texts = fdiv.explain(a, b, QUICK)["text"].values
    assert texts[0].startswith(f"temp is higher by about {gap:.0f} ")
    assert texts[1].startswith("where site is 'A', temp is missing")


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"groups": "who"}, {"sample_weight": "who"}])
def test_shuffled_rows_give_the_same_result(options):
    tables = [own.assign(who=np.arange(900) // 3 + 1) for own in (sites(0, 3), sites(1))]
    tables = [own if options else own.drop(columns="who") for own in tables]
    tables[0].loc[tables[0].site == "A", "x"] += 1
    first, second = (
        fdiv.explain(*(own.sample(frac=1, random_state=k) for own in tables), QUICK, **options)
        for k in (0, 1)
    )
    assert first.sizes["finding"] > 0
    for name in ("text", "p_value", "member", "log_ratio"):
        np.testing.assert_array_equal(*(own.sortby("row")[name] for own in (first, second)))


def test_welchs_test_is_that_of_the_blocks_means():
    values = np.random.default_rng(0).normal(size=(2, 8)) + np.array([[0.1], [0]])
    sides = (Sampling(40, units=np.arange(8).repeat(5) + 8 * k) for k in (0, 1))
    found = welch_test(list(values.repeat(5, axis=1)), PairSampling(*sides), False)
    wanted = ttest_ind(*values, equal_var=False, alternative="greater").pvalue
    assert found == pytest.approx((wanted, 1 - wanted))


def weather(seed):
    """The sites share a temperature that wanders slowly."""
    table, noise = sites(seed, n=1500), np.random.default_rng([seed, 1]).normal(size=2000)
    slow = lfilter([1.0], [1, -0.99], noise)[500:]
    return table.assign(temp=60 + slow + table.temp / 8, t=np.arange(1500))


@pytest.mark.slow
def test_one_slow_column_hides_neither_a_subgroup_nor_a_quick_column():
    a, b = weather(0), weather(1)
    clean = fdiv.explain(a, b, QUICK, time="t")
    assert clean["n_groups"].max() < 10
    assert clean.sizes["finding"] == 0
    faulty = a.assign(temp=a.temp + 6 * (a.site == "A"))
    texts = fdiv.explain(faulty, b, QUICK, time="t")["text"].values
    assert any(own.startswith("where site is 'A', temp") for own in texts[:2])
    test = fdiv.two_sample_test(a.assign(x=a.x + 0.25), b, QUICK, time="t")
    assert test["differ"]
    assert test["part_p_value"].idxmin() == "quick_columns"


@pytest.mark.slow
def test_a_subgroup_is_found_under_a_drift_that_multiplies():
    a, b = (own.assign(temp=np.exp(own.temp / 8 - 8)) for own in (weather(0), weather(1)))
    a.loc[a.site == "A", "temp"] *= 10
    texts = fdiv.explain(a, b, QUICK, time="t")["text"].values
    assert any(own.startswith("where site is 'A', temp") for own in texts[:2])


@pytest.mark.slow
def test_the_report_has_every_column_before_and_after(tmp_path):
    paths = [str(tmp_path / name) for name in ("a.csv", "b.csv", "out.html")]
    for seed, path in enumerate(paths[:2]):
        more = np.random.default_rng(seed + 5).normal(size=(200, 14))
        table = sites(seed, 10 - 10 * seed, 200).join(pd.DataFrame(more).add_prefix("extra"))
        table.to_csv(path, index=False)
    assert main(["explain", *paths[:2], "--method", "rulsif", "--report", paths[2]]) == 0
    page = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert all(f'<th scope="row">{name}</th>' in page for name in table)
    assert page.index("Before: ") < page.index("After: ")


def test_a_factor_is_not_shown_with_a_median_that_jumped_between_modes():
    rng = np.random.default_rng(0)
    a, b = (rng.lognormal(0, 0.2, 2000) * np.where(np.arange(2000) < k, 1, 5) for k in (960, 1040))
    words = number_change(Column("x"), (1.6 * a, b)).words
    assert "1.6 times larger (mean" in words


def test_a_change_in_the_far_tails_alone_marks_few_rows():
    usual, rule = np.tile(np.arange(40.0), 100), Column("x")
    wide, narrow = (np.r_[usual, [-5.0, 60.0] * count] for count in (40, 15))
    assert 0 < number_change(rule, (wide, narrow)).mark.holds(rule, wide).sum() <= 80


def test_rows_that_a_finding_marks_and_the_second_sample_lacks_are_novel():
    values = np.r_[np.full(10, 9.0), np.full(30, 1.0), np.zeros(60), np.ones(20), np.zeros(80)]
    sampling = PairSampling(Sampling(100), Sampling(100))
    pooled = PooledSample([Column("x")], values[:, None], sampling, np.arange(200) % 2 == 0)
    marks = (Condition("x", low=value, high=value) for value in (9.0, 1.0))
    found = [Finding(kind="values", words="", column="x", mark=own, severity=1) for own in marks]
    assert marked_novelty(pooled, found) == pytest.approx(0.1)
    assert marked_novelty(pooled, found[1:]) == 0
