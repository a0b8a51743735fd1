import numpy as np
import pytest
from scipy.spatial.distance import cdist

import fdiv
from fdiv.contracts import Samples
from fdiv.testing import check_component

MODEL, PEARSON = fdiv.component("model", "neighbours"), fdiv.component("divergence", "pearson")


@pytest.mark.slow
def test_it_keeps_the_contract():
    check_component(MODEL)


def test_it_finds_the_ratio_of_two_clusters():
    rng, centers = np.random.default_rng(0), np.array([[0.0] * 8, [6.0] * 8])
    sides = (centers[1 * (rng.random(1500) < p)] + rng.normal(size=(1500, 8)) for p in (0.6, 0.2))
    fit = MODEL.fit(PEARSON, Samples(*sides), {"reach": 64}, 0)
    np.testing.assert_allclose(np.exp(PEARSON.log_ratio(fit.score(centers))), [0.5, 3], rtol=0.25)


@pytest.mark.parametrize("copies", [1, 6])
def test_a_fit_holds_no_row(copies):
    rows = np.random.default_rng(0).integers(0, 6, (2, 100, 3)).repeat(copies, axis=1) * 1.0
    centers = MODEL.dump(MODEL.fit(PEARSON, Samples(*rows), {"reach": 4}, 0))["centers"]
    assert cdist(centers, np.vstack(rows)).min() > 1e-3
