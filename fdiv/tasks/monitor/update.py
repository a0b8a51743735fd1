"""Score the periods that have changed, and keep only the rows that later ones will need."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import FeatureModel
from fdiv.findings.finding import Finding
from fdiv.registry.recipe import feature_models, models, scan_models
from fdiv.support.limits import MIN_ROWS
from fdiv.support.progress import progress_bar
from fdiv.tasks.monitor.choices import Choices, accepted, with_settings
from fdiv.tasks.monitor.detector import Departure, Detector, Either, Usual
from fdiv.tasks.monitor.findings import alarm_findings
from fdiv.tasks.monitor.held_out import HeldOutDetector
from fdiv.tasks.monitor.intake import take_in
from fdiv.tasks.monitor.linear import LinearDetector
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.scoring import RECENT, Score, Scorer
from fdiv.tasks.monitor.state import PeriodScore, State
from fdiv.tasks.monitor.topics import TopicDetector
from fdiv.tasks.monitor.volume import VOLUME, VolumeDetector


class Drift(NamedTuple):
    """What differs from the reference in the latest whole period, though no step stands in it."""

    names: Sequence[str] = ()
    findings: Sequence[Finding] = ()


class _Update:
    """Of a state whose `pending` rows may be newer than its history."""

    def __init__(self, state: State, choices: Choices) -> None:
        self._state, rows = state, state.pending
        self.numbers, self._edges = state.periods.cut(rows.period_times, state.closed, "stream")
        reference = list(state.reference.split(state.reference_periods).values())
        self._periods = dict(enumerate(reference, -len(reference)))
        self._periods |= state.retained.split(state.retained_periods) | rows.split(self.numbers)
        self._usable = [k for k, own in self._periods.items() if k < 0 or len(own) >= MIN_ROWS]
        closed = [own.start for own in state.history[: state.closed]]
        self.starts = [*closed, *self._edges[: self.numbers[-1] + 1 - state.closed].tolist()]
        self._gaps = dict(state.gaps)
        self.accepted = accepted(
            state, choices, self.starts, max(self._edges[-1], rows.period_times[-1])
        )
        starts = [self.starts[k] for k in self.accepted]
        self._state = attrs.evolve(state, accepted=[*state.accepted, *starts])

    def _detector(self) -> Detector:
        state, recipe = self._state, self._state.recipe
        found: list[Detector] = []
        if feature_models(recipe):
            found.append(LinearDetector(state, self._periods))
        if recipe.optimizer or not all(isinstance(own, FeatureModel) for own in models(recipe)):
            found.append(HeldOutDetector(state, self._periods, self._gaps))
        if scan_models(recipe) and any(rule.prose for rule in state.encoding.rules):
            found.append(TopicDetector(state, self._periods))
        return Either(found)

    @cached_property
    def _columns(self) -> Scorer:
        state, accepted = self._state, self._state.accepted_periods(self.starts)
        return Scorer(self._detector(), self._usable, accepted, state.is_muted, state.window)

    @cached_property
    def _volume(self) -> tuple[VolumeDetector, Scorer] | None:
        state = self._state
        if state.volume is None or len(state.volume.expected) < 2:
            return None
        counts = [own.rows for own in state.history[: state.closed]]
        counts += state.volume.counts(state.pending, self._edges, is_first=not state.closed)
        is_resampled = np.ptp(state.pending.weights) and not np.ptp(state.reference.weights)
        detector = VolumeDetector(state.volume, counts, is_resampled=bool(is_resampled))
        # A dead feed never becomes usual.
        accepted = state.accepted_periods(self.starts)
        usable = [k for k, own in detector.counts.items() if min(own) >= MIN_ROWS / 2]
        is_muted = np.array([VOLUME in state.muted])
        return detector, Scorer(detector, usable, accepted, is_muted, state.window)

    def _scored(
        self, scorer: Scorer, period: int, earlier: list[Score]
    ) -> tuple[Departure, Score, Usual]:
        if self._state.follow is None or period < self._state.follow:
            return *scorer.against_reference(period), ()
        return *scorer.against_recent(period, earlier), scorer.recent(period, earlier)

    def _rows(self, usual: Usual) -> Log:
        each = [self._state.thinned(self._periods[k]) for k in usual]
        return Log.joined(each) if each else self._state.reference

    def _narrowed(self, changed: NDArray[np.bool_], latest: list[PeriodScore]) -> State:
        """The findings of an alarm that has lasted are sought only in the columns named so far."""
        state = self._state
        if sum(bool(own.findings and (own.columns.score > 1)[changed].all()) for own in latest) < 2:
            return state
        named = {name for own in latest for each in own.findings for name in each.columns}
        others = np.compress(~changed, state.encoding.columns).tolist()
        return attrs.evolve(state, muted=[*state.muted, *(set(others) - named)])

    def _score(self, period: int, history: list[PeriodScore]) -> PeriodScore:
        state, earlier = self._state, [own.columns for own in history]
        rows = self._periods.get(period, state.pending.take(slice(0)))
        if len(rows) < MIN_ROWS:
            score = Score.of(np.zeros(len(state.is_muted)))
            score = score._replace(steps=earlier[-1].steps if earlier else ())
            return PeriodScore(self.starts[period], len(rows), np.nan, score, [])
        departure, score, usual = self._scored(self._columns, period, earlier)
        findings = []
        if (changed := (score.score > 1) & ~state.is_muted).any():
            # A method may be slow, so it is fitted only when some column alarms for the first time.
            known = np.any([own.score > 1 for own in earlier], axis=0)
            recipe = state.recipe if (changed & ~known).any() else None
            sides, state = (rows, self._rows(usual)), self._narrowed(changed, history[-2:])
            findings = alarm_findings(state, *sides, score.score, departure.subgroups, recipe)
        return PeriodScore(self.starts[period], len(rows), departure.divergence, score, findings)

    def _with_volume(self, history: list[PeriodScore]) -> list[PeriodScore]:
        """Of every period that is not closed, since each row moves the end of the stream."""
        if self._volume is None:
            return history
        (detector, scorer), found = self._volume, history[: self._state.closed]
        earlier = [own.volume for own in found]
        for period, own in enumerate(history[len(found) :], len(found)):
            _, score, usual = self._scored(scorer, period, earlier)
            findings = (detector.finding(period, usual),) * bool(score.score[0] > 1)
            count = detector.counts[period]
            found.append(own._replace(rows=count, volume=score, volume_findings=findings))
            earlier.append(score)
        return found

    def scored(self, first: int) -> list[PeriodScore]:
        """The history, with the periods from the `first` scored anew."""
        history = self._state.history[:first]
        for key in [key for key in self._gaps if key[0] >= len(history)]:
            del self._gaps[key]
        with progress_bar("periods", len(self.starts) - len(history)) as bar:
            for period in range(len(history), len(self.starts)):
                history.append(self._score(period, history))
                bar.update()
        return self._with_volume(history)

    def drift(self, history: list[PeriodScore]) -> Drift:
        state, latest = self._state, [k for k in self._usable if k >= 0][-2:]
        if state.follow is None or not latest:
            return Drift()
        period = latest[0] if latest[-1] == len(history) - 1 else latest[-1]
        departure, (score, *_) = self._columns.against_reference(period)
        for own in history[period:]:
            score[[step.column for step in own.columns.steps]] = 0
        score[state.is_muted] = 0
        names = [state.encoding.columns[k] for k in np.argsort(-score) if score[k] > 1]
        sides = state.thinned(self._periods[period]), state.reference
        findings = alarm_findings(state, *sides, score, departure.subgroups)
        if self._volume and VOLUME not in state.muted:
            detector, scorer = self._volume
            is_stepped = any(own.volume.steps for own in history[period:])
            if not is_stepped and scorer.against_reference(period)[1].score[0] > 1:
                return Drift([*names, VOLUME], [*findings, detector.finding(period, ())])
        return Drift(names, findings)

    def _needed(self, history: list[PeriodScore], closed: int) -> set[int]:
        """The closed periods that later ones are compared with, or will be if they are accepted."""
        state, usable = self._state, [k for k in self._usable if 0 <= k < closed]
        needed = state.accepted_periods(self.starts)
        if state.follow is not None:
            needed.update(usable[-state.window - RECENT :])
            for own in history[max(closed - 1, 0) :]:
                needed.update(k for step in own.columns.steps for k in (step.onset, *step.before))
        alarms = np.array([own.columns.score > 1 for own in history if own.n_rows >= MIN_ROWS])
        scored = [k for k, own in enumerate(history) if own.n_rows >= MIN_ROWS]
        lasting = alarms[::-1].cumprod(axis=0).sum(axis=0)
        needed.update(scored[-count] for count in np.ravel(lasting) if count)
        return needed.intersection(usable)

    def closing(self, history: list[PeriodScore]) -> State:
        """The latest `window` periods with rows stay open; if they have over a million, fewer."""
        state, numbers = self._state, self.numbers
        filled = np.unique(numbers)
        closed = filled[-state.window] if len(filled) > state.window else state.closed
        if len(numbers) > 1_000_000:
            closed = max(closed, min(numbers[-1_000_000] + 1, filled[-2:][0]))
        needed = sorted(self._needed(history, int(closed)))
        kept = [state.thinned(self._periods[k]) for k in needed]
        oldest = closed - 2 * state.window
        return attrs.evolve(
            state,
            history=history,
            closed=int(closed),
            pending=state.pending.take(slice(numbers.searchsorted(closed), None)),
            retained=Log.joined([state.pending.take(slice(0)), *kept]),
            retained_periods=np.repeat(np.array(needed, np.intp), list(map(len, kept))),
            gaps={key: own for key, own in self._gaps.items() if not 0 <= key[0] < oldest},
        )


def advanced(state: State, batch: Log | None, choices: Choices) -> tuple[State, Drift]:
    """The state after a call. A batch that was given before changes nothing."""
    state, first = with_settings(state, choices)
    intake = None if batch is None else take_in(state, batch)
    update = _Update(intake.state if intake else state, choices)
    firsts = [first, *(max(k + 1, state.closed) for k in update.accepted)]
    if intake:
        is_moved = intake.state.periods.origin != state.periods.origin
        firsts += [0] if is_moved else update.numbers[intake.first :][:1].tolist()
    history = update.scored(min(firsts))
    after = update.closing(history)
    if intake:
        # Also new is a period that these rows show to have been short, or empty.
        fresh = set(update.numbers[intake.state.pending.batches == intake.batch].tolist())
        fresh.update(range(len(state.history), len(history)))
        each = enumerate(zip(state.history, history, strict=False))
        fresh.update(k for k, (old, new) in each if new.is_departed > old.is_departed)
        after = attrs.evolve(after, fresh=sorted(fresh))
    return after, update.drift(history)
