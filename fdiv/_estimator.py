"""The front door: an `Estimator`, the `Fitted` ratio that it makes, and `fit`."""

import inspect
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np
import pandas as pd
import xarray as xr

from fdiv.contracts import FloatArray, IntArray, Samples
from fdiv.documents import notebook, terminal
from fdiv.documents.fit import document
from fdiv.findings.finding import Finding, from_json, to_json
from fdiv.findings.verdict import explanation_of, verdict_of_fit, verdict_of_subsample
from fdiv.fitting.held_out import HeldOut
from fdiv.fitting.pipeline import Outcome, fit_rows
from fdiv.fitting.predictor import Predictor
from fdiv.fitting.verdict import Verdict
from fdiv.parallel import threads
from fdiv.reading.containers import is_lazy
from fdiv.reading.frames import Table
from fdiv.registry.encoders import Encoders
from fdiv.registry.recipe import Recipe, arguments_of, jobs
from fdiv.results.dataset import row_coordinate, tested_result
from fdiv.results.zoned import writable
from fdiv.rows.all_rows import subsample_size
from fdiv.rows.inputs import Inputs, open_inputs
from fdiv.rows.lazy import LazyTable, apply_lazily, open_table
from fdiv.rows.sources import ArraySource, BlockFunction
from fdiv.rows.subsample import Subsample
from fdiv.storage.files import Stored, write_file
from fdiv.storage.fits import packed, unpacked
from fdiv.support.errors import ConfigError, FdivWarning, warn_of
from fdiv.support.limits import whole_number
from fdiv.tables import Encoding
from fdiv.tables.declarations import RowOptions

Method: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Estimator"


def _with_fields(init: Callable[..., None]) -> Callable[..., None]:
    """Show a recipe's fields and their defaults in the signature, in place of `**config`."""
    own, fields = (inspect.signature(each).parameters for each in (init, Recipe))
    shown = [own["self"], own["preset"], *fields.values()]
    vars(init)["__signature__"] = inspect.Signature(shown)
    return init


@attrs.frozen(kw_only=True, getstate_setstate=False, auto_detect=True)
class Estimator(Recipe):
    """A way of comparing two samples. Its arguments are the config keys.

    Each component is a name, a mapping of "name" and settings, or an object. Without an optimizer
    the ratio is fitted on all the features. The other arguments override those of a `preset`.
    """

    @_with_fields
    def __init__(self, *, preset: str | None = None, **config: Any) -> None:
        fields = config if preset is None else arguments_of(Recipe, {"preset": preset, **config})
        Recipe.__init__(self, **fields)

    def fit(
        self,
        numerator: object,
        denominator: object,
        *,
        seed: int = 0,
        columns: Sequence[str] | None = None,
        ignore: Sequence[str] = (),
        encoders: Encoders = None,
        groups: object = None,
        time: object = None,
        sample_weight: object = None,
        n_jobs: int | None = None,
    ) -> "Fitted":
        """Estimate the density ratio of two samples. See `fdiv.fit` for the arguments."""
        seed = whole_number("seed", seed)
        given = {"numerator": numerator, "denominator": denominator}
        tables = {name: open_table(x, name) for name, x in given.items()}
        with threads(jobs(self, n_jobs)):
            options = RowOptions(groups, time, sample_weight, encoders)
            inputs = open_inputs(self, tables, seed, columns, ignore, options)
            outcome = fit_rows(self, inputs.with_codes(), seed)
            # The ratio takes "PRO" for "pro", but the verdict is the test's, which does not.
            kept = {name: table.keeping_spellings() for name, table in tables.items()}
            if inputs.is_lazy:
                verdict = partial(_verdict_on_dask, self, kept, seed, columns, ignore, options)
            else:
                if any(rule.is_respelt for rule in inputs.encoding.rules):
                    inputs = open_inputs(self, kept, seed, columns, ignore, options)
                verdict = partial(verdict_of_fit, self, inputs, seed)
        made = _with_verdict(self, outcome, cache(verdict), n_jobs)
        held = {
            k: given[k] if isinstance(x, LazyTable) else _as_it_is(x) for k, x in tables.items()
        }
        made._fitted_rows = _FittedRows(held, inputs.places, outcome.held_out)
        return made


def _as_it_is(table: Table) -> Table:
    """A frame's owner may go on to add or drop its columns and rows."""
    if not isinstance(table.data, pd.DataFrame):
        return table
    return attrs.evolve(table, data=table.data.copy(deep=False))


