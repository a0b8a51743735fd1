"""One fitted ratio p_target / p_train at the training rows, and the weights that follow.

The plain ratio is fitted and calibrated first. The relative form and the flattening are applied to
the outcome, so they trade balance for variance exactly as much as was asked.
"""

from typing import Any

import attrs
import numpy as np
import xarray as xr

from fdiv._estimator import Estimator
from fdiv.contracts import Divergence, FloatArray, IntArray, Sampling, settings
from fdiv.fitting.pipeline import wild_notes
from fdiv.fitting.tuning import scored
from fdiv.registry.recipe import feature_models
from fdiv.results.dataset import DIVERGENCE_VARIABLES, build_result
from fdiv.results.judgements import BALANCED, is_modelled
from fdiv.support.errors import ConfigError, OverlapWarning, warn_of
from fdiv.support.wording import Note, Topic, percent
from fdiv.tasks.two_tables import TwoTables
from fdiv.tasks.weights.balance import Balance
from fdiv.tasks.weights.calibration import effective_size
from fdiv.tasks.weights.coverage import coverage
from fdiv.tasks.weights.relative import bounded, relative
from fdiv.tasks.weights.stream import Stream
from fdiv.tasks.weights.terms import Moments, TermMap, Terms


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


def softened(log_ratio: FloatArray, base: FloatArray, alpha: float, tau: float) -> FloatArray:
    """`base` times (r / (α r + 1 - α))^τ, with mean 1 over the rows that have any weight."""
    log_ratio = relative(log_ratio, alpha)
    logs = tau * (log_ratio - log_ratio[base > 0].max())
    # The floor keeps any subset of the rows, such as a fold, from weighing nothing.
    weights = np.exp(logs.clip(-100.0, 0.0)) * base
    return np.asarray(weights / weights[base > 0].mean())


def by_column(gaps: FloatArray, columns: IntArray, count: int) -> tuple[str, FloatArray]:
    """For each column, the gap of greatest magnitude among its terms'."""
    largest, order = np.zeros(count), np.argsort(np.abs(gaps), kind="stable")
    largest[columns[order]] = gaps[order]
    return "feature", largest


class Shift:
    """One fitted and calibrated ratio at the training rows, from which any α and τ follow.

    The pair's samples are the training rows, then the target.
    """

    def __init__(self, pair: TwoTables, *, calibrated: bool) -> None:
        self._pair, self._notes = pair, list[str]()
        self.fit = pair.fit(reverse=True)
        self._found = build_result(self.fit)
        self.uncovered, lacking = coverage(pair, self.fit)
        warn_of(dict.fromkeys(lacking, OverlapWarning))
        self.doubts = [Note(text, Topic.DOUBT) for text in lacking]
        self._alpha = own_alpha(pair.recipe.divergence)
        self._log_ratio = bounded(pair.held_out_log_ratio(self.fit, 0, reverse=True), self._alpha)

        terms = TermMap.learn(pair)
        wild = wild_notes(pair.encoding, terms.scaling)
        self._notes += [note for note in wild if note not in self.fit.notes]
        self.rows, self._columns = terms(pair.values[0]), terms.columns
        error = float(np.sqrt(np.sum(1 / self._found["effective_rows"].values)))
        self._stream: Stream | None = None
        if every := pair.every:
            self._stream = Stream.of(every, terms, self.fit.held_out().at(1), self._alpha)
            base = every.sampling[0].weights
            base = np.ones(len(every.rows[0])) if base is None else base[every.rows[0]]
            moments, share = self._stream.moments, len(base) / every.sizes[0]
        else:
            each = [Sampling(own.n_rows, own.sample_weight).row_weights for own in pair.declared]
            sums = map(Terms.sums, (self.rows, terms(pair.values[1])), each)
            base, moments, share = each[0], list(map(Moments.of, sums)), 1.0
        self._balance = Balance.of(self.rows, base, moments[0], moments[1], error, share)
        self._before = moments[0].mean - moments[1].mean
        self._calibrated = calibrated and len(self._columns) > 0 and self._calibrate()

    def _calibrate(self) -> bool:
        balance, selection = self._balance, self.fit.choice.selection
        # The method decides: a constant ratio stands, unless the method also tests features.
        is_blind = not np.ptp(self._log_ratio) and not feature_models(self._pair.recipe)
        is_alike = not (balance.shifted.any() or is_modelled(self._found))
        if is_blind or (is_alike and balance.is_met(self.weights(0.0, 1.0))):
            self._notes.append("the method sees no difference, so the weights are not calibrated")
            return False
        typical = scored(selection, self.fit.sampling).numerator.representative(0)[0]
        of_target = self.fit.recipe.divergence.plain_log_ratio(selection.scores.numerator[typical])
        adjustment = balance.adjustment(self._log_ratio, bounded(of_target, self._alpha))
        if self._stream:
            self._stream = self._stream.calibrated(balance, self._log_ratio, adjustment)
        self._log_ratio = adjustment(self.rows, self._log_ratio, balance.base)
        if (left := np.abs(self._weighted(0.0, 1.0)[2]).max()) > BALANCED:
            self._notes.append(
                f"calibration left a gap of {left:.2g} standard deviations in the means, "
                "since closing it would put the weight on too few rows"
            )
        return True

    def weights(self, alpha: float | None, tau: float) -> FloatArray:
        """The weight of each training row, its sampling weight included, with mean 1."""
        alpha = self._alpha if alpha is None else alpha
        return softened(self._log_ratio, self._balance.base, alpha, tau)

    def _weighted(
        self, alpha: float, tau: float, even: float = 0.0
    ) -> tuple[Any, float, FloatArray]:
        """The weights, of which a share is spread `even`ly; their effective size; their gaps."""
        if self._stream:
            return self._stream.weighted(alpha, tau)
        weights = (1 - even) * self.weights(alpha, tau) + even * self._balance.base
        return weights, effective_size(weights), self._balance.gaps(weights)

    def result(self, alpha: float | None, tau: float, *, shrink: bool = False) -> xr.Dataset:
        """To `shrink` is to let all rows stand alike for the target that is out of reach."""
        pair, alpha = self._pair, self._alpha if alpha is None else alpha
        notes, even = [*self.doubts, *self._notes], 0.0
        # Samples that overlap well show up to a tenth uncovered. Past a fifth, weights pile onto
        # the few rows at the edge, and a model fitted on those extrapolates badly.
        if shrink and tau > 0 and self.uncovered > 0.2:
            even = self.uncovered
            notes.append(
                f"{percent(self.uncovered)} of the target lies beyond the training rows, so that "
                "share of the weight is spread evenly; shrink=False keeps the weights as they are"
            )
        weights, size, gaps = self._weighted(alpha, tau, even)
        count = len(pair.encoding.columns)
        importance = self._found["feature_importance"].values
        variables = {
            "weight": ("row", pair.by_row(0, weights)),
            "effective_sample_size": size,
            "balance_before": by_column(self._before, self._columns, count),
            "balance_after": by_column(gaps, self._columns, count),
            "feature_importance": ("feature", pair.encoding.shares(importance)),
            **{name: self._found[name].item() for name in DIVERGENCE_VARIABLES},
            "alpha": float(alpha),
            "tau": float(tau),
            "calibrated": self._calibrated,
        }
        return pair.dataset("weights", variables, pair.row_coordinate(0), self.fit, notes)
