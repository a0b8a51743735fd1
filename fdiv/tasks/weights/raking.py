"""A table weighted to its target's `Totals`, with the options that every task takes."""

from collections.abc import Sequence

import attrs
import numpy as np
import xarray as xr

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray, Sampling
from fdiv.reading.frames import Table
from fdiv.reading.names import match
from fdiv.results.dataset import row_coordinate, stamp
from fdiv.results.zoned import writable
from fdiv.support.errors import ConfigError, InputError
from fdiv.support.limits import whole_number
from fdiv.support.wording import quoted
from fdiv.tables.alignment import as_names
from fdiv.tables.declarations import Declared, Lookup, RowOptions
from fdiv.tables.learning import reading_notes
from fdiv.tables.totals import Totals
from fdiv.tasks.weights.calibration import effective_size
from fdiv.tasks.weights.margins import Margins, doubts_of
from fdiv.tasks.weights.shift import Softening, by_column, softened


@attrs.frozen(eq=False)
class Raking:
    """`weights` meet the totals, include the sampling weights `base`, and have their mean."""

    table: Table
    declared: Declared
    margins: Margins
    base: FloatArray
    weights: FloatArray
    attributes: dict[str, object]

    @classmethod
    def of(
        cls,
        table: Table,
        totals: Totals,
        method: Method,
        seed: int,
        columns: Sequence[str] | None,
        ignore: Sequence[str],
        options: RowOptions,
    ) -> "Raking":
        if not len(table.index):
            raise InputError(f"{table.name} has no rows to weight")
        estimator, seed = Estimator.from_config(method), whole_number("seed", seed)
        if estimator != Estimator.from_config("auto"):
            raise ConfigError("totals have no rows to fit a method to, so give no method with them")
        if columns is not None:
            raise ConfigError("the totals say which columns are used, so give no columns with them")
        if options.encoders:
            raise ConfigError("totals hold no text; leave out encoders, or give rows")
        (declared,), ignore = options.read([Lookup.of(table)], None, ignore, 1)
        names = list(totals.columns)
        for name, at in zip(names, match(names, as_names(ignore)), strict=True):
            if at is not None:
                raise ConfigError(
                    f"column {quoted(name)} has a total, so it cannot also be ignored or say how "
                    "the rows were sampled"
                )
        base = Sampling(declared.n_rows, declared.sample_weight).row_weights
        margins = Margins.of(totals, table, base)
        weights = margins.raked(base)
        notes = [*reading_notes([table], margins.columns), *margins.notes(base)]
        attributes = stamp(estimator, seed, notes, doubts_of(totals))
        return cls(table, declared, margins, base, weights * base.sum() / weights.sum(), attributes)

    def result(self, softening: Softening) -> xr.Dataset:
        if not softening.calibrate:
            raise ConfigError("meeting totals is calibration, so it cannot be turned off with them")
        alpha, tau, margins = softening.alpha or 0.0, softening.tau, self.margins
        is_kept = self.weights > 0
        base = np.where(is_kept | (tau == 0), self.base, 0.0)
        ratio = np.divide(self.weights, self.base, out=np.ones(len(base)), where=is_kept)
        weights = softened(np.log(ratio), base, alpha, tau)
        weights /= weights[self.base > 0].mean()
        before, after = (
            by_column(margins.gaps(own), margins.sources, len(margins.columns))
            for own in (self.base, weights)
        )
        variables = {
            "weight": ("row", weights),
            "effective_sample_size": effective_size(weights),
            "balance_before": before,
            "balance_after": after,
            "alpha": alpha,
            "tau": float(tau),
            "calibrated": True,
            "n_rows": ("sample", [self.declared.n_counted]),
        }
        coordinates = {"sample": [self.table.name], "feature": margins.columns}
        coordinates |= row_coordinate(self.table.index)
        return writable(xr.Dataset(variables, coordinates, {"task": "weights", **self.attributes}))
