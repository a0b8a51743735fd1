import json

import attrs
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.signal import lfilter
from sklearn.neighbors import KNeighborsRegressor

import fdiv
from fdiv.cli.main import main
from fdiv.contracts import Selection
from fdiv.sklearn import (
    ImportanceWeighted,
    ImportanceWeightedCV,
    InformationProjection,
    InformationSelector,
    LeastSquaresClassifier,
    OutlierDetector,
)

pytestmark = pytest.mark.filterwarnings("error::fdiv.DependenceWarning")
QUICK_TEST = {"preset": "ulsif", "test_models": ["moments", "columns", "local"]}
FEATURES = ["p", "q", "r"]
PAIR_TASKS = [fdiv.fit, fdiv.two_sample_test, fdiv.importance_weights, fdiv.outlier_scores]


def visits(seed, count=20, size=10):
    """Subjects of their own, each of whose rows are much alike."""
    rng, ids = np.random.default_rng(seed), np.repeat(np.arange(count), size)
    rows = rng.normal(size=(count, 3))[ids] + 0.3 * rng.normal(size=(len(ids), 3))
    return pd.DataFrame(rows, columns=FEATURES).assign(who=[f"s{seed}-{k}" for k in ids])


def readings(seed, n=500):
    rows = lfilter([0.44], [1, -0.9], np.random.default_rng(seed).normal(size=(n, 3)), axis=0)
    return pd.DataFrame(rows, columns=FEATURES).assign(at=pd.date_range("2020-01-01", periods=n))


DEPENDENT = pytest.mark.parametrize(
    ("draw", "options"), [(visits, {"groups": "who"}), (readings, {"time": "at"})]
)
A, B = visits(0), visits(1)


def result_of(found):
    return getattr(found, "result", found)


@DEPENDENT
def test_equal_distributions_seldom_differ_and_a_shift_does(draw, options):
    def differs(seed, shift=0.0):
        a = draw(2 * seed).assign(p=lambda rows: rows["p"] + shift)
        return bool(fdiv.two_sample_test(a, draw(2 * seed + 1), QUICK_TEST, **options)["differ"])

    assert sum(map(differs, range(20))) <= 3
    assert differs(0, 2.0)


@pytest.mark.slow
@DEPENDENT
def test_independent_columns_seldom_seem_related_and_related_ones_do(draw, options):
    def p_value(seed, slope=0.0, method="lsmi"):
        x = draw(seed)
        y = x.pop("r") + slope * x["p"]
        return fdiv.mutual_information(x, y, method=method, permutations=199, **options)["p_value"]

    quick = {"preset": "rulsif", "model": {"n_centers": 10, "sigma": 1.0}}
    found = [p_value(seed, method=quick) for seed in range(15)]
    assert sum(own <= 0.05 for own in found) <= 3
    assert p_value(0, 2.0, quick) <= 0.05
    assert p_value(0, 2.0) <= 0.05 < p_value(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw", "options"),
    [
        (visits, {"groups": "who"}),
        (readings, {"time": "at"}),
        (lambda seed: readings(seed)[FEATURES].sample(400, replace=True, random_state=0), {}),
        (
            lambda seed: visits(seed).assign(w=np.arange(200)),
            {"groups": "who", "sample_weight": "w"},
        ),
    ],
)
def test_a_fits_p_value_is_the_tests(draw, options):
    fit, test = (task(draw(0), draw(1), **options) for task in (fdiv.fit, fdiv.two_sample_test))
    assert fit.result["p_value"] == test["p_value"]


@pytest.mark.slow
def test_what_x_and_y_both_owe_to_the_visits_number_is_dependence():
    x = visits(0, 40).assign(p=np.tile(np.arange(10.0), 40))
    y = x.pop("r") + 0.3 * x["p"]
    assert fdiv.mutual_information(x, y, groups="who")["p_value"] <= 0.05


