import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fdiv.contracts import PairSampling, Sampling, Scores
from fdiv.rows.relabelling import relabelling

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
sizes = st.lists(st.integers(1, 9), min_size=5, max_size=25)
seeds = st.integers(0, 999)


def grouped(counts, seed, first=0, weighted=False):
    rng = np.random.default_rng(seed)
    units = rng.permutation(np.repeat(first + np.arange(len(counts)), counts))
    return Sampling(len(units), rng.lognormal(size=len(units)) if weighted else None, units)


@quick
@given(sizes, sizes, st.integers(0, 30), st.integers(2, 6), seeds)
def test_folds_score_each_row_once_and_never_cut_a_group(first, second, start, folds, seed):
    pair = PairSampling(grouped(first, seed), grouped(second, seed, start))
    splits = pair.splits(folds, np.random.default_rng(seed))
    for side, own in enumerate(pair):
        held = [test[side] for _, test in splits]
        assert sorted(np.concatenate(held)) == list(range(own.n_rows))
        assert all(map(len, held))
    for split in splits:
        seen, unseen = ({*pair[0].units[rows[0]], *pair[1].units[rows[1]]} for rows in split)
        assert not seen & unseen


@quick
@given(st.integers(5, 12), st.integers(1, 6), seeds)
def test_rows_to_fit_keep_their_distance_in_time_from_rows_to_score(blocks, gap, seed):
    steps = np.random.default_rng(seed).permutation(20 * blocks)
    for train, test in Sampling(len(steps), None, steps // 20, steps, gap).splits(5, seed):
        assert np.abs(steps[train, None] - steps[test]).min() == gap + 1


@quick
@given(sizes, seeds)
def test_the_standard_error_is_the_cluster_sandwich(counts, seed):
    sampling = grouped(counts, seed, weighted=True)
    values, weights = np.random.default_rng(seed).normal(size=sampling.n_rows), sampling.weights
    mean, count = np.average(values, weights=weights), len(counts)
    totals = [(weights * (values - mean))[sampling.units == k].sum() for k in range(count)]
    expected = np.sqrt(np.square(totals).sum() * count / (count - 1)) / weights.sum()
    assert sampling.mean(values) == pytest.approx(mean)
    assert sampling.standard_error(values) == pytest.approx(expected)


def test_with_groups_in_both_samples_it_is_that_of_a_paired_t_test():
    rng, units = np.random.default_rng(0), np.repeat(np.arange(12), 3)
    first, second = rng.normal(size=12)[units] + rng.normal(size=(2, 36))
    gaps = (first - second).reshape(12, 3).mean(axis=1)
    pair = PairSampling(*[Sampling(36, units=units)] * 2)
    expected = gaps.std(ddof=1) / np.sqrt(12)
    assert pair.standard_error(Scores(first, -second)) == pytest.approx(expected)


def test_effective_rows_are_the_rows_over_the_design_effect():
    rng, units = np.random.default_rng(0), np.repeat(np.arange(400), 10)
    rows = rng.normal(size=(400, 8))[units] + rng.normal(size=(4000, 8))
    assert Sampling(4000, units=units).effective_rows(rows) == pytest.approx(4000 / 5.5, rel=0.05)
    assert Sampling(4, np.array([1.0, 1, 1, 3])).effective_rows() == pytest.approx(36 / 12)


@quick
@given(st.lists(st.floats(0.01, 50), min_size=2, max_size=40), seeds)
def test_a_representative_draw_has_each_row_within_one_of_its_due(weights, seed):
    n = len(weights)
    rows, sampling = Sampling(n, np.array(weights)).representative(seed)
    assert np.abs(np.bincount(rows, minlength=n) - n * np.divide(weights, sum(weights))).max() <= 1
    assert sampling.weights is None
    assert sampling.n_units == len(set(rows))


@quick
@given(sizes, sizes, seeds)
def test_the_observed_contrast_is_a_multiple_of_the_gap_in_weighted_means(first, second, seed):
    pair = PairSampling(grouped(first, seed, 0, True), grouped(second, seed + 1, 99, True))
    rng = np.random.default_rng(seed)
    samples = [rng.normal(size=(side.n_rows, 3)) for side in pair]
    labels = relabelling(pair, 3, rng)
    (found,) = labels.contrasts(samples, lambda rows: rows[:, 0], 3)(labels.observed[None])
    gap = pair[0].mean(samples[0].T) - pair[1].mean(samples[1].T)
    np.testing.assert_allclose(found / np.linalg.norm(found), gap / np.linalg.norm(gap), atol=1e-4)


def test_what_a_group_adds_to_both_samples_is_never_a_difference():
    rng = np.random.default_rng(0)
    pair = PairSampling(*(grouped(rng.integers(2, 9, 20), seed) for seed in (0, 1)))
    effects, noise = rng.normal(size=(20, 2)), [rng.normal(size=(s.n_rows, 2)) for s in pair]
    samples = [effects[side.units] + own for side, own in zip(pair, noise, strict=True)]
    labels = relabelling(pair, 2, rng)
    for null in labels.nulls:
        every = np.vstack([labels.observed, null(400, rng)])
        found = labels.contrasts(samples, lambda rows: rows[:, 0], 2)(every)
        assert (np.abs(found[0]) < 3 * found[1:].std(axis=0)).all()
