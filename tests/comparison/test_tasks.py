"""Sweeps of the tasks, and problems that are made from one table."""

import json

import attrs
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import integrate, stats

import fdiv
from fdiv.cli.main import main
from fdiv.comparison.draws import ReadOptions
from fdiv.comparison.merging import merge
from fdiv.comparison.planted import RealTable
from fdiv.comparison.tasks import cover
from fdiv.tables.declarations import RowOptions

QUICK = {"repeats": 2, "n_jobs": 1}
MEASURES = {
    "ratio": "error",
    "test": "power",
    "outliers": "auc",
    "information": "error",
    "weights": "error",
    "changes": "cover",
}


class Flat(fdiv.contracts.RatioFit):
    def score(self, rows):
        return np.ones(len(rows))


@attrs.frozen(kw_only=True)
class Blind(fdiv.RatioModel):
    def fit(self, divergence, samples, params, seed):
        return Flat()


METHODS = {"blind": {"model": Blind()}, "seeing": {"model": "adaptive"}}


def table(n=400):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "size": rng.lognormal(size=n),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(40, 9, n)),
            "kind": rng.choice(["ash", "elm", "oak"], n),
            "who": rng.integers(n // 4, size=n),
            "w": rng.uniform(1, 3, n),
        }
    )


@attrs.frozen(eq=False)
class Shift:
    numerator: object
    denominator: object
    by: float

    def log_ratio(self, x):
        return self.by * x[:, 0] - self.by**2 / 2


def shift(*, n_features, n_rows, seed, by=1.5):
    first, second = np.random.default_rng(seed).standard_normal((2, n_rows, 1))
    return Shift(first + by, second, by)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "measure"), MEASURES.items())
def test_a_model_that_sees_the_difference_beats_a_blind_one(task, measure):
    result = fdiv.compare(METHODS, shift, task=task, n_rows=200, **QUICK)
    assert (result["status"] == "ok").all()
    assert result["best"].values.tolist() == [[False, True]]
    assert result.attrs["criterion"] == measure
    assert (result["cpu_seconds"] > 0).all()
    assert result.attrs["table"].splitlines()[2].startswith("*  seeing")


@pytest.mark.slow
@pytest.mark.parametrize("task", MEASURES)
def test_every_task_runs_on_a_mixed_table(task):
    rows = {"groups": "who", "sample_weight": "w"}
    options = {"ignore": ["who", "w"]} if task == "changes" else rows
    result = fdiv.compare({"model": "linear"}, table(), task=task, repeats=1, n_jobs=1, **options)
    assert np.isfinite(result[MEASURES[task]]).all()
    assert result["n_features"].item() == 6


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_planted_ratio_turns_one_sample_into_the_other(weight):
    frame = table(20_000).drop(columns="who")
    frame["w"] += 3 * (frame["size"] > 1)
    options = ReadOptions(options=RowOptions(False, False, weight))
    real, means = RealTable.open(frame, "t", options), []
    for seed in range(5):
        problem = real.plant(lambda _: 1.0, [8000, 8000], seed=seed)
        first, second = problem.numerator, problem.denominator
        assert pd.concat([first, second]).index.is_unique
        assert not first.index.isin(problem.fresh().numerator.index).any()
        above, below = problem.log_ratio(first), problem.log_ratio(second)
        both = np.average(np.exp(below) * [below**0, below], 1, second.get(weight))
        means.append([*both, np.average(above, weights=first.get(weight))])
    total, reweighted, expected = np.mean(means, axis=0)
    assert total == pytest.approx(1, abs=0.02)
    assert reweighted == pytest.approx(expected, abs=0.03)
    assert expected > 0.15


@pytest.mark.slow
def test_the_true_information_is_the_integral():
    def integrand(x):
        p, q = stats.norm.pdf(x, 1.5), stats.norm.pdf(x)
        return (p * np.log(2 * p / (p + q)) + q * np.log(2 * q / (p + q))) / 2

    result = fdiv.compare(METHODS["seeing"], shift, task="information", n_rows=2000, **QUICK)
    truth = integrate.quad(integrand, -9, 9)[0]
    assert result["true_information"].mean() == pytest.approx(truth, abs=0.02)


