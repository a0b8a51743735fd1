"""Any scikit-learn model, fitted with the importance weights of its training rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import indexable

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray
from fdiv.parallel import threads
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import jobs
from fdiv.rows.dependence import find_dependence
from fdiv.sklearn._aic import aic_score, check_criterion
from fdiv.sklearn._options import declared_rows, for_pair
from fdiv.sklearn._routing import fit_weighted, rows_of
from fdiv.sklearn._wrapper import Wrapper
from fdiv.support.errors import ConfigError, DependenceWarning, InputError, warn_of
from fdiv.support.limits import MIN_GROUPS, is_whole
from fdiv.tables import encode_samples
from fdiv.tables.declarations import Declared, RowOptions
from fdiv.tasks.two_tables import TwoTables
from fdiv.tasks.weights.call import softened_weights
from fdiv.tasks.weights.shift import Shift, Softening, own_alpha, with_alpha


class ImportanceWeighted(Wrapper):
    """Fits `estimator` for the population that `target` was drawn from.

    Args:
        estimator: Any model or pipeline.
        target: Unlabelled rows with the columns of X. It may be given to `fit` instead.
        method, alpha, tau, calibrate, seed, n_jobs: As in `fdiv.importance_weights`.
        shrink: If over a fifth of the target lies beyond the training rows, spread that share of
            the weight evenly. A model fitted on the few rows at the edge is erratic.
        columns, ignore: Select the columns that are weighted on. The model still gets them all.
        encoders: As in `fdiv.fit`.

    Attributes:
        estimator_: The fitted copy of `estimator`.
        weights_: The Dataset of `fdiv.importance_weights`.

    Notes:
        - A pipeline gives the weights to its last step.
        - A model that validates itself, such as `GridSearchCV`, `LogisticRegressionCV` or
          `CalibratedClassifierCV`, gets the weights in its fits and in its held-out scores.
          `RANSACRegressor` gets them in its fits, and counts inliers as always.
        - A model that takes no `sample_weight` is fitted on rows repeated in proportion to their
          weights. If it validates itself, the copies would leak between its folds, so it is
          refused. So is one whose scorer takes no weights. `ImportanceWeightedCV` tunes such a
          model.
        - The target must be in the same units as `X`, so wrap the whole pipeline. To make this a
          pipeline's last step instead, turn on metadata routing, call
          `set_fit_request(target=True)`, and pass `target` to the `fit` of a `Pipeline(...,
          transform_input=["target"])`.
        - `shrink=False` is better if the outcome has little noise, and its trend goes on past the
          edge of the training rows.
        - Without a target it warns, and fits unweighted.
    """

    shrink = True  # the first release's pickles lack it
    encoders: Encoders = None  # as do the second's

    def __init__(
        self,
        estimator: Any,
        target: object = None,
        *,
        method: Method = "auto",
        alpha: float | None = None,
        tau: float = 1.0,
        calibrate: bool = True,
        shrink: bool = True,
        seed: int = 0,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        encoders: Encoders = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.method = method
        self.alpha = alpha
        self.tau = tau
        self.calibrate = calibrate
        self.shrink = shrink
        self.seed = seed
        self.columns = columns
        self.ignore = ignore
        self.encoders = encoders
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any = None,
        target: object = None,
        groups: Any = None,
        time: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Weight the rows of `X` toward the target, and fit a copy of the estimator.

        The last three are as in `fdiv.importance_weights`, or else one array for the rows of `X`.
        """
        given = for_pair(groups=groups, time=time, sample_weight=sample_weight)
        if (target := self._target(target)) is None:
            self.weights_, weights = None, declared_rows(X, given).sample_weight
        else:
            softening = Softening(**{k: getattr(self, k) for k in attrs.fields_dict(Softening)})
            chosen = (
                self.seed,
                self.columns,
                self.ignore,
                RowOptions(**given, encoders=self.encoders),
                self.n_jobs,
            )
            self.weights_ = softened_weights(X, target, self.method, softening, *chosen)
            weights = self.weights_["weight"].values
        self.estimator_ = fit_weighted(self.estimator, X, y, weights, self.seed)
        return self


