"""Two tables as a task names them, and the fit and the Dataset that it makes of them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fdiv.fitting.pipeline import Outcome, fit_arrays
from fdiv.registry.recipe import Recipe
from fdiv.results.dataset import estimates, stamp
from fdiv.rows.inputs import Inputs
from fdiv.support.limits import MIN_ROWS, whole_number
from fdiv.support.wording import Note, Topic
from fdiv.tables import Encoded, Encoding, encode_samples


@attrs.frozen(eq=False)
class TwoTables:
    """The encoded samples. Errors about them use the task's names, not "numerator"."""

    recipe: Recipe
    seed: int
    names: tuple[str, ...]
    encoding: Encoding
    samples: Sequence[Encoded]

    @classmethod
    def open(
        cls,
        recipe: Recipe,
        seed: int,
        tables: Mapping[str, object],
        columns: Sequence[str] | None,
        ignore: Sequence[str],
        min_rows: int = MIN_ROWS,
    ) -> "TwoTables":
        seed = whole_number("seed", seed)
        encoded = encode_samples(tables, columns=columns, ignore=ignore, min_rows=min_rows)
        return cls(recipe, seed, tuple(tables), *encoded)

    @property
    def values(self) -> list[NDArray[Any]]:
        return [sample.values for sample in self.samples]

    def inputs(self, max_rows: int) -> Inputs:
        """The first sample and the last, with a pilot of that size."""
        return Inputs.of_arrays(self.values, self.encoding.features, max_rows, self.seed)

    def fit(self, numerator: NDArray[Any], denominator: NDArray[Any]) -> Outcome:
        return fit_arrays(self.recipe, [numerator, denominator], self.seed, self.encoding.features)

    def _holds(self, note: Note) -> bool:
        """A fit may call constant what is only part of a column, or only some of its rows."""
        if note.topic is not Topic.CONSTANT:
            return True
        at = self.encoding.features.index(note.column)
        ends = {f(rows[:, at]) for rows in self.values for f in (np.min, np.max)}
        return note.column in self.encoding.columns and len(ends) == 1

    def dataset(
        self,
        task: str,
        variables: Mapping[str, Any],
        coordinates: Mapping[str, Any],
        fit: Outcome | None,
        notes: Iterable[str] = (),
    ) -> xr.Dataset:
        """A task's result, with the remarks of the encoding, the fit and the task itself."""
        notes = [*self.encoding.notes, *filter(self._holds, fit.notes if fit else ()), *notes]
        return xr.Dataset(
            {**variables, "n_rows": ("sample", [len(rows) for rows in self.values])},
            {"sample": list(self.names), "feature": list(self.encoding.columns), **coordinates},
            {"task": task, **stamp(self.recipe, self.seed, notes, fit.warnings if fit else ())},
        )


def divergence_of(fit: Outcome | None) -> dict[str, float]:
    found = estimates(fit) if fit else {}
    return {name: found.get(name, np.nan) for name in ("divergence", "divergence_se")}
