"""What a segment costs, as -2 log likelihood, under each kind of change.

Every kind is a regression of each channel on a constant, time, its own past and its parents. Some
terms, and perhaps the noise variance, are a segment's own; the rest are shared by the whole series.
So autocorrelation is explained before it can be taken for change. With the shared terms taken out,
running sums of products give any segment's cost without a pass over its rows.
"""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtri

from fdiv.contracts import FloatArray, IntArray
from fdiv.numerics.gaussian import blocks
from fdiv.numerics.series import running_sums
from fdiv_builtin.segments.channels import Channels, white_noise
from fdiv_builtin.segments.kinds import Kind

_RIDGE = 1e-8  # only so that a term that is unused in a segment can be solved for


class Regression:
    """One kind of change on one series. `edges` are always 0, the change points, and the length.

    The first change is tested as if the series were `multiplicity` times as long.
    """

    def __init__(self, channels: Channels, kind: Kind, multiplicity: float = 1.0) -> None:
        self.channels, self.kind, self.multiplicity = channels, kind, multiplicity
        self.n_rows, n_channels = channels.values.shape
        self.order = kind.order if self.n_rows >= 40 else min(kind.order, 1)
        terms = _terms(channels, self.order)
        own = [terms[name] for name in kind.terms]
        unshared = (*kind.terms, "slope", "bend", *["time"] * (not kind.sloped))
        shared = [term for name, term in terms.items() if name not in unshared]
        self.n_own = sum(term.shape[2] for term in own)
        design = np.concatenate([*own, *shared, channels.values[..., None]], axis=2)
        weights = channels.observed * (1.0 if channels.weights is None else channels.weights)
        self.design = design * weights[..., None]
        self.counts = running_sums(channels.observed.astype(float))
        in_use = np.asarray(self.design[..., :-1].any(axis=0))
        self.n_parameters = int(in_use.sum()) + n_channels
        self.dof = int(in_use[:, : self.n_own].sum()) + n_channels * kind.variance
        self.min_size = kind.least_rows(channels)
        # A jump passes through shared lags, so the rows just after it say nothing about them.
        self.transient = 0 if "past" in kind.terms else self.order
        self.transient_penalty = 2 * np.log(self.n_rows)
        # The j-th change among n rows must have a p-value below 0.02 j^1.5 / n. As in control of
        # the false discovery rate, a series that has many changes needs less evidence for each.
        levels = np.minimum(0.02 * np.arange(1, self.n_rows + 1) ** 1.5 / self.n_rows, 0.002)
        levels[0] /= multiplicity
        distinct, position = np.unique(levels, return_inverse=True)
        # A slope fits part of any step, so it pays more than its degree of freedom.
        extra_penalty = 2.0 * ("time" in kind.terms)
        self.penalties: FloatArray = chdtri(self.dof, distinct)[position] + extra_penalty

    def total_penalty(self, changes: int) -> float:
        """The penalty for the parameters and of that many changes."""
        used = (changes + 1) * (self.n_own + self.kind.variance) + changes + self.order
        if used >= self.n_rows - 1:
            return np.inf
        penalty = self.penalties[:changes].sum() + self.n_parameters * np.log(self.n_rows)
        # As in the corrected AIC, parameters cost more when few rows are left to check them.
        return float(penalty * self.n_rows / (self.n_rows - used))

    def fitted(self, edges: IntArray) -> "Costs":
        """The costs under the shared terms and variance that fit these segments best."""
        own, count = self.n_own, np.zeros(self.design.shape[1])
        products = []
        for start, end in itertools.pairwise(edges):
            start = min(start + self.transient, end)
            rows = self.design[start:end].swapaxes(0, 1)
            products.append(rows.swapaxes(1, 2) @ rows)
            count += self.counts[end] - self.counts[start]
        moments = np.array(products)
        cross = moments[..., :own, own:]
        explained = cross.swapaxes(2, 3) @ _solve(moments[..., :own, :own], cross)
        within = (moments[..., own:, own:] - explained).sum(axis=0)
        shared = _solve(within[:, :-1, :-1], within[:, :-1, -1:])[..., 0]
        weights = np.column_stack([-shared, np.ones(len(shared))])
        squares = np.einsum("ci,cij,cj->c", weights, within, weights)
        response = np.einsum("tci,ci->tc", self.design[..., own:], weights)
        return Costs(self, response, np.maximum(squares, 0) / np.maximum(count, 1), self.transient)

    def white(self) -> "Costs":
        """The costs if the noise had no memory: a start that sees every jump."""
        return Costs(self, self.design[..., -1], white_noise(self.channels.values) ** 2, 0)


