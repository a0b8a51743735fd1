"""Subjects and serial order that nobody declared, against the same rows with them declared."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import fdiv
from fdiv.cli.main import main
from fdiv.registry.recipe import Recipe
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.paired_rows import open_paired
from fdiv.tasks.two_tables import TwoTables


def series(seed, n=400, rho=0.9):
    noise = np.random.default_rng(seed).standard_normal((n + 100, 2))
    return pd.DataFrame(lfilter([1], [1, -rho], noise, axis=0)[100:], columns=["u", "v"])


def visits(name, label=int, count=20, second=None, effect=1.0):
    """Two shuffled tables of 8 rows a subject. The second's subjects start at `second`."""
    rng, frames = np.random.default_rng(0), []
    effects = effect * rng.normal(size=(2 * count, 2))
    for first in (0, count if second is None else second):
        who = first + rng.permutation(np.repeat(np.arange(count), 8))
        frame = pd.DataFrame(effects[who] + rng.normal(size=(len(who), 2)), columns=["u", "v"])
        frames.append(frame.assign(**{name: list(map(label, who))}))
    return frames


def opened(a, b, columns=None, ignore=(), **options):
    tables = {"a": a, "b": b}
    return TwoTables.open(Recipe(), 0, tables, columns, ignore, RowOptions(**options))


def units(pair):
    """Each sample's partition of its rows, whatever the labels."""
    return [pd.factorize(side.labels)[0].tolist() for side in pair.dependence.sampling]


@pytest.mark.parametrize(
    ("name", "label", "second"),
    [
        ("patient_id", "secret{}".format, None),
        ("patient", int, 0),
        ("Subject#", float, 10),
        ("mouse_id", int, 10),
        ("who", "secret{}".format, None),
        ("g", int, None),
        ("g", lambda k: 2**60 + 7919 * k, None),
    ],
)
def test_a_column_of_subjects_is_used_as_if_it_were_declared(name, label, second):
    a, b = visits(name, label, second=second)
    with warnings.catch_warnings(action="error"):
        found, declared = opened(a, b), opened(a, b, groups=name)
    assert units(found) == units(declared)
    assert found.dependence.pair.units()[1] == declared.dependence.pair.units()[1]
    assert found.encoding.columns == ("u", "v")
    notes = " ".join([*found.encoding.notes, *found.dependence.notes])
    assert f"column {name!r} seems to name subjects" in notes
    assert "secret" not in notes


@pytest.mark.parametrize("levels", [["g"], ["g", "visit"]])
def test_subjects_may_stand_in_the_index(levels):
    a, b = (t.assign(visit=t.groupby("g").cumcount()).set_index(levels) for t in visits("g"))
    assert units(opened(a, b)) == units(opened(a, b, groups="g"))


def test_an_id_that_is_ignored_still_counts_and_one_that_is_asked_for_is_a_feature():
    a, b = visits("patient_id")
    assert opened(a, b, ignore=["patient_id"]).dependence.units == "groups"
    assert opened(a, b, columns=["u"]).dependence.units == "groups"
    forced = opened(a, b, columns=["u", "patient_id"])
    assert (forced.dependence.units, forced.encoding.columns) == ("rows", ("u", "patient_id"))


def test_a_row_without_a_subject_stands_alone():
    a, b = visits("patient_id", float)
    a.loc[:2, "patient_id"] = np.nan
    assert [side.n_units for side in opened(a, b).dependence.sampling] == [23, 20]


@pytest.mark.filterwarnings("ignore::fdiv.DependenceWarning")
@pytest.mark.parametrize(
    "tables",
    [
        visits("device", "kind{}".format, count=6, second=0),
        visits("plan", "plan{}".format, count=4),
        visits("store_id", second=0),
        visits("city", "city{}".format, second=6),
        visits("product", "item{}".format, effect=0.0),
        visits("year", lambda k: 1980 + k),
        [t.assign(u=t["q"] + t["u"]) for t in visits("q", effect=0.0)],
    ],
    ids=["few", "few and new", "shared", "partly new", "all new", "named", "followed"],
)
def test_a_category_or_a_quantity_stays_a_feature(tables):
    pair = opened(*tables)
    assert (pair.dependence.units, len(pair.encoding.columns)) == ("rows", 3)


