"""Two tables as a task names them, and the fit and the Dataset that it makes of them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from fdiv._estimator import Estimator
from fdiv._fitted import Fitted
from fdiv._limits import MIN_ROWS
from fdiv._results import stamp
from fdiv._sources import ArraySource, pilot_rows
from fdiv.contracts import FloatArray, Samples
from fdiv.tables import Encoded, Encoding, encode_samples


@attrs.frozen(eq=False)
class Pair:
    """The encoded samples. Errors about them use the task's names, not "numerator"."""

    estimator: Estimator
    seed: int
    encoding: Encoding
    names: tuple[str, ...]
    samples: tuple[Encoded, ...]

    @classmethod
    def open(
        cls,
        estimator: Estimator,
        seed: int,
        tables: Mapping[str, object],
        columns: Sequence[str] | None,
        ignore: Sequence[str],
        min_rows: int = MIN_ROWS,
    ) -> "Pair":
        encoding, samples = encode_samples(
            tables, columns=columns, ignore=ignore, min_rows=min_rows
        )
        return cls(estimator, seed, encoding, tuple(tables), tuple(samples))

    @property
    def values(self) -> list[NDArray[Any]]:
        return [sample.values for sample in self.samples]

    @property
    def sources(self) -> tuple[ArraySource, ArraySource]:
        return ArraySource(self.values[0]), ArraySource(self.values[-1])

    def pilot(self, max_rows: int) -> Samples:
        """At most `max_rows` random rows of the first sample and of the last."""
        return Samples(
            *(
                source.take(pilot_rows(source.n_rows, max_rows, self.seed, side))
                for side, source in enumerate(self.sources)
            )
        )

    def fit(self, numerator: NDArray[Any], denominator: NDArray[Any]) -> Fitted:
        """The method's fit to encoded rows. Its features keep their names, for its messages."""
        features = list(self.encoding.features)
        frames = (pd.DataFrame(x, columns=features, copy=False) for x in (numerator, denominator))
        return self.estimator.fit(*frames, seed=self.seed, columns=features)

    def largest(self, values: FloatArray) -> FloatArray:
        """For each column, the value of greatest magnitude among the features it became."""
        order = np.argsort(np.abs(values), kind="stable")
        position = dict(zip(np.array(self.encoding.sources)[order], order, strict=True))
        return values[[position[column] for column in range(len(self.encoding.columns))]]

    def shares(self, values: FloatArray) -> FloatArray:
        """Each column's share of non-negative values by feature; all 0 if they are."""
        sums = np.bincount(self.encoding.sources, values)
        return np.asarray(sums / (sums.sum() or 1.0))

    def _about_all_rows(self, notes: str) -> list[str]:
        """The fit's notes, less any that call constant what is only part of a column."""

        def holds(note: str) -> bool:
            for at, name in enumerate(self.encoding.features if "same constant" in note else ()):
                if note.startswith(f"column {name!r} has the same constant"):
                    ends = {f(rows[:, at]) for rows in self.values for f in (np.min, np.max)}
                    return name in self.encoding.columns and len(ends) == 1
            return True

        return list(filter(holds, json.loads(notes)))

    def dataset(
        self,
        task: str,
        variables: Mapping[str, Any],
        coordinates: Mapping[str, Any],
        fit: Fitted | None,
        notes: Iterable[str] = (),
        warnings: Iterable[str] = (),
    ) -> xr.Dataset:
        """A task's result, with the remarks of the encoding, the fit and the task itself."""
        said = {"notes": "[]", "warnings": "[]"} if fit is None else fit.result.attrs
        notes = dict.fromkeys([*self.encoding.notes, *self._about_all_rows(said["notes"]), *notes])
        warnings = [*json.loads(said["warnings"]), *warnings]
        return xr.Dataset(
            {**variables, "n_rows": ("sample", [len(rows) for rows in self.values])},
            {"sample": list(self.names), "feature": list(self.encoding.columns), **coordinates},
            {"task": task, **stamp(self.estimator, self.seed, notes, warnings)},
        )


def plain_log_ratio(fit: Fitted, rows: NDArray[Any]) -> FloatArray:
    """The log of the plain ratio at a block of encoded rows, even if the fit's is relative."""
    return fit._predictor.plain_log_ratio(rows)


def estimates(fit: Fitted | None) -> dict[str, float]:
    names = ("divergence", "divergence_se")
    return {name: np.nan if fit is None else float(fit.result[name]) for name in names}
