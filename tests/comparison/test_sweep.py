import io
import json
import warnings

import attrs
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fdiv
from fdiv.comparison.draws import EncodedProblem, GivenPair, ReadOptions
from fdiv.contracts import SearchResult

SMALL = {"n_features": 2, "n_rows": 60, "repeats": 2, "n_jobs": 1}
FIXED = {"name": "kernel", "sigma": 1.0, "regularization": 0.1, "n_centers": 20}


@attrs.frozen(kw_only=True)
class Column(fdiv.SubspaceOptimizer):
    position: int = 0

    def dimensions(self, n_features):
        return [1]

    def search(self, problem, rng):
        return SearchResult(np.eye(problem.samples.n_features)[[self.position]])


@attrs.frozen(kw_only=True)
class Noisy(Column):
    def search(self, problem, rng):
        warnings.warn("nearly lost", fdiv.ConvergenceWarning, stacklevel=1)
        return super().search(problem, rng)


@pytest.mark.slow
def test_each_cell_is_the_fit_that_a_user_would_make():
    result = fdiv.compare(["ulsif", "d3-lfda"], ["overlapped", "separate:3"], seed=7, **SMALL)
    assert result["error"].dims == ("problem", "estimator", "repeat")
    assert result["repeat"].values.tolist() == [7, 8]
    assert result["n_features"].values.tolist() == [2, 3]
    problem = fdiv.problems.make("separate", 3, 60, seed=8)
    fit = fdiv.fit(problem.numerator, problem.denominator, "d3-lfda", seed=8)
    cell = result.sel(problem="separate", estimator="d3-lfda", repeat=8)
    assert cell["error"] == pytest.approx(problem.error(fit))
    assert cell["angle"] == pytest.approx(problem.angle(fit))
    assert cell["n_components"] == fit.n_components
    assert cell["time"] > 0
    assert result["angle"].sel(estimator="ulsif").isnull().all()
    assert fdiv.Estimator.from_config(json.loads(cell["config"].item())) == fit.estimator


def test_a_relative_fit_is_judged_on_the_plain_ratio():
    method = {"preset": "rulsif", "model": FIXED}
    cell = fdiv.compare(method, "overlapped", **SMALL).isel(problem=0, estimator=0, repeat=0)
    problem = fdiv.problems.make("overlapped", 2, 60)
    fit = fdiv.fit(problem.numerator, problem.denominator, method)
    numerator, denominator = (fit.ratio(rows).values for rows in problem.fresh())
    truth = problem.ratio(problem.fresh().denominator)
    assert cell["error"] == pytest.approx(
        np.mean((denominator / (2 - denominator) - truth) ** 2) / 2
    )
    brier = np.mean((1 - numerator / 2) ** 2) + np.mean((denominator / 2) ** 2)
    assert cell["loss"] == pytest.approx(brier - 0.5)


@pytest.mark.slow
def test_components_get_a_dimension_each_and_the_right_one_wins():
    result = fdiv.compare(
        problems="one-column",
        divergence=["pearson", {"name": "relative-pearson", "alpha": 0.1}],
        optimizer=[Column(), Column(position=1)],
        model=FIXED,
        **SMALL | {"n_rows": 300, "repeats": 5},
    ).sel(problem="one-column")
    assert result["status"].dims == ("divergence", "optimizer", "repeat")
    assert result["divergence"].values.tolist() == ["pearson", "relative-pearson(alpha=0.1)"]
    assert result["best"].sel(optimizer="Column").sum() == 1
    assert not result["comparable"].sel(optimizer="Column(position=1)").any()
    np.testing.assert_allclose(result["angle"].mean(["divergence", "repeat"]), [0, np.pi / 2])


