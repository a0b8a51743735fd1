import json

import numpy as np
import pandas as pd
import pytest

from fdiv.cli.main import main


@pytest.fixture
def sales(tmp_path):
    level = np.random.default_rng(0).standard_normal(100) + 8 * (np.arange(100) >= 60)
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=100), "sales": level})
    frame.to_csv(tmp_path / "sales.csv", index=False, sep=";", decimal=",")
    return str(tmp_path / "sales.csv")


def test_the_summary_gives_rows_and_dates(sales, capsys):
    assert main(["changes", sales]) == 0
    out = capsys.readouterr().out
    assert out.startswith("1 change point in 100 rows of 'sales'.")
    assert "60  2024-03-01\n" in out
    assert "row 60: level in 'sales' (strength " in out


@pytest.mark.parametrize(
    ("flags", "count"),
    [("--n-changes 3", 3), ("--n-changes 3 --top 2", 2), ("--min-length 45", 0), ("--period 7", 1)],
)
def test_flags_say_what_is_wanted(sales, capsys, flags, count):
    assert main(["changes", sales, "--json", *flags.split()]) == 0
    data = json.loads(capsys.readouterr().out)
    assert len(data["change_point"]) == len(data["kind"]) == len(data["strength"]) == count
    assert data["period"] == [7] * ("period" in flags)


def test_json_and_csv(sales, tmp_path, capsys):
    out = tmp_path / "out.csv"
    assert main(["changes", sales, "--json", "--window", "10", "--out", str(out)]) == 0
    data, rows = json.loads(capsys.readouterr().out), pd.read_csv(out)
    assert (data["change_point"], data["change_time"], data["window"]) == ([60], ["2024-03-01"], 10)
    assert rows.columns.tolist() == ["time", "score", "segment"]
    assert rows["segment"].tolist() == [0] * 60 + [1] * 40
    np.testing.assert_allclose(rows["score"], data["score"], atol=1e-12)


def test_a_bare_column_of_numbers(tmp_path, capsys):
    np.savetxt(tmp_path / "noise.txt", np.random.default_rng(0).standard_normal(50))
    assert main(["changes", str(tmp_path / "noise.txt")]) == 0
    assert capsys.readouterr().out.startswith("No change point in 50 rows")


def test_a_window_that_does_not_fit_is_a_one_line_error(sales, capsys):
    assert main(["changes", sales, "--window", "80"]) == 1
    error = capsys.readouterr().err
    assert error.count("\n") == 1
    assert "window 80" in error
