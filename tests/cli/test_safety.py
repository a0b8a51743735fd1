"""No output replaces an input, and no failure speaks in Python's words."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.cli.main import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["x", "y"])
    Path("parts").mkdir()
    table.to_parquet("parts/0.parquet")
    for name in ("a.csv", "b.csv", "locked.csv"):
        table.to_csv(name, index=False)
    Path("locked.csv").chmod(0o444)
    Path("m.toml").write_text('preset = "ulsif"')
    os.link("a.csv", "twin.csv")


@pytest.mark.parametrize(
    "command",
    [
        "fit a.csv b.csv --method m.toml --save m.toml",
        "changes a.csv --method ~/m.toml --out m.toml",
        "compare --methods m.toml --out ./m.toml",
        "weights ~/a.csv b.csv --out a.csv",
        "outliers a.csv b.csv --out ~/b.csv",
        "weights a.csv b.csv --out twin.csv",
        "weights parts b.csv --out parts/0.parquet",
        "weights a.csv b.csv --out locked.csv",
        "test a.csv b.csv --report locked.csv",
    ],
)
def test_an_output_that_would_replace_a_file_is_refused(command, capsys):
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    assert main(command.split()) == 1
    assert "choose another name" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


def test_nor_does_the_library_replace_a_read_only_file():
    with pytest.raises(fdiv.StorageError, match="read-only"):
        fdiv.fit("a.csv", "b.csv", "m.toml").save("locked.csv")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["plugins > /dev/full", "--help > /dev/full", "plugins >&-"])
def test_a_full_or_closed_output_gets_one_line(command):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONUNBUFFERED"}
    line = f'"{sys.executable}" -m fdiv {command}'
    done = subprocess.run(line, shell=True, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("fdiv: error: ")
    assert done.stderr.count("\n") == 1


@pytest.mark.parametrize("error", [MemoryError(), MemoryError("Unable to allocate 6 GiB")])
def test_a_lack_of_memory_gets_one_line(monkeypatch, capsys, error):
    def exhausted(*_, **__):
        raise error

    monkeypatch.setattr(pd, "read_csv", exhausted)
    assert main(["fit", "a.csv", "b.csv"]) == 1
    assert capsys.readouterr().err.startswith("fdiv: error: not enough memory")
