import json

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.cli.main import main


@pytest.fixture
def files(tmp_path):
    rng = np.random.default_rng(0)
    paths = [str(tmp_path / name) for name in ("first.csv", "second.csv")]
    for path, shift in zip(paths, ([0, 0], [1, 0]), strict=True):
        frame = pd.DataFrame(rng.standard_normal((80, 2)) + shift, columns=["age", "size"])
        frame.to_csv(path, index=False)
    return paths


@pytest.mark.parametrize(
    ("command", "words"),
    [("weights", "are worth"), ("outliers", "candidates score above"), ("test", "samples differ")],
)
def test_the_summary_names_the_column(command, words, files, capsys):
    assert main([command, *files, "--method", "rulsif"]) == 0
    printed = capsys.readouterr().out
    assert words in printed
    assert "age (" in printed


@pytest.mark.parametrize(
    ("command", "task", "name", "options"),
    [
        (["weights", "--tau", "0.5"], fdiv.importance_weights, "weight", {"tau": 0.5}),
        (["weights", "--no-calibrate"], fdiv.importance_weights, "weight", {"calibrate": False}),
        (["outliers"], fdiv.outlier_scores, "score", {}),
    ],
)
def test_the_csv_and_the_json_hold_the_calls_values(command, task, name, options, files, capsys):
    out = files[0] + ".out.csv"
    assert main([*command, *files, "--method", "ulsif", "--json", "--out", out]) == 0
    expected = task(*files, "ulsif", **options)[name]
    np.testing.assert_allclose(json.loads(capsys.readouterr().out)[name], expected)
    np.testing.assert_allclose(pd.read_csv(out)[name], expected)


def test_the_tests_json_has_the_p_value_and_each_columns(files, capsys):
    assert main(["test", *files, "--method", "rulsif", "--permutations", "99", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["p_value"] < 0.05
    assert printed["feature_p_value"]["age"] == 0.01


def test_a_bad_setting_is_one_line(files, capsys):
    assert main(["weights", *files, "--alpha", "1"]) == 1
    assert capsys.readouterr().err == "fdiv: error: alpha must be a number in [0, 1), not 1.0\n"
