"""Tasks on more rows than their subsample, which is made small here."""

import json
import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy.signal import lfilter

import fdiv
from fdiv.contracts import PairSampling, Sampling
from fdiv.inference.permutation import mean_gaps
from fdiv.inference.resampling import p_value
from fdiv.reading import containers
from fdiv.rows import all_rows
from fdiv.rows.all_rows import AllRows
from fdiv.rows.batches import Batches
from fdiv.rows.lazy import open_table
from fdiv.rows.subsample import Subsample
from fdiv.tables.declarations import RowOptions

MOMENTS = {"model": "moments", "max_rows": 200}


@pytest.fixture(autouse=True)
def small_subsample(monkeypatch):
    monkeypatch.setattr(all_rows, "SUBSAMPLE_ROWS", 1500)


def normal(n, shift, seed=0, width=3):
    a, b = np.random.default_rng(seed).normal(size=(2, n, width))
    a[:, 0] += shift
    return a, b


def chunked(arrays, rows=7001):
    return [da.from_array(own, chunks=(rows, -1)) for own in arrays]


def frames(n=8000):
    rng, tables = np.random.default_rng(0), []
    for shift in (0.5, 0.0):
        table = pd.DataFrame({"x": rng.normal(shift, 1, n), "y": rng.normal(size=n)})
        table["kind"] = rng.choice(["u", "v", "w"], n, p=[0.5 - shift / 4, 0.3 + shift / 4, 0.2])
        table["w"] = rng.lognormal(0, 0.5, n) * (rng.random(n) > 0.1)
        tables.append(table.set_axis(np.arange(n) + 5))
    return tables


@pytest.mark.slow
def test_a_shift_that_only_all_the_rows_show_is_found_alike_whatever_the_chunks():
    arrays = normal(40_000, 0.04)
    expected = fdiv.two_sample_test(*arrays, MOMENTS)
    assert expected["differ"]
    for lazy in (chunked(arrays), [arrays[0], da.from_array(arrays[1], chunks=(15_000, 2))]):
        found = fdiv.two_sample_test(*lazy, MOMENTS)
        assert found["n_rows"].values.tolist() == [40_000] * 2
        np.testing.assert_allclose(found["null_statistic"], expected["null_statistic"], atol=1e-2)
        np.testing.assert_allclose(found["statistic"], expected["statistic"], rtol=1e-4)
    assert fdiv.fit(*lazy, MOMENTS).result["p_value"] == expected["p_value"]


@pytest.mark.slow
def test_a_method_without_features_scores_all_the_rows():
    method = {"preset": "ulsif", "max_rows": 200}
    arrays = normal(10_000, 0.3)
    found, expected = (fdiv.two_sample_test(*own, method) for own in (chunked(arrays), arrays))
    assert found["p_value"] < 0.002
    np.testing.assert_allclose(found["statistic"], expected["statistic"], rtol=1e-4)


