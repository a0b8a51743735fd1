"""One run of one method on one draw, measured. Whatever goes wrong becomes part of the record."""

import contextlib
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np
import xarray as xr

from fdiv._estimator import Estimator, fitted
from fdiv.comparison.cases import Case, Place
from fdiv.comparison.draws import Draw
from fdiv.comparison.tasks import TASKS, Pooled, Task
from fdiv.comparison.trial_warnings import record_warnings
from fdiv.contracts import LOG_RATIO_FLOOR, Divergence, FloatArray, Scores
from fdiv.fitting.diagnostics import gain_losses
from fdiv.fitting.pipeline import fit_rows
from fdiv.parallel import threads
from fdiv.problems import angle_to
from fdiv.results.dataset import estimates
from fdiv.rows.sources import ArraySource
from fdiv.support.errors import (
    ConfigError,
    FdivWarning,
    InputError,
    MissingExtraError,
    PluginError,
    warn_of,
)

Metrics: TypeAlias = Mapping[str, Callable[[Any, Any], float]]


def _one_line(text: object, limit: int = 600) -> str:
    """Every cell of a netCDF text variable is as wide as the longest, so texts are bounded."""
    line = " ".join(str(text).encode(errors="backslashreplace").decode().split())
    return line if len(line) <= limit else f"{line[:limit]}..."


@attrs.frozen(kw_only=True)
class Record:
    """The outcome of a trial. Its fields, and each of its metrics, become variables."""

    error: float = attrs.field(default=math.nan, converter=float)
    loss: float = attrs.field(default=math.nan, converter=float)
    gain: float = attrs.field(default=math.nan, converter=float)
    divergence: float = attrs.field(default=math.nan, converter=float)
    true_divergence: float = attrs.field(default=math.nan, converter=float)
    angle: float = attrs.field(default=math.nan, converter=float)
    n_components: float = attrs.field(default=math.nan, converter=float)
    time: float = attrs.field(default=math.nan, converter=float)
    cpu_seconds: float = attrs.field(default=math.nan, converter=float)
    status: str = "missing"
    reason: str = attrs.field(default="", converter=_one_line)
    warning: str = attrs.field(default="", converter=_one_line)
    metrics: dict[str, float] = attrs.Factory(dict)


def failure(error: BaseException) -> Record:
    if isinstance(error, ConfigError | InputError | MissingExtraError):
        return Record(status="refused", reason=error)
    return Record(status="failed", reason=f"{type(error).__name__}: {error}")


@attrs.frozen(eq=False)
class Trial:
    """What to run on a case. `scoring` is the divergence whose loss scores the held-out rows."""

    estimator: Estimator
    problem: Place
    seed: int
    scoring: Divergence
    metrics: Metrics

    def run(self, case: Case) -> Record:
        with record_warnings() as caught, threads(1):
            try:
                task, draw = TASKS[case.description.task], case.draw(self.seed)
                if task.run is None:
                    record = self._measure(draw)
                else:
                    caught.clear()  # the task gives those that concern its own rows
                    record = self._answer(task, Pooled.of(draw))
            except (Exception, SystemExit) as error:
                record = failure(error)
        return attrs.evolve(record, warning="; ".join(dict.fromkeys(caught)))

    def _answer(self, task: Task, rows: Pooled) -> Record:
        """The task's first call is the one that is timed, and that the metrics get."""
        calls = []

        def call(*tables: object, **options: object) -> xr.Dataset:
            start = _clocks()
            result = task.call(*tables, method=self.estimator, seed=self.seed, n_jobs=1, **options)
            calls.append((result, *(_clocks() - start)))
            return result

        assert task.run is not None
        found = task.run(call, rows, np.random.default_rng([self.seed, 15]))
        if not np.isfinite(list(found.values())).all():
            raise PluginError(f"the task's answer is not finite: {found}")
        result, seconds, cpu_seconds = calls[0]
        error = found.pop("error", math.nan)
        found |= {name: self._metric(name, result, rows.draw.problem) for name in self.metrics}
        own = {name: float(value) for name, value in found.items()}
        return Record(status="ok", error=error, time=seconds, cpu_seconds=cpu_seconds, metrics=own)

    def _measure(self, draw: Draw) -> Record:
        start = _clocks()
        inputs = draw.inputs(self.estimator.max_rows, self.seed)
        outcome = fit_rows(self.estimator, inputs, self.seed)
        seconds, cpu_seconds = _clocks() - start
        fit = fitted(self.estimator, inputs, outcome, 1)

        # The plain ratio even from a relative fit, so that all methods aim at one target.
        plain = outcome.predictor.plain_log_ratio
        found = Scores(*(ArraySource(side).apply(plain) for side in draw.test))
        if not all(np.isfinite(side).all() for side in found):
            raise PluginError("the fitted ratio is not finite on the held-out rows")
        record = Record(
            status="ok",
            loss=_loss(self.scoring, found, draw),
            gain=0.0 - draw.scored.mean(gain_losses(found)),
            divergence=estimates(outcome)["divergence"],
            true_divergence=true_divergence(self.estimator.divergence, draw),
            n_components=fit.n_components,
            time=seconds,
            cpu_seconds=cpu_seconds,
            metrics={name: self._metric(name, fit, draw.problem) for name in self.metrics},
        )
        if draw.truth is not None:
            residual = np.exp(found.denominator) - np.exp(draw.truth.denominator)
            record = attrs.evolve(record, error=np.mean(residual**2) / 2)
        basis = getattr(draw.problem, "basis", None)
        if basis is not None and self.estimator.optimizer is not None:
            record = attrs.evolve(record, angle=angle_to(np.atleast_2d(basis), fit))
        return record

    def _metric(self, name: str, fit: object, problem: object) -> float:
        try:
            return float(self.metrics[name](fit, problem))
        except Exception as error:
            warn_of({f"the metric {name!r} gave no number ({error!r})": FdivWarning})
            return math.nan


def _clocks() -> FloatArray:
    return np.array([time.perf_counter(), time.process_time()])


def _loss(scoring: Divergence, log_ratios: Scores, draw: Draw) -> float:
    return float(draw.scored.mean(scoring.row_losses(Scores(*map(scoring.to_score, log_ratios)))))


def true_divergence(divergence: Divergence, draw: Draw) -> float:
    """The problem's own figure, or else the bound that its true ratio attains on the test rows."""
    if callable(own := getattr(draw.problem, "divergence", None)):
        # Its author may not have foreseen this divergence, or expect only a name.
        with contextlib.suppress(KeyError, TypeError, ValueError, NotImplementedError):
            return float(own(divergence))
    if draw.truth is None:
        return math.nan
    return 0.0 - _loss(divergence, Scores(*(x.clip(LOG_RATIO_FLOOR) for x in draw.truth)), draw)
