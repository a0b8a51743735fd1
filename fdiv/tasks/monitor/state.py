"""All that a monitor knows between two batches."""

from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv._estimator import Estimator
from fdiv.contracts import IntArray, Sampling
from fdiv.findings.finding import Finding
from fdiv.tables import Encoding
from fdiv.tasks.monitor.detector import Usual
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.periods import Periods, shown
from fdiv.tasks.monitor.scoring import Score
from fdiv.tasks.monitor.volume import Count, Volume

DEFAULT_METHOD = "pairwise"


class PeriodScore(NamedTuple):
    """One period. If it has too few rows, its divergence is NaN."""

    start: float
    n_rows: int
    divergence: float
    columns: Score
    findings: list[Finding]
    rows: Count = Count(0.0, 0.0)
    volume: Score = Score.of(np.zeros(1))
    volume_findings: tuple[Finding, ...] = ()

    @property
    def is_departed(self) -> bool:
        return bool(max(self.columns.score.max(), self.volume.score[0]) > 1)


@attrs.frozen(kw_only=True, eq=False)
class State:
    """Saved states hold these fields, so their meaning must not change.

    Attributes:
        is_upgraded: Whether it was started by a release in which no method decided the alarms.
        options: The column that gives each of `groups`, `time` and `sample_weight`, or "" for an
            array.
        time_unit: That of times which count from 1970.
        pending: The rows of the periods from `closed` on, which may still change.
        retained: Some rows of the `retained_periods`, which are closed but still compared with.
        strays: Rows whose dates are far from the stream's, until it reaches them.
        follow: The first period that is compared with the recent ones.
        accepted: The start of each accepted period.
        gaps: The held-out scores that thresholds need, each of which took a fit.
        fresh: The periods that the last batch reached, and `notes` what was said of it.
        digests: The hash of each batch.
    """

    recipe: Estimator
    is_upgraded: bool = False
    seed: int
    encoding: Encoding
    options: dict[str, str | None]
    is_dated: bool
    is_weighted: bool  # the stream
    time_unit: str = ""
    periods: Periods
    reference: Log
    reference_periods: IntArray
    reference_digest: str = ""
    volume: Volume | None
    pending: Log
    closed: int = 0
    retained: Log
    retained_periods: IntArray = attrs.Factory(lambda: np.zeros(0, np.intp))
    strays: Log
    follow: int | None = None
    accepted: list[float] = attrs.Factory(list)
    muted: list[str] = attrs.Factory(list)
    history: list[PeriodScore] = attrs.Factory(list)
    gaps: dict[tuple[int, Usual], tuple[float, float]] = attrs.Factory(dict)
    fresh: list[int] = attrs.Factory(list)
    notes: list[str] = attrs.Factory(list)
    digests: list[str] = attrs.Factory(list)

    @property
    def is_timed(self) -> bool:
        return self.options["time"] is not None

    @property
    def is_muted(self) -> NDArray[np.bool_]:
        return np.array([name in self.muted for name in self.encoding.columns])

    @property
    def n_reference_periods(self) -> int:
        return len(np.unique(self.reference_periods))

    @property
    def window(self) -> int:
        """How many periods take late rows, and how many set the threshold of `follow`."""
        return int(np.clip(self.n_reference_periods, 12, 28))

    def accepted_periods(self, starts: list[float]) -> set[int]:
        """The nearest, since a late first row moves periods of a fixed length a little."""
        return {int(np.abs(np.subtract(starts, own)).argmin()) for own in self.accepted}

    def thinned(self, rows: Log) -> Log:
        """What is kept of a period that later ones are compared with."""
        at = Sampling(len(rows)).subsample(10_000, [self.seed, 17])
        return rows if len(at) == len(rows) else rows.take(at)

    def shown(self, time: float) -> str:
        return shown(time, is_dated=self.is_dated)
