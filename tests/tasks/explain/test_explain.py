import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import binom

import fdiv
from fdiv.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")


def staff(seed, n=1200):
    rng = np.random.default_rng(seed)
    years = rng.gamma(4, 3, n).round(1)
    return pd.DataFrame(
        {
            "site": rng.choice(["north", "south", "isle"], n, p=[0.45, 0.35, 0.2]),
            "role": rng.choice(["Clerk", "Driver", "Nurse"], n),
            "hours": rng.normal(38, 5, n).round(1),
            "years": years,
            "pay": (20 + years + rng.normal(0, 1.5, n)).round(2),
        }
    )


def explain(a, b, **options):
    quick = {"preset": "rulsif", "test_models": "columns", "test_subgroups": True}
    return fdiv.explain(a, b, quick, **options)


def faulty(column, change, seed=0):
    table = staff(seed)
    rows = (table["site"] == "isle").to_numpy()
    table.loc[rows, column] = change(table.loc[rows, column])
    return table, rows


@pytest.mark.parametrize(
    ("column", "change", "kind", "words"),
    [
        ("hours", lambda x: x * 60, "units", "times larger"),
        ("hours", lambda x: -x, "units", "sign reversed"),
        ("hours", lambda x: x + 6, "shift", "higher"),
        ("hours", lambda x: np.nan, "gaps", "missing in 100%"),
        ("role", lambda x: x.str.upper(), "spelling", "'CLERK' for 'Clerk'|'NURSE' for 'Nurse'"),
        ("role", lambda x: "Agency", "new level", "'Agency' in 100%"),
        ("pay", lambda x: x.to_numpy()[::-1], "relation", "lost its relation to"),
    ],
)
def test_a_fault_is_named_with_its_subgroup_and_rows(column, change, kind, words):
    table, rows = faulty(column, change)
    first = explain(table, staff(1)).isel(finding=0)
    text = first["text"].item()
    assert text.startswith("where site is 'isle'")
    assert column in text
    assert any(own in text for own in words.split("|"))
    assert first["kind"] == kind
    np.testing.assert_array_equal(first["member"], rows)
    assert first["n_members"].sel(sample="a") == rows.sum()
    assert first["p_value"] < 0.01


@pytest.mark.parametrize(
    ("change", "step", "words"),
    [
        (lambda x: -999.0, 25, "hours is -999 in 4% of rows"),
        (lambda x: 9999.0, 40, "hours is 9999 in "),
        (lambda x: 60 * x, 5, "there it is about 60 times larger"),
    ],
)
def test_a_fault_in_scattered_rows_has_those_rows(change, step, words):
    table, rows = staff(0), np.arange(1200) % step == 0
    table.loc[rows, "hours"] = change(table.loc[rows, "hours"])
    first = explain(table, staff(1)).isel(finding=0)
    assert words in first["text"].item()
    assert (first["member"] != rows).sum() <= 2


def test_a_cap_is_named_by_its_value():
    table = staff(0).assign(hours=lambda own: own["hours"].clip(upper=42))
    assert explain(table, staff(1))["text"].values[0].startswith("hours is 42 in ")


def test_a_list_that_is_cut_short_says_so():
    a, b = np.random.default_rng(0).lognormal(size=(2, 400, 9))
    result = explain(10 * a, b)
    assert result["kind"].values.tolist() == ["units"] * 6
    assert "there may be more" in result.attrs["notes"]


def test_a_swap_is_one_finding_though_it_is_plainest_in_some_rows():
    """Nurses work by day, and the other roles only lean one way."""
    tables = [staff(seed, 4000) for seed in (0, 1)]
    for table in tables:
        chance = table["role"].map({"Nurse": 1.0, "Clerk": 0.35, "Driver": 0.35})
        table["shift"] = np.where(np.random.default_rng(9).random(4000) < chance, "day", "night")
    rows = tables[0]["site"] == "isle"
    tables[0].loc[rows, "shift"] = tables[0]["shift"].map({"day": "night", "night": "day"})
    first = explain(*tables).isel(finding=0)
    assert first["kind"] == "swap"
    np.testing.assert_array_equal(first["member"], rows)


def test_a_lost_level():
    table = staff(0)
    (text,) = explain(table[table["role"] != "Nurse"], staff(1))["text"].values
    assert "role is 'Nurse' in 0% of rows" in text
    assert "(lost" in text


def test_two_faults_come_in_the_order_of_their_severity():
    table, _ = faulty("hours", lambda x: x * 60)
    table.loc[table["role"] == "Nurse", "pay"] += 1.5
    result = explain(table, staff(1))
    assert result["column"].values[0] == "hours"
    assert "role is 'Nurse'" in result["text"].values[1]
    assert (np.diff(result["severity"]) <= 0).all()


@pytest.mark.slow
def test_clean_pairs_seldom_have_a_finding():
    results = [explain(staff(2 * k, 300), staff(2 * k + 1, 300), seed=k) for k in range(20)]
    assert sum(own.sizes["finding"] > 0 for own in results) <= binom.ppf(0.9, 20, 0.05)
    assert results[0]["member"].shape == (0, 300)


