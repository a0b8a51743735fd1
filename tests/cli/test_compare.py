import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from fdiv.cli.main import main
from fdiv.comparison.trial import Trial

SMALL = "--problems overlapped --features 2 --rows 40 --repeats 3 --jobs 1"


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, sigma in (("good", 1.0), ("bad", 0.01)):
        model = f'name = "kernel", n_centers = 20, sigma = {sigma}, regularization = 0.1'
        Path(f"{name}.toml").write_text(f"model = {{ {model} }}")

    def run(line):
        return main(["compare", *line.split()]), *capsys.readouterr()

    return run


def test_table_marks_the_best_and_its_equals(compare):
    Path("twin.toml").write_text(Path("good.toml").read_text())
    code, out, err = compare(f"--methods bad.toml,good.toml,twin.toml {SMALL} --rows 300")
    assert (code, err) == (0, "")
    lines = out.splitlines()
    assert lines[0] == "overlapped: 2 feature(s), 300 and 300 rows"
    assert [line[:11] for line in lines[2:5]] == ["*  good.tom", "o  twin.tom", "   bad.toml"]
    assert "t-test at 1%" in lines[6]
    assert lines[7].endswith("the same ratio in every run: good.toml; twin.toml")


def test_json_summarises_the_saved_runs(compare):
    code, out, _ = compare(f"--methods good.toml --divergence pearson,kl {SMALL} --json --out r.nc")
    rows, saved = json.loads(out)["rows"], xr.load_dataset("r.nc")
    assert code == 0
    assert [row["divergence"] for row in rows] == ["pearson", "kl"]
    np.testing.assert_allclose([row["error"] for row in rows], saved["error"].mean("repeat")[0, 0])
    assert rows[0]["runs"] == {"ok": 3}
    assert rows[0]["angle"] is None


def test_out_makes_an_interrupted_command_resume(compare, monkeypatch):
    run, seeds = Trial.run, []

    def interrupted_once(trial, case):
        seeds.append(trial.seed)
        if len(seeds) == 3:
            raise KeyboardInterrupt
        return run(trial, case)

    monkeypatch.setattr(Trial, "run", interrupted_once)
    line = f"--methods good.toml {SMALL} --out r.nc"
    assert [compare(line)[0], compare(line)[0]] == [130, 0]
    assert seeds == [0, 1, 2, 2]
    assert [path.name for path in Path().glob("r.*")] == ["r.nc"]


def test_one_table_split_in_two(compare):
    rng = np.random.default_rng(0)
    x = rng.normal(np.repeat([0, 2], 50))
    pd.DataFrame({"x": x, "arm": np.repeat(["a", "b"], 50)}).to_csv("t.csv", index=False)
    code, out, _ = compare("t.csv --split arm=a --methods good.toml,bad.toml --repeats 5 --jobs 1")
    assert code == 0
    assert "samples: 1 feature(s), 50 and 50 rows" in out
    assert "*  good.toml" in out
    assert "lowest mean loss" in out


def test_exit_status_follows_failures(compare, monkeypatch):
    measure = Trial._measure
    monkeypatch.setattr(Trial, "_measure", lambda t, draw: measure(t, draw) if t.seed else 1 / 0)
    line = f"--methods good.toml {SMALL}"
    code, out, _ = compare(line)
    assert code == 0
    assert "1 failed, 2 ok" in out
    assert "good.toml failed: ZeroDivisionError" in out
    assert compare(f"{line} --strict")[0] == 1
    assert compare(f"{line} --repeats 1")[0] == 1


def test_merged_pieces_equal_the_whole(compare):
    Path("parts").mkdir()
    compare(f"--methods good.toml,bad.toml {SMALL} --out whole.nc")
    compare(f"--methods good.toml {SMALL} --out parts/1.nc")
    compare(f"--methods bad.toml {SMALL} --repeats 2 --out parts/2.nc")
    compare(f"--methods bad.toml {SMALL} --repeats 2 --seed 1 --out parts/3.nc")
    assert "on the seeds that the methods share" in compare("--merge parts/1.nc parts/2.nc")[1]
    together = compare("--merge parts/1.nc parts/2.nc parts parts --json")
    assert compare("--merge parts/1.nc --json parts/2.nc parts --strict parts") == together
    assert compare("--merge parts --out merged.nc")[0] == 0
    merged, whole = (
        xr.load_dataset(f"{name}.nc").drop_vars(["time", "cpu_seconds"])
        for name in ("merged", "whole")
    )
    xr.testing.assert_equal(merged, whole)


def test_merge_keeps_different_problems_and_axes_apart(compare):
    compare(f"--methods good.toml {SMALL} --out a.nc")
    compare(f"--methods good.toml --divergence kl {SMALL} --features 3 --out b.nc")
    rows = json.loads(compare("--merge a.nc b.nc --json")[1])["rows"]
    found = [(row["problem"], row["estimator"], row["best"]) for row in rows]
    assert found == [("overlapped:2", "good.toml", True), ("overlapped:3", "good.toml + kl", True)]


def test_merge_refuses_different_settings_under_one_name(compare):
    compare(f"--methods good.toml {SMALL} --out a.nc")
    compare(f"--methods good.toml {SMALL} --loss kl --out b.nc")
    Path("bad.toml").replace("good.toml")
    compare(f"--methods good.toml {SMALL} --out c.nc")
    assert "a.nc and b.nc differ in their held-out loss" in compare("--merge a.nc b.nc")[2]
    assert "differ in the settings of 'good.toml'" in compare("--merge a.nc c.nc")[2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--methods ulsf", "did you mean 'ulsif'"),
        ("--split a=b", "needs the file"),
        ("--methods good.toml --out good.toml", "already an input"),
        ("--out table.xlsx", "is written as FILE.nc"),
        ("--checkpoint good.toml", "not a checkpoint"),
        ("--merge absent.nc", "no result at absent.nc"),
        ("--merge .", "no result at"),
        ("--merge good.toml", "not a whole netCDF file"),
        ("--merge other.cdf", "not the result of a comparison"),
        ("--merge a.nc --repeats 2", "runs nothing"),
    ],
)
def test_mistakes_get_one_line(compare, line, message):
    xr.Dataset({"x": 1.0}).to_netcdf("other.cdf", engine="scipy")
    code, out, err = compare(line)
    assert (code, out) == (1, "")
    assert message in err
    assert len(err.splitlines()) == 1
