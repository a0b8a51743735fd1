"""Two tables as a task names them, and the fit and the Dataset that it makes of them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, PairSampling, Rows
from fdiv.fitting.pipeline import Outcome, fit_arrays
from fdiv.reading.frames import as_table
from fdiv.registry.recipe import Recipe
from fdiv.results.dataset import DIVERGENCE_VARIABLES, estimates, stamp, with_sample_sizes
from fdiv.rows.clues import Clues
from fdiv.rows.dependence import Dependence, find_dependence
from fdiv.rows.inputs import Inputs
from fdiv.rows.opening import Counted
from fdiv.rows.sources import ArraySource
from fdiv.support.errors import DependenceWarning, warn_of
from fdiv.support.limits import MIN_GROUPS, MIN_ROWS, whole_number
from fdiv.support.wording import Note, Topic
from fdiv.tables import Encoded, Encoding
from fdiv.tables.codes import with_sample_codes
from fdiv.tables.declarations import Declared, Lookup, RowOptions


@attrs.frozen(eq=False)
class TwoTables:
    """The encoded samples. Errors about them use the task's names, not "numerator".

    `counted` has each one's rows that have any weight, and `dependence` is that of those.
    """

    recipe: Recipe
    seed: int
    names: tuple[str, ...]
    encoding: Encoding
    samples: Sequence[Encoded]
    declared: Sequence[Declared]
    counted: Sequence[NDArray[Any]]
    dependence: Dependence
    _known: Sequence[Declared]
    _clues: Clues

    @classmethod
    def open(
        cls,
        recipe: Recipe,
        seed: int,
        given: Mapping[str, object],
        columns: Sequence[str] | None,
        ignore: Sequence[str],
        options: RowOptions,
        min_rows: int = MIN_ROWS,
        n_checked: int | None = None,
    ) -> "TwoTables":
        """Only the first `n_checked` tables must have enough groups, and are searched for more."""
        seed = whole_number("seed", seed)
        tables = {name: as_table(x, name) for name, x in given.items()}
        views = list(tables.values())
        least = [MIN_GROUPS if k < (n_checked or len(views)) else 1 for k in range(len(views))]
        declared, ignore = options.read(
            list(map(Lookup.of, views)), columns, ignore, min_rows, least
        )
        kept = Counted.open(views, declared, options, columns, ignore, min_rows, n_checked)
        encoding, counted = kept.encoding, kept.values
        samples = list(map(kept.every_row, range(len(views)), views, declared))
        dependence = find_dependence(
            list(tables), kept.declared, [[x] for x in counted], kept.clues, n_checked
        )
        warn_of(dict.fromkeys(dependence.doubts.values(), DependenceWarning))
        rows = samples, declared, counted, dependence, kept.declared, kept.clues
        return cls(recipe, seed, tuple(tables), encoding, *rows)

    def with_time_of(self, values: FloatArray) -> "TwoTables":
        """In longer blocks, if these values of the first sample depend on its time or its dates.

        An outcome may have day effects or drift where no feature does.
        """
        if self._known[0].ticks is None and self._known[0].dates is None:
            return self
        # Equal values are no copies here.
        known = [attrs.evolve(own, may_have_groups=False) for own in self._known]
        samples = [[values[:, None]], *([np.zeros((own.n_rows, 1))] for own in known[1:])]
        found = find_dependence(self.names, known, samples, self._clues, 1)
        if found.sampling[0].n_units >= self.dependence.sampling[0].n_units:
            return self
        news = [text for key, text in found.doubts.items() if key not in self.dependence.doubts]
        warn_of(dict.fromkeys(news, DependenceWarning))
        found = attrs.evolve(found, doubts=found.doubts | self.dependence.doubts)
        return attrs.evolve(self, dependence=found)

    @property
    def values(self) -> list[NDArray[Any]]:
        return [sample.values for sample in self.samples]

    def with_codes(self, among: Rows | None = None) -> "TwoTables":
        """With the codes that tell the samples apart. A test must keep its rows out of `among`."""
        encoding = with_sample_codes(self.encoding, self.counted, self.dependence.pair, among)
        return self.recoded(encoding)

    def recoded(self, encoding: Encoding) -> "TwoTables":
        """In this, their own encoding with the codes that `with_codes` found."""
        coded = partial(encoding.coded, before=self.encoding)
        samples = [Encoded(coded(own.values), own.index) for own in self.samples]
        counted = [
            own.values if len(rows) == len(own.values) else coded(rows)
            for own, rows in zip(samples, self.counted, strict=True)
        ]
        return attrs.evolve(self, encoding=encoding, samples=samples, counted=counted)

    def inputs(self, max_rows: int) -> Inputs:
        """The first sample and the last, with a pilot of that size."""
        return Inputs.of_arrays(
            self.counted, self.encoding, self.dependence.pair, max_rows, self.seed
        )

    def fit(self, *, reverse: bool = False) -> Outcome:
        """The ratio of the first sample to the second, or the reverse."""
        order = slice(None, None, -1 if reverse else 1)
        sampling = PairSampling(*self.dependence.sampling[order])
        fit = fit_arrays(self.recipe, self.counted[order], self.seed, self.encoding, sampling)
        warn_of(fit.warnings)
        return fit

    def held_out_log_ratio(self, fit: Outcome, side: int, *, reverse: bool = False) -> FloatArray:
        """The plain log ratio of every row of one sample, from fits that did not see it."""
        held_out, counted = fit.held_out(), self.declared[side].counted
        found = held_out.plain_log_ratio(1 - side if reverse else side, self.counted[side])
        if len(counted) == len(self.values[side]):
            return found
        every = ArraySource(self.values[side]).apply(held_out.others.plain_log_ratio)
        every[counted] = found
        return every

    def _holds(self, note: Note) -> bool:
        """A fit may call constant what is only part of a column, or only some of its rows."""
        if note.topic is not Topic.CONSTANT:
            return True
        at = self.encoding.features.index(note.column)
        ends = {f(rows[:, at]) for rows in self.counted for f in (np.min, np.max)}
        return note.column in self.encoding.columns and len(ends) == 1

    def dataset(
        self,
        task: str,
        variables: Mapping[str, Any],
        coordinates: Mapping[str, Any],
        fit: Outcome | None,
        notes: Iterable[str] = (),
    ) -> xr.Dataset:
        """A task's result, with the notes of the encoding, the fit and the task itself."""
        found, dependence = filter(self._holds, fit.notes if fit else ()), self.dependence
        notes = [*self.encoding.notes, *dependence.notes, *found, *notes]
        warnings = [*dependence.doubts.values(), *(fit.warnings if fit else ())]
        result = xr.Dataset(
            {**variables, "n_rows": ("sample", [len(rows) for rows in self.counted])},
            {"sample": list(self.names), "feature": list(self.encoding.columns), **coordinates},
            {"task": task, **stamp(self.recipe, self.seed, notes, warnings)},
        )
        return with_sample_sizes(result, dependence.sample_sizes(self.counted))


def divergence_of(fit: Outcome | None) -> dict[str, float]:
    found = estimates(fit) if fit else {"divergence_is_bound": True}
    return {name: found.get(name, np.nan) for name in DIVERGENCE_VARIABLES}
