import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.paired_rows import open_paired

VALUES = np.random.default_rng(0).normal(size=(2, 60))


@pytest.mark.parametrize(
    "task", [fdiv.mutual_information, fdiv.conditional_density, fdiv.causal_direction]
)
@pytest.mark.parametrize(
    "index", [pd.RangeIndex(60), pd.date_range("2024", periods=60), np.arange(60) // 2]
)
def test_the_same_labels_in_another_order_are_refused(task, index):
    x, y = pd.DataFrame({"x": VALUES[0]}, index), pd.Series(VALUES[1], index)
    with pytest.raises(fdiv.InputError, match="y has the labels of x's rows in another order"):
        task(x, y.sort_values())


@pytest.mark.parametrize(
    "x", [VALUES[0], pd.Series(VALUES[0], np.arange(1, 61))], ids=["no labels", "a lag"]
)
def test_other_pairs_go_by_position(x):
    y = pd.Series(VALUES[1], np.arange(60)[::-1])
    assert open_paired(x, y, None, RowOptions(), 0).rows.y[:, 0].tolist() == y.tolist()


@pytest.mark.slow
def test_a_density_refuses_a_query_in_another_order():
    x, y = map(pd.Series, VALUES)
    with pytest.raises(fdiv.InputError, match="in another order"):
        fdiv.conditional_density(x, y).density(x, y.sort_values())
