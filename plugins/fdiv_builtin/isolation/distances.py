"""How far a row lies from its nearest reference rows, given how crowded they are themselves.

The log distance to the nearest rows is a density estimate that never underflows, so it goes on
ranking rows where a fitted ratio has long been 0. It is measured twice: on the columns as they
are, and after whitening, which shows a broken relation between columns.

The score is the log of the mean distance to the 5 nearest reference rows, less 0.75 times the same
figure for the 16 nearest, and a soft maximum joins the two measurements. Half the reference gives
the whitening, and the other half the standard; under 40 rows there is no whitening.
"""

from typing import Any

import attrs
import numpy as np

from fdiv.contracts import FloatArray, IntArray, OneClassFit, Sampling, State
from fdiv.numerics.neighbours import NeighbourIndex
from fdiv.numerics.whitening import pooled_moments

_NEAREST = 5  # rows whose mean distance is taken; one alone would be noisy


@attrs.frozen(eq=False)
class LogDistance:
    """The score under one metric.

    Attributes:
        k: The number of neighbours that say how crowded a place is.
        radius: The root mean square distance of the reference from its mean.
        floor: Added to each distance. Duplicates lie at 0, whose log would swamp all.
        sparseness: Each reference row's own log distance, less their mean.
        mean, sd: Those of the raw scores of typical reference rows, each left out.
    """

    index: NeighbourIndex
    k: int
    radius: float
    floor: float
    sparseness: FloatArray
    mean: float = 0.0
    sd: float = 1.0

    @classmethod
    def learn(
        cls, reference: FloatArray, sampling: Sampling, typical: IntArray | slice = slice(None)
    ) -> tuple["LogDistance", FloatArray]:
        """The score, and its value at each `typical` row against the others."""
        index = NeighbourIndex(reference)
        distances, neighbours = index.nearest_unrelated(sampling, min(16, len(reference) - 1))
        radius = float(np.sqrt(reference.var(axis=0).sum())) or 1.0
        gap = distances[:, :_NEAREST].mean(axis=1)
        floor = max(0.1 * float(gap.mean()), 0.01 * radius)
        log_gap = np.log(gap + floor)
        raw = cls(index, neighbours.shape[1], radius, floor, log_gap - log_gap.mean())
        own = raw._of(distances, neighbours)[typical]
        mean, sd = own.mean(), max(own.std(), 0.02)
        return attrs.evolve(raw, mean=mean, sd=sd), (own - mean) / sd

    def _of(self, distances: FloatArray, neighbours: IntArray) -> FloatArray:
        gap = distances[:, :_NEAREST].mean(axis=1)
        # At 0 this is the plain distance, which misses strays beside a tight cluster. At 1 it is a
        # local outlier factor, which forgives a whole sparse region. Far from all the reference,
        # it no longer matters which of its rows are nearest.
        locality = 0.75 / (1 + np.square(gap / (4 * self.radius)))
        raw = np.log(gap + self.floor) - locality * self.sparseness[neighbours].mean(axis=1)
        return np.asarray((raw - self.mean) / self.sd)

    def __call__(self, rows: FloatArray) -> FloatArray:
        return self._of(*self.index.nearest(rows, self.k))

    def dump(self) -> State:
        fields = attrs.asdict(self, recurse=False)
        fields["rows"] = fields.pop("index").rows
        return {name: np.asarray(value) for name, value in fields.items()}

    @classmethod
    def restore(cls, state: State) -> "LogDistance":
        fields: dict[str, Any] = {name: x if x.ndim else x.item() for name, x in state.items()}
        return cls(NeighbourIndex(fields.pop("rows")), **fields)


@attrs.frozen(eq=False)
class Isolation(OneClassFit):
    """Scores rows against a reference whose columns are scaled.

    Attributes:
        typical: The positions of the reference rows that score as fresh clean rows do.
        own: Their scores against the other rows: about 0 ± 1.
        white: The score once each of the `axes` has lost its share `squeeze`. A small reference
            has none.
    """

    plain: LogDistance
    typical: IntArray
    own: FloatArray
    white: LogDistance | None = None
    axes: FloatArray = attrs.Factory(lambda: np.zeros((0, 0)))
    squeeze: FloatArray = attrs.Factory(lambda: np.zeros(0))

    @classmethod
    def learn(cls, reference: FloatArray, sampling: Sampling) -> "Isolation":
        plain, own = LogDistance.learn(reference, sampling)
        if sampling.n_units < 40:
            return cls(plain, np.arange(len(reference)), own)
        # Whitening draws together the rows that it was learnt from, the more so the more columns
        # there are. So half the rows give the whitening, and the others say what is typical.
        train, typical = sampling.divide((len(reference) + 1) // 2, 0)
        moments = pooled_moments(reference[train])
        varying = np.count_nonzero(np.ptp(reference, axis=0))
        ridge = 0.1 * moments.variances.sum() / max(varying, 1)  # or pure noise would be blown up
        squeeze = 1 - np.sqrt(ridge / (moments.variances + ridge))
        whitened = _whitened(reference, moments.axes, squeeze)
        white, own_white = LogDistance.learn(whitened, sampling, typical)
        return cls(plain, typical, _either(own[typical], own_white), white, moments.axes, squeeze)

    def score(self, rows: FloatArray) -> FloatArray:
        """Shape (rows,); higher is more isolated."""
        if self.white is None:
            return self.plain(rows)
        return _either(self.plain(rows), self.white(_whitened(rows, self.axes, self.squeeze)))

    def held_out(self) -> tuple[IntArray, FloatArray]:
        return self.typical, self.own

    def dump(self) -> State:
        return {
            **_prefixed("plain_", self.plain.dump()),
            **_prefixed("white_", self.white.dump() if self.white else {}),
            **{name: getattr(self, name) for name in ("typical", "own", "axes", "squeeze")},
        }

    @classmethod
    def restore(cls, state: State) -> "Isolation":
        plain, white = LogDistance.restore(_under("plain_", state)), _under("white_", state)
        whitening = LogDistance.restore(white) if white else None, state["axes"], state["squeeze"]
        return cls(plain, state["typical"], state["own"], *whitening)


def _prefixed(prefix: str, state: State) -> State:
    return {prefix + name: value for name, value in state.items()}


def _under(prefix: str, state: State) -> State:
    return {name.removeprefix(prefix): x for name, x in state.items() if name.startswith(prefix)}


def _whitened(rows: FloatArray, axes: FloatArray, squeeze: FloatArray) -> FloatArray:
    # Squeezing the known axes keeps any direction in which the reference never varied.
    return np.asarray(rows - (rows @ axes.T * squeeze) @ axes)


def _either(plain: FloatArray, white: FloatArray) -> FloatArray:
    """A soft maximum. Whitening also magnifies noise, so a row must stand out by 1 more there."""
    return np.asarray(np.logaddexp(plain, white - 1) - np.logaddexp(0, -1))
