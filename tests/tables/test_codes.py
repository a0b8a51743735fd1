"""Integers that validation finds to be codes."""

import itertools

import numpy as np
import pandas as pd
import pytest

from fdiv.contracts import PairSampling, Rows, Sampling
from fdiv.numerics.categories import level_products
from fdiv.tables import Encoding, encode_samples
from fdiv.tables.codes import with_codes, with_sample_codes


def learnt(table, target, **sampling):
    plain, (rows,) = encode_samples({"table": table})
    return with_codes(plain, rows.values, target, Sampling(len(table), **sampling)), rows.values


def coded_columns(encoding):
    return [rule.name for rule in encoding.rules if rule.codes]


def test_the_closed_form_is_the_sum_over_pairs_in_different_units():
    rng = np.random.default_rng(0)
    levels, units, residuals = np.arange(40) % 4, rng.integers(9, size=40), rng.normal(size=40)
    expected = sum(
        residuals[i] * residuals[j]
        for i, j in itertools.permutations(range(40), 2)
        if levels[i] == levels[j] and units[i] != units[j]
    )
    assert level_products(levels, residuals, units)[0].sum() == pytest.approx(expected)


def test_an_outcome_tells_codes_from_quantities():
    rng, n = np.random.default_rng(0), 6000
    table = pd.DataFrame(
        {
            "branch": rng.integers(40, size=n),
            "age": rng.integers(18, 90, n),
            "visits": rng.poisson(4, n),
            "pixel": rng.integers(256, size=n) * (rng.random(n) < 0.3),
            "idle": rng.integers(40, size=n),
        }
    )
    outcome = rng.normal(size=40)[table.branch] + 2 * (table.age >= 65) + np.log1p(table.visits)
    outcome += 2 * (table.pixel == 0) + rng.normal(size=n)
    assert coded_columns(learnt(table, outcome.to_numpy())[0]) == ["branch"]


def test_one_odd_code_among_hundreds_is_enough():
    rng = np.random.default_rng(6)
    table = pd.DataFrame({"c": rng.integers(400, size=20_000)})
    outcome = 1.3 * (table.c == 17).to_numpy() + rng.normal(size=20_000)
    assert coded_columns(learnt(table, outcome)[0]) == ["c"]


def test_chance_hardly_ever_makes_a_code():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({f"x{k}": rng.integers(5 + k, size=600) for k in range(100)})
    weights = rng.exponential(size=600)
    assert not coded_columns(learnt(table, 1.0 * (rng.random(600) < 0.2), weights=weights)[0])


def test_rows_of_one_group_do_not_vouch_for_each_other():
    rng, groups = np.random.default_rng(2), np.arange(400).repeat(10)
    table = pd.DataFrame({"age": rng.integers(20, 60, 400)[groups]})
    outcome = rng.normal(size=400)[groups]
    assert coded_columns(learnt(table, outcome)[0]) == ["age"]
    assert not coded_columns(learnt(table, outcome, units=groups)[0])


def test_weights_decide_whose_codes_count():
    rng = np.random.default_rng(3)
    table, is_light = pd.DataFrame({"c": rng.integers(20, size=2000)}), rng.random(2000) < 0.5
    outcome = is_light * rng.normal(size=20)[table.c] + rng.normal(size=2000)
    assert coded_columns(learnt(table, outcome)[0]) == ["c"]
    assert not coded_columns(learnt(table, outcome, weights=np.where(is_light, 1e-3, 1))[0])


@pytest.mark.parametrize("n_codes", [10, 100])
def test_codes_are_stored_and_written_alike_by_every_route(n_codes):
    rng = np.random.default_rng(4)
    codes = rng.integers(n_codes, size=2000)
    table = pd.DataFrame({"t": rng.choice(list("abc"), 2000), "c": 1.0 * codes, "x": codes / 7})
    table.loc[:50, "c"], table.loc[51, "c"] = np.nan, 987654
    encoding, plain = learnt(table, rng.normal(size=n_codes)[codes])
    assert coded_columns(encoding) == ["c"]
    assert "987654" not in encoding.to_json()
    assert Encoding.from_json(encoding.to_json()) == encoding
    rows = encoding.coded(plain)
    np.testing.assert_array_equal(rows, encoding.encode(table).values)
    np.testing.assert_array_equal(encoding.coded(rows, encoding), rows)
    np.testing.assert_array_equal(encoding.decode(rows)[:, 1], table.c)
    _, own = encoding.indicators.categories
    assert not rows[:52, own].any()  # a gap is not the median's code, and a rare value is none
    assert encoding.indicators.gaps == ((3, len(encoding.features) - 2),)
    for k in own:
        np.testing.assert_array_equal(rows[:, k], table.c == int(encoding.features[k][2:]))


def test_only_the_given_rows_decide():
    rng = np.random.default_rng(5)
    first = np.r_[rng.integers(30, size=500), 2 * rng.integers(15, size=500)]
    tables = {"a": pd.DataFrame({"c": first}), "b": pd.DataFrame({"c": rng.integers(30, size=999)})}
    plain, encoded = encode_samples(tables)
    given = plain, [own.values for own in encoded], PairSampling.independent([1000, 999])
    assert coded_columns(with_sample_codes(*given)) == ["c"]
    assert with_sample_codes(*given, Rows(np.arange(500), np.arange(500))) is plain
