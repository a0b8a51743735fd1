import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import multivariate_normal

import fdiv
from fdiv.tasks.multi_task.call import consistent_weights
from fdiv_builtin.paired.hierarchical.effects import TaskSums

RNG = np.random.default_rng(0)
TASK, X, NOISE = np.arange(200) % 8, RNG.standard_normal((200, 3)), RNG.normal(0, 0.5, 200)
SIGN = (-1.0) ** TASK  # two clusters, whose columns have the same marginals
SLOPES = np.array([1.0, -0.5, 0.5])
TABLE = np.column_stack([X, SIGN * (X @ SLOPES) + NOISE])


def weights_of(*args, **options):
    return fdiv.task_weights(*args, **options)["weight"].to_numpy()


@pytest.mark.parametrize(("method", "most"), [("hierarchical", 0.12), ("ulsif", 0.25)])
def test_the_weights_are_the_known_ratio_of_normal_tasks(method, most):
    covariances = [
        multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]]),
        multivariate_normal([0.5, 0], [[2, -0.5], [-0.5, 0.5]]),
        multivariate_normal([0, 1]),
    ]
    sizes = np.array([400, 300, 200])
    x = np.vstack([cov.rvs(size, size) for cov, size in zip(covariances, sizes, strict=True)])
    densities = np.column_stack([cov.pdf(x) for cov in covariances])
    found = weights_of(x, np.repeat(range(3), sizes), method=method)
    assert np.abs(found - densities / (densities @ sizes / 900)[:, None]).mean() < most


@pytest.mark.parametrize("place", [0, 3])
def test_the_weights_beat_pooling_and_separate_fits_wherever_the_outcome_stands(place):
    def error(weights):
        roots = np.sqrt(weights.T)
        fits = [np.linalg.pinv(X * root[:, None]) @ (TABLE[:, 3] * root) for root in roots]
        return np.square(fits - SIGN[:8, None] * SLOPES).mean()

    found = error(weights_of(np.insert(X, place, TABLE[:, 3], axis=1), TASK))
    assert found < 0.6 * min(error(np.ones((200, 8))), error(np.eye(8)[TASK]))


@pytest.mark.parametrize(
    "outcome",
    [
        SIGN * X[:, 0] * X[:, 1] * 2 + NOISE,
        SIGN * np.cos(2 * X[:, 0]) * 2 + NOISE,
        SIGN * X[:, 0],
        NOISE * 5.0**SIGN,
        np.where(TABLE[:, 3] > 0, "yes", "no"),
        np.array(["low", "middle", "high"])[np.digitize(TABLE[:, 3], [-0.5, 0.5])],
    ],
    ids=["product", "curve", "noiseless", "noise", "binary", "text"],
)
def test_a_task_borrows_from_its_own_cluster(outcome):
    table = pd.DataFrame(X, columns=list("abc")).assign(outcome=outcome)
    borrowed = fdiv.task_weights(table, TASK)["borrowed"].to_numpy()
    assert borrowed.sum(axis=1) == pytest.approx(1)
    assert borrowed[::2, ::2].sum(axis=1).min() > 0.7
    assert np.diag(borrowed).mean() < 0.3


def test_tasks_that_are_alike_share_everything_and_unrelated_ones_nothing():
    skewed = np.exp(X)
    alike = np.column_stack([skewed, skewed @ SLOPES + NOISE, skewed[:, 0], np.ones(200)])
    assert np.abs(weights_of(alike, TASK) - 1).mean() < 0.05
    apart = fdiv.task_weights(X + 20 * TASK[:, None], TASK)
    assert apart["weight"].to_numpy() == pytest.approx(8 * np.eye(8)[TASK], abs=1e-3)
    assert apart["effective_sample_size"].to_numpy() == pytest.approx(25, abs=0.01)


