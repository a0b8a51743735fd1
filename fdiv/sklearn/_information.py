"""Feature ranking and supervised dimension reduction by squared-loss mutual information."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from fdiv._estimator import Method
from fdiv.contracts import FloatArray, SearchProblem, SearchResult
from fdiv.numerics.dependence.reduction import supervised_subspace
from fdiv.parallel import threads
from fdiv.registry.checks import checked_search
from fdiv.registry.config import component
from fdiv.registry.recipe import jobs
from fdiv.sklearn._saving import SavesMixin
from fdiv.support.errors import ConfigError
from fdiv.support.limits import MIN_ROWS, is_whole, whole_number
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.information.estimate import column_information
from fdiv.tasks.joint_ratio import check_pairs, paired_method
from fdiv.tasks.paired_rows import PairedTables, open_paired


def _check_count(name: str, value: object, n_features: int) -> None:
    if value is not None and not is_whole(value, 1, n_features):
        raise ConfigError(
            f"{name} must be None or a whole number from 1 to n_features={n_features}, "
            f"not {value!r}"
        )


class _Supervised(SavesMixin, BaseEstimator):  # type: ignore[misc]
    categorical: bool | None

    def _open(
        self, X: Any, y: Any, options: RowOptions, seed: int, *, missing: bool
    ) -> PairedTables:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        finite = "allow-nan" if missing else True
        X = validate_data(self, X, ensure_min_samples=MIN_ROWS, ensure_all_finite=finite)
        # A scikit-learn step keeps every column that it is given.
        return open_paired(
            X, y, self.categorical, options, seed, [f"x{j}" for j in range(X.shape[1])]
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class InformationSelector(SelectorMixin, _Supervised):  # type: ignore[misc]
    """Keep the features that each, on its own, say most about y.

    It keeps duplicates, and misses features that matter only together. It accepts missing cells.

    Args:
        n_features_to_select: How many to keep; by default, half.
        method: As in `fdiv.mutual_information`.
        categorical: Whether y holds class labels, as in `fdiv.mutual_information`.
        seed, n_jobs: As in `fdiv.fit`.

    Attributes:
        scores_: Each feature's squared-loss mutual information with y.
        ranking_: Each feature's rank; 1 is the most informative.
    """

    method: Method = "lsmi"  # for a pickle that has none

    def __init__(
        self,
        n_features_to_select: int | None = None,
        *,
        method: Method = "lsmi",
        categorical: bool | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_features_to_select = n_features_to_select
        self.method = method
        self.categorical = categorical
        self.seed = seed
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, time: Any = None, sample_weight: Any = None
    ) -> Self:
        """`groups`, `time` and `sample_weight` each have a value for every row."""
        seed, options = whole_number("seed", self.seed), RowOptions(groups, time, sample_weight)
        data = self._open(X, y, options, seed, missing=True)
        _check_count("n_features_to_select", self.n_features_to_select, self.n_features_in_)
        check_pairs(estimator := paired_method(self.method), data.rows)
        with threads(jobs(estimator, self.n_jobs)):
            scores = column_information(data.rows, estimator, seed)
        # The encoding leaves out a column that is wholly missing.
        self.scores_: FloatArray = np.zeros(self.n_features_in_)
        self.scores_[[data.encoding.inputs.index(name) for name in data.encoding.columns]] = scores
        self.ranking_ = np.argsort(np.argsort(-self.scores_, kind="stable")) + 1
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        count = self.n_features_to_select or max(1, self.n_features_in_ // 2)
        return np.asarray(self.ranking_ <= count)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class InformationProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Supervised):  # type: ignore[misc]
    """Project x onto the linear subspace that says most about y.

    An optimizer that does not climb, such as "lfda", is given the rows where a function of y is
    high, and those where it is low, as its two samples.

    Args:
        n_components: The subspace's dimension; by default it is chosen on held-out rows, up to 8.
        optimizer: Any subspace optimizer: a name, a mapping of "name" and settings, or an object.
        categorical: Whether y holds class labels, as in `fdiv.mutual_information`.
        seed, n_jobs: As in `fdiv.fit`.

    Attributes:
        components_: The directions in X's own units, shape (components, features). They are scaled
            so that the projections are uncorrelated, with unit variance.
        mean_: The origin of the projection, shape (features,).
        n_components_: The number of directions.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        optimizer: Any = "rotation",
        categorical: bool | None = None,
        seed: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.optimizer = optimizer
        self.categorical = categorical
        self.seed = seed
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any = None, groups: Any = None, time: Any = None, sample_weight: Any = None
    ) -> Self:
        """`groups`, `time` and `sample_weight` each have a value for every row."""
        seed, options = whole_number("seed", self.seed), RowOptions(groups, time, sample_weight)
        data = self._open(X, y, options, seed, missing=False)
        _check_count("n_components", self.n_components, self.n_features_in_)
        optimizer = component("optimizer", self.optimizer)

        def search(problem: SearchProblem, rng: np.random.Generator) -> SearchResult:
            found = optimizer.search(problem, rng)
            return checked_search(
                optimizer, found, (problem.n_components,), problem.samples.n_features
            )

        with threads(self.n_jobs):
            self.mean_, self.components_ = supervised_subspace(
                data.rows, self.n_components, search, optimizer.needs_objective, seed
            )
        self.n_components_ = self._n_features_out = len(self.components_)
        return self

    def transform(self, X: Any) -> FloatArray:
        """Each row's coordinates, shape (rows, components)."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        return np.asarray(X @ self.components_.T - self.mean_ @ self.components_.T)