def dependent(kind, rng, n=6000):
    x = rng.normal(size=n)
    if kind == "sorted":
        return np.sort(x), None, None
    if kind in ("serial", "time"):
        x, order = lfilter([1], [1, -0.6], x), rng.permutation(n)
        return (x, None, None) if kind == "serial" else (x[order], order, None)
    if kind == "copies":
        return rng.permutation(np.repeat(x[: n // 4], 4)), None, None
    if kind == "weights":
        return x, None, rng.lognormal(0, 1, n)
    groups = rng.integers(40, size=n)
    return x + rng.normal(size=40)[groups], groups, None


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sorted", "serial", "time", "copies", "weights", "groups"])
def test_the_batches_have_the_variance_of_dependent_rows(kind):
    rng, scores = np.random.default_rng(0), []
    for seed in range(25):
        (a, of_a, weights), (b, of_b, _) = dependent(kind, rng), dependent(kind, rng)
        named = {"groups": (of_a, of_b + 40)} if kind == "groups" else {}
        named |= {"time": (of_a, of_b)} if kind == "time" else {}
        options = RowOptions(sample_weight=(weights, None), **named)
        tables = [open_table(a[:, None], "a"), open_table(b[:, None], "b")]
        part = Subsample.open(tables, 600, seed, None, (), options)
        labels = Batches(AllRows.of(part)[0], rng)
        gaps = mean_gaps(labels, part.values, np.ravel, 99, rng)
        scores.append(gaps[0] / gaps[1:].std())
    # The limits of a chi-square with 25 degrees of freedom, at 0.1% each.
    assert 0.34 < np.mean(np.square(scores)) < 2.1


def test_the_contrast_of_batches_is_the_weighted_gap_in_means():
    rng = np.random.default_rng(0)
    (a, b), weights = normal(5000, 0.0, width=2), rng.lognormal(size=5000)
    sampling = PairSampling(Sampling(5000, weights), Sampling(5000))
    labels = Batches(AllRows.of_arrays([a, b], sampling, 5000, 0), rng)
    contrast = labels.contrasts([a, b], lambda rows: rows.mean(axis=1), 2)(labels.observed[None])[0]
    gap = np.average(a, axis=0, weights=weights) - b.mean(axis=0)
    assert contrast[0] / contrast[1] == pytest.approx(gap[0] / gap[1], rel=1e-3)


def test_groups_that_both_samples_have_are_compared_within():
    rng = np.random.default_rng(0)
    effects = 5 * rng.normal(size=30)
    groups = np.tile(np.arange(5000) % 30, (2, 1))
    a, b = rng.normal(size=(2, 5000, 1)) + effects[groups, None]
    sampling = [Sampling(5000, units=own) for own in groups]
    labels = Batches(AllRows.of_arrays([a + 0.1, b], sampling, 5000, 0), rng)
    assert p_value(mean_gaps(labels, [a, b], np.ravel, 199, rng)) <= 0.01


@pytest.mark.slow
@pytest.mark.parametrize("softening", [{}, {"alpha": 0.3, "tau": 0.7}])
def test_weights_are_lazy_and_balance_all_the_rows(softening):
    tables = frames()
    options = {"method": MOMENTS, "sample_weight": "w", **softening}
    expected = fdiv.importance_weights(*tables, **options)
    found = fdiv.importance_weights(*(dd.from_pandas(own, 3) for own in tables), **options)
    assert dask.is_dask_collection(found["weight"])
    np.testing.assert_array_equal(found["index"], tables[0].index)
    weight = pickle.loads(pickle.dumps(found))["weight"].values
    assert weight[tables[0]["w"] > 0].mean() == pytest.approx(1)
    assert found["effective_sample_size"] == pytest.approx(weight.sum() ** 2 / (weight @ weight))
    np.testing.assert_allclose(weight, expected["weight"], rtol=0.05)
    for name in ("balance_before", "balance_after"):
        np.testing.assert_allclose(abs(found[name]), abs(expected[name]), atol=0.005)


@pytest.mark.slow
def test_findings_count_all_the_rows():
    a, b = (own.drop(columns="w") for own in frames())
    a["x"], a["kind"] = (
        b["x"].to_numpy()[::-1] + 1e-3,
        b["kind"].sample(frac=1, random_state=0).values,
    )
    a.loc[a["kind"] == "w", "y"] += 4
    lazy = [dd.from_pandas(own, 3) for own in (a, b)]
    found, expected = (fdiv.explain(*own, MOMENTS) for own in (lazy, (a, b)))
    assert all(dask.is_dask_collection(found[name]) for name in ("member", "log_ratio"))
    assert found["n_members"][0].values.tolist() == [(x["kind"] == "w").sum() for x in (a, b)]
    np.testing.assert_array_equal(found["member"][0], a["kind"] == "w")
    np.testing.assert_allclose(found["log_ratio"], expected["log_ratio"], atol=1e-6)
    assert f"{found['n_members'][0, 0].item()} rows" in fdiv.fit(*lazy, MOMENTS).summary()


@pytest.mark.slow
def test_every_candidate_gets_its_outlier_score():
    candidates, reference = (own.drop(columns="w") for own in frames(5000))
    reference.loc[[1000, 2000, 3000], "kind"] = candidates.loc[77, "kind"] = "rare"
    candidates.loc[4321, "y"] = 30
    method = {"preset": "ulsif", "outlier_model": "isolation", "max_rows": 200}
    expected = fdiv.outlier_model(reference, candidates, method)
    lazy = [dd.from_pandas(own, 3) for own in (reference, candidates)]
    model = fdiv.outlier_model(*lazy, method)
    assert dask.is_dask_collection(model.result["score"])
    for name in ("score", "p_value", "threshold"):
        np.testing.assert_allclose(model.result[name], expected.result[name], atol=1e-5)
    assert "4321" in repr(model)
    assert not dask.is_dask_collection(pickle.loads(pickle.dumps(model)).result)
    fresh = candidates[:50].assign(x=lambda own: own["x"] + 0.1)
    scores = model.score(dd.from_pandas(fresh, 2))
    assert dask.is_dask_collection(scores)
    np.testing.assert_allclose(scores, expected.score(fresh), atol=1e-5)


@pytest.mark.slow
def test_a_model_that_cannot_stream_learns_from_the_pilot_and_says_so():
    method = {"model": "classifier", "max_rows": 200}
    found = fdiv.importance_weights(*chunked(normal(3000, 0.5)), method)
    assert "classifier, which cannot stream" in found.attrs["notes"]
    assert abs(found["balance_after"]).max() < 0.05


def test_a_small_table_gets_the_answer_in_memory_as_a_lazy_one():
    arrays = normal(300, 0.5)
    found, expected = (fdiv.importance_weights(*own, MOMENTS) for own in (chunked(arrays), arrays))
    assert dask.is_dask_collection(found["weight"])
    assert found.compute().identical(expected)


def test_a_task_that_cannot_stream_gives_its_rows_or_refuses(monkeypatch):
    train, target = chunked(normal(200, 0.5), 70)
    loss = np.linspace(0, 1, 200)
    notes = json.loads(fdiv.estimate_loss(train, target, loss, MOMENTS).attrs["notes"])
    assert any("loads and uses all 200 rows" in note for note in notes)
    monkeypatch.setattr(containers, "MAX_DENSE_CELLS", 500)
    for table in (train, train[train[:, 0] < 9], dd.from_dask_array(train)):
        with pytest.raises(fdiv.InputError, match="Dask collection of 600 cells"):
            fdiv.estimate_loss(table, target, loss)


@pytest.mark.slow
def test_two_workers_give_the_same_answer_also_when_one_is_lost():
    lazy = chunked(normal(8000, 0.2), 2000)
    expected = fdiv.explain(*lazy, MOMENTS).compute()
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "processes": False,
        "protocol": "tcp",
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster):
        found = fdiv.explain(*lazy, MOMENTS).persist()
        cluster.scale(1)
        assert cluster.scheduler.n_tasks > 0
        assert found.compute().identical(expected)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["shift", "spread", "gaps", "new level", "shares"])
def test_a_change_that_the_subsample_misses_is_described_from_all_the_rows(kind):
    rng, n = np.random.default_rng(1), 100_000
    a, b = (
        pd.DataFrame({"x": rng.normal(size=n), "k": rng.choice(["u", "v", "w"], n)}) for _ in "ab"
    )
    if kind == "shift":
        a["x"] += 0.03
    elif kind == "spread":
        a["x"] *= 1.025
    elif kind == "gaps":
        a.loc[n - 400 :, "x"] = np.nan
    elif kind == "new level":
        a.loc[n - 400 :, "k"] = "late"
    else:
        a.loc[rng.random(n) < 0.02, "k"] = "w"
    found = fdiv.explain(dd.from_pandas(a, 3), b, {"model": "features:columns", "max_rows": 200})
    assert found["kind"][0] == kind
    spreads = [(x["x"] - x["x"].median()).abs().mean() for x in (a, b)]
    shares = [(x["k"] == "w").mean() for x in (a, b)]
    expected = {
        "shift": f"x is higher by about {a['x'].mean() - b['x'].mean():.2g} ",
        "spread": f"x is spread {spreads[0] / spreads[1]:.3g} times as widely",
        "gaps": "x is missing in 0.40% of rows, against 0%: 400 rows",
        "new level": "k is 'late' in 0.40% of rows, against 0% (new): 400 rows",
        "shares": "k is 'w' in {:.1%} of rows, against {:.1%}".format(*shares),
    }
    assert found["text"].values[0].startswith(expected[kind])
    assert found["member"][0].sum() == found["n_members"][0, 0]


@pytest.mark.slow
@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_a_wild_value_that_the_pilot_misses_does_not_unbalance_the_weights(side, is_lazy):
    arrays = normal(20_000, 0.3)
    arrays[side][-3, 0] = 99_999
    found = fdiv.importance_weights(*(chunked(arrays) if is_lazy else arrays), {"max_rows": 200})
    mean = np.average(arrays[0][:-3, 0], weights=found["weight"].values[:-3])
    assert mean == pytest.approx(arrays[1][:-3, 0].mean(), abs=0.03)
    assert found["balance_before"][0] == pytest.approx(0.3, abs=0.05)
    assert found.attrs["notes"].count("enormous") == 1
