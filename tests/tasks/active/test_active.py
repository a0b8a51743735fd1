import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv
from fdiv.tasks.active import choice
from fdiv.tasks.active.exchange import Design

POOL = np.random.default_rng(0).standard_normal((400, 3))


def excess(x, y, rows, weights, shares=None):
    """The variance from unit noise and the squared bias, against the best fit of the pool."""
    x, shares = np.column_stack([np.ones(len(x)), x]), np.ones(len(x)) if shares is None else shares
    fit, best = (
        np.linalg.pinv(x[at] * np.sqrt(w)[:, None]) * np.sqrt(w)
        for at, w in ((rows, weights), (slice(None), shares))
    )
    variance = np.average(np.square(x @ fit).sum(axis=1), weights=shares)
    return variance, np.average(np.square(x @ (fit @ y[rows] - best @ y)), weights=shares)


def chosen(*args, **options):
    result = fdiv.choose_rows(*args, **options)
    return result["position"].to_numpy(), result["weight"].to_numpy()


def test_chosen_rows_have_less_variance_and_less_bias_than_random_ones():
    y, rng = POOL[:, 0] ** 2 + np.tanh(3 * POOL[:, 1]), np.random.default_rng(1)
    draws = (rng.choice(400, 30, replace=False) for _ in range(40))
    random = np.mean([excess(POOL, y, rows, np.ones(30)) for rows in draws], axis=0)
    assert (excess(POOL, y, *chosen(POOL, 30)) < 0.8 * random).all()


def test_the_criterion_is_the_expected_error_and_a_gain_is_its_fall():
    rng = np.random.default_rng(2)
    basis, curves = rng.standard_normal((30, 3)), 0.3 * rng.standard_normal((30, 4))
    design = Design(basis, curves, np.arange(10), rng.uniform(0.5, 2, 10))

    def error(rows, weights):
        fit = np.linalg.pinv(basis[rows] * np.sqrt(weights)[:, None]) * np.sqrt(weights)
        return np.square(fit).sum() + np.square(fit @ curves[rows]).sum()

    assert design.error() == pytest.approx(error(design.rows, design.weights), rel=1e-3)
    for row, weight, gain in zip(range(10, 14), *design.additions(np.arange(10, 14)), strict=True):
        after = [
            error([*design.rows, row], np.append(design.weights, weight * factor))
            for factor in (1, 0.9, 1.1)
        ]
        assert design.error() - after[0] == pytest.approx(gain, abs=1e-4)
        assert np.argmin(after) == 0
    before = design.error()
    design.exchange(20, rng)
    assert design.error() == pytest.approx(error(design.rows, design.weights), rel=1e-3)
    assert design.error() < before


def test_rows_are_drawn_as_often_as_their_chances_say():
    sizes, rng = np.array([50.0, 9, 4, 3, 2, 1, 1]), np.random.default_rng(0)
    expected = np.array([1, 1, *(2 * sizes[2:] / 11)])
    assert choice.inclusion(sizes, 4) == pytest.approx(expected)
    rows = np.concatenate([choice.draw_distinct(sizes, 4, rng)[0] for _ in range(1500)])
    assert np.bincount(rows) / 1500 == pytest.approx(expected, abs=0.04)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(6, 40), st.integers(1, 3), st.floats(0, 1), st.booleans(), st.integers(0, 99))
def test_the_rows_are_distinct_and_determine_the_model(size, width, share, has_ties, seed):
    x = np.random.default_rng(seed).standard_t(2, (size, width))
    x, n = np.sign(x) if has_ties else x, width + 1 + round(share * (size - width - 1))
    x[:2] = [[-1], [1]]
    rows, weights = chosen(x, n, seed=seed)
    assert len(set(rows)) == n
    assert weights.min() > 0
    assert weights.mean() == pytest.approx(1)
    terms = np.column_stack([np.ones(size), x])
    assert np.linalg.matrix_rank(terms[rows]) == np.linalg.matrix_rank(terms)


def test_a_frame_keeps_its_labels_and_a_rare_level_is_chosen(tmp_path):
    frame = pd.DataFrame(POOL, [f"r{k}" for k in range(400)], list("abc"))
    frame = frame.assign(kind=["rare"] * 2 + ["x", "y"] * 199, twice=2 * frame["a"], flat=1.0)
    result = fdiv.choose_rows(frame, 12)
    assert list(result["row"]) == list(frame.index[result["position"].to_numpy()])
    assert set(frame["kind"].iloc[result["position"]]) == {"rare", "x", "y"}
    assert result.identical(fdiv.choose_rows(frame, 12))
    assert not result.equals(fdiv.choose_rows(frame, 12, seed=1))
    result.to_netcdf(tmp_path / "rows.nc")


def test_the_weights_carry_the_pools_own():
    shares, y = np.exp(POOL[:, 0]) * (POOL[:, 1] > -1), POOL[:, 0] ** 2
    rows, weights = chosen(POOL, 60, sample_weight=shares)
    assert shares[rows].all()
    assert excess(POOL, y, rows, weights, shares)[1] < 0.1
    assert excess(POOL, y, *chosen(POOL, 60), shares)[1] > 1


@pytest.mark.parametrize(("n", "is_noted"), [(40, False), (200, True)])
def test_a_large_pool_is_thinned_without_bias(monkeypatch, n, is_noted):
    monkeypatch.setattr(choice, "_CANDIDATES", 250)
    result, y = fdiv.choose_rows(POOL, n), np.square(POOL).sum(axis=1)
    rows, weights = result["position"].to_numpy(), result["weight"].to_numpy()
    assert len(set(rows)) == n
    assert excess(POOL, y / y.std(), rows, weights)[1] < 4 / n
    assert bool(json.loads(result.attrs["notes"])) == is_noted


@pytest.mark.parametrize(
    ("pool", "n", "error", "words"),
    [
        (POOL, 401, fdiv.InputError, "n is 401, but pool has only 400 rows"),
        (POOL, 3, fdiv.InputError, "4 coefficients .* ask for at least 4"),
        (POOL, 0.5, fdiv.ConfigError, "n must be a whole number"),
        (POOL, True, fdiv.ConfigError, "n must be a whole number"),
        (POOL[:3], 2, fdiv.InputError, "pool has 3 rows"),
        (np.ones((20, 2)), 5, fdiv.InputError, "all the same"),
        (np.where(POOL > 3, np.inf, POOL), 9, fdiv.InputError, "holds infinity"),
        (np.resize(POOL, (6, 1001)), 5, fdiv.InputError, "the limit is 1000"),
    ],
)
def test_what_cannot_work_is_refused(pool, n, error, words):
    with pytest.raises(error, match=words):
        fdiv.choose_rows(pool, n)


def test_the_chosen_rows_hold_every_rare_indicator():
    rng = np.random.default_rng(0)
    pool = np.hstack([rng.normal(size=(20_000, 2)), np.tile(np.eye(10_000, 10), (2, 1))])
    rows = pool[fdiv.choose_rows(pool, 14)["position"]]
    assert np.linalg.matrix_rank(np.column_stack([rows, np.ones(14)])) == 13
