"""The tasks on a column of integer codes."""

import numpy as np
import pandas as pd
import pytest

import fdiv

pytestmark = pytest.mark.slow

RISKY = np.random.default_rng(0).permutation(80) < 10
CHANCE = np.where(RISKY, 6.0, 1.0) / 130


def branches(n, seed, chance=None):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"branch": rng.choice(80, n, p=chance), "x": rng.normal(size=n)})


def test_a_fit_learns_codes_and_keeps_them(tmp_path):
    fit = fdiv.fit(branches(1500, 1, CHANCE), branches(1500, 2), n_jobs=1)
    rows = pd.DataFrame({"branch": [*range(80), 5000], "x": 0.0})
    found = fit.log_ratio(rows).values
    assert np.sqrt(np.mean((found[:80] - np.log(80 * CHANCE)) ** 2)) < 0.3
    assert np.isfinite(found[80])
    assert "other levels" in fit.summary()
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(fdiv.load(tmp_path / "fit.nc").log_ratio(rows), found)


def test_rows_beyond_the_pilot_gain_the_codes_in_memory_and_on_dask():
    frames = pytest.importorskip("dask.dataframe")
    tables = branches(3000, 1, CHANCE), branches(3000, 2)
    method = {"divergence": "pearson", "model": "auto:linear", "max_rows": 1000}
    rows = pd.DataFrame({"branch": range(80), "x": 0.0})
    for given in (tables, [frames.from_pandas(own, npartitions=2) for own in tables]):
        found = fdiv.fit(*given, method, n_jobs=1).log_ratio(rows).values
        assert found[RISKY].min() > found[~RISKY].max()


def test_a_finding_names_the_codes():
    a = branches(2000, 1, CHANCE)
    result = fdiv.explain(a, branches(2000, 2), n_jobs=1)
    assert result["text"].values[0].startswith("branch is ")
    assert np.mean(result["member"].values[0] == RISKY[a.branch]) > 0.95