@pytest.mark.slow
def test_methods_may_be_files_objects_or_labelled(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('preset = "ulsif"')
    methods = ["ulsif", path, fdiv.Estimator(max_rows=500), {"preset": "ulsif", "max_rows": 99}]
    result = fdiv.compare(methods, "bumps", model=FIXED, **SMALL)
    labels = ["ulsif", "mine.toml", "max_rows=500", "ulsif(max_rows=99)"]
    assert result["estimator"].values.tolist() == labels
    assert (result["error"] == result["error"].isel(estimator=0)).all()
    result = fdiv.compare({"ours": "ulsif"}, "bumps", model=FIXED, **SMALL | {"n_features": [1, 2]})
    assert result["estimator"].values.tolist() == ["ours"]
    assert result["problem"].values.tolist() == ["bumps:1", "bumps:2"]


def test_refusals_failures_and_warnings_are_recorded(capsys, recwarn):
    optimizers = {"fine": Column(), "none": "none", "broken": Column(position=9), "loud": Noisy()}
    base = {"model": FIXED, "n_components": 1}
    result = fdiv.compare(base, "overlapped", optimizer=optimizers, **SMALL)
    first = result.isel(problem=0, repeat=0)
    assert first["status"].values.tolist() == ["ok", "refused", "failed", "ok"]
    assert first["error"].isnull().values.tolist() == [False, True, True, False]
    assert first["warning"].values.tolist() == ["", "", "", "nearly lost"]
    table = result.attrs["table"]
    assert "none was refused: n_components needs an optimizer" in table
    assert "broken failed: " in table
    assert "IndexError" in first["reason"].sel(optimizer="broken").item()
    assert "loud warned: nearly lost" in table
    assert capsys.readouterr() == ("", "")
    assert not recwarn.list


def test_a_method_that_does_not_suit_one_problem_is_refused_only_there():
    method = {"optimizer": Column(), "n_components": 3, "model": FIXED}
    result = fdiv.compare(method, ["bumps:2", "separate:3"], **SMALL)
    assert result["status"].values[:, 0, 0].tolist() == ["refused", "ok"]
    assert result["best"].values[:, 0].tolist() == [False, True]


def test_result_survives_scipys_netcdf_writer():
    result = fdiv.compare({"δ": "ulsif"}, "bumps", model=FIXED, **SMALL)
    stored = bytes(result.to_netcdf(engine="scipy"))
    xr.testing.assert_identical(xr.load_dataset(io.BytesIO(stored), engine="scipy"), result)


def test_own_samples_are_scored_on_held_out_rows():
    rng = np.random.default_rng(0)
    a, b = (
        pd.DataFrame(
            {"x": rng.normal(shift, 1, 200), "kind": rng.choice(["p", "q"], 200), "z": 1.0}
        )
        for shift in (1.5, 0)
    )
    methods = {"kernel": {"model": FIXED}, "flat": {"optimizer": Column(), "n_components": 0}}
    result = fdiv.compare(methods, samples=(a, b), ignore=["z"], repeats=5, n_jobs=1)
    runs = result.sel(problem="samples")
    assert result.attrs["criterion"] == "loss"
    assert runs["error"].isnull().all()
    np.testing.assert_allclose(runs["loss"].sel(estimator="flat"), 0, atol=1e-12)
    assert (runs["loss"].sel(estimator="kernel") < -0.1).all()
    assert runs["comparable"].values.tolist() == [True, False]
    assert "kind" in result.attrs["notes"]


def test_five_repeats_hold_out_every_row_once():
    rows = np.arange(23.0) / 7, np.arange(100.0, 111.0) / 7
    case = EncodedProblem.of(GivenPair(*rows), ReadOptions())
    draws = [case.draw(seed) for seed in range(5)]
    for side in range(2):
        held = np.concatenate([draw.test[side] for draw in draws]).ravel()
        np.testing.assert_array_equal(np.sort(held), rows[side])
        for draw in draws:
            both = np.concatenate([rows[side][draw.train[side]], draw.test[side].ravel()])
            np.testing.assert_array_equal(np.sort(both), rows[side])


def test_progress_shows_when_asked(capsys):
    fdiv.compare("ulsif", "bumps", model=FIXED, progress=True, **SMALL)
    assert "Comparing" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["ulsf"]}, "did you mean 'ulsif'"),
        ({"optimizer": ["rotaton"]}, "did you mean 'rotation'"),
        ({"methods": {"preset": "ulsif", "sigma": 1}}, "unknown config key 'sigma'"),
        ({"methods": []}, "list of methods is empty"),
        ({"methods": ["ulsif", "ulsif"]}, "both called 'ulsif'"),
        ({"problems": "overlaped"}, "did you mean 'overlapped'"),
        ({"problems": "bumps:x"}, "n_features of 'bumps' must be a whole number"),
        ({"problems": ["bumps:2", "bumps:3", "bumps:2"]}, "'bumps:2' is given twice"),
        ({"problems": "dependent", "n_features": 1}, "at least 2 feature"),
        ({"problems": []}, "no problem to run"),
        ({"problems": [np.zeros((9, 2))]}, "samples="),
        ({"n_rows": (10, 10, 10)}, "one for each sample"),
        ({"n_rows": 2}, "n_rows must be"),
        ({"repeats": 0}, "repeats must be"),
        ({"repeats": 900_000}, "split it up"),
        ({"seed": -1}, "seed must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"loss": "brier"}, "unknown divergence"),
        ({"ignore": ["x"]}, "columns of samples"),
        ({"samples": np.zeros((20, 2))}, "a pair of tables"),
        ({"samples": (np.zeros(20), np.zeros(20)), "n_rows": 5}, "not both"),
        ({"samples": (np.arange(8.0), np.arange(20.0))}, "numerator has 8 rows"),
    ],
)
def test_mistakes_are_raised_before_any_work(options, message):
    with pytest.raises(fdiv.FdivError, match=message):
        fdiv.compare(**{"methods": "ulsif"} | options)
