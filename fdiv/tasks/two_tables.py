"""Two tables as a task names them, and the fit and the Dataset that it makes of them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, PairSampling, Rows
from fdiv.fitting.pipeline import Outcome, fit_rows
from fdiv.reading.containers import is_lazy
from fdiv.reading.frames import Table, as_table
from fdiv.reading.names import check_width
from fdiv.registry.recipe import Recipe
from fdiv.results.dataset import (
    DIVERGENCE_VARIABLES,
    estimates,
    row_coordinate,
    stamp,
    with_sample_sizes,
)
from fdiv.rows.all_rows import AllRows, subsample_size
from fdiv.rows.clues import Clues
from fdiv.rows.dependence import Dependence, SampleSizes, find_dependence
from fdiv.rows.inputs import Inputs
from fdiv.rows.lazy import LazyTable
from fdiv.rows.opening import Counted
from fdiv.rows.sources import ArraySource, RowSource
from fdiv.rows.subsample import Subsample, least_groups
from fdiv.support.errors import DependenceWarning, warn_of
from fdiv.support.extras import require
from fdiv.support.limits import MIN_ROWS, whole_number
from fdiv.support.wording import Note, Topic
from fdiv.tables import Encoded, Encoding
from fdiv.tables.codes import with_sample_codes
from fdiv.tables.declarations import Declared, Lookup, RowOptions


@attrs.frozen(eq=False)
class TwoTables:
    """The encoded samples. Errors about them use the task's names, not "numerator".

    `counted` has each one's rows that have any weight, and `dependence` is that of those.

    Where a task streams a large Dask table, all of that is about a subsample, of which `every` has
    the whole. `_given` are then the tables, and `_sizes` those of all their rows.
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
    tables: Sequence[Table]
    _given: Sequence[Table | LazyTable]
    every: AllRows | None = None
    _sizes: SampleSizes | None = None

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
        """Only the first `n_checked` tables must have enough groups, and are searched for more.

        A task that streams gives what `open_table` made of its tables.
        """
        seed = whole_number("seed", seed)
        opened = [x if isinstance(x, LazyTable) else as_table(x, name) for name, x in given.items()]
        most = subsample_size(len(opened[0].names), recipe.max_rows)
        if any(isinstance(table, LazyTable) and table.n_rows > most for table in opened):
            part = Subsample.open(opened, most, seed, columns, ignore, options, min_rows, n_checked)
            return cls._of_subsample(recipe, seed, part, opened, n_checked)
        views = [x.view(x.collection.compute()) if isinstance(x, LazyTable) else x for x in opened]
        names, least = tuple(given), least_groups(len(views), n_checked)
        declared, ignore = options.read(
            list(map(Lookup.of, views)), columns, ignore, min_rows, least
        )
        kept = Counted.open(views, declared, options, columns, ignore, min_rows, n_checked)
        encoding, counted = kept.encoding, kept.values
        samples = list(map(kept.every_row, range(len(views)), views, declared))
        dependence = find_dependence(
            names, kept.declared, [[x] for x in counted], kept.clues, n_checked
        )
        warn_of(dict.fromkeys(dependence.doubts.values(), DependenceWarning))
        rows = samples, declared, counted, dependence, kept.declared, kept.clues
        return cls(recipe, seed, names, encoding, *rows, views, opened)

    @classmethod
    def _of_subsample(
        cls,
        recipe: Recipe,
        seed: int,
        part: Subsample,
        opened: Sequence[Table | LazyTable],
        n_checked: int | None,
    ) -> "TwoTables":
        every, dependence, sizes = AllRows.of(part, n_checked)
        warn_of(dict.fromkeys(dependence.doubts.values(), DependenceWarning))
        samples = list(map(Encoded, part.values, map(pd.Index, part.rows)))
        declared = list(map(Declared.take, part.declared, part.rows))
        rows = samples, declared, part.values, dependence, declared, part.clues
        names = tuple(table.name for table in opened)
        return cls(recipe, seed, names, part.encoding, *rows, part.tables, opened, every, sizes)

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
        every = self.every and self.every.with_codes(encoding)
        return attrs.evolve(self, encoding=encoding, samples=samples, counted=counted, every=every)

    @property
    def sizes(self) -> list[int]:
        """The numbers of all the rows that count."""
        return self.every.sizes if self.every else list(map(len, self.counted))

    @property
    def sources(self) -> Sequence[RowSource]:
        """Each sample's rows: those that count, or all of them if they are streamed."""
        return self.every.sources if self.every else list(map(ArraySource, self.counted))

    def inputs(self, max_rows: int, *, reverse: bool = False) -> Inputs:
        """The first sample and the last, with a pilot of that size."""
        order = slice(None, None, -1 if reverse else 1)
        sides = (self.every or self.dependence).sampling[order]
        sampling = PairSampling(sides[0], sides[-1])
        return Inputs.of_sources(self.sources[order], self.encoding, sampling, max_rows, self.seed)

    def fit(self, *, reverse: bool = False) -> Outcome:
        """The ratio of the first sample to the second, or the reverse."""
        check_width(len(self.encoding.features), "the encoded table")
        fit = fit_rows(self.recipe, self.inputs(self.recipe.max_rows, reverse=reverse), self.seed)
        warn_of(fit.warnings)
        return fit

    def held_out_log_ratio(self, fit: Outcome, side: int, *, reverse: bool = False) -> FloatArray:
        """The plain log ratio of every row of one sample, from fits that did not see it."""
        held_out, counted = fit.held_out(), self.declared[side].counted
        if self.every:
            return held_out.at(1 - side if reverse else side)(
                self.counted[side], self.every.rows[side]
            )
        found = held_out.plain_log_ratio(1 - side if reverse else side, self.counted[side])
        if len(counted) == len(self.values[side]):
            return found
        every = ArraySource(self.values[side]).apply(held_out.others.plain_log_ratio)
        every[counted] = found
        return every

    def _holds(self, note: Note) -> bool:
        """A fit may call constant what is only part of a column, or only some of its rows.

        Nor does it know that a text's numbers, however large, mark no missing cells.
        """
        if note.topic is Topic.WILD:
            return not any(x.prose and note.column in x.features for x in self.encoding.rules)
        if note.topic is not Topic.CONSTANT:
            return True
        at = self.encoding.features.index(note.column)
        ends = {f(rows[:, at]) for rows in self.counted for f in (np.min, np.max)}
        return note.column in self.encoding.columns and len(ends) == 1

    def row_coordinate(self, side: int) -> dict[str, Any]:
        """The labels of all of one table's rows."""
        table = self._given[side]
        if self.every and isinstance(table, LazyTable):
            return table.coordinates()
        return row_coordinate(self.tables[side].index)

    def by_row(self, side: int, values: Any) -> Any:
        """Values along a table's rows as a result has them, which is lazy if the table is."""
        if is_lazy(values) or not isinstance(self._given[side], LazyTable):
            return values
        return require("dask.array", "dask").from_array(values)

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
        if self.every:
            held = " and ".join(str(len(rows)) for rows in self.counted)
            notes.append(f"all the rows are streamed, beside a subsample of {held} in memory")
        warnings = [*dependence.doubts.values(), *(fit.warnings if fit else ())]
        result = xr.Dataset(
            {**variables, "n_rows": ("sample", self.sizes)},
            {"sample": list(self.names), "feature": list(self.encoding.columns), **coordinates},
            {"task": task, **stamp(self.recipe, self.seed, notes, warnings)},
        )
        return with_sample_sizes(result, self._sizes or dependence.sample_sizes(self.counted))


def divergence_of(fit: Outcome | None) -> dict[str, float]:
    found = estimates(fit) if fit else {"divergence_is_bound": True}
    return {name: found.get(name, np.nan) for name in DIVERGENCE_VARIABLES}