class ImportanceWeightedCV(Wrapper):
    """Chooses α, τ and the model's own settings by importance-weighted cross-validation.

    Whatever a model was trained with, its held-out rows are scored with the plain weights, which
    estimates its score on the target.

    Args:
        estimator, target, method, calibrate, seed, columns, ignore, encoders, n_jobs: As in
            `ImportanceWeighted`.
        alphas, taus: Every pair is tried. τ = 0 is the unweighted fit.
        param_grid: The estimator's settings to try, as in `GridSearchCV`.
        cv: As in `GridSearchCV`. With `groups` or `time`, a number keeps their rows in one fold.
        scoring: A scorer that takes `sample_weight`. By default it is minus the squared error for
            a regressor, and the estimator's own `score` for any other.
        criterion: "cv", or "aic" for minus `weighted_aic` as the score. That fits each setting
            once, takes only linear and logistic models, and has no use for `cv` or `scoring`.

    Attributes:
        estimator_: The best model, refitted on all rows.
        alpha_, tau_, best_params_, best_score_: The choice, and its score.
        cv_results_: A frame with the alpha, tau, params and score of everything tried.
        weights_: The Dataset of `fdiv.importance_weights` at the choice.
    """

    criterion = "cv"  # the first release's pickles lack it
    encoders: Encoders = None  # as do the second's

    def __init__(
        self,
        estimator: Any,
        target: object = None,
        *,
        alphas: Sequence[float] = (0.0, 0.1, 0.5),
        taus: Sequence[float] = (0.0, 0.5, 1.0),
        param_grid: Any = None,
        cv: Any = 5,
        scoring: Any = None,
        criterion: str = "cv",
        method: Method = "auto",
        calibrate: bool = True,
        seed: int = 0,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        encoders: Encoders = None,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.alphas = alphas
        self.taus = taus
        self.param_grid = param_grid
        self.cv = cv
        self.scoring = scoring
        self.criterion = criterion
        self.method = method
        self.calibrate = calibrate
        self.seed = seed
        self.columns = columns
        self.ignore = ignore
        self.encoders = encoders
        self.n_jobs = n_jobs

    def _settings(self) -> list[tuple[float, float]]:
        """The pairs to try, the gentlest first so that it wins a tie."""
        pairs = set()
        for alpha in np.ravel(self.alphas):
            for tau in np.ravel(self.taus):
                Softening(alpha=alpha, tau=tau, calibrate=self.calibrate)
                pairs.add((float(alpha or 0.0) if tau > 0 else 0.0, float(tau)))
        if not pairs:
            raise ConfigError("alphas and taus must each hold at least one number")
        return sorted(pairs, key=lambda pair: (pair[1], -pair[0]))

    def _model(self, params: Any) -> Any:
        return clone(self.estimator).set_params(**clone(params, safe=False))

    def _shifts(self, pair: TwoTables, alphas: set[float]) -> dict[float, Shift]:
        """One fit serves every α, unless the method is relative and so fits each directly."""
        estimator = Estimator.from_config(self.method)

        def shift(alpha: float) -> Shift:
            return Shift(
                attrs.evolve(pair, recipe=with_alpha(estimator, alpha)), calibrated=self.calibrate
            )

        if own_alpha(estimator.divergence) == 0:
            return dict.fromkeys(alphas, shift(0.0))
        return {alpha: shift(alpha) for alpha in sorted(alphas)}

    def _open(self, X: Any, target: object, given: dict[str, Any], declared: Declared) -> TwoTables:
        if declared.groups is not None and len(np.unique(declared.groups)) < MIN_GROUPS:
            message = f"the weights cannot follow under {MIN_GROUPS} groups; only the folds do"
            warn_of({message: DependenceWarning})
            given = given | {"groups": None}
        estimator, tables = Estimator.from_config(self.method), {"train": X, "target": target}
        return TwoTables.open(
            estimator,
            self.seed,
            tables,
            self.columns,
            self.ignore,
            RowOptions(**given, encoders=self.encoders),
        ).with_codes()

    def _folds(
        self, X: Any, y: Any, declared: Declared, labels: Any, pair: TwoTables | None
    ) -> list[Any]:
        """A number of folds keeps together the rows that belong together. A splitter is obeyed."""
        if is_whole(self.cv, 2) and (declared.groups is not None or declared.time is not None):
            rows = pair.values[0] if pair else encode_samples({"X": X})[1][0].values
            (sampling,) = find_dependence(
                ["X"], [attrs.evolve(declared, sample_weight=None)], [[rows]], None
            ).sampling
            return sampling.splits(self.cv, [self.seed, 9])
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        return list(splitter.split(X, y, declared.groups if labels is None else labels))

    def fit(
        self,
        X: Any,
        y: Any = None,
        target: object = None,
        groups: Any = None,
        time: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Score every setting, and refit the best. The arguments are `ImportanceWeighted.fit`'s."""
        X, y = indexable(X, y)
        settings = self._settings()
        candidates = [(each, self._model(each)) for each in ParameterGrid(self.param_grid or {})]
        is_usual = self.scoring is None and is_whole(self.cv, 5, 5)
        check_criterion(self.criterion, [model for _, model in candidates], is_usual, groups, time)
        given = for_pair(groups=groups, time=time, sample_weight=sample_weight)
        declared, pair, shifts = declared_rows(X, given), None, {}
        plain = declared.sample_weight
        weights = {(0.0, 0.0): plain}
        if (target := self._target(target)) is not None:
            with threads(jobs(Estimator.from_config(self.method), self.n_jobs)):
                pair = self._open(X, target, given, declared)
                shifts = self._shifts(pair, {0.0, *(alpha for alpha, _ in settings)})
            plain = shifts[0.0].weights(0.0, 1.0)
            weights = {(alpha, tau): shifts[alpha].weights(alpha, tau) for alpha, tau in settings}
        labels = None if isinstance(groups, str | None) else given["groups"][0]
        score: Callable[..., float] = aic_score
        if self.criterion == "cv":
            score = partial(self._validate, self._folds(X, y, declared, labels, pair))
        tried = [
            (*setting, params, score(model, X, y, training, plain))
            for setting, training in weights.items()
            for params, model in candidates
        ]
        self.cv_results_ = pd.DataFrame(tried, columns=["alpha", "tau", "params", "score"])
        if self.cv_results_["score"].isna().all():
            advice = "use fewer folds" if self.criterion == "cv" else "give more rows"
            raise InputError(f"no setting has a score, so none can be chosen; {advice}")
        best = tried[int(np.nanargmax(self.cv_results_["score"]))]
        self.alpha_, self.tau_, self.best_params_, self.best_score_ = best
        self.weights_ = shifts[self.alpha_].result(self.alpha_, self.tau_) if shifts else None
        model = self._model(self.best_params_)
        self.estimator_ = fit_weighted(model, X, y, weights[best[:2]], self.seed)
        return self

    def _validate(
        self, folds: Any, model: Any, X: Any, y: Any, training: Any, plain: FloatArray | None
    ) -> float:
        """The folds' scores, each counted by its share of the target."""
        usual = "neg_mean_squared_error" if is_regressor(model) else None
        scorer = check_scoring(model, self.scoring or usual)
        scores, shares = [], []
        for train, test in folds:
            # A penalty must weigh against the fold's rows as it will against them all.
            own = None if training is None else training[train]
            own = None if own is None else own / own.mean() * training.mean()
            fitted = fit_weighted(model, *rows_of(X, y, train), own, self.seed)
            given = {} if plain is None else {"sample_weight": plain[test]}
            with config_context(enable_metadata_routing=False):
                scores.append(scorer(fitted, *rows_of(X, y, test), **given))
            shares.append(len(test) if plain is None else plain[test].sum())
        return float(np.average(scores, weights=shares))
