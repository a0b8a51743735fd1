import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from fdiv_builtin.segments import kinds
from fdiv_builtin.segments.channels import Channels
from fdiv_builtin.segments.costs import Costs, Regression
from fdiv_builtin.segments.heavy_tails import heavy_tailed_total
from fdiv_builtin.segments.partition import cheapest_path


def one_channel(y, observed=None):
    observed = np.ones(len(y), bool) if observed is None else observed
    return Channels(y[:, None], observed[:, None], np.zeros(1), np.zeros((1, 0), int))


@pytest.mark.parametrize("kind", [kinds.LEVEL, kinds.TREND, kinds.DYNAMICS, kinds.LONG_DYNAMICS])
def test_a_segment_costs_its_gaussian_likelihood_on_the_observed_rows(kind):
    rng = np.random.default_rng(0)
    y, observed = rng.standard_normal(200), rng.random(200) > 0.2
    model = Regression(one_channel(y, observed), kind)
    costs = Costs(model, model.design[..., -1], np.array([1.3]), 0)
    rows = np.flatnonzero(observed[30:150]) + 30
    columns = [np.ones(len(rows))] + ([rows] if "time" in kind.terms else [])
    if "past" in kind.terms:
        columns += [y[rows - lag] for lag in range(1, kind.order + 1)]
    design = np.column_stack(columns)
    residuals = y[rows] - design @ np.linalg.lstsq(design, y[rows], rcond=None)[0]
    variance = np.mean(residuals**2) if kind.variance else 1.3
    expected = -2 * stats.norm.logpdf(residuals, scale=variance**0.5).sum()
    expected -= len(rows) * np.log(2 * np.pi)
    expected += kind.variance * (len(columns) + 1) ** 2 / (2 * (len(rows) - len(columns)))
    assert costs(np.array([30]), np.array([150]))[0] == pytest.approx(expected, abs=1e-4)


def test_shared_memory_is_estimated_across_a_large_jump():
    innovations = np.random.default_rng(0).standard_normal(2000)
    y = lfilter([1], [1, -0.7], innovations) + 100 * (np.arange(2000) >= 1000)
    costs = Regression(one_channel(y), kinds.LEVEL).fitted(np.array([0, 1000, 2000]))
    assert costs.variance[0] == pytest.approx(innovations.var(), rel=0.01)


def test_the_heavy_tailed_total_is_the_t_likelihood():
    y = np.random.default_rng(0).standard_t(4, 3000)
    model, whole = Regression(one_channel(y), kinds.LEVEL), np.array([0, 3000])
    costs = model.fitted(whole)
    residuals = costs.response[2:, 0] - costs.response[2:, 0].mean()
    best = stats.t.fit(residuals, fdf=4, floc=0)
    expected = -2 * stats.t.logpdf(residuals, *best).sum() - len(residuals) * np.log(2 * np.pi)
    total = heavy_tailed_total(costs, whole) - model.total_penalty(0)
    assert total == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_the_cheapest_path_is_the_best_of_all(seed):
    table = np.random.default_rng(seed).random((8, 8)) * np.subtract.outer(*[np.arange(8)] * 2) ** 2
    inner = (c for size in range(7) for c in itertools.combinations(range(1, 7), size))
    best = min(
        ([0, *nodes, 7] for nodes in inner),
        key=lambda path: sum(table[j, i] + 1.5 for i, j in itertools.pairwise(path)),
    )
    assert cheapest_path(table, 1.5) == best
