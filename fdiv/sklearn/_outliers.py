"""The outlier score as a scikit-learn detector."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fdiv._estimator import Method
from fdiv.contracts import FloatArray
from fdiv.sklearn._options import for_pair
from fdiv.sklearn._saving import SavesMixin
from fdiv.support.limits import MIN_ROWS
from fdiv.tasks.outliers.call import outlier_model


class OutlierDetector(SavesMixin, OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Learns from clean rows, and flags new rows that are unusual among them.

    Args:
        method: As in `fdiv.outlier_model`.
        false_alarm_rate: The share of fresh clean rows that `predict` should flag.
        seed, n_jobs: As in `fdiv.fit`.

    Attributes:
        model_: What `fdiv.outlier_model` returned.
        offset_: `decision_function` is `score_samples` less this.
    """

    def __init__(
        self,
        method: Method = "auto",
        *,
        false_alarm_rate: float = 0.05,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.false_alarm_rate = false_alarm_rate
        self.seed = seed
        self.n_jobs = n_jobs

    def _checked(self, X: Any, *, reset: bool) -> Any:
        # A frame may hold text and dates, which fdiv encodes and scikit-learn would refuse.
        return validate_data(
            self,
            X,
            reset=reset,
            skip_check_array=hasattr(X, "columns"),
            ensure_all_finite="allow-nan",
            ensure_min_samples=MIN_ROWS if reset else 1,
        )

    def fit(
        self,
        X: Any,
        y: object = None,
        candidates: object = None,
        groups: Any = None,
        time: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn from the clean rows `X`, and from unlabelled `candidates` if there are any.

        The other three are as in `fdiv.outlier_model`, or else one array for the rows of `X`.
        """
        self.model_ = outlier_model(
            self._checked(X, reset=True),
            candidates,
            self.method,
            seed=self.seed,
            n_jobs=self.n_jobs,
            **for_pair(groups=groups, time=time, sample_weight=sample_weight),
        )
        self.offset_ = -self.model_.threshold(self.false_alarm_rate)
        return self

    def score_samples(self, X: Any) -> FloatArray:
        """Minus fdiv's score: in scikit-learn, lower is more unusual."""
        check_is_fitted(self)
        return -self.model_.score(self._checked(X, reset=False)).values

    def decision_function(self, X: Any) -> FloatArray:
        """Negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int_]:
        """-1 for an outlier, and 1 for any other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
