"""Split conformal intervals under covariate shift (Tibshirani, Barber, Candès and Ramdas 2019)."""

from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted, column_or_1d

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray, Sampling
from fdiv.fitting.predictor import Predictor
from fdiv.parallel import threads
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.rows.copies import row_keys
from fdiv.rows.sources import ArraySource
from fdiv.sklearn._options import declared_rows, for_pair
from fdiv.sklearn._routing import rows_of
from fdiv.sklearn._wrapper import Wrapper
from fdiv.support.errors import ConfigError, InputError, OverlapWarning, warn_of
from fdiv.support.limits import whole_number
from fdiv.tables import Encoding
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.two_tables import TwoTables
from fdiv.tasks.weights.coverage import coverage


@attrs.frozen(eq=False)
class QueryRatio:
    """The ratio at any row. The target's own, known by sorted `keys`, have held-out `logs`."""

    encoding: Encoding
    predictor: Predictor
    keys: NDArray[np.uint64]
    logs: FloatArray

    def __call__(self, X: Any) -> FloatArray:
        rows = self.encoding.encode(X, name="X").values
        logs, keys = ArraySource(rows).apply(self.predictor.plain_log_ratio), row_keys(rows)
        at = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.exp(np.where(self.keys[at] == keys, self.logs[at], logs))


def weighted_quantiles(
    residuals: FloatArray, weights: FloatArray, own: FloatArray, level: float
) -> FloatArray:
    """For each query, that of the sorted `residuals`, with the query's `own` weight at infinity."""
    totals = weights.cumsum()
    places = totals.searchsorted(level * (totals[-1] + own) * (1 - 1e-12))
    return np.asarray(np.append(residuals, np.inf)[places])


class ShiftIntervals(Wrapper):
    """Prediction intervals that cover at their `level` in the population of `target`.

    Half of the rows fit the estimator. The residuals of the others, weighted by the held-out ratio
    of the target to the training rows, give the intervals' length. A `FrozenEstimator` is not
    fitted again, so all the rows give residuals; they must be rows that it never saw.

    Args:
        estimator: Any regressor or pipeline, with one output.
        level: The share of the target's outcomes that the intervals hold.
        target: Unlabelled rows with the columns of X. It may be given to `fit` instead.
        method, seed, n_jobs: As in `fdiv.fit`.
        columns, ignore: Select the columns of the ratio. The model still gets them all.
        encoders: As in `fdiv.fit`.

    Attributes:
        estimator_: The fitted copy of `estimator`.
        residuals_, weights_: The sorted absolute residuals, and their ratios.

    Notes:
        These are weighted split conformal intervals (Tibshirani, Barber, Candès and Ramdas, 2019).
        The level holds on average over the target, under covariate shift, as far as the ratio is
        right.
    """

    ratio_: QueryRatio | None

    def __init__(
        self,
        estimator: Any,
        level: float = 0.9,
        *,
        target: object = None,
        method: Method = "auto",
        seed: int = 0,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        encoders: Encoders = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.level = level
        self.target = target
        self.method = method
        self.seed = seed
        self.columns = columns
        self.ignore = ignore
        self.encoders = encoders
        self.n_jobs = n_jobs

    def fit(
        self, X: Any, y: Any, target: object = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Fit the estimator and the ratio. Rows of one group or block of time stay in one half."""
        self._checked_level()
        if is_classifier(self.estimator):
            raise ConfigError("ShiftIntervals needs a regressor, and not a classifier")
        if y is None:
            raise InputError("ShiftIntervals requires y to be passed, but the target y is None")
        X, y = indexable(X, column_or_1d(y, warn=True))
        given, seed = for_pair(groups=groups, time=time), whole_number("seed", self.seed)
        if (target := self._target(target)) is None:
            declared, self.ratio_, ratios = declared_rows(X, given), None, np.ones(len(y))
            units = declared.ticks if declared.groups is None else declared.groups
            sampling = Sampling(len(y), units=units)
        else:
            sampling, ratios = self._fit_ratio(X, target, given)

        is_frozen = isinstance(self.estimator, FrozenEstimator)
        fitted, held = sampling.divide(-(-len(y) // 2), [seed, 14])
        if not (len(fitted) or is_frozen):
            raise InputError("X has 1 group, and intervals need further ones for their residuals")
        self.estimator_ = clone(self.estimator).fit(*rows_of(X, y, np.sort(fitted)))
        if not len(held := np.arange(len(y)) if is_frozen else held):
            raise InputError("X has 1 sample, and intervals need further rows for their residuals")
        rows, outcomes = rows_of(X, y, held)
        residuals = np.abs(outcomes.astype(float) - np.ravel(self.estimator_.predict(rows)))
        if not np.isfinite(residuals).all():
            raise InputError("y or the estimator's predictions hold NaN or infinity; remove them")
        order = residuals.argsort()
        self.residuals_, self.weights_ = residuals[order], ratios[held][order]
        return self

    def _checked_level(self) -> float:
        if not isinstance(self.level, float | np.floating) or not 0 < self.level < 1:
            raise ConfigError(f"level must lie between 0 and 1, such as 0.9, not {self.level!r}")
        return float(self.level)

    def _fit_ratio(self, X: Any, target: object, given: Any) -> tuple[Sampling, FloatArray]:
        estimator, tables = Estimator.from_config(self.method), {"train": X, "target": target}
        with threads(jobs(estimator, self.n_jobs)):
            options = self.columns, self.ignore, RowOptions(**given, encoders=self.encoders)
            pair = TwoTables.open(estimator, self.seed, tables, *options).with_codes()
            fit = pair.fit(reverse=True)
            own, wanted = (pair.held_out_log_ratio(fit, side, reverse=True) for side in (0, 1))
        warn_of(dict.fromkeys(coverage(pair, fit).warnings, OverlapWarning))
        keys, first = np.unique(row_keys(pair.values[1]), return_index=True)
        self.ratio_ = QueryRatio(pair.encoding, fit.predictor, keys, wanted[first])
        return pair.dependence.pair[0], np.exp(own)

    def predict_interval(self, X: Any) -> FloatArray:
        """Each row's lower and upper end, shape (rows, 2).

        They are infinite where a row's ratio outweighs the share 1 - `level` of all the weight.
        """
        check_is_fitted(self)
        centre = np.ravel(self.estimator_.predict(X))
        own = np.ones(len(centre)) if self.ratio_ is None else self.ratio_(X)
        half = weighted_quantiles(self.residuals_, self.weights_, own, self._checked_level())
        return np.column_stack([centre - half, centre + half])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags
