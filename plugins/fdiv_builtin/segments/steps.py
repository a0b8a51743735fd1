"""Changes as steps in a regression: the kind, strength and channels of each, by likelihood."""

import functools

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.scales import standardised
from fdiv.numerics.series import interpolated
from fdiv_builtin.segments import kinds
from fdiv_builtin.segments.channels import Channels, prepare
from fdiv_builtin.segments.costs import Regression
from fdiv_builtin.segments.description import Description, RatioInput, channel_shares
from fdiv_builtin.segments.kinds import FEW_CHANNELS, Kind, at_least, kinds_for
from fdiv_builtin.segments.kinks import without_floor_on_lines
from fdiv_builtin.segments.likelihood import find_steps, kernel_channels
from fdiv_builtin.segments.partition import relocate
from fdiv_builtin.segments.screening import moment_series, views
from fdiv_builtin.segments.seasons import Season

_PRIOR_ROWS = 2  # enough to rule out an exact fit, and lost among twenty


class StepSegmenter:
    """The rows of `series` that have values, less any `season`. `only` limits the kinds."""

    def __init__(
        self,
        series: FloatArray,
        rng: np.random.Generator,
        season: Season | None = None,
        only: tuple[Kind, ...] | None = None,
    ) -> None:
        self.rows = np.flatnonzero(~np.isnan(series).all(axis=1))
        self.least, self._rng, self._only = kinds.LEVEL.min_size, rng, only
        self._given, self.season = series, season
        self._season = season and attrs.evolve(season, pattern=season.pattern[self.rows])
        self._pattern = self._season.pattern if self._season else None
        self._series = series[self.rows] - (0.0 if self._pattern is None else self._pattern)
        self._descriptions: dict[tuple[int, int, int], Description] = {}

    def search(self) -> IntArray:
        return find_steps(self._series, self._rng, self._season, self._only)

    def without(self, rows: IntArray) -> "StepSegmenter":
        """With gaps in place of some of its `rows`, and for every kind of change."""
        series = self._given.copy()
        series[self.rows[rows]] = np.nan
        return StepSegmenter(series, self._rng, self.season)

    @functools.cached_property
    def _prepared(self) -> tuple[Channels, Channels] | None:
        return prepare(self._series, self._rng, self._pattern)

    @property
    def varies(self) -> bool:
        return self._prepared is not None

    @functools.cached_property
    def filled(self) -> FloatArray:
        """What is searched, without gaps."""
        return interpolated(self._series)

    def _kinds(self, channels: Channels, shortest: int) -> list[Kind]:
        tried = self._only or kinds_for(channels, self._season.cycle if self._season else 0)
        return [kind for kind in tried if kind.least_rows(channels) <= shortest]

    def describe(self, start: int, split: int, stop: int) -> Description:
        if (around := (start, split, stop)) not in self._descriptions:
            self._descriptions[around] = self._describe(*around)
        return self._descriptions[around]

    def _describe(self, start: int, split: int, stop: int) -> Description:
        assert self._prepared is not None, "a series without a varying channel has no change"
        # Memory is bounded as in one piece of the search.
        reach = min(4096, 2**20 // self._series.shape[1])
        near = slice(max(start, split - reach), min(stop, split + reach))
        channels, scores = (each.rows(near) for each in self._prepared)
        edges = np.array([0, split - near.start, near.stop - near.start])
        kind, is_clear = self._likeliest(_most_changed(channels, edges[1]), edges)
        bare = without_floor_on_lines(channels) if "time" in kind.terms else channels
        gains, dof, is_jump = _gains(bare, kind, edges)
        kind = kinds.LEVEL if is_jump else kind
        is_short = np.diff(edges).min() < kinds.DISTRIBUTION.min_size
        for k, kernels in () if is_clear or is_short or self._only else kernel_channels(scores):
            whole, parted = _totals(Regression(kernels, kinds.DISTRIBUTION), edges)
            if parted < whole:
                kind = kinds.DISTRIBUTION
                each, dof, _ = _gains(kernels, kind, edges)
                gains = each.sum() * (np.arange(len(gains)) == k)
        shares = np.zeros(self._series.shape[1])
        shares[channels.columns] = channel_shares(gains, dof)
        strength = max(gains.sum() - dof * (len(gains) - 1), gains.max(), 0.0) / 2
        # Each row on the wrong side costs the divergence between the segments.
        rate = strength * edges[2] / (edges[1] * (edges[2] - edges[1]))
        # A wandering channel's rows are no sample of its segment, so a ratio cannot weigh them.
        is_persistent = channels.smoothness[gains.argmax()] > 0.7 and "past" not in kind.terms
        uncertainty = 0.1 if is_persistent else 1 / (rate + 1e-9)  # a tenth allows no move
        return Description(kind.name, strength, shares, uncertainty)

    def _likeliest(self, channels: Channels, edges: IntArray) -> tuple[Kind, bool]:
        """The kind that describes the change most briefly, and whether it beats no change."""
        bare = without_floor_on_lines(channels)
        tried = [
            kinds.LEVEL,
            *self._kinds(channels, np.diff(edges).min())[1:],
            kinds.LEVEL_IN_TREND,
        ]
        if (bare.smoothness < channels.smoothness).any():
            # Lines without noise are also a perfect memory of the row before, which says less.
            tried = [attrs.evolve(kind, order=0) for kind in (kinds.TREND, kinds.LEVEL_IN_TREND)]
        models = [Regression(bare, kind) for kind in tried]
        unchanged, changed = np.transpose([_totals(model, edges) for model in models])
        # A kind that changes more terms must be clearly better.
        best = np.argmin(changed + [2.0 * model.dof for model in models])
        return tried[best], bool(changed.min() < unchanged.min())

    def best_split(self, start: int, stop: int, least: int) -> int | None:
        pattern = None if self._pattern is None else self._pattern[start:stop]
        if (n := stop - start) < 2 * least or not self.varies:
            return None
        view = next(views(self._series[start:stop], pattern), None)
        if not (prepared := view and prepare(view.series, self._rng, view.pattern)):
            return start + n // 2
        tried = []
        for kind in self._kinds(prepared[0], n // 2):
            model = Regression(prepared[0], at_least(kind, least))
            for costs in model.fitted(np.array([0, n])), *[model.white()] * (not kind.variance):
                edges = relocate(costs, np.array([0, n // 2, n]))
                fitted = model.fitted(edges)
                # Where rows are too few for any kind, all totals are infinite, and the fit decides.
                misfit = fitted(edges[:-1], edges[1:]).sum()
                tried.append((fitted.total(edges), misfit, start + int(edges[1])))
        return min(tried)[-1]

    def ratio_input(self, start: int, stop: int, description: Description) -> RatioInput:
        values = self.filled[start:stop, description.channels]
        seasonal = description.kind in (kinds.AMPLITUDE.name, kinds.TIMING.name)
        if self._pattern is not None and seasonal:
            values = np.hstack([values, self._pattern[start:stop, description.channels]])
        span = 4 if description.kind == kinds.DYNAMICS.name else 1
        # The likelihood fits fewer terms, so at full weight the ratio's noise would cost accuracy.
        return RatioInput(sliding_window_view(values, span, axis=0), span, 0.3)


def _most_changed(channels: Channels, split: int) -> Channels:
    """Of many channels, the few whose two sides differ most."""
    if (values := channels.values).shape[1] <= 3 * FEW_CHANNELS:
        return channels
    moves = [
        np.abs(sign[:split].mean(axis=0) - sign[split:].mean(axis=0)) / (sign.std(axis=0) + 1e-12)
        for sign in moment_series(standardised(values))
    ]
    return channels.apart(np.argsort(-np.max(moves, axis=0), kind="stable")[:FEW_CHANNELS])


def _totals(model: Regression, edges: IntArray) -> list[float]:
    """Without the change, and with it."""
    return [model.fitted(each).total(each) for each in (edges[[0, -1]], edges)]


def _gains(channels: Channels, kind: Kind, edges: IntArray) -> tuple[FloatArray, float, bool]:
    """What the change saves in each channel, the mean of that where nothing changes, and whether
    the saving is mostly a jump's."""
    related, width = "parents" in kind.terms, len(channels.floor)
    # Given its parents, a channel would seem to change whenever they do.
    model = Regression(channels if related else channels.apart(np.arange(width)), kind)
    costs, (_, split, n) = model.fitted(edges), edges
    # A few rows can be fitted exactly, so their variance leans on that without the change.
    spare = max(n - 2 * model.transient - (model.n_parameters + model.dof) / width, 0)
    unchanged = model.fitted(edges[[0, -1]]).variance
    costs.variance = (spare * costs.variance + _PRIOR_ROWS * unchanged) / (spare + _PRIOR_ROWS)
    later = min(split + model.transient, n)
    starts, ends = np.r_[0, 0, split, later], np.r_[n, split, n, n]
    whole, before, after, stationary = costs.by_channel(starts, ends)
    # In a wandering channel a jump shows only in its first rows, which the segment may excuse.
    skipped = (model.counts[later] - model.counts[split]) * (np.log(costs.variance) + 1)
    jumps = np.maximum(after - stationary - skipped - model.transient_penalty, 0.0)
    gains = np.maximum(whole - before - after + jumps, 0.0)
    if related:
        # A relation has two ends, and the first parent is the closest.
        other = np.where(channels.parents[:, 0] < 0, np.arange(width), channels.parents[:, 0])
        gains = (gains + np.bincount(other, gains, width)) / 2
    return gains, model.dof / width, bool(jumps.sum() > gains.sum() / 2)
