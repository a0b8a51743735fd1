import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from fdiv.contracts import PairSampling
from fdiv.findings import evidence
from fdiv.findings.bins import ColumnCells
from fdiv.findings.finding import Condition, Finding, from_json, to_json
from fdiv.findings.novelty import novelty
from fdiv.findings.number_changes import distance
from fdiv.findings.refining import roundest
from fdiv.tables.columns import Column

quick = settings(max_examples=40, derandomize=True, deadline=None)


@quick
@given(st.lists(st.tuples(st.integers(1, 500), st.integers(1, 500)), min_size=2, max_size=8))
def test_the_cells_add_up_to_the_g_statistic(cells):
    counts = np.array(cells, float).T
    expected = chi2_contingency(counts, correction=False, lambda_="log-likelihood").statistic
    assert evidence.g_by_cell(counts).sum() == pytest.approx(expected, abs=1e-6)


def test_a_trend_is_the_squared_correlation_of_sample_and_position():
    counts, positions = np.array([[30, 40, 50, 60], [60, 50, 40, 30.0]]), np.arange(4.0)
    sample = np.repeat([0, 1], 180)
    at = np.concatenate([positions.repeat(own.astype(int)) for own in counts])
    expected = len(at) * np.corrcoef(sample, at)[0, 1] ** 2
    assert evidence.evidence(counts, positions) == pytest.approx(expected - 2)


@quick
@given(st.lists(st.floats(-1e6, 1e6) | st.just(np.nan), min_size=2, max_size=80))
def test_a_condition_holds_for_exactly_its_cells(values):
    values, rule = np.array(values), Column("x")
    cells = ColumnCells.of(rule, values[::2], values[1::2])
    own = cells.view(values).cells
    for subset in cells.subsets:
        np.testing.assert_array_equal(cells.condition(subset).holds(rule, values), subset[own])


def test_the_distance_of_a_shift_is_in_deviations():
    values = np.random.default_rng(0).normal(5, 2, 20_000)
    assert distance(values + 3, values) == pytest.approx(1.5, rel=0.03)


def test_a_number_is_as_round_as_is_allowed():
    assert roundest(1.487, lambda x: abs(x - 1.487) < 0.02) == 1.5
    assert roundest(1.487, lambda x: x == 1.487) == 1.487


def test_the_novel_share_of_a_known_mixture():
    first, second = np.random.default_rng(0).standard_normal((2, 4000))
    first[:400] += 8
    sampling = PairSampling.independent([4000, 4000])
    assert novelty(first, second, sampling).share == pytest.approx(0.1, abs=0.005)
    assert novelty(second[::-1], second, sampling).share == 0


def test_a_finding_survives_json():
    where = (Condition("a", ["x", "é"], negated=True), Condition("b", low=1.5))
    finding = Finding(
        kind="gaps",
        words="w",
        column="c",
        where=where,
        apart=(where[:1],),
        mark=Condition("c", missing=True),
        severity=0.5,
        n_members=[3, 0],
    )
    assert from_json(to_json([finding])) == [finding]