def test_a_subjects_own_quantity_makes_groups_and_stays_a_feature():
    pair = opened(*visits("income", lambda k: 20_000 + 37 * (k * k * k % 997)))
    assert (pair.dependence.units, pair.encoding.columns) == ("groups", ("u", "v", "income"))


def test_too_few_subjects_give_a_warning_and_no_error():
    with pytest.warns(fdiv.DependenceWarning, match="too few"):
        assert opened(*visits("patient_id", count=3)).dependence.units == "rows"


def test_dates_that_cannot_be_read_leave_the_order_of_the_rows():
    a, b = (series(k).assign(on=["01/02/2024", "02/03/2024"] * 200) for k in (0, 1))
    assert units(opened(a, b)) == units(opened(series(0), series(1)))


def test_two_arms_over_the_same_days_are_compared_within_days():
    rng = np.random.default_rng(0)
    effects, days = 3 * rng.normal(size=14), rng.integers(0, 14, (2, 700))
    a, b = (
        pd.DataFrame({"u": effects[own] + rng.normal(size=700), "on": own.astype("M8[D]")})
        for own in days
    )
    pair = opened(a, b)
    assert pair.dependence.pair.units()[1] == 14
    assert units(pair) == [pd.factorize(own)[0].tolist() for own in days]


@pytest.mark.parametrize("key", ["x", "count", "kind", ["kind", "x"], "wave"])
@pytest.mark.parametrize("ascending", [True, False])
def test_sorted_rows_are_independent(key, ascending):
    def table(seed):
        x, e, f = np.random.default_rng(seed).normal(size=(3, 400))
        kind = np.array(list("abc"))[np.digitize(x + e, [-1, 1])]
        columns = {"x": x, "square": x**2, "wave": np.sin(3 * x) + e / 9, "kind": kind}
        frame = pd.DataFrame(columns | {"count": np.round(3 * x + f)})
        return frame.sort_values(key, ascending=ascending, ignore_index=True)

    with warnings.catch_warnings(action="error"):
        assert opened(table(0), table(1)).dependence.units == "rows"


@pytest.mark.parametrize("start", [0, 200])
def test_a_small_class_side_by_side_is_no_series(start):
    a, b = np.random.default_rng(0).standard_normal((2, 600, 5))
    a[start : start + 30] += 3
    with pytest.warns(fdiv.DependenceWarning, match="merely sorted"):
        assert opened(a, b).dependence.units == "rows"


def test_a_series_with_its_clock_as_a_column_is_serial():
    a, b = (series(k).assign(t=np.arange(400) / 10) for k in (0, 1))
    with pytest.warns(fdiv.DependenceWarning, match="outlasts"):
        assert opened(a, b).dependence.units == "blocks of time"


@pytest.mark.slow
def test_a_drift_alone_warns_once_at_the_callers_line_and_qualifies_the_verdict():
    a, b = (series(k, rho=0).add(np.linspace(k, 3, 400), axis=0) for k in (0, 1))
    with pytest.warns(fdiv.DependenceWarning, match=r"--time \(time=\)") as caught:
        fit = fdiv.fit(a, b, "ulsif")
    assert [each.filename for each in caught] == [__file__]
    assert json.loads(fit.result.attrs["doubts"]) == ["time"]
    assert fit.summary().startswith("The samples seem to differ, but rows that look dependent")


def test_pairs_are_serial_only_if_both_sides_are():
    def paired(y):
        return open_paired(series(0), y["u"], None, RowOptions(), 0)

    assert paired(series(1)).sample_sizes.units == "blocks of time"
    assert not paired(series(1)).rows.resampled
    assert paired(series(1, rho=0)).sample_sizes.units == "rows"


def test_false_and_the_flag_opt_out(tmp_path, capsys):
    assert opened(*visits("patient_id"), groups=False).dependence.units == "rows"
    assert opened(series(0), series(1), time=False).dependence.units == "rows"
    paths = [str(tmp_path / f"{k}.csv") for k in (0, 1)]
    for k, path in enumerate(paths):
        series(k, 100).to_csv(path, index=False)
    for flags, is_cut in (([], True), (["--independent"], False)):
        main(["fit", *paths, "--method", "ulsif", *flags])
        assert ("blocks of time" in capsys.readouterr().out) is is_cut


