"""Weights that make training rows stand for a target sample: the ratio p_target / p_train.

The plain ratio is fitted and calibrated first. The relative form and the flattening are applied to
the outcome, so they trade balance for variance exactly as much as was asked.
"""

from collections.abc import Sequence

import attrs
import numpy as np
import xarray as xr
from scipy.special import logsumexp, ndtri, softmax

from fdiv._estimator import Estimator, Method
from fdiv.contracts import Divergence, FloatArray, Sampling, settings
from fdiv.parallel import threads
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import DIVERGENCE_VARIABLES, build_result, row_coordinate
from fdiv.results.judgements import BALANCED, is_modelled
from fdiv.rows.scaling import pooled_scaling
from fdiv.rows.sources import ArraySource
from fdiv.support.errors import ConfigError, OverlapWarning, warn_of
from fdiv.support.wording import Note, Topic, percent
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.two_tables import TwoTables
from fdiv.tasks.weights.calibration import (
    ScaledRows,
    calibrate,
    effective_size,
    noise_tolerance,
    truncated,
)
from fdiv.tasks.weights.coverage import coverage


@attrs.frozen(kw_only=True)
class Softening:
    """The settings that soften the plain ratio r, to (r / (α r + 1 - α))^τ."""

    alpha: float | None = settings.number(None, below=1.0)
    tau: float = settings.number(1.0)
    calibrate: bool = settings.flag(True)
    shrink: bool = settings.flag(False)

    def __attrs_post_init__(self) -> None:
        if self.tau > 1:
            raise ConfigError(f"tau must be a number from 0 to 1, not {self.tau!r}")


def own_alpha(divergence: Divergence) -> float:
    """The α of a relative divergence, read from the bound of its ratio; 0 for any other."""
    return round(float(np.exp(-divergence.log_ratio(divergence.to_score(np.array([60.0])))[0])), 12)


def with_alpha(estimator: Estimator, alpha: float | None) -> Estimator:
    """A relative method estimates the relative ratio directly, so it is given the α to use."""
    if alpha is None or own_alpha(estimator.divergence) in (0.0, alpha):
        return estimator
    if "alpha" not in attrs.fields_dict(type(estimator.divergence)):
        raise ConfigError("the method's ratio is relative, with an alpha that cannot be set")
    changes = {"alpha": alpha}
    return attrs.evolve(estimator, divergence=attrs.evolve(estimator.divergence, **changes))


