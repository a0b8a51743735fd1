"""One fit of one method on one draw, measured. Whatever goes wrong becomes part of the record."""

import contextlib
import math
import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from fdiv._estimator import Estimator, parts
from fdiv.comparison.cases import Case, Draw
from fdiv.contracts import Divergence, PairSampling, Scores
from fdiv.parallel import threads
from fdiv.rows.sources import ArraySource
from fdiv.support.errors import ConfigError, InputError, MissingExtraError, PluginError

_LONGEST_TEXT = 600  # room for an error that lists the valid names


def _one_line(text: object) -> str:
    """Every cell of a netCDF text variable is as wide as the longest, so texts are bounded."""
    line = " ".join(str(text).encode(errors="backslashreplace").decode().split())
    return line if len(line) <= _LONGEST_TEXT else f"{line[:_LONGEST_TEXT]}..."


@attrs.frozen(kw_only=True)
class Record:
    """The outcome of a trial. Its fields become the Dataset's variables."""

    error: float = attrs.field(default=math.nan, converter=float)
    loss: float = attrs.field(default=math.nan, converter=float)
    angle: float = attrs.field(default=math.nan, converter=float)
    n_components: float = attrs.field(default=math.nan, converter=float)
    time: float = attrs.field(default=math.nan, converter=float)
    status: str = "missing"
    reason: str = attrs.field(default="", converter=_one_line)
    warning: str = attrs.field(default="", converter=_one_line)


def failure(error: BaseException) -> Record:
    if isinstance(error, ConfigError | InputError | MissingExtraError):
        return Record(status="refused", reason=error)
    return Record(status="failed", reason=f"{type(error).__name__}: {error}")


class _Listener:
    """Collects warnings by thread: the filters are process-wide, and a Dask worker has threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._heard: dict[int, list[str]] = {}
        self._undo = contextlib.ExitStack()

    def _begin(self) -> None:
        show = warnings.showwarning

        def hear(message: Warning | str, *rest: Any, **options: Any) -> None:
            heard = self._heard.get(threading.get_ident())
            if heard is None:
                show(message, *rest, **options)
            else:
                heard.append(str(message))

        self._undo.enter_context(warnings.catch_warnings())
        for category in (UserWarning, RuntimeWarning):
            warnings.simplefilter("always", category)
        warnings.showwarning = hear

    @contextlib.contextmanager
    def listen(self) -> Iterator[list[str]]:
        thread = threading.get_ident()
        with self._lock:
            if not self._heard:
                self._begin()
            heard = self._heard[thread] = []
        try:
            yield heard
        finally:
            with self._lock:
                del self._heard[thread]
                if not self._heard:
                    self._undo.close()


_listener = _Listener()


@attrs.frozen(eq=False)
class Trial:
    """What to run on a case. `judge` is the divergence whose loss scores the held-out rows."""

    estimator: Estimator
    problem: str
    seed: int
    judge: Divergence

    def run(self, case: Case) -> Record:
        with _listener.listen() as heard, threads(1):
            try:
                record = self._measure(case.draw(self.seed))
            except (Exception, SystemExit) as error:
                record = failure(error)
        return attrs.evolve(record, warning="; ".join(dict.fromkeys(heard)))

    def _measure(self, draw: Draw) -> Record:
        start = time.perf_counter()
        fit = self.estimator.fit(*draw.train, seed=self.seed, **draw.options)
        seconds = time.perf_counter() - start

        # The plain ratio even from a relative fit, so that all methods aim at one target.
        plain = parts(fit)[1].plain_log_ratio
        numerator, denominator = (ArraySource(side).apply(plain) for side in draw.test)
        if not (np.isfinite(numerator).all() and np.isfinite(denominator).all()):
            raise PluginError("the fitted ratio is not finite on the held-out rows")
        scores = Scores(self.judge.to_score(numerator), self.judge.to_score(denominator))
        scored = draw.scored or PairSampling.independent(draw.test.sizes)
        loss = float(scored.mean(self.judge.row_losses(scores)))
        record = Record(status="ok", loss=loss, n_components=fit.n_components, time=seconds)
        if draw.truth is None:
            return record
        residual = np.exp(denominator) - draw.truth.ratio(draw.test.denominator)
        angle = math.nan if self.estimator.optimizer is None else draw.truth.angle(fit)
        return attrs.evolve(record, error=np.mean(residual**2) / 2, angle=angle)
