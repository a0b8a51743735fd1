"""The monitor takes values as a fit does."""

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.cli.main import main

pytestmark = pytest.mark.slow


def rows(values):
    return pd.DataFrame({"v": values, "x": np.random.default_rng(len(values)).random(len(values))})


def test_long_integers_differ_and_rounding_errors_do_not():
    rng = np.random.default_rng(0)
    old, new = 2**60 + rng.integers(0, 50, 800), 2**60 + rng.integers(40, 90, 200)
    assert fdiv.monitor(rows(old), rows(new), every=100)["alarm"].all()
    old, new = (rng.choice([0, 0.035, 0.042], n) for n in (800, 200))
    assert not fdiv.monitor(rows(old), rows(new + 0.1 + 0.2 - 0.3), every=100)["alarm"].any()


def test_a_state_remembers_the_sheet_beside_a_new_option(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name, n in (("a", 400), ("b", 50), ("c", 51)):
        with pd.ExcelWriter(f"{name}.xlsx") as book:
            for sheet, unit in (("grams", 1000), ("kilos", 1)):
                rows(unit * rng.random(n)).to_excel(book, sheet_name=sheet, index=False)
    start = ["monitor", "a.xlsx", "b.xlsx", "--every", "50", "--sheet", "kilos"]
    assert main([*start, "--state", "s.nc"]) == 0
    assert main(["monitor", "c.xlsx", "--state", "s.nc", "--missing", "x"]) == 0
