"""A row of weight 0 changes nothing, whatever it holds."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fdiv

pytestmark = pytest.mark.filterwarnings("error::fdiv.FdivWarning")


def table(seed, n=80):
    rng = np.random.default_rng(seed)
    columns = {"u": rng.normal(seed / 4, size=n), "kind": rng.choice(list("abc"), n)}
    return pd.DataFrame(columns | {"team": rng.integers(0, 20, n) * 1.0, "w": 1.0})


KEPT, OTHER = table(0), table(1)
ODD = pd.DataFrame(
    {"u": [np.nan, 1e9, 0], "kind": ["new", None, "a"], "team": [np.nan, 99, 7], "w": 0.0},
    index=[-3, -2, -1],
)
ALL = pd.concat([ODD, KEPT])
OPTIONS = {"sample_weight": "w", "groups": "team"}


def test_a_fit_is_that_of_the_other_rows():
    found, expected = (fdiv.fit(rows, OTHER, "ulsif", **OPTIONS) for rows in (ALL, KEPT))
    xr.testing.assert_identical(found.log_ratio(OTHER), expected.log_ratio(OTHER))
    xr.testing.assert_equal(found.result, expected.result)


@pytest.mark.parametrize("task", [fdiv.two_sample_test, fdiv.importance_weights, fdiv.explain])
def test_so_is_a_task_on_two_tables(task):
    found, expected = (task(rows, OTHER, "ulsif", **OPTIONS) for rows in (ALL, KEPT))
    xr.testing.assert_allclose(found.isel(row=slice(3, None), missing_dims="ignore"), expected)


@pytest.mark.slow
def test_so_is_a_task_on_pairs():
    y = KEPT["kind"].where(KEPT["u"] < 1, "d")
    found, expected = (
        fdiv.mutual_information(x, labels, permutations=19, **OPTIONS)
        for x, labels in ((ALL, ["new", None, "a", *y]), (KEPT, y))
    )
    xr.testing.assert_equal(found, expected)
