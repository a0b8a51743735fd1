"""Levels and gaps that the reference never had."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.sklearn import OutlierDetector

pytestmark = pytest.mark.filterwarnings("ignore:.*never saw:fdiv.FdivWarning")


def table(rng, n):
    return pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "zero": 0.0,
            "code": 20240101,
            "paid": rng.random(n) < 0.5,
            "flag": rng.integers(2, size=n),
            "unit": "kg",
            "error": None,
            "seal": rng.choice(["ok", None], n),
            "pair": rng.choice(["left", "right"], n),
            "few": rng.choice(["red", "green", "blue"], n),
            "gappy": rng.choice(["yes", "no", None], n),
        }
    )


@pytest.mark.parametrize("n", [pytest.param(40, marks=pytest.mark.slow), 600])
def test_each_new_level_and_gap_is_an_outlier_by_every_road(n, tmp_path):
    reference = table(np.random.default_rng(0), n)
    usual = reference.iloc[[reference["x"].abs().argmin()]]
    changes = [{name: np.nan} for name in reference.columns.drop(["gappy", "error", "seal"])]
    changes += [{name: "unknown"} for name in ("unit", "pair", "few", "gappy", "paid")]
    changes += [
        {"zero": 1e-3},
        {"flag": 2},
        {"error": "E4"},
        {"seal": "broken"},
        {"code": 20240102},
    ]
    rows = pd.DataFrame([usual.iloc[0].to_dict() | change for change in [{}, *changes]])
    expected = np.arange(len(rows)) > 0

    once = fdiv.outlier_scores(reference, rows)
    np.testing.assert_array_equal(once["score"] > once["threshold"], expected)
    for candidates in (None, reference[:10]):
        model = fdiv.outlier_model(reference, candidates)
        model.save(tmp_path / "model.nc")
        for each in (model, fdiv.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(model))):
            np.testing.assert_array_equal(each.score(rows) > each.threshold(), expected)
    assert model.score(usual.assign(paid="maybe")).item() > model.threshold()
    detector = OutlierDetector(false_alarm_rate=0.01).fit(reference)
    np.testing.assert_array_equal(detector.predict(rows) < 0, expected)


def test_a_new_level_among_many_that_all_recur():
    rng = np.random.default_rng(0)
    reference = pd.DataFrame(
        {"x": rng.normal(size=1000), "shop": rng.permutation([f"s{k}" for k in range(100)] * 10)}
    )
    model = fdiv.outlier_model(reference)
    scores = model.score(pd.DataFrame({"x": [0, 0, 0, 50], "shop": ["s7", "new", None, "new"]}))
    assert scores[0] < model.threshold(0.2) < model.threshold(0.001) < scores[1:].min()
    assert scores[3] > scores[1]


def test_ignored_constants_ids_and_dates_are_not_watched(tmp_path):
    reference = table(np.random.default_rng(0), 100).assign(site="SECRET", day="2024-03-01")
    reference["batch_id"] = "SECRET"
    model = fdiv.outlier_model(reference, ignore=["site"])
    later = reference.assign(site="other", batch_id="other", day="2024-03-02")
    assert model.score(later).equals(model.score(reference))
    model.save(tmp_path / "model.nc")
    assert b"SECRET" not in (tmp_path / "model.nc").read_bytes()


def test_a_row_of_no_weight_makes_no_level_known():
    reference = table(np.random.default_rng(0), 300)
    reference.loc[0, "unit"], reference.loc[1, "few"] = "lb", "pink"
    model = fdiv.outlier_model(reference, sample_weight=np.minimum(np.arange(300) // 2, 1))
    assert (model.score(reference[:2]) > model.threshold()).all()


def zipf(rng, n, power):
    shops = [f"s{k}" for k in rng.zipf(power, n)]
    return pd.DataFrame({"x": rng.normal(size=n), "y": rng.normal(size=n), "shop": shops})


def scattered_gaps(rng, n):
    return np.where(rng.random((n, 30)) < 0.002, np.nan, rng.normal(size=(n, 30)))


@pytest.mark.slow
@pytest.mark.parametrize(
    "draw", [*(lambda rng, n, p=p: zipf(rng, n, p) for p in (1.4, 1.8, 2.3)), scattered_gaps]
)
def test_clean_rows_keep_the_rate_where_new_cells_are_usual(draw):
    rng, rates = np.random.default_rng(0), []
    for _ in range(12):
        model = fdiv.outlier_model(draw(rng, 600))
        scores = model.score(draw(rng, 1000)).values
        rates.append([np.mean(scores > model.threshold(rate)) for rate in (0.01, 0.05)])
    # Two standard errors above each rate.
    assert (np.mean(rates, axis=0) < [0.014, 0.058]).all()


def test_rows_need_not_have_a_column_that_was_constant():
    rows = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200)})
    model = fdiv.outlier_model(rows.assign(first="a", second="b"))
    whole = model.score(rows.assign(first="a", second="b"))
    assert model.score(rows).equals(whole)
    assert (model.score(rows.assign(second="other")) > model.threshold()).all()
