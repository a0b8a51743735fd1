"""What the default models keep holds no row of the samples."""

import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import fdiv
from fdiv._estimator import parts
from fdiv.contracts import Samples
from fdiv.numerics.microaggregation import ordered_means
from fdiv_builtin.auto.features import design

DRAWS = {
    "small": lambda rng: rng.normal(size=(10, 2)),
    "heavy": lambda rng: rng.standard_cauchy((300, 3)),
    "copies": lambda rng: np.repeat(rng.normal(size=(12, 4)), 30, axis=0),
    "counts": lambda rng: rng.poisson(3, (500, 2)).astype(float),
    "grid": lambda rng: np.indices((15, 15)).reshape(2, -1).T.astype(float),
    "two rows": lambda rng: np.repeat(np.eye(2), 20, axis=0),
}


@pytest.mark.parametrize("draw", DRAWS)
def test_no_kernel_centre_is_a_row(draw):
    rows = DRAWS[draw](np.random.default_rng(0))
    terms, _ = design(rows, 0)
    assert cdist(terms.kernel_centers, terms.white(terms.coordinates(rows)).T).min() > 1e-4


def test_ordered_means():
    np.testing.assert_allclose(ordered_means(np.array([9.0, 1, 2, 30, 3, 7, 8])), [3.25, 47 / 3])


@pytest.mark.parametrize("n", [11, 201])
def test_no_landmark_of_one_column_is_a_row(n):
    rng = np.random.default_rng(0)
    samples = Samples(rng.normal(1, 1, (n, 1)), rng.normal(0, 1, (n + 1, 1)))
    model, rows = fdiv.component("model", "adaptive"), np.concatenate(samples)
    fit = model.fit(fdiv.component("divergence", "pearson"), samples, {}, 0)
    terms = fit.features
    ends = np.r_[terms.center, terms.low + terms.scale / 2, terms.high - terms.scale / 2]
    assert np.abs(rows - ends).min() > 1e-7
    places, halves = terms.step_places[4:], terms.step_widths[4:] / 2.3 / 2
    assert np.abs(terms.coordinates(rows).T - np.r_[places - halves, places + halves]).min() > 1e-7
    limits = np.r_[fit.floor + 0.5, fit.ceilings[0] - 0.2, fit.ceilings[1:]]
    assert np.abs((terms(rows) @ fit.coefficients)[:, None] - limits).min() > 1e-9


def test_no_split_of_a_tree_is_a_row():
    rng = np.random.default_rng(0)
    a, b = rng.normal(1, 1, (300, 1)), rng.normal(0, 1, (300, 1))
    _, predictor = parts(fdiv.fit(a, b, "trees"))
    rows = predictor.scaling(np.vstack([a, b]))
    for member in predictor.members:
        saved = json.loads(member.fit.forest.booster.save_raw("json"))
        trees = saved["learner"]["gradient_booster"]["model"]["trees"]
        splits = [
            place + member.fit.columns.ranges[2, 0]
            for tree in trees
            for place, child in zip(tree["split_conditions"], tree["left_children"], strict=True)
            if child >= 0
        ]
        assert np.abs(rows - np.r_[splits, member.fit.columns.ranges.ravel()]).min() > 1e-6


def test_no_fill_is_a_row():
    a, b = np.random.default_rng(0).normal(size=(2, 51))
    encoding, _ = parts(fdiv.fit(a, b[1:], "ulsif"))
    middle = np.sort(np.r_[a, b[1:]])[49:52]
    assert encoding.rules[0].fill == pytest.approx(middle.mean())
