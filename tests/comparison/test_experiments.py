"""A researcher's own problems, sizes and metrics, and what is written of them."""

import types

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fdiv
from fdiv.cli.main import main
from fdiv.comparison.merging import merge
from fdiv.comparison.plugins import plugin_sweep

QUICK = {"repeats": 2, "n_jobs": 1}
LINEAR = {"model": "linear"}


def shift(*, n_features, n_rows, seed):
    """The first column moves by 0.5, so KL is 0.125 and Pearson is (e^¼ - 1)/2."""
    a, b = np.random.default_rng(seed).standard_normal((2, n_rows, n_features))
    a[:, 0] += 0.5
    return types.SimpleNamespace(
        numerator=a,
        denominator=b,
        basis=np.eye(n_features)[0],
        log_ratio=lambda x: 0.5 * x[:, 0] - 0.125,
    )


def shops(*, n_features, n_rows, seed):
    rng = np.random.default_rng(seed)
    return [
        pd.DataFrame({"town": rng.choice(["a", "b"], n_rows, p=p), "x": rng.normal(size=n_rows)})
        for p in ([0.8, 0.2], [0.2, 0.8])
    ]


def first_ratio(fit, problem):
    return fit.ratio(problem.numerator[:1]).item()


@pytest.fixture(scope="module")
def result():
    methods = {"=straight_100%": LINEAR, "uLSIF": "ulsif"}
    problems = {"shift": shift, "R&D": shops, "named": "overlapped"}
    metrics = {"first ratio": first_ratio}
    return fdiv.compare(methods, problems, n_features=2, sizes=[50, 400], metrics=metrics, **QUICK)


@pytest.mark.slow
def test_each_figure_is_that_of_a_fit_made_by_hand(result):
    assert result["error"].dims == ("problem", "size", "estimator", "repeat")
    run = result.sel(problem="shift", size=400, estimator="uLSIF", repeat=1)
    problem = shift(n_features=2, n_rows=400, seed=1)
    fit = fdiv.fit(problem.numerator, problem.denominator, "ulsif", seed=1)
    residual = fit.ratio(problem.denominator) - np.exp(problem.log_ratio(problem.denominator))
    assert run["error"] == pytest.approx(float(np.mean(residual**2)) / 2)
    assert run["divergence"] == pytest.approx(fit.result["divergence"].item())
    assert run["first ratio"] == pytest.approx(first_ratio(fit, problem))


def test_the_truth_stands_beside_each_divergence():
    found = fdiv.compare(LINEAR, shift, divergence=["pearson", "kl"], n_rows=20_000, **QUICK)
    truth = [np.expm1(0.25) / 2, 0.125]
    for name in ("true_divergence", "estimated_divergence"):
        np.testing.assert_allclose(found[name].mean("repeat")[0], truth, rtol=0.12)
    assert found["same_as"].values.tolist() == ["", "pearson"]
    assert (
        "one estimator here, with the same ratio in every run: pearson; kl" in found.attrs["table"]
    )


def test_a_pair_without_a_truth_is_ranked_by_its_gain(result):
    assert result["criterion"].values.tolist() == ["error", "gain", "error"]
    pair = result.sel(problem="R&D", size=400)
    assert pair["error"].isnull().all()
    assert pair["best"].argmax("estimator") == pair["gain"].mean("repeat").argmax("estimator")
    jensen_shannon = np.log(2) + 0.8 * np.log(0.8) + 0.2 * np.log(0.2)
    assert pair["gain"].mean("repeat").max() == pytest.approx(jensen_shannon, abs=0.07)
    assert not result["same_as"].str.len().any()


def test_a_problem_object_gives_its_own_error():
    problem = fdiv.problems.make("overlapped", 2, 100, seed=7)
    found = fdiv.compare(["ulsif"], problem, **QUICK)
    fit = fdiv.fit(problem.numerator, problem.denominator, "ulsif")
    assert found["error"][0, 0, 0] == pytest.approx(problem.error(fit))
    assert found["true_divergence"][0, 0, 0] == problem.divergence()
    assert "every repeat of 'overlapped' has the same rows" in found.attrs["table"]


def test_sizes_thin_the_rows_of_given_samples():
    rows = {"rows": lambda fit, _: fit.result["n_rows"].sum()}
    tables = shops(n_features=2, n_rows=100, seed=0)
    found = fdiv.compare(LINEAR, samples=tables, sizes=[20, 80], metrics=rows, **QUICK)
    assert found["rows"].mean("repeat").values.ravel().tolist() == [40, 160]
    with pytest.raises(fdiv.ConfigError, match="size 81 is past the 80 rows"):
        fdiv.compare(LINEAR, samples=tables, sizes=[81])


def test_outer_selectors_are_an_axis():
    found = fdiv.compare(
        "d3-lfda", "separate:2", outer_selector=["kfold", "blend"], n_rows=60, **QUICK
    )
    assert found["error"].dims == ("problem", "outer_selector", "repeat")
    assert (found["error"][0, 0] != found["error"][0, 1]).all()


