import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import fdiv
from fdiv.sklearn import OutlierDetector


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass():
    assert {check["status"] for check in check_estimator(OutlierDetector())} <= {
        "passed",
        "skipped",
    }


def test_it_flags_outliers_and_its_stated_share_of_clean_rows():
    clean, fresh = np.random.default_rng(0).standard_normal((2, 1000, 3))
    detector = OutlierDetector(false_alarm_rate=0.1).fit(clean)
    assert np.mean(detector.predict(fresh) == -1) == pytest.approx(0.1, abs=0.04)
    assert (detector.predict(fresh[:9] + 6) == -1).all()


def test_candidates_and_text_columns_give_the_tasks_own_scores():
    rng = np.random.default_rng(0)
    clean, candidates = (
        pd.DataFrame({"x": rng.standard_normal(80), "kind": rng.choice(["ash", "elm"], 80)})
        for _ in range(2)
    )
    detector = OutlierDetector("ulsif").fit(clean, candidates=candidates)
    expected = fdiv.outlier_scores(clean, candidates, "ulsif")["score"]
    np.testing.assert_allclose(-detector.score_samples(candidates), expected)