def test_cover_is_the_mean_jaccard_index():
    assert cover([4], [4], 10) == 1
    assert cover([4], [], 10) == pytest.approx(0.4 * 0.4 + 0.6 * 0.6)
    assert cover([4], [5], 10) == pytest.approx(0.4 * 4 / 5 + 0.6 * 5 / 6)


def test_a_test_that_always_rejects_is_not_the_best(monkeypatch):
    def test(a, b, method="auto", **_):
        differ = abs(a.values.mean() - b.values.mean()) > 1.4
        return xr.Dataset({"p_value": 0.0 if differ or method.model == Blind() else 1.0})

    monkeypatch.setattr(fdiv, "two_sample_test", test)
    result = fdiv.compare(METHODS, shift, task="test", repeats=6, n_jobs=1)
    assert result["false_alarms"].mean("repeat").values.tolist() == [[1, 0]]
    assert result["comparable"].values.tolist() == [[False, True]]
    assert result.attrs["table"].splitlines()[1].split()[:3] == [
        "estimator",
        "power",
        "false_alarms",
    ]


@pytest.mark.slow
def test_checkpoints_merges_files_and_plots_keep_tasks_apart(tmp_path):
    def sweep(task):
        options = {"n_rows": 60, "checkpoint": tmp_path / "kept", **QUICK}
        return fdiv.compare(["ulsif"], "separate:2", task=task, **options)

    results = {task: sweep(task) for task in ("ratio", "weights", "test")}
    assert not results["ratio"]["error"].equals(results["weights"]["error"])
    xr.testing.assert_identical(sweep("test"), results["test"])
    results["ratio"] = results["ratio"].drop_vars(["task", "cpu_seconds"])  # as a release wrote it
    merged = merge(results)
    assert merged["problem"].values.tolist() == [f"{task}: separate" for task in results]
    np.testing.assert_array_equal(merged["error"][1], results["weights"]["error"][0])
    assert "over all" not in merged.attrs["table"]
    fdiv.write_comparison(merged, tmp_path / "t.tex")
    assert "test: separate & false\\_alarms" in (tmp_path / "t.tex").read_text()
    pytest.importorskip("matplotlib")
    labels = [ax.get_xlabel() for ax in fdiv.plot.comparison(merged).figure.axes]
    assert [label.split()[0] for label in labels] == ["ratio", "error", "power,"]


@pytest.mark.slow
def test_the_command_plants_a_difference_in_one_file(tmp_path, capsys):
    table().to_csv(path := tmp_path / "trees.csv", index=False)
    words = f"--task outliers --methods ulsif --repeats 1 --jobs 1 --out {tmp_path}/a.nc"
    assert main(["compare", str(path), *words.split()]) == 0
    assert "the highest mean auc" in capsys.readouterr().out
    assert main(["compare", "--merge", str(tmp_path), "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)["rows"]
    assert (row["problem"], row["task"]) == ("trees.csv", "outliers")
    assert row["auc"] > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "tset"}, "unknown task 'tset'"),
        ({"task": "test", "loss": "kl"}, "measure of its own"),
        ({"task": "outliers", "metrics": {"auc": len}}, "of its own"),
        ({"task": "weights", "samples": (table(), table())}, "true ratio"),
        ({"task": "changes", "samples": table(), "groups": "who"}, "takes no groups"),
        ({"problems": table(), "n_rows": 161}, "160 at most"),
        ({"problems": table(), "n_features": 2}, "for generated data"),
        ({"problems": table(), "groups": np.arange(400)}, "must name its columns"),
        ({"problems": (table(), table())}, "samples="),
    ],
)
def test_mistakes_are_raised_before_any_work(options, message):
    with pytest.raises(fdiv.ConfigError, match=message):
        fdiv.compare("ulsif", **options)