@pytest.mark.slow
def test_a_new_cluster_of_embeddings_is_shown():
    a, b = np.random.default_rng(0).standard_normal((2, 800, 30))
    a[:80] += 1.3
    result = fdiv.explain(a, b)
    assert result["kind"].values[0] == "new rows"
    assert result["novel_share"] == pytest.approx(0.1, abs=0.03)
    assert np.mean(result["member"].values[0] == (np.arange(800) < 80)) > 0.98


@pytest.mark.slow
def test_subjects_are_no_finding_unless_taken_as_independent():
    def visits(seed):
        rng = np.random.default_rng(seed)
        own = np.arange(30).repeat(25)
        values = rng.standard_normal((30, 3))[own] + 0.3 * rng.standard_normal((750, 3))
        return pd.DataFrame(values, columns=list("xyz")).assign(who=own + 100 * seed)

    pairs = [(visits(2 * k), visits(2 * k + 1)) for k in range(4)]
    assert not sum(explain(*pair, groups="who").sizes["finding"] for pair in pairs)
    assert not explain(*pairs[0], ignore=["who"]).sizes["finding"]
    assert explain(*pairs[0], ignore=["who"], groups=False, time=False).sizes["finding"]


def few_nurses(seed):
    table = staff(seed, 3000)
    chance = np.where(table["role"] == "Nurse", 0.25, 1.0)
    return table.assign(w=1 / chance)[np.random.default_rng(seed + 5).random(3000) < chance]


@pytest.mark.slow
def test_weights_undo_a_biased_sample_and_rows_without_weight_are_no_members():
    biased = few_nurses(0)
    assert explain(biased.drop(columns="w"), staff(1))["column"][0] == "role"
    assert "role" not in explain(biased, staff(1), sample_weight="w")["column"]
    runs = [explain(few_nurses(k), staff(k + 1), sample_weight="w") for k in range(0, 16, 2)]
    assert sum(run.sizes["finding"] for run in runs) <= 1  # each has a chance of 5% at most
    table, rows = faulty("hours", lambda x: x * 60)
    weights = np.arange(len(rows)) % 4
    result = explain(table, staff(1), sample_weight=(weights, None))
    np.testing.assert_array_equal(result["member"][0], rows & (weights > 0))


@pytest.mark.parametrize(
    ("make", "n_changed"),
    [
        (lambda rng, shift: rng.normal(shift, 1, 200), 1),
        (lambda rng, shift: np.full((200, 2), shift), 2),
        (lambda rng, shift: 1e150 * rng.normal(shift, 1, (200, 2)), 2),
        (lambda rng, shift: pd.DataFrame({"x": rng.choice(["a", "b" if shift else "c"], 200)}), 1),
        (
            lambda rng, shift: pd.DataFrame(
                {"x": rng.normal(size=200), "y": np.nan if shift else 1.0}
            ),
            1,
        ),
    ],
)
def test_awkward_tables(make, n_changed):
    rng = np.random.default_rng(0)
    assert explain(make(rng, 3.0), make(rng, 0.0)).sizes["finding"] == n_changed
    assert explain(make(rng, 0.0)[:10], make(rng, 0.0)[:10]).sizes["finding"] == 0


def test_too_few_rows_are_refused():
    with pytest.raises(fdiv.InputError, match="a has 4 rows, and the minimum is 5"):
        explain(staff(0, 4), staff(1))


def test_rows_that_are_enough_for_the_test_are_explained():
    a, b = np.split(np.random.default_rng(0).normal(size=(46, 2)), [6])
    a[:, 1] += 5
    assert fdiv.two_sample_test(a, b)["differ"]
    assert explain(a, b)["text"].values[0].startswith("x1 is higher")


@pytest.mark.slow
def test_a_file_gives_what_its_frame_does(tmp_path, capsys):
    (table, rows), other = faulty("hours", lambda x: (x * 60).round()), staff(1)
    paths = [str(tmp_path / name) for name in ("a.csv", "b.csv", "out.csv", "out.html")]
    table.to_csv(paths[0], index=False, sep=";", decimal=",")
    other.to_csv(paths[1], index=False)
    result = explain(table, other)
    xr.testing.assert_equal(explain(*paths[:2]), result)
    options = ["--method", "rulsif", "--json", "--out", paths[2], "--report", paths[3]]
    assert main(["explain", *paths[:2], *options]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["text"] == result["text"].values.tolist()
    assert printed["member"] == [np.flatnonzero(rows).tolist()]
    np.testing.assert_array_equal(pd.read_csv(paths[2])["finding_1"], rows)
    assert "times larger" in (tmp_path / "out.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_summary_leads_with_the_finding_lists_no_noise_and_is_saved(tmp_path):
    fit = fdiv.fit(faulty("hours", lambda x: x * 60)[0], staff(1))
    lines = fit.summary().splitlines()
    assert lines[1].startswith("  1. where site is 'isle', hours is about")
    assert "very strong" in lines[1]
    assert not [line for line in lines if line.startswith("  ") and "years" in line]
    fit.save(tmp_path / "fit.nc")
    assert fdiv.load(tmp_path / "fit.nc").summary() == fit.summary()