class Costs:
    """Segment costs for a `response` from which the shared terms have been taken."""

    def __init__(
        self, model: Regression, response: FloatArray, variance: FloatArray, transient: int
    ) -> None:
        self.model, self.response, self.transient = model, response, transient
        self.variance = variance + model.channels.floor
        rows = np.concatenate([model.design[..., : model.n_own], response[..., None]], axis=2)
        self._moments = running_sums(rows[..., :, None] * rows[..., None, :])

    def __call__(self, starts: IntArray, ends: IntArray) -> FloatArray:
        """The cost of each segment [start, end)."""
        # A batch stays in the cache.
        size = max(1, 50_000 // self._moments[0].size)
        batches = blocks(max(len(starts), 1), size)
        return np.concatenate([self._cost(starts[at], ends[at]) for at in batches])

    def total(self, edges: IntArray) -> float:
        """The cost of all the segments and of describing them, comparable between kinds."""
        return float(self(edges[:-1], edges[1:]).sum() + self.model.total_penalty(len(edges) - 2))

    def coefficients(self, start: int, end: int) -> FloatArray:
        """A segment's own terms, fitted after its transient. Shape (channels, terms)."""
        moments = self._moments[end] - self._moments[min(start + self.transient, end)]
        return _solve(moments[:, :-1, :-1], moments[:, :-1, -1:])[..., 0]

    def _cost(self, starts: IntArray, ends: IntArray) -> FloatArray:
        cost = self._summed(starts, ends)
        if not self.transient:
            return cost
        # A segment may leave its first rows unexplained, at a penalty unless it opens the series.
        model, later = self.model, np.minimum(starts + self.transient, ends)
        skipped = _between(model.counts, starts, later) @ (np.log(self.variance) + 1)
        penalty = np.where(starts > 0, model.transient_penalty, 0.0)
        excused = self._summed(later, ends) + skipped + penalty
        return np.where(ends - later > model.n_own + 1, np.minimum(cost, excused), cost)

    def _summed(self, starts: IntArray, ends: IntArray) -> FloatArray:
        return np.asarray(self.by_channel(starts, ends).sum(axis=1))

    def by_channel(self, starts: IntArray, ends: IntArray) -> FloatArray:
        """Each channel's cost in each segment, with no row excused. Shape (segments, channels)."""
        model, floor = self.model, self.model.channels.floor
        count = _between(model.counts, starts, ends)
        squares = _residual_squares(_between(self._moments, starts, ends)) + count * floor
        common = squares / self.variance + count * np.log(self.variance)
        if not model.kind.variance:
            return np.asarray(common)
        variance = np.maximum(squares / np.maximum(count, 1), floor)
        # The last term undoes the optimism of a variance estimated from few rows.
        spare = np.maximum(count - model.n_own, 1)
        own = count * (np.log(variance) + 1) + (model.n_own + 1) ** 2 / (2 * spare)
        # A channel that is mostly missing here has no variance of its own.
        return np.asarray(np.where(count > 2 * model.n_own + 3, own, common))


def _terms(channels: Channels, order: int) -> dict[str, FloatArray]:
    """The regressors by name, each of shape (rows, channels, columns)."""
    values, n = channels.values, len(channels.values)
    padded = np.concatenate([np.tile(values[:5].mean(axis=0), (order, 1)), values])
    past = sliding_window_view(padded, order, axis=0)[:n, :, ::-1]
    constant = np.ones((*values.shape, 1))
    filled = channels.parents >= 0
    time = constant * np.linspace(-1, 1, n)[:, None, None]
    seasonal = {}
    if channels.season is not None:
        # A pattern may grow steadily, and slips steadily if its period is a little off.
        slope = np.gradient(channels.season, axis=0)
        # With its slope and its bend, a pattern can be moved by a row either way.
        bend = np.diff(np.pad(channels.season, [(1, 1), (0, 0)], mode="edge"), 2, axis=0)
        drift = np.stack([channels.season, slope / (slope.std(axis=0) + 1e-12)], axis=2) * time
        seasonal = {
            "season": channels.season[..., None],
            "slope": slope[..., None],
            "bend": bend[..., None],
            "season's drift": drift,
        }
    return seasonal | {
        "constant": constant,
        "time": time,
        "past": past,
        "parents": values[:, channels.parents] * filled,
        "parents' past": past[:, channels.parents, 0] * filled if order else past,
    }


def _between(sums: FloatArray, starts: IntArray, ends: IntArray) -> FloatArray:
    difference = sums.take(ends, axis=0)
    difference -= sums.take(starts, axis=0)
    return difference


def _solve(matrices: FloatArray, right: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.solve(matrices + _RIDGE * np.eye(matrices.shape[-1]), right))


def _residual_squares(moments: FloatArray) -> FloatArray:
    """What a regression of the last column on the others leaves, from their sums of products."""
    size = moments.shape[-1]
    if size > 3:
        return np.asarray(np.linalg.cholesky(moments + _RIDGE * np.eye(size))[..., -1, -1] ** 2)
    # On matrices this small, elimination across the whole batch is faster than LAPACK.
    m = [[moments[..., i, j] for j in range(size)] for i in range(size)]
    for pivot in range(size - 1):
        for i in range(pivot + 1, size):
            factor = m[pivot][i] / (m[pivot][pivot] + _RIDGE)
            for j in range(i, size):
                m[i][j] = m[i][j] - factor * m[pivot][j]
    return np.asarray(np.maximum(m[-1][-1], 0.0))