def _verdict_on_dask(
    recipe: Recipe, tables: Mapping[str, Table | LazyTable], seed: int, *reading: Any
) -> Verdict:
    opened = list(tables.values())
    most = subsample_size(len(opened[0].names), recipe.max_rows)
    # The fit has already said what there is to say about these rows.
    with warnings.catch_warnings(action="ignore", category=FdivWarning):
        part = Subsample.open(opened, most, seed, *reading)
    return verdict_of_subsample(recipe, part, seed)


class _FittedRows(NamedTuple):
    tables: Mapping[str, object]
    places: Mapping[int, IntArray]
    held_out: Callable[[], HeldOut]


class Fitted:
    """A fitted density ratio. `fdiv.fit` and `fdiv.load` make one; do not build it directly.

    Rows to score are given in any form that `fdiv.fit` takes, and are matched by column name.
    A Dask collection gets a lazy answer.
    """

    _findings: Sequence[Finding] | Callable[[], Sequence[Finding]] = ()
    _fitted_rows: _FittedRows | None = None

    def __init__(
        self,
        estimator: Estimator,
        encoding: Encoding,
        predictor: Predictor,
        result: xr.Dataset | Callable[[], xr.Dataset],
        n_jobs: int | None = None,
    ) -> None:
        self._n_jobs = jobs(estimator, n_jobs)
        self._estimator = estimator
        self._encoding = encoding
        self._predictor = predictor
        self._result = result

    @property
    def estimator(self) -> Estimator:
        """The estimator that made this fit."""
        return self._estimator

    @property
    def result(self) -> xr.Dataset:
        """The estimates, the subspace and the selection, as one flat Dataset.

        It is built when first asked for, so a caller who wants only the ratio waits neither for it
        nor for the test behind its `p_value`.
        """
        result = self._result
        if not isinstance(result, xr.Dataset):
            with threads(self._n_jobs):
                result = self._result = result()
        return result

    def __getstate__(self) -> dict[str, Any]:
        # An unbuilt result still refers to the training rows, which a pickle should not carry.
        built = {"_result": self.result, "_findings": findings_of(self), "_fitted_rows": None}
        return self.__dict__ | built

    @property
    def n_components(self) -> int:
        """The subspace's dimension: 0 if no difference was found, all features if no reduction."""
        return self._predictor.n_components

    def ratio(self, x: object) -> xr.DataArray:
        """The non-negative ratio at each row. It is relative only if the divergence is."""
        return self._apply("ratio", self._predictor.ratio, x)

    def log_ratio(self, x: object) -> xr.DataArray:
        """The log of `ratio`, always finite: a ratio below 1e-12 counts as 1e-12."""
        return self._apply("log_ratio", self._predictor.log_ratio, x)

    def held_out_log_ratio(self, sample: str) -> xr.DataArray:
        """The log ratio of each row of the "numerator" or "denominator", by fits that left it out.

        A flexible fit has learnt its own rows, so take their weights or ranks from this, and not
        from `log_ratio`. A saved or pickled fit keeps no rows, and so cannot give it.
        """
        if not isinstance(sample, str) or sample not in Samples._fields:
            raise ConfigError(f"sample must be 'numerator' or 'denominator', not {sample!r:.40}")
        if self._fitted_rows is None:
            raise ConfigError(
                "a saved or pickled fit keeps none of its rows; call held_out_log_ratio before "
                "saving it, or log_ratio for rows that it was not fitted on"
            )
        (tables, places, held_out), side = self._fitted_rows, Samples._fields.index(sample)
        with threads(self._n_jobs):
            known = held_out()
        rows = places[side][known.rows[side]] if side in places else known.rows[side]
        # The fit has already said what there is to say about these rows.
        with warnings.catch_warnings(action="ignore", category=FdivWarning):
            found = self._apply("log_ratio", known.others.log_ratio, tables[sample])
        found.data[rows] = self._predictor.divergence.log_ratio(known.scores[side])
        return found

    def transform(self, x: object) -> xr.DataArray:
        """Each row's coordinates in the subspace, over ("row", "component")."""
        return self._apply("projection", self._predictor.transform, x, (self.n_components,))

    def _apply(
        self, name: str, function: BlockFunction, x: object, row_shape: tuple[int, ...] = ()
    ) -> xr.DataArray:
        if is_lazy(x):
            values, coordinates = apply_lazily(x, self._encoding, function, row_shape)
        else:
            encoded = self._encoding.encode(x, streamed=True)
            with threads(self._n_jobs):
                values = ArraySource(encoded.values).apply(function, row_shape)
            coordinates = row_coordinate(encoded.index)
        if row_shape:
            coordinates["component"] = np.arange(self.n_components)
        return writable(
            xr.DataArray(values, coordinates, ("row", "component")[: values.ndim], name)
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file that `fdiv.load` and xarray can open."""
        header, arrays = packed(self.estimator, self._predictor)
        header |= {"encoding": self._encoding.to_json(), "findings": to_json(findings_of(self))}
        write_file(path, Stored("fit", header, arrays, self.result))

    def summary(self) -> str:
        """A few lines for a person to read."""
        return terminal.render(document(self.result, findings_of(self)))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return notebook.render(document(self.result, findings_of(self)))


def fitted(estimator: Estimator, inputs: Inputs, outcome: Outcome, n_jobs: int | None) -> Fitted:
    """The outcome as users get it, with its warnings given."""
    verdict = cache(partial(verdict_of_fit, estimator, inputs, outcome.seed))
    return _with_verdict(estimator, outcome, verdict, n_jobs)


def _with_verdict(
    estimator: Estimator, outcome: Outcome, verdict: Callable[[], Verdict], n_jobs: int | None
) -> Fitted:
    warn_of(outcome.warnings)
    parts = estimator, outcome.encoding, outcome.predictor
    made = Fitted(*parts, lambda: tested_result(outcome, verdict()), n_jobs)
    made._findings = lambda: explanation_of(verdict()).findings if verdict().differ else []
    return made


def findings_of(fitted: Fitted) -> Sequence[Finding]:
    """What a fit's summary leads with. They are searched for when first needed."""
    if callable(fitted._findings):
        with threads(fitted._n_jobs):
            fitted._findings = fitted._findings()
    return fitted._findings


def own_log_ratio(fitted: Fitted, side: int, rows: object) -> FloatArray:
    """Of the `rows` that were fitted as one sample: held out, unless the fit was saved since."""
    if fitted._fitted_rows is None:
        return fitted.log_ratio(rows).values
    return fitted.held_out_log_ratio(Samples._fields[side]).values


def parts(fitted: Fitted) -> tuple[Encoding, Predictor]:
    """A fit's two halves, for fdiv's own use: from tables to features, and from those to scores."""
    return fitted._encoding, fitted._predictor


def fit(
    numerator: object,
    denominator: object,
    method: Method = "auto",
    *,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    encoders: Encoders = None,
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> Fitted:
    """Estimate p_numerator / p_denominator, the divergence, and where the samples differ.

    Args:
        numerator: Rows by features: an array, a frame, an xarray object or a file's path.
        denominator: The same, with the same columns.
        method: A preset's name, a config mapping, the path of a TOML file, or an `Estimator`.
        seed: The same seed gives the same result.
        columns: Use only these columns, even ones that would be left out.
        ignore: Leave these columns out.
        encoders: For a column of text, a function from a list of texts to an array, or the name of
            one, such as "sentence". Without one, free text is encoded by its common words.
        groups: Rows with one value belong together, such as a patient's. A column's name, or a
            pair with an array or None for each sample. A group may be in both samples. By
            default a column of subjects is looked for; False says that there is none.
        time: Rows depend on their neighbours in this order. It is given as `groups` is. By
            default it is the dates or the rows' order, if neighbours are alike; False says not.
        sample_weight: Sampling weights of any scale, given likewise. One sample may lack them.
        n_jobs: The number of threads, for scoring too; by default, every core.
    """
    return Estimator.from_config(method).fit(
        numerator,
        denominator,
        seed=seed,
        columns=columns,
        ignore=ignore,
        encoders=encoders,
        groups=groups,
        time=time,
        sample_weight=sample_weight,
        n_jobs=n_jobs,
    )


def restore_fit(stored: Stored) -> Fitted:
    """The fit that `Fitted.save` stored."""
    estimator, predictor = unpacked(stored, Estimator)
    encoding = Encoding.from_json(stored.header["encoding"], stored.encoders)
    loaded = Fitted(estimator, encoding, predictor, stored.result)
    loaded._findings = from_json(stored.header.get("findings", "[]"))
    return loaded
