"""A model that meets only the plain contract decides the scores."""

import attrs
import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.contracts import OneClassFit, OneClassModel, RatioFit
from fdiv.sklearn import OutlierDetector


@attrs.frozen
class Function(RatioFit, OneClassFit):
    function: object
    rows: object = None

    def score(self, rows):
        return self.function(rows)

    def held_out(self):
        return np.arange(len(self.rows)), self.function(self.rows)

    def dump(self):
        return {}


def digit(rows):
    return (np.floor(rows[:, 0] * 1e4) % 10).astype(int)


@attrs.frozen(kw_only=True)
class Digits(fdiv.RatioModel):
    """A histogram of the fourth decimal."""

    def fit(self, divergence, samples, params, seed):
        first, second = ((np.bincount(digit(x), minlength=10) + 0.5) / len(x) for x in samples)
        return Function(lambda rows: divergence.to_score(np.log(first / second)[digit(rows)]))


@attrs.frozen(kw_only=True)
class Fixed(fdiv.RatioModel):
    log_ratio: object

    def fit(self, divergence, samples, params, seed):
        return Function(lambda rows: divergence.to_score(self.log_ratio(rows)))


@attrs.frozen(kw_only=True)
class Memory(fdiv.RatioModel):
    def fit(self, divergence, samples, params, seed):
        return Function(
            lambda x: divergence.to_score(-5.0 * np.isin(x[:, 0], samples.denominator[:, 0]))
        )


@attrs.frozen(kw_only=True)
class Lone(Fixed, OneClassModel):
    one_class: object

    def fit_one_class(self, rows, sampling, seed):
        return Function(self.one_class, rows)

    def restore_one_class(self, state):
        return Function(self.one_class)


def zeros(rows):
    return np.zeros(len(rows))


def tables():
    """The first ten candidates alone have a 7 in the fourth decimal."""
    rng = np.random.default_rng(0)
    reference, candidates = both = rng.standard_normal((2, 200, 2))
    both[..., 0] = both[..., 0].round(3) + (rng.integers(5, size=(2, 200)) + 0.5) / 1e4
    candidates[:10, 0] = np.floor(candidates[:10, 0] * 1e3) / 1e3 + 7.5e-4
    return reference, candidates


@pytest.mark.parametrize("with_candidates", [True, False])
def test_a_model_that_alone_sees_the_outliers_ranks_them_first(with_candidates):
    reference, candidates = tables()
    method = {"model": Digits(), "scale": False}
    model = fdiv.outlier_model(reference, candidates if with_candidates else None, method)
    scores = model.score(candidates).values
    assert scores[:10].min() > max(scores[10:].max(), model.threshold())
    assert (model.p_value(scores[:10]) < 0.01).all()


@pytest.mark.parametrize("n_candidates", [3, 200])
def test_the_ratio_1_scores_all_rows_alike_and_flags_none(n_candidates):
    reference, candidates = (
        pd.DataFrame(x, columns=["x", "y"]).assign(kind=["a", "b"] * 100) for x in tables()
    )
    candidates.loc[0, "y"], candidates.loc[1, "kind"] = 50.0, "new"
    method = {"model": Fixed(log_ratio=zeros)}
    result = fdiv.outlier_scores(reference, candidates[:n_candidates], method)
    assert (result["score"] == result["threshold"]).all()
    assert (result["p_value"] == 1).all()
    assert not result["feature_importance"].any()
    assert (OutlierDetector(method).fit(reference).predict(candidates[2:]) == 1).all()


def test_what_a_model_remembers_of_its_own_rows_counts_for_nothing():
    reference, candidates = np.random.default_rng(0).standard_normal((2, 100, 2))
    model = fdiv.outlier_model(reference, candidates, {"model": Memory()})
    assert not model.result["score"].any()
    assert not model.score(candidates).any()


def test_the_score_is_minus_the_held_out_log_ratio():
    result = fdiv.outlier_scores(*tables(), "ulsif")
    expected = fdiv.fit(*tables(), "ulsif").held_out_log_ratio("denominator")
    np.testing.assert_allclose(result["score"], -expected)


def test_against_the_background_clean_rows_are_flagged_at_the_stated_rate():
    reference, fresh = np.random.default_rng(0).standard_normal((2, 500, 2))
    detector = OutlierDetector("logistic", false_alarm_rate=0.1).fit(reference)
    assert np.mean(detector.predict(fresh) == -1) == pytest.approx(0.1, abs=0.05)
    assert (detector.predict([[4.0, 0.0], [-3.0, 3.0]]) == -1).all()


def test_another_one_class_model_takes_the_built_in_ones_place():
    method = {"model": Lone(log_ratio=zeros, one_class=lambda rows: rows[:, 1])}
    reference, candidates = tables()
    scores = fdiv.outlier_model(reference, method=method).score(candidates).values
    np.testing.assert_array_equal(scores.argsort(), candidates[:, 1].argsort())


@pytest.mark.parametrize(
    "fault",
    [
        lambda rows: np.zeros((len(rows), 1)),
        lambda rows: np.full(len(rows), np.nan),
        lambda rows: np.where(rows[:, 1] > 20, np.nan, 0.0),
    ],
)
def test_a_wrong_shape_or_nan_names_the_model(fault):
    for model in (Fixed(log_ratio=fault), Lone(log_ratio=zeros, one_class=fault)):
        with pytest.raises(fdiv.PluginError, match=type(model).__name__):
            fdiv.outlier_model(*tables(), {"model": model}).score([[0.0, 99.0]])


def test_scores_that_rank_nothing_say_so():
    result = fdiv.outlier_scores(np.ones((30, 2)), np.ones((30, 2)), "ulsif")
    assert not np.ptp(result["score"].values)
    assert "rank nothing" in result.attrs["notes"]
