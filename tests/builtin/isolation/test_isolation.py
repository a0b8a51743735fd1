import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import fdiv
from fdiv.contracts import Sampling
from fdiv.numerics.neighbours import NeighbourIndex
from fdiv_builtin.isolation.distances import Isolation


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.sampled_from([5, 40, 700, 1003]), st.sampled_from([1, 6, 9]), st.booleans())
def test_nearest_rows_match_a_full_sort(n, d, tied):
    rows = np.random.default_rng(n).standard_normal((n + 30, d))
    reference, queries = np.split(rows.round() if tied else rows, [n])
    k = min(16, n)
    distances, positions = NeighbourIndex(reference).nearest(queries, k)
    every = cdist(queries, reference)
    np.testing.assert_allclose(distances, np.sort(every)[:, :k], atol=1e-6)
    np.testing.assert_allclose(np.take_along_axis(every, positions, 1), distances, atol=1e-6)


def test_a_row_that_breaks_a_relation_between_columns_is_isolated():
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((500, 8))
    rows[:, 1] = rows[:, 0] + 0.05 * rows[:, 1]
    isolation = Isolation.learn(rows, Sampling(len(rows)))
    assert isolation.score(np.array([[1.0, -1, 0, 0, 0, 0, 0, 0]])) > isolation.own.max()


@pytest.mark.slow
def test_the_model_meets_its_contract():
    fdiv.testing.check_component(fdiv.component("model", "isolation"))
