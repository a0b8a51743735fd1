"""The rows that a model which cannot stream learns from: the pilot, and as many more as fit."""

import attrs
import numpy as np

from fdiv.contracts import FloatArray, Indicators, PairSampling, Rows, Samples
from fdiv.numerics.scales import Scaler
from fdiv.rows.dependence import find_dependence
from fdiv.rows.inputs import Inputs
from fdiv.tables.declarations import Declared

# For each sample. Boosting gains little past so many, and they take 32 MB a copy.
_POOL_ROWS, _POOL_CELLS = 200_000, 4_000_000


@attrs.frozen(eq=False)
class Pool:
    """Scaled `samples`, the positions of the `pilot` among them, and their own `rows`."""

    samples: Samples
    sampling: PairSampling
    pilot: Rows
    indicators: Indicators
    rows: Rows

    def project(self, basis: FloatArray | None) -> "Pool":
        if basis is None:
            return self
        return attrs.evolve(self, samples=self.samples.project(basis), indicators=Indicators())


def _active(indicators: Indicators, scaling: Scaler) -> Indicators:
    at = {int(feature): k for k, feature in enumerate(scaling.active)}
    levels = (tuple(at[k] for k in own if k in at) for own in indicators.categories)
    gaps = tuple(
        (at[value], at[flag]) for value, flag in indicators.gaps if {value, flag} <= at.keys()
    )
    ranks = tuple(at[k] for k in indicators.ranks if k in at)
    return Indicators(tuple(own for own in levels if len(own) > 2), gaps, ranks)


def open_pool(
    inputs: Inputs, scaling: Scaler, pilot: Samples, sampling: PairSampling, kept: Rows, seed: int
) -> Pool:
    """`pilot` is the scaled rows `kept` of the inputs' own, and `sampling` is theirs."""
    indicators = _active(inputs.indicators, scaling)
    most = min(_POOL_ROWS, _POOL_CELLS // len(scaling.center))
    piloted = Rows(*map(np.take, inputs.rows, kept))
    if not inputs.is_subsampled or most <= max(inputs.pilot.sizes):
        return Pool(pilot, sampling, Rows(*map(np.arange, pilot.sizes)), indicators, piloted)
    wide = []
    for side, (own, first) in enumerate(zip(inputs.declared, inputs.rows, strict=True)):
        more = own.pilot(most, seed, side + 2)
        more = more[~np.isin(more, first)]
        # Evenly thinned, since they are in the table's order.
        count = min(len(more), most - len(first))
        wide.append(np.union1d(first, more[np.linspace(0, len(more) - 1, count).astype(np.intp)]))
    rows = Rows(*wide)
    raw = [source.take(at) for source, at in zip(inputs.sources, rows, strict=True)]
    if inputs.sampling is None:
        declared = list(map(Declared.take, inputs.declared, rows))
        sampling = find_dependence(Samples._fields, declared, [[side] for side in raw], None).pair
    else:
        sampling = inputs.sampling.take(rows)
    places = Rows(*map(np.searchsorted, rows, piloted))
    scaled = Samples(*(np.ascontiguousarray(scaling(x)) for x in raw))
    return Pool(scaled, sampling, places, indicators, rows)