def test_subjects_in_both_samples_are_compared_with_themselves():
    after = A.assign(**{k: A[k] + np.random.default_rng(5).normal(0, 0.1, 200) for k in FEATURES})
    after["p"] += 0.3
    assert fdiv.two_sample_test(A, after, "ulsif", groups="who")["differ"]
    strangers = after.assign(who=after["who"] + "x")
    assert not fdiv.two_sample_test(A, strangers, "ulsif", groups="who")["differ"]


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["auto", "ulsif", "d3-lhss"])
def test_a_fit_does_not_learn_the_subjects_by_heart(preset):
    result = fdiv.fit(A, B, preset, groups="who").result
    assert result["divergence"] < 2 * result["divergence_se"] + 1e-9
    assert not result["differ"]


@pytest.mark.slow
def test_the_outlier_threshold_holds_for_new_subjects():
    results = (
        fdiv.outlier_scores(visits(seed), visits(seed + 50), "ulsif", groups="who")
        for seed in range(10)
    )
    assert np.mean([(r["score"] > r["threshold"]).mean() for r in results]) < 0.04


@pytest.mark.slow
def test_a_conditional_density_does_not_learn_the_subjects_by_heart():
    model = fdiv.conditional_density(A[["p", "q", "who"]], A["r"], groups="who")
    assert model.log_density(B[["p", "q"]], B["r"]).mean() > -2.5


@pytest.mark.parametrize("task", PAIR_TASKS)
def test_a_name_and_arrays_give_one_result_that_says_what_it_rests_on(task):
    named = result_of(task(A, B, "ulsif", groups="who"))
    given = result_of(task(A[FEATURES], B[FEATURES], "ulsif", groups=(A["who"], list(B["who"]))))
    xr.testing.assert_equal(named, given)
    assert named["feature"].values.tolist() == FEATURES
    assert named["n_groups"].values.tolist() == [20, 20]
    assert (named["effective_rows"] < 30).all()


def test_time_is_read_from_its_column_and_not_from_the_order_of_the_rows():
    a, b = readings(0), readings(1)
    mixed = a.sample(frac=1, random_state=0).astype({"at": str})
    results = [fdiv.two_sample_test(x, b, "ulsif", time="at") for x in (a, mixed)]
    xr.testing.assert_allclose(*(result[["n_groups", "effective_rows"]] for result in results))
    assert results[0].attrs["sampling_unit"] == "blocks of time"


def test_a_saved_fit_keeps_its_verdict_and_its_grounds(tmp_path):
    fit = fdiv.fit(A, B, "ulsif", groups="who")
    fit.save(tmp_path / "fit.nc")
    again = fdiv.load(tmp_path / "fit.nc")
    xr.testing.assert_identical(again.result, fit.result)
    assert "20 and 20 groups" in again.summary()


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["rulsif", "auto"])
@pytest.mark.parametrize("options", [{"groups": "who"}, {"time": "at", "sample_weight": "w"}])
def test_dask_gives_what_memory_gives(preset, options):
    rng, kept = np.random.default_rng(0), [*FEATURES, *options.values()]
    a, b = (
        visits(seed, 150).assign(at=np.arange(1500), w=rng.lognormal(size=1500))[kept]
        for seed in (0, 1)
    )
    a["p"] += 1.5
    method = {"preset": preset, "max_rows": 300}
    expected = fdiv.fit(a, b, method, **options)
    fit = fdiv.fit(dd.from_pandas(a, 4), dd.from_pandas(b, 3), method, **options)
    np.testing.assert_allclose(fit.ratio(b), expected.ratio(b), rtol=1e-6)
    xr.testing.assert_allclose(fit.result, expected.result)


def changed(values, at, value):
    return [value if k == at else each for k, each in enumerate(values)]


@pytest.mark.parametrize("task", PAIR_TASKS)
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"sample_weight": (changed(np.ones(200), 7, -1), None)}, "negative weight in row 7"),
        ({"sample_weight": (None, changed(np.ones(200), 3, np.nan))}, "missing weight in row 3"),
        ({"sample_weight": (changed(np.ones(200), 3, np.inf), None)}, "infinity in row 3"),
        ({"sample_weight": (np.zeros(200), None)}, "all zero"),
        ({"sample_weight": "who"}, "'who'"),
        ({"sample_weight": (np.ones(199), None)}, "wrong length.*199 values for 200 rows"),
        ({"groups": (np.arange(200) % 4, None)}, "too few groups: 4 groups"),
        ({"groups": (changed(A["who"], 9, None), None)}, "missing group in row 9"),
        ({"groups": "patient"}, "no column 'patient' for groups"),
        ({"groups": np.arange(200)}, "or a pair with an array or None"),
        ({"groups": "who", "columns": ["p", "who"]}, "cannot be a feature too"),
        ({"time": "who"}, "must hold dates or numbers"),
        ({"time": (changed(np.arange(200.0), 2, np.nan), None)}, "missing time in row 2"),
    ],
)
def test_a_bad_declaration_is_refused_with_its_cause(task, options, words):
    with pytest.raises(fdiv.FdivError, match=words):
        task(A, B, "ulsif", **options)