def test_a_metric_that_raises_costs_only_its_own_figure():
    found = fdiv.compare(LINEAR, shift, metrics={"broken": lambda *_: 1 / 0}, n_rows=50, **QUICK)
    assert found["broken"].isnull().all()
    assert found["error"].notnull().all()
    assert "the metric 'broken' gave no number (ZeroDivisionError" in found.attrs["table"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metrics": {"error": first_ratio}}, "'error' of its own"),
        ({"metrics": {"a/b": first_ratio}}, "netCDF"),
        ({"metrics": [first_ratio]}, "a mapping from names"),
        ({"sizes": [50], "n_rows": 50}, "give one of them"),
        ({"sizes": [50, 50]}, "different numbers"),
        ({"sizes": []}, "one or more"),
        ({"problems": {"mine": lambda **_: 3}}, "'mine' gave a int"),
        ({"problems": [shift, shift]}, "given twice"),
        ({"problems": fdiv.problems.make("bumps"), "n_features": 3}, "for generated data"),
    ],
)
def test_a_mistake_is_raised_before_any_fit(arguments, message):
    with pytest.raises(fdiv.ConfigError, match=message):
        fdiv.compare(LINEAR, **arguments)


@pytest.mark.slow
def test_closures_run_in_processes_and_a_checkpoint_tells_them_apart(tmp_path):
    def run(factor, **options):
        def own(**size):
            problem = shift(**size)
            problem.log_ratio = lambda x: factor * x[:, 0]
            return problem

        metrics = {"factor": lambda *_: factor}
        options |= {"checkpoint": tmp_path / "kept", "n_rows": 50, "metrics": metrics}
        return fdiv.compare(LINEAR, own, **QUICK | options)

    first = run(0.5, n_jobs=2)
    xr.testing.assert_equal(
        run(0.5).drop_vars(["time", "cpu_seconds"]), first.drop_vars(["time", "cpu_seconds"])
    )
    second = run(0.1)
    assert (second["factor"] == 0.1).all()
    assert (second["error"] != first["error"]).all()


def test_files(result, tmp_path):
    for name in ("runs.csv", "runs.nc", "table.tex"):
        fdiv.write_comparison(result, tmp_path / name)
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "runs.nc"), result)
    runs = pd.read_csv(tmp_path / "runs.csv")
    np.testing.assert_allclose(runs["gain"], result["gain"].values.ravel())
    assert set(runs["estimator"]) == {"'=straight_100%", "uLSIF"}
    lines = (tmp_path / "table.tex").read_text().splitlines()
    assert lines[3] == r"problem & size & measure & =straight\_100\% & uLSIF \\"
    assert lines[7].startswith(r"R\&D & 50 & gain & $")
    assert f"{result['error'][0, 1, 1].mean().item():#.3g}" in lines[6]
    assert "".join(lines).count("mathbf") == result["comparable"].sum()

    fdiv.write_comparison(result.sel(problem="shift", size=50), tmp_path / "t.tex", measure="time")
    assert "shift & 50 & time" in (tmp_path / "t.tex").read_text()
    with pytest.raises(fdiv.ConfigError, match="unknown measure 'eror'"):
        fdiv.write_comparison(result, tmp_path / "t.tex", measure="eror")


def test_sizes_and_metrics_survive_a_merge_with_a_first_release_result(result):
    old = fdiv.compare({"uLSIF": "ulsif"}, "bumps:2", n_rows=50, **QUICK)
    old = old.drop_vars(["gain", "divergence", "true_divergence", "same_as", "criterion", "folded"])
    merged = merge({"new": result, "old": old})
    assert merged["problem"].values[[1, -1]].tolist() == ["shift:2 400+400", "bumps:2 50+50"]
    np.testing.assert_array_equal(merged["first ratio"][1], result["first ratio"][0, 1])
    assert merged["gain"][-1].isnull().all()


def test_any_variable_is_drawn_against_size(result):
    ax = fdiv.plot.comparison(result, measure="first ratio")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("rows a sample", "first ratio")
    np.testing.assert_allclose(
        ax.lines[0].get_xydata().T, [[50, 400], result["first ratio"][0, :, 0].mean("repeat")]
    )
    ax = fdiv.plot.comparison(result.sel(problem="shift"), against="n_features")
    assert ax.get_title() == "shift, rows a sample 50"


class Mine:
    @fdiv.hookimpl
    def fdiv_problems(self):
        return {"shift": shift}

    @fdiv.hookimpl
    def fdiv_subspace_optimizers(self):
        return {"own-lfda": type("Own", (type(fdiv.component("optimizer", "lfda")),), {})}


@pytest.mark.slow
def test_a_plugin_is_ranked_alone_and_inside_auto_on_its_own_problem(capsys):
    fdiv.register_plugin(Mine(), "mine")
    try:
        assert {"mine:shift", "many-sided"} <= set(plugin_sweep()[1])
        assert fdiv.problems.make("shift", 3, 20).numerator.shape == (20, 3)
        options = "--problems mine:shift:2,shift:3 --rows 40 --repeats 1 --jobs 1 --strict"
        assert not main(["compare", "--plugins", *options.split()])
    finally:
        fdiv.unregister_plugin("mine")
    overall = capsys.readouterr().out.split("over all the problems")[1]
    assert "own-lfda alone" in overall
    assert "auto with own-lfda" in overall
