"""The least-squares probabilistic classifier (LSPC) as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fdiv.contracts import FloatArray, Paired
from fdiv.numerics.dependence.lspc import fit_classifier
from fdiv.numerics.dependence.reduction import SHORT_SEARCH
from fdiv.parallel import threads
from fdiv.registry.config import component
from fdiv.rows.dependence import find_dependence
from fdiv.rows.sources import ArraySource
from fdiv.sklearn._saving import SavesMixin
from fdiv.support.errors import ConfigError, DependenceWarning, InputError, warn_of
from fdiv.support.limits import MAX_LEVELS, MIN_ROWS, whole_number
from fdiv.tables.declarations import Lookup, RowOptions
from fdiv.tasks.paired_rows import drawn


class LeastSquaresClassifier(SavesMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Class probabilities from one linear solve a class, tuned by cross-validation.

    For each class it ridge-regresses the class's indicator on kernels centred in that class, then
    clips the outputs at 0 and normalises them.

    There is nothing to tune or scale. Cross-validation on up to 3,000 rows chooses the width, the
    ridge, and whether to scale columns by their standard deviation or their range. The fit then
    sums over all rows, with up to 200 centres a class. No probability is exactly 0, and where every
    kernel vanishes the probabilities are the classes' shares of the rows.

    Args:
        reduce: Also try the few columns, or the subspace, that inform on the class. It is slower,
            and helps when many columns are irrelevant.
        seed, n_jobs: As in `fdiv.fit`.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        sigma_: The chosen kernel width, in scaled units.
        regularization_: The chosen ridge, as a multiple of the largest eigenvalue.
    """

    def __init__(self, *, reduce: bool = False, seed: int = 0, n_jobs: int | None = None) -> None:
        self.reduce = reduce
        self.seed = seed
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, groups: Any = None, time: Any = None, sample_weight: Any = None
    ) -> Self:
        """`groups`, `time` and `sample_weight` each have a value for every row."""
        seed = whole_number("seed", self.seed)
        if not isinstance(self.reduce, bool | np.bool_):
            raise ConfigError(f"reduce must be True or False, not {self.reduce!r}")
        X, y = validate_data(self, X, y, ensure_min_samples=MIN_ROWS)
        check_classification_targets(y)
        options = RowOptions(groups, time, sample_weight)
        (declared,), _ = options.read([Lookup.nameless("X", len(X))], None, ())
        if declared.n_counted < len(X):
            kept = declared.counted
            X, y, declared = X[kept], y[kept], declared.take(kept)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) > MAX_LEVELS:
            raise InputError(f"y has {len(classes)} classes, and the limit is {MAX_LEVELS}")
        labels = codes[:, None].astype(float)
        dependence = find_dependence(["X and y"], [declared], [[X, labels]], None)
        warn_of(dict.fromkeys(dependence.doubts.values(), DependenceWarning))
        data = drawn(
            Paired(X, labels, (True,), np.arange(X.shape[1]), dependence.sampling[0]), seed
        )
        optimizer = component("optimizer", SHORT_SEARCH) if self.reduce else None
        with threads(self.n_jobs):
            self._classifier = fit_classifier(data, optimizer, seed)
        self.classes_ = classes
        self.sigma_, self.regularization_ = self._classifier.sigma, self._classifier.ridge
        return self

    def predict_proba(self, X: Any) -> FloatArray:
        """Positive probabilities that sum to 1, shape (rows, classes)."""
        check_is_fitted(self)
        rows = ArraySource(validate_data(self, X, reset=False))
        with threads(self.n_jobs):
            return rows.apply(self._classifier, (len(self.classes_),))

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest label of each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