@attrs.frozen(kw_only=True)
class FirstRows(fdiv.ModelSelector):
    """Knows nothing of groups or weights."""

    def select(self, tuning, rng):
        halves = [np.array_split(np.arange(n), 2) for n in tuning.sizes]
        scores = tuning.holdout(*(fdiv.contracts.Rows(*rows) for rows in zip(*halves, strict=True)))
        loss = tuning.divergence.row_losses(scores).mean()
        return Selection(loss=loss, best=int(loss.argmin()), scores=scores.at(int(loss.argmin())))


@pytest.mark.parametrize("task", PAIR_TASKS)
def test_a_part_that_cannot_follow_is_refused_by_name_and_only_then(task):
    a, b = np.random.default_rng(0).normal(size=(2, 60, 2))
    method = {"preset": "ulsif", "selector": FirstRows()}
    task(a, b, method)
    with pytest.raises(fdiv.ConfigError, match=r"FirstRows.* cannot follow groups or time"):
        task(a, b, method, groups=(np.arange(60) // 3, None))
    with pytest.raises(fdiv.ConfigError, match=r"FirstRows.* cannot follow sample_weight"):
        task(a, b, method, sample_weight=(np.arange(60), None))


@pytest.fixture
def files(tmp_path):
    for name, frame in (("a", A.assign(w=np.arange(200) % 3)), ("b", B)):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    return [str(tmp_path / name) for name in ("a.csv", "b.csv")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "task"), list(zip(["fit", "test", "weights", "outliers"], PAIR_TASKS, strict=True))
)
def test_the_commands_take_the_options_and_report_them(command, task, files, tmp_path, capsys):
    flags = ["--method", "ulsif", "--groups", "who", "--sample-weight", "w"]
    assert main([command, *files, *flags, "--json", "--report", str(tmp_path / "r.html")]) == 0
    expected = result_of(task(*files, "ulsif", groups="who", sample_weight="w"))
    printed = json.loads(capsys.readouterr().out)
    np.testing.assert_allclose(list(printed["effective_rows"].values()), expected["effective_rows"])
    assert "This rests on 20 and 20 groups" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_compare_holds_out_whole_groups():
    def loss(**options):
        found = fdiv.compare(["ulsif"], samples=(A, B), repeats=5, ignore=["who"], **options)
        return float(found["loss"].mean())

    assert loss(groups=False, time=False) < -0.05
    assert loss() > -0.01
    assert loss(groups="who") > -0.01
    with pytest.raises(fdiv.ConfigError, match="describe the rows of samples"):
        fdiv.compare(["ulsif"], groups="who")


def test_weighted_cross_validation_holds_out_whole_groups():
    model = ImportanceWeightedCV(
        KNeighborsRegressor(), B[["p", "q"]].sample(frac=1, random_state=0), method="ulsif"
    ).set_params(taus=[0.0], param_grid={"n_neighbors": [1, 100]})
    model.fit(A[["p", "q"]], A["r"], groups=A["who"])
    assert model.best_params_ == {"n_neighbors": 100}


@pytest.mark.parametrize(
    "adapter",
    [
        ImportanceWeighted(KNeighborsRegressor(), B[FEATURES], method="ulsif"),
        InformationProjection(),
        InformationSelector(),
        LeastSquaresClassifier(),
        OutlierDetector(),
    ],
    ids=lambda adapter: type(adapter).__name__,
)
@pytest.mark.parametrize("option", ["groups", "time", "sample_weight"])
def test_each_adapter_reads_each_option(adapter, option):
    with pytest.raises(fdiv.InputError, match=f"{option} has the wrong length"):
        adapter.fit(A[FEATURES], A["r"] > 0, **{option: np.arange(199)})
