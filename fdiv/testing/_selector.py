"""Checks of a selector, on a grid of made-up fits of which one is the true ratio."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fdiv.contracts import (
    Axis,
    Divergence,
    Grid,
    ModelSelector,
    PairSampling,
    Rows,
    Sampling,
    Scores,
    Selection,
    Tuning,
)
from fdiv.registry.checks import checked_selection
from fdiv.registry.config import component
from fdiv.testing._tools import SEED, expect, expect_all_close, expect_close, expect_unwritten

# The first is the constant ratio, as it is among an outer tuning's candidates.
_POINTS = ("constant", "reversed", "true", "noise")
_SIZES = (300, 240)  # unequal, and enough for the true ratio to win clearly


class _FakeTuning:
    """A tuning of N(1, 1) against N(0, 1) that keeps every array it hands out, with a copy."""

    def __init__(
        self,
        selector: ModelSelector,
        divergence: str = "kl",
        sampling: PairSampling | None = None,
        swapped: slice = slice(0),
    ) -> None:
        """On the `swapped` rows of each sample, the reversed fit is the true one."""
        rng = np.random.default_rng(0)
        self.divergence: Divergence = component("divergence", divergence)
        truths = (rng.normal(mean, 1, n) - 0.5 for mean, n in zip((1, 0), _SIZES, strict=True))
        log_ratios = [np.stack([0 * t, -t, t, rng.normal(0, 1, len(t))]) for t in truths]
        for side in log_ratios:
            side[1:3, swapped] *= -1
        self.scores = Scores(*map(self.divergence.to_score, log_ratios))
        self.splits: list[tuple[Rows, Rows]] = []
        self.handed: list[tuple[Scores, Scores]] = []
        tuning = Tuning(
            divergence=self.divergence,
            grid=Grid({"candidate": Axis(_POINTS)}),
            sizes=_SIZES,
            holdout=self._holdout,
            leave_one_out=self._leave_one_out if selector.needs_leave_one_out else None,
            sampling=sampling or PairSampling.independent(_SIZES),
        )
        selection = selector.select(tuning, np.random.default_rng(SEED))
        self.selection: Selection = checked_selection(selector, selection, tuning)

    def _hand(self, rows: Rows) -> Scores:
        given, kept = (
            Scores(self.scores.numerator[:, rows[0]], self.scores.denominator[:, rows[1]])
            for _ in range(2)
        )
        self.handed.append((given, kept))
        return given

    def _holdout(self, train: Rows, test: Rows) -> Scores:
        self.splits.append((train, test))
        return self._hand(test)

    def _leave_one_out(self) -> Scores:
        return self._hand(Rows(*map(np.arange, _SIZES)))


def choice(selector: ModelSelector) -> None:
    for divergence in ("kl", "relative-pearson"):
        selection = _FakeTuning(selector, divergence).selection
        expect(
            _POINTS[selection.best] == "true",
            f"prefers a {_POINTS[selection.best]} fit to the true ratio under {divergence!r}",
        )
        expect(np.argmin(selection.loss) == selection.best, "gives the true ratio no least loss")


def splits(selector: ModelSelector) -> None:
    for train, test in _FakeTuning(selector).splits:
        for fitted, scored in zip(train, test, strict=True):
            expect(len(fitted) and len(scored), "makes a split that leaves a sample without rows")
            expect(not np.isin(scored, fitted).any(), "tests on rows that it also trains on")


def held_out_scores(selector: ModelSelector) -> None:
    trial = _FakeTuning(selector, "relative-pearson")
    selection, blend = trial.selection, trial.selection.blend
    expect(blend is None or selector.blends, "returns a blend, but its `blends` is false")
    if blend is not None:
        # A blend's weights may be cross-fitted, so its scores need only be as good as its own.
        own = Scores(*(blend.score(trial.divergence, side) for side in trial.scores))
        found, wanted = (trial.divergence.row_losses(x).mean() for x in (selection.scores, own))
        expect_close(found, wanted, "returns scores unlike those of its blend", 0.03)
        return
    for found, offered in zip(selection.scores, trial.scores.at(selection.best), strict=True):
        nearest = np.abs(found[:, None] - offered).min(axis=1)
        expect(nearest.max() < 1e-9, "returns scores that are not those of its choice")


def determinism(selector: ModelSelector) -> None:
    def outcome(trial: _FakeTuning) -> list[Any]:
        selection = trial.selection
        tested = sorted(int(np.square(side).sum()) for _, test in trial.splits for side in test)
        blend = [*selection.blend.weights, selection.blend.offset] if selection.blend else []
        return [selection.loss, selection.best, *selection.scores, tested, blend]

    first, second = outcome(_FakeTuning(selector)), outcome(_FakeTuning(selector))
    expect_all_close(first, second, "selects in two ways with the same generator", 1e-12)


def inputs_untouched(selector: ModelSelector) -> None:
    for given, kept in _FakeTuning(selector).handed:
        expect_unwritten(given, kept)


def groups(selector: ModelSelector) -> None:
    # Interleaved, so that neither contiguous folds nor random ones keep them whole by luck.
    units = [np.arange(n) % 30 for n in _SIZES]
    sampling = PairSampling(*(Sampling(len(own), units=own) for own in units))
    trial = _FakeTuning(selector, sampling=sampling)
    expect(trial.splits, "makes no split, so it cannot keep groups together")
    for split in trial.splits:
        fitted, scored = (np.hstack(list(map(np.take, units, rows))) for rows in split)
        expect(not np.isin(scored, fitted).any(), "tests on a group that it also trains on")


def weights(selector: ModelSelector) -> None:
    heavy = slice(None, None, 3)
    each = [np.where(np.arange(n) % heavy.step, 1.0, 20.0) for n in _SIZES]
    sampling = PairSampling(*(Sampling(len(own), own) for own in each))
    best = _FakeTuning(selector, sampling=sampling, swapped=heavy).selection.best
    expect(_POINTS[best] == "reversed", "does not prefer the fit that suits the heavy rows")


def checks(selector: ModelSelector) -> list[Callable[[Any], None]]:
    found: list[Callable[[Any], None]] = [choice, splits, held_out_scores, determinism]
    found.append(inputs_untouched)
    return found + [groups] * selector.takes_groups + [weights] * selector.takes_weights
