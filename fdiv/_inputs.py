"""Two tables, opened for a fit: their encoding, their rows, and the pilot subsample."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import attrs

from fdiv._sources import ArraySource, BlockFunction, Source, pilot_rows
from fdiv.contracts import Samples
from fdiv.tables import Encoding, encode_samples

if TYPE_CHECKING:
    from fdiv._estimator import Estimator


@attrs.frozen(eq=False)
class Inputs:
    encoding: Encoding
    sources: tuple[Source, Source]
    pilot: Samples

    @property
    def sizes(self) -> tuple[int, int]:
        return self.sources[0].n_rows, self.sources[1].n_rows

    @property
    def is_subsampled(self) -> bool:
        return self.pilot.sizes != self.sizes

    def whole(self, prepare: BlockFunction, width: int) -> Samples:
        """Every row in memory, for a model that cannot stream."""
        arrays = [source for source in self.sources if isinstance(source, ArraySource)]
        return Samples(*(source.apply(prepare, (width,)) for source in arrays))


def open_inputs(
    estimator: "Estimator",
    numerator: object,
    denominator: object,
    seed: int,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
) -> Inputs:
    tables = {"numerator": numerator, "denominator": denominator}
    encoding, (first, second) = encode_samples(tables, columns=columns, ignore=ignore)
    sources = ArraySource(first.values), ArraySource(second.values)
    pilot = (
        source.take(pilot_rows(source.n_rows, estimator.max_rows, seed, side))
        for side, source in enumerate(sources)
    )
    return Inputs(encoding, sources, Samples(*pilot))
