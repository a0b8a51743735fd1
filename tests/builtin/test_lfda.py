import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist

import fdiv
from fdiv.contracts import Samples, SearchProblem
from fdiv.search import subspace_angle
from fdiv_builtin.lfda.optimizer import scatters


def pairwise_scatters(samples):
    rows, labels = np.concatenate(samples), np.repeat([0, 1], samples.sizes)
    n = len(rows)
    reach = np.concatenate([np.sort(cdist(side, side))[:, 7] for side in samples])
    between, within = np.zeros((2, rows.shape[1], rows.shape[1]))
    for i in range(n):
        for j in range(n):
            gap = rows[i] - rows[j]
            pair, size = np.outer(gap, gap) / 2, samples.sizes[labels[i]]
            if labels[i] != labels[j]:
                between += pair / n
            elif reach[i] * reach[j] > 0:
                affinity = np.exp(-gap @ gap / (reach[i] * reach[j]))
                between += affinity * (1 / n - 1 / size) * pair
                within += affinity / size * pair
    return between, within


def search(samples, m):
    problem = SearchProblem(samples=samples, n_components=m, objective_at=None)
    return fdiv.component("optimizer", "lfda").search(problem, np.random.default_rng(0)).basis


@pytest.mark.parametrize("duplicates", [0, 10])
def test_scatters_and_subspace_match_the_pairwise_definition(samples, duplicates):
    samples.numerator[:duplicates] = samples.numerator[0]
    expected = pairwise_scatters(samples)
    np.testing.assert_allclose(scatters(samples, 7), expected, atol=1e-9)
    vectors = scipy.linalg.eigh(*expected)[1][:, ::-1].T
    for m in (1, 2):
        assert subspace_angle(search(samples, m), vectors[:m]) < 1e-4


def test_more_features_than_rows_stay_in_the_span_of_the_data():
    rows = np.random.default_rng(0).standard_normal((20, 60))
    basis = search(Samples(rows[:10] + 1, rows[10:]), 2)
    rows[:10] += 1
    assert subspace_angle(basis, rows[1:] - rows[0]) < 1e-6
