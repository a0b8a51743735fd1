"""A fitted row's ratio comes from fits that did not see it, however many rows there are."""

import pickle

import attrs
import dask.array as da
import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.contracts import RatioFit, Selection, StoppedModel

SEEN = 5.0


@attrs.frozen(eq=False)
class Memory(RatioFit):
    """The log ratio is a tenth of the first feature, and `SEEN` for the rows that it learnt."""

    divergence: fdiv.Divergence
    keys: np.ndarray

    def score(self, rows):
        return self.divergence.to_score(
            np.where(np.isin(rows[:, 0], self.keys), SEEN, rows[:, 0] / 10)
        )


@attrs.frozen(kw_only=True)
class Memorising(fdiv.RatioModel):
    def fit(self, divergence, samples, params, seed):
        return Memory(divergence, np.concatenate(samples)[:, 0])


@attrs.frozen(kw_only=True)
class StoppedMemorising(StoppedModel):
    def fit_fold(self, divergence, fold, seed):
        return Memory(divergence, np.concatenate(fold.train)[:, 0])


@attrs.frozen(kw_only=True)
class OneFold(fdiv.ModelSelector):
    def select(self, tuning, rng):
        train, test = tuning.sampling.splits(3, rng)[0]
        scores = tuning.holdout(train, test).at(0)
        return Selection(loss=np.zeros(tuning.grid.size), best=0, scores=scores, rows=test)


def tables(n=90, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0.5, 1, (n, 2)), rng.normal(0, 1, (n + 20, 2))


@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
@pytest.mark.parametrize("max_rows", [1000, 40])
@pytest.mark.parametrize(
    "parts",
    [
        {"model": Memorising()},
        {"model": StoppedMemorising()},
        {"model": Memorising(), "selector": OneFold()},
    ],
)
def test_no_row_is_scored_by_a_fit_that_learnt_it(parts, max_rows):
    samples = dict(zip(["numerator", "denominator"], tables(), strict=True))
    fit = fdiv.Estimator(divergence="kl", scale=False, max_rows=max_rows, **parts).fit(**samples)
    for name, rows in samples.items():
        assert fit.log_ratio(rows).min() > 1
        np.testing.assert_allclose(fit.held_out_log_ratio(name), rows[:, 0] / 10, atol=1e-9)


@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
@pytest.mark.parametrize("has_groups", [True, False])
def test_past_max_rows_no_fit_has_learnt_a_rows_group_or_copy(has_groups):
    a, b = (np.repeat(rows, 4, axis=0) for rows in tables(40))
    groups = None
    if has_groups:
        groups = np.arange(len(a)) // 4, 100 + np.arange(len(b)) // 4
        a[:, 1], b[:, 1] = np.split(np.random.default_rng(2).normal(size=400), [len(a)])
    method = {"divergence": "kl", "model": Memorising(), "scale": False, "max_rows": 100}
    found = fdiv.fit(a, b, method, groups=groups).held_out_log_ratio("numerator")
    np.testing.assert_allclose(found, a[:, 0] / 10, atol=1e-9)


def test_a_frame_may_be_edited_after_its_fit():
    a, b = (pd.DataFrame(rows, columns=["x", "y"]) for rows in tables())
    fit = fdiv.fit(a, b, "ulsif")
    a["before"] = before = fit.held_out_log_ratio("numerator")
    del a["x"]
    np.testing.assert_array_equal(fit.held_out_log_ratio("numerator"), before)


def test_copies_share_a_ratio_and_rows_of_no_weight_keep_their_place():
    a, b = tables(60)
    a = pd.DataFrame(np.vstack([a, a[::-1]]), index=[f"r{k}" for k in range(120)])
    weights = np.r_[0.0, np.ones(79)]
    fit = fdiv.fit(a, pd.DataFrame(b), "ulsif", sample_weight=(None, weights))
    found = fit.held_out_log_ratio("numerator")
    assert list(found["row"].values) == list(a.index)
    np.testing.assert_array_equal(found[:60], found[:59:-1])
    without = fdiv.fit(a, pd.DataFrame(b[1:]), "ulsif").held_out_log_ratio("denominator")
    found = fit.held_out_log_ratio("denominator")
    np.testing.assert_allclose(found[1:], without)
    assert found[0] == pytest.approx(fit.log_ratio(pd.DataFrame(b[:1])).item())


@pytest.mark.slow
def test_the_mean_ratio_of_the_denominator_is_one():
    rng = np.random.default_rng(1)
    a, b = rng.normal(0.5, 1, (1500, 8)), rng.normal(0, 1, (1500, 8))
    fit = fdiv.fit(a, b, "trees")
    held_out = np.exp(fit.held_out_log_ratio("denominator")).mean()
    assert fit.ratio(b).mean() < 0.75 < held_out < 1.25


def test_it_stays_lazy_on_dask():
    samples, method = tables(), {"preset": "ulsif", "max_rows": 40}
    lazy = fdiv.fit(*(da.from_array(x, (25, 2)) for x in samples), method)
    found = lazy.held_out_log_ratio("denominator")
    assert isinstance(found.data, da.Array)
    expected = fdiv.fit(*samples, method).held_out_log_ratio("denominator")
    np.testing.assert_allclose(found.compute(), expected, atol=1e-8)


def test_a_wrong_sample_and_a_fit_without_its_rows_are_refused():
    fit = fdiv.fit(*tables(), "ulsif")
    with pytest.raises(fdiv.ConfigError, match="'numerator' or 'denominator', not 'a'"):
        fit.held_out_log_ratio("a")
    with pytest.raises(fdiv.ConfigError, match="keeps none of its rows"):
        pickle.loads(pickle.dumps(fit)).held_out_log_ratio("numerator")
