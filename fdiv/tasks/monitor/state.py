"""All that a monitor knows between two batches, and how a batch updates it."""

from typing import NamedTuple

import attrs
import numpy as np

from fdiv._estimator import Estimator
from fdiv.contracts import FloatArray, IntArray, Sampling
from fdiv.findings.finding import Finding
from fdiv.support.errors import FdivWarning, InputError, warn_of
from fdiv.support.limits import MIN_ROWS
from fdiv.support.wording import Note, Topic, counted, quoted
from fdiv.tables import Encoding
from fdiv.tasks.monitor.baseline import Baseline, Departure
from fdiv.tasks.monitor.findings import alarm_findings, comparable
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.periods import Periods, stamps

MIN_PERIODS = 4  # with fewer, their variation is too uncertain for any threshold to be passed
MAX_ROWS = 200_000  # of a reference, which a state holds; day effects outweigh sampling noise


class PeriodScore(NamedTuple):
    """One period. If it has too few rows, its figures are NaN."""

    start: float
    n_rows: int
    divergence: float
    threshold: float
    excess: FloatArray
    findings: list[Finding]


def reference_periods(reference: Log, every: int | str, seed: int) -> tuple[Log, IntArray]:
    """The rows that are kept, and their periods. One that is under half the usual size is not."""
    times = reference.period_times
    periods = Periods(every, times[0]).cut(times, 0, "reference")[0]
    sizes = np.bincount(periods)
    usual = every if isinstance(every, int) else np.median(sizes[sizes > 0])
    is_kept = sizes >= max(usual / 2, MIN_ROWS)
    if (count := int(is_kept.sum())) < MIN_PERIODS:
        length = counted(every, "row") if isinstance(every, int) else repr(every)
        raise InputError(
            f"the reference has {counted(count, 'period')} of {length}, and needs at least "
            f"{MIN_PERIODS} to show how periods vary; give a longer reference, or shorter periods "
            f"with at least {MIN_ROWS} rows each"
        )
    rows = np.flatnonzero(is_kept[periods])
    rows = rows[Sampling(len(rows)).subsample(MAX_ROWS, [seed, 15])]
    return reference.take(rows), periods[rows]


@attrs.frozen(kw_only=True, eq=False)
class State:
    """Saved states hold these fields, so their meaning must not change.

    `options` has the column that gives each of `groups`, `time` and `sample_weight`, or "" for an
    array. The last period stays open, and `pending` has its rows. `fresh` is the first period that
    the last batch reached, and `digest` is its hash.
    """

    recipe: Estimator
    seed: int
    encoding: Encoding
    options: dict[str, str | None]
    is_dated: bool
    is_weighted: bool  # the stream
    periods: Periods
    reference: Log
    reference_periods: IntArray
    pending: Log
    history: list[PeriodScore] = attrs.Factory(list)
    fresh: int = 0
    digest: str = ""

    def shown(self, time: float) -> str:
        return str(stamps(np.array([time]))[0].astype("M8[s]")) if self.is_dated else f"{time:g}"

    def _score(
        self, baseline: Baseline, rows: Log, start: float, earlier: list[PeriodScore]
    ) -> PeriodScore:
        departure = Departure(np.nan, np.nan, np.zeros(len(self.encoding.columns)))
        departure, findings = baseline.departure(rows) if len(rows) >= MIN_ROWS else departure, []
        if (changed := departure.excess > 1).any():
            # The method is slow, so it is fitted only when some column alarms for the first time.
            known = np.any([own.excess > 1 for own in earlier], axis=0)
            recipe = self.recipe if (changed & ~known).any() else None
            usual = comparable(self.reference, rows) if self.is_dated else self.reference
            findings = alarm_findings(
                rows, usual, self.encoding, departure.excess, recipe, self.seed
            )
        return PeriodScore(float(start), len(rows), *departure, findings)

    def _with_warnings(self, baseline: Baseline) -> Encoding:
        """An outlying period may be a month's end, so it stays in the reference, with a warning."""
        firsts = np.unique(self.reference_periods, return_index=True)[1]
        starts = self.reference.calendar_times[firsts]
        # An outage touches every column, and a few are enough to point to it.
        warnings = [
            f"the reference's period from {self.shown(starts[at])} is unlike the others in "
            f"{quoted(self.encoding.columns[column])}, so even a large change there may give no "
            "alarm; take those rows out if they were a fault"
            for column, at in sorted(baseline.outlying.items())[:5]
        ]
        warn_of(dict.fromkeys(warnings, FdivWarning))
        notes = (*self.encoding.notes, *(Note(text, Topic.DOUBT) for text in warnings))
        return attrs.evolve(self.encoding, notes=notes)

    def _check_order(self, batch: Log, last: float) -> None:
        if batch.times[0] < last:
            first, latest = batch.calendar_times[0], self.pending.calendar_times[-1]
            raise InputError(
                f"the batch starts at {self.shown(first)}, but the state has rows up to "
                f"{self.shown(latest)}; give only the new rows, or start a new state"
            )
        # One mistyped year would make every later batch too early.
        ends = batch.period_times[-MIN_ROWS:]
        if self.is_dated and (is_far := np.diff(ends) > np.ptp(self.reference.times)).any():
            before, stray = map(self.shown, ends[is_far.argmax() :][:2])
            raise InputError(
                f"the stream jumps from {before} to {stray}, where it has under {MIN_ROWS} rows; "
                "correct that date, or leave those rows out"
            )

    def after(self, batch: Log) -> "State":
        """The last batch may be given again, as by a job that is retried, and changes nothing."""
        last = self.pending.times[-1] if len(self.pending) else -np.inf
        digest, is_timed = batch.digest(), self.options["time"] is not None
        if digest == self.digest and (batch.times[-1] == last or not is_timed):
            return self
        self._check_order(batch, last)
        rows, history = self.pending.followed_by(batch), self.history[:-1]
        periods, starts = self.periods.cut(rows.period_times, len(history), "stream")
        ends = periods.searchsorted(np.arange(len(history), periods[-1] + 2))
        baseline = Baseline(self.reference, self.reference_periods, is_dated=self.is_dated)
        for start, low, high in zip(starts, ends, ends[1:], strict=False):
            history.append(self._score(baseline, rows.take(slice(low, high)), start, history))
        pending, fresh = rows.take(slice(ends[-2], None)), int(periods[len(self.pending)])
        encoding = self.encoding if self.history else self._with_warnings(baseline)
        return attrs.evolve(
            self, encoding=encoding, pending=pending, history=history, fresh=fresh, digest=digest
        )
