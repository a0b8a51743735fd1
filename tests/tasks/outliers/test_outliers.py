import pickle

import numpy as np
import pandas as pd
import pytest

import fdiv

QUICK = {"preset": "ulsif", "outlier_model": "isolation"}


def contaminated(d=3, n=200, seed=0):
    rng = np.random.default_rng(seed)
    reference, candidates = rng.standard_normal((2, n, d))
    candidates[:5, 1] += 7
    return reference, candidates


@pytest.mark.parametrize("method", ["auto", QUICK])
def test_planted_outliers_come_first_and_their_column_is_named(method):
    result = fdiv.outlier_scores(*contaminated(), method)
    assert set(result["score"].values.argsort()[-5:]) == set(range(5))
    assert result["feature_importance"].values.argmax() == 1
    assert (result["p_value"][:5] < 0.01).all()


def test_the_methods_ratio_enters_the_score():
    reference, candidates = contaminated()
    result = fdiv.outlier_scores(reference, candidates, QUICK)
    ratio = fdiv.fit(reference, candidates, "ulsif").held_out_log_ratio("denominator")
    np.testing.assert_allclose(result["log_ratio"], ratio)
    added = result["score"].values - fdiv.outlier_model(reference).score(candidates).values
    assert np.corrcoef(added[5:], ratio[5:])[0, 1] < -0.8


def test_fresh_rows_score_as_the_candidates_did_and_survive_pickling():
    reference, candidates = contaminated()
    model = fdiv.outlier_model(reference, candidates, QUICK)
    np.testing.assert_allclose(model.score(candidates[3:6]), model.result["score"][3:6])
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.score(candidates), model.score(candidates))
    assert model.score(np.zeros((0, 3))).size == 0
    with pytest.raises(fdiv.InputError, match=r"2 columns.*3"):
        model.score(np.zeros((4, 2)))
    assert "candidates score above" in repr(model)


@pytest.mark.parametrize("d", [1, 10])
def test_far_queries_rank_by_distance_in_any_direction(d):
    rng = np.random.default_rng(0)
    model = fdiv.outlier_model(*rng.standard_normal((2, 200, d)), QUICK)
    directions = rng.standard_normal((7, d))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    scores = model.score(directions * np.array([8, 20, 50, 100, 1e3, 1e9, 1e50])[:, None]).values
    assert (np.diff(scores) > 0).all()
    assert np.isfinite(model.score(np.full((1, d), 1e308))).all()


def test_clean_rows_exceed_the_threshold_at_its_rate():
    reference, fresh = np.random.default_rng(0).lognormal(size=(2, 2000, 4))
    model = fdiv.outlier_model(reference)
    scores = model.score(fresh).values
    assert np.mean(scores > model.threshold(0.05)) == pytest.approx(0.05, abs=0.02)
    assert np.mean(model.p_value(scores) <= 0.2) == pytest.approx(0.2, abs=0.04)
    with pytest.raises(fdiv.ConfigError, match="between 0 and 1"):
        model.threshold(5)


@pytest.mark.parametrize(("n", "d"), [(30, 100), (100, 200), (300, 60)])
def test_clean_rows_are_not_flagged_when_columns_are_many(n, d):
    reference, fresh = np.split(np.random.default_rng(0).standard_normal((n + 500, d)), [n])
    model = fdiv.outlier_model(reference)
    scores = model.score(fresh).values
    assert abs(np.median(scores)) < 0.8
    assert np.mean(scores > model.threshold(0.05)) < 0.2


def test_one_candidate_is_enough_but_not_one_reference_row():
    reference, candidates = contaminated()
    result = fdiv.outlier_scores(reference, candidates[:1])
    assert result["score"].item() > result["threshold"]
    assert "no ratio is fitted" in result.attrs["notes"]
    with pytest.raises(fdiv.InputError, match=r"reference has 4 row.*minimum is 5"):
        fdiv.outlier_scores(reference[:4], candidates)


def test_a_new_level_and_a_broken_constant_stand_out_among_duplicates():
    rng = np.random.default_rng(0)
    reference, candidates = (
        pd.DataFrame({"kind": rng.choice(["ash", "elm"], 90), "n": rng.integers(0, 3, 90), "z": 0})
        for _ in range(2)
    )
    candidates.loc[7, "kind"], candidates.loc[9, "z"] = "oak", 1
    candidates.index = [f"r{k}" for k in range(90)]
    score = fdiv.outlier_scores(reference, candidates, QUICK)["score"].to_series()
    assert set(score.nlargest(2).index) == {"r7", "r9"}


def test_a_large_reference_is_thinned_and_every_candidate_is_scored():
    reference, candidates = contaminated(d=2, n=6000)
    result = fdiv.outlier_scores(reference, candidates, QUICK | {"max_rows": 300})
    assert result.sizes["row"] == 6000
    assert (result["score"][:5] > result["threshold"]).all()
    assert "4096 random reference rows" in result.attrs["notes"]