def test_the_evidence_and_the_effects_are_those_of_the_normal_model():
    x, y = (
        X[:40].reshape(2, 20, 3),
        TABLE[:40, 3].reshape(2, 20) + [[1], [-1]] * X[:40, 0].reshape(2, 20),
    )
    sums = TaskSums(x.swapaxes(1, 2) @ x, np.einsum("tij,ti->tj", x, y), np.square(y).sum(), 40)
    gain, coefficients, noise = sums.unclustered
    covariances = np.eye(20) + sums._variance * x @ x.swapaxes(1, 2)
    own = sum(
        multivariate_normal(cov=noise * cov).logpdf(v)
        for cov, v in zip(covariances, y, strict=True)
    )
    alike = multivariate_normal(cov=np.square(y).mean()).logpdf(y.ravel()).sum()
    assert gain > 1
    assert gain == pytest.approx(own - alike, abs=1e-2)
    assert coefficients[0] == pytest.approx(
        sums._variance * x[0].T @ np.linalg.solve(covariances[0], y[0])
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(2, 9), st.sampled_from([0, 0.1, 3, 1000]), st.integers(0, 99))
def test_any_densities_give_consistent_weights(count, size, seed):
    rng = np.random.default_rng(seed)
    shares, logs = softmax(rng.standard_normal(count)), size * rng.standard_normal((30, count))
    weights = consistent_weights(logs, shares)
    assert weights.min() > 0
    assert weights @ shares == pytest.approx(1)
    assert weights.mean(axis=0) == pytest.approx(1, abs=1e-5)


@pytest.mark.slow
def test_a_frame_keeps_its_labels(tmp_path):
    frame = pd.DataFrame(TABLE, [f"r{k}" for k in range(200)], list("abcy"))
    frame = frame.assign(shop=np.array(list("hgfedcba"))[TASK])[:-3]
    frame.loc["r5", "a"] = np.nan
    result = fdiv.task_weights(frame, "shop")
    assert list(result["row"]) == list(frame.index)
    assert result["n_rows"].to_series().to_dict() == frame["shop"].value_counts().to_dict()
    assert result.equals(fdiv.task_weights(frame.drop(columns="shop"), frame["shop"], n_jobs=1))
    result.to_netcdf(tmp_path / "weights.nc")


def test_a_column_that_names_the_task_is_warned_of():
    with pytest.warns(fdiv.FdivWarning, match="'size': constant within each task"):
        fdiv.task_weights(pd.DataFrame({"a": X[:, 0], "size": 1.5 * TASK}), TASK)


def test_a_large_table_is_fitted_on_some_rows_and_a_lone_row_is_kept():
    method = {"preset": "hierarchical", "max_rows": 121}
    result = fdiv.task_weights(TABLE, np.append(TASK[:-1] % 2, 2), method=method)
    assert json.loads(result.attrs["notes"]) == ["the model was fitted on 121 of the rows"]
    assert result["weight"].mean("row").to_numpy() == pytest.approx(1)
    assert result["borrowed"][0, 0] > 0.7


@pytest.mark.parametrize(
    ("table", "task", "options", "words"),
    [
        (TABLE, TASK[1:], {}, "199 values for 200 rows"),
        (TABLE, 0 * TASK, {}, "at least two tasks"),
        (TABLE, NOISE, {}, "200 different labels in 200 rows"),
        (TABLE, np.where(TASK == 3, np.nan, TASK), {}, "a missing label in row 3"),
        (TABLE, "shop", {}, "no column 'shop' for task"),
        (TABLE, None, {}, "task must be a column's name"),
        (TABLE, TASK, {"seed": -1}, "seed must be a whole number"),
        (pd.DataFrame({"a": NOISE, "t": TASK}), "t", {"columns": ["a", "t"]}, "holds the task"),
        (TABLE[:4], [0, 0, 1, 1], {}, "table has 4 rows"),
        (np.ones((200, 2)), TASK, {}, "all the same"),
        (np.where(TABLE > 2, np.inf, TABLE), TASK, {}, "holds infinity"),
        (np.resize(TABLE, (20, 301)), TASK[:20], {}, "the limit is 300"),
    ],
)
def test_what_cannot_work_is_refused(table, task, options, words):
    with pytest.raises((fdiv.InputError, fdiv.ConfigError), match=words):
        fdiv.task_weights(table, task, **options)