class Shift:
    """One fitted and calibrated ratio at the training rows, from which any α and τ follow.

    The pair's samples are the training rows, then the target.
    """

    def __init__(self, pair: TwoTables, *, calibrated: bool) -> None:
        self._pair, self._notes = pair, list[str]()
        train, target = pair.values
        self.fit = pair.fit(reverse=True)
        self._found = build_result(self.fit)
        self.uncovered, lacking = coverage(pair, self.fit)
        warn_of(dict.fromkeys(lacking, OverlapWarning))
        self.doubts = [Note(text, Topic.DOUBT) for text in lacking]
        self._alpha = own_alpha(pair.recipe.divergence)
        self._log_ratio = ArraySource(train).apply(self.fit.predictor.plain_log_ratio)
        if self._alpha > 0:
            # A relative fit cannot tell the plain ratio once it is within 1% of its bound of 1/α.
            odds = 99 * (1 - self._alpha) / self._alpha
            self._log_ratio = np.minimum(self._log_ratio, np.log(odds))

        inputs = pair.inputs(pair.recipe.max_rows)
        scaling = pooled_scaling(inputs.pilot, inputs.sources)
        own, wanted = (Sampling(each.n_rows, each.sample_weight) for each in pair.declared)
        self.rows, self._base = ScaledRows(train, scaling), own.row_weights
        self._goal = ScaledRows(target, scaling).mean(wanted.weights)
        self._calibrated = calibrated and self._calibrate()

    def _calibrate(self) -> bool:
        sizes, d = self._found["effective_rows"].values[::-1], len(self._goal)
        if d == 0:
            return False
        error = np.sqrt(1 / sizes[0] + 1 / sizes[1])
        level = 0.0005 / d  # strict, since a mean that passes by luck would be matched to its noise
        shifted = np.abs(self.rows.mean(self._base) - self._goal) > -ndtri(level) * error
        if not shifted.any() and not is_modelled(self._found):
            self._notes.append("the samples show no difference, so the weights are not calibrated")
            return False
        base = np.log(np.maximum(self._base, 1e-300))
        logs = truncated(self._log_ratio + base)
        size = effective_size(softmax(logs))
        log_variance = max(np.log(effective_size(self._base) / size), 0.0)
        # What matching noise may add to that variance. A mean that really shifted is worth some;
        # any other little, unless the noise is lost among widely varying weights.
        tolerance = np.where(
            shifted,
            noise_tolerance(shifted.sum(), error, 0.02 + 0.03 * log_variance),
            noise_tolerance(d - shifted.sum(), error, 0.001 + 0.005 * log_variance**2),
        )
        least_size = min(size / 2, max(10.0, 0.05 * min(sizes)))
        tilt = calibrate(self.rows, logs, self._goal, tolerance, least_size)
        tilted = self.rows.tilted(logs, tilt)
        # The relative form needs the ratio's level too, which the tilt must leave as it was.
        self._log_ratio = tilted - logsumexp(tilted) + logsumexp(logs) - base
        left = np.abs(self.rows.mean(softmax(tilted)) - self._goal)
        if (left > np.maximum(BALANCED, tolerance + 0.02)).any():
            self._notes.append(
                f"calibration left a gap of {left.max():.2g} standard deviations in the means, "
                "since closing it would put the weight on too few rows"
            )
        return True

    def weights(self, alpha: float | None, tau: float) -> FloatArray:
        """The weight of each training row, its sampling weight included, with mean 1."""
        alpha, log_ratio = self._alpha if alpha is None else alpha, self._log_ratio
        if alpha > 0:
            log_ratio = -np.logaddexp(np.log(alpha), np.log1p(-alpha) - log_ratio)
        logs = tau * (log_ratio - log_ratio[self._base > 0].max())
        # The floor keeps any subset of the rows, such as a fold, from weighing nothing.
        weights = np.exp(logs.clip(-100.0, 0.0)) * self._base
        return np.asarray(weights / weights[self._base > 0].mean())

    def result(self, alpha: float | None, tau: float, *, shrink: bool = False) -> xr.Dataset:
        """To `shrink` is to let all rows stand alike for the target that is out of reach."""
        pair, weights = self._pair, self.weights(alpha, tau)
        notes = [*self.doubts, *self._notes]
        # Samples that overlap well show up to a tenth uncovered. Past a fifth, weights pile onto
        # the few rows at the edge, and a model fitted on those extrapolates badly.
        if shrink and tau > 0 and self.uncovered > 0.2:
            weights = (1 - self.uncovered) * weights + self.uncovered * self._base
            notes.append(
                f"{percent(self.uncovered)} of the target lies beyond the training rows, so that "
                "share of the weight is spread evenly; shrink=False keeps the weights as they are"
            )

        def balance(weighted: FloatArray) -> tuple[str, FloatArray]:
            gaps = np.zeros(len(pair.encoding.features))
            gaps[self.rows.scaling.active] = self.rows.mean(weighted) - self._goal
            return "feature", pair.encoding.largest(gaps)

        importance = self._found["feature_importance"].values
        variables = {
            "weight": ("row", weights),
            "effective_sample_size": effective_size(weights),
            "balance_before": balance(self._base),
            "balance_after": balance(weights),
            "feature_importance": ("feature", pair.encoding.shares(importance)),
            **{name: self._found[name].item() for name in DIVERGENCE_VARIABLES},
            "alpha": float(self._alpha if alpha is None else alpha),
            "tau": float(tau),
            "calibrated": self._calibrated,
        }
        rows = row_coordinate(pair.samples[0].index)
        return pair.dataset("weights", variables, rows, self.fit, notes)


def importance_weights(
    train: object,
    target: object,
    method: Method = "auto",
    *,
    alpha: float | None = None,
    tau: float = 1.0,
    calibrate: bool = True,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Weight the rows of `train` so that they resemble `target`.

    Args:
        train: The rows to weight, in any form that `fdiv.fit` takes.
        target: Rows from the population that matters, with the same columns.
        method: Fits the ratio r of the target to the training rows.
        alpha: In [0, 1), for the relative weights r / (α r + 1 - α). The default is the
            method's own, which is 0, the plain ratio, unless its divergence is relative.
        tau: In [0, 1], the power that flattens the weights. 0 makes them equal.
        calibrate: Adjust the ratio to match the features' means, if the samples differ.
        seed, columns, ignore, groups, time, sample_weight, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with `weight(row)`, which has mean 1 and includes any sampling weight of `train`;
        `effective_sample_size`; and the standardised differences of the means in
        `balance_before(feature)` and `balance_after(feature)`.
    """
    options = RowOptions(groups, time, sample_weight)
    softening = Softening(alpha=alpha, tau=tau, calibrate=calibrate)
    return softened_weights(
        train, target, method, softening, seed, columns, ignore, options, n_jobs
    )


def softened_weights(
    train: object,
    target: object,
    method: Method,
    softening: Softening,
    seed: int,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
    options: RowOptions,
    n_jobs: int | None,
) -> xr.Dataset:
    estimator = with_alpha(Estimator.from_config(method), softening.alpha)
    tables = {"train": train, "target": target}
    with threads(jobs(estimator, n_jobs)):
        pair = TwoTables.open(estimator, seed, tables, columns, ignore, options)
        shift = Shift(pair, calibrated=softening.calibrate)
        return shift.result(softening.alpha, softening.tau, shrink=softening.shrink)