def test_a_method_that_cannot_follow_groups_warns():
    method = fdiv.Estimator.from_config({"preset": "ulsif", "selector": "loo"})
    with pytest.warns(fdiv.DependenceWarning, match="cannot keep"):
        assert method.fit(*visits("patient_id")).result.attrs["sampling_unit"] == "groups"


@pytest.mark.slow
def test_dask_finds_the_same_subjects():
    frames = pytest.importorskip("dask.dataframe")
    tables = visits("patient_id")
    method = {"preset": "ulsif", "max_rows": 100}
    held, lazy = (
        fdiv.fit(*each, method) for each in (tables, [frames.from_pandas(t, 2) for t in tables])
    )
    assert lazy.result["n_groups"].values.tolist() == [20, 20]
    np.testing.assert_allclose(lazy.log_ratio(tables[0]), held.log_ratio(tables[0]), atol=1e-6)


@pytest.mark.parametrize("odd", [np.inf, 1j])
def test_an_ignored_column_may_hold_anything(odd):
    a, b = visits("patient_id")
    assert opened(a.assign(z=1), b.assign(z=odd), ignore=["z"]).dependence.units == "groups"


def test_an_id_stays_if_no_feature_would_be_left():
    days = pd.date_range("2024", periods=160)
    a, b = (t[["patient_id"]].assign(on=days) for t in visits("patient_id"))
    with pytest.warns(fdiv.DependenceWarning):
        assert opened(a, b).encoding.columns == ("patient_id",)


@pytest.mark.slow
def test_explain_has_the_tests_blocks_however_few():
    tasks = fdiv.explain, fdiv.two_sample_test
    result, test = (task(series(0), series(1), "ulsif") for task in tasks)
    assert result.sizes["finding"] == 0
    assert result["n_groups"].values.tolist() == test["n_groups"].values.tolist() == [5, 5]


@pytest.mark.slow
def test_the_monitor_follows_subjects():
    a, b = visits("patient_id", count=40)
    found, declared = (fdiv.monitor(a, b, every=40, groups=own) for own in (None, "patient_id"))
    assert found.equals(declared)


def by_level(seed, names, column="city", effect=1.0):
    rng = np.random.default_rng(seed)
    own = rng.integers(0, len(names), 300)
    x = effect * np.linspace(-1, 1, len(names))[own] + rng.standard_normal(300)
    return pd.DataFrame({column: np.array(names)[own], "x": x})


TOWNS = [f"town {letter}" for letter in "abcdefghijkl"]


@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
@pytest.mark.parametrize(
    ("a", "b"),
    [
        (by_level(0, [name.upper() for name in TOWNS]), by_level(1, TOWNS)),
        (by_level(0, [f"{name} new" for name in TOWNS]), by_level(1, TOWNS)),
        (by_level(0, TOWNS, "subject", 0), by_level(1, TOWNS, "subject", 0)),
        tuple(
            by_level(low, range(low, low + 15), "celsius").assign(
                x=lambda t, low=low: t["celsius"] < low + 7
            )
            for low in (0, 20)
        ),
    ],
    ids=["respelt", "renamed", "a bare name", "a quantity with a step"],
)
def test_what_only_resembles_subjects_stays_a_feature(a, b):
    assert opened(a, b).encoding.columns == tuple(a)


def test_a_few_stores_are_a_category_of_one_table():
    model = fdiv.outlier_model(by_level(0, TOWNS, "store_id"))
    assert model.score(pd.DataFrame({"store_id": ["corrupt"], "x": [0.0]})) > model.threshold()


@pytest.mark.slow
def test_a_series_does_not_report_its_subjects():
    table = visits("patient_id", "P{}".format)[0].sort_values("patient_id", ignore_index=True)
    assert "patient_id" not in str(fdiv.change_points(table)["feature"].values)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
def test_a_slow_column_does_not_hide_a_shift_in_another():
    a, b = np.random.default_rng(0).standard_normal((2, 300, 3))
    for rows in (a, b):
        rows[:, 2] = lfilter([1], [1, -0.95], rows[:, 2])
    result = fdiv.two_sample_test(a + np.array([1, 0, 0]), b, {"model": "columns"})
    assert result.attrs["sampling_unit"] == "blocks of time"
    assert result["differ"]
