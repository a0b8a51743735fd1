"""A small command loads only what it needs."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

SCRIPT = """
import sys
from fdiv.cli.main import main
assert main() == 0
print(*sys.modules)
"""


@pytest.mark.slow
def test_explain_loads_no_heavy_library_that_it_does_not_use(tmp_path):
    rng, paths = np.random.default_rng(0), [tmp_path / "a.csv", tmp_path / "b.csv"]
    for mean, path in enumerate(paths):
        table = {"x": rng.normal(mean, 1, 60), "c": rng.choice(list("uvw"), 60)}
        pd.DataFrame(table).to_csv(path, index=False)
    command = [sys.executable, "-c", SCRIPT, "explain", *paths]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    loaded = set(printed.splitlines()[-1].split())
    assert "fdiv.findings.explanation" in loaded
    assert not loaded & {"bs4", "dask", "jinja2", "matplotlib", "sklearn"}
    assert not loaded & {"scipy.optimize", "scipy.signal", "scipy.stats"}
