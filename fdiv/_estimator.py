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

    Args:
        preset: A named config, which the other keys override. Default: None.
        divergence: What is estimated and reported. Default: `pearson`.
        model: How the ratio is fitted. Default: `kernel`.
        optimizer: How the subspace is found. `"none"` switches a preset's off. Default: None.
        selector: Picks the models' hyperparameters, also during a search. Default: `loo` if the
            model has it, else `kfold`.
        outer_selector: Picks the subspace, rerunning the search on each fold. Default: `kfold` with
            3 folds and tolerance 1.
        other_models: A preset's own models that are candidates too, each on all the features. `[]`
            switches them off. They are not tried under the `paper` rule, or if `n_components`
            leaves out the full space; a note says so. Default: None.
        extra_models: More such models, added to the preset's. Default: None.
        test_models: Each `FeatureModel` that a test refits in every permutation, and each
            `ScanModel` whose regions it scans. They take no part in the fitted ratio. `auto` lists
            `moments`, `columns`, `local` and `neighbours`. Default: None.
        test_subgroups: Whether the test also tries the best candidate of the search of `explain`.
            Default: False; true in `auto`.
        outlier_model: A `OneClassModel`, `isolation` in `auto`, whose score the outlier tasks add
            to the ratio's. It takes no part in the fitted ratio. `"none"` switches it off. Default:
            None.
        n_components: A dimension, or a list to choose from. 0 is the constant ratio. Values past
            the number of features are capped, with a note. Default: The optimizer's own.
        dimension_rule: `paper` picks the dimension by the inner loss, as Sugiyama et al.'s Figure 7
            does. That loss cannot see a search overfit, so it favours large dimensions. Default:
            `nested`.
        scale: Centre and scale each column on both samples together. If a few far values make its
            deviation 1.5 times that of the rest, the rest set its scale; values past 100 are then
            clipped, with a note. Default: True.
        max_rows: Rows a sample for search, selection and the estimates. Default: 10,000.
        n_jobs: Threads. The argument of `fit` overrides it. Default: Every core.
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

        Returns:
            A Dataset with these variables. A fit saved by version 0.1.0 lacks the first four.

            - `p_value`: That of `two_sample_test` with the same method and seed.
            - `differ`: Whether `p_value` is 0.05 or less. The summary and the report follow it.
            - `n_groups(sample)`: The number of units that count as independent.
            - `effective_rows(sample)`: The equal, independent rows that would give the columns'
              means as precisely.
            - `divergence`, `divergence_se`: The estimate on held-out rows, and its standard error.
            - `divergence_is_bound`: Whether the truth may lie far above `divergence`. Summaries and
              reports then say "at least".
            - `divergence_ceiling`: The most that `divergence` can show with these rows: for KL,
              about 1 + ln D, for D denominator rows.
            - `divergence_uncapped`: The divergence if the held-out ratio were exact. It has no cap,
              and is no bound.
            - `divergence_a`: Estimator (A) of Yamada's slides: the variational bound on the
              training rows.
            - `divergence_b`: Estimator (B): that bound less the model's penalty, for models that
              report one.
            - `auc`: The chance that a held-out numerator row gets a higher ratio than a denominator
              row: 0.5 for equal distributions, 1 for disjoint ones.
            - `n_rows(sample)`: The samples' sizes.
            - `n_components`: 0 if no difference could be modelled; the number of varying features
              if nothing was reduced.
            - `basis(component, feature)`: Orthonormal in scaled coordinates, with each row's
              largest entry positive.
            - `center(feature)`, `scale(feature)`: `fit.transform(x)` is
              `((x - center) / scale) @ basis.T`, so `basis / scale` is in original units.
            - `feature_importance(feature)`: What the ratio relies on: each column's share of the
              squared change in r/(1 + r) when columns are shuffled in turn, on 200 rows a sample.
              It sums to 1, or is all 0.
            - `marginal_difference(feature)`: What differs on its own: the Kolmogorov-Smirnov
              distance, on a million cells of each sample's pilot, or 2000 rows if that is more.
            - `candidate_loss(candidate)`: Each candidate's held-out loss; lower is better. Under
              `auto` it is the log loss in nats a row, less the constant ratio's.
            - `candidate_weight(candidate)`: Its weight in the log ratio. `basis` and `transform`
              show the winner alone.
            - `selection_loss`: The held-out loss over the model's axes, such as
              `(sigma, regularization)`; over `candidate` if it has none.
            - `selected_sigma`, `selected_regularization`: The chosen value on each axis.
            - `sigma_unit`: The median distance. If present, the `sigma` coordinate is in multiples
              of it, so that runs align.
            - `search_trace(step)`: The winning search's objective at each step.

        Notes:
            Any error in the fitted ratio lowers `divergence`, which is negative when the ratio does
            worse on fresh rows than a constant, and exactly 0 when the constant won.
            `divergence_is_bound` is false only if it is over three standard errors, `divergence_a`
            and `divergence_uncapped` are within one of it, and `auc` is below 0.85. Otherwise
            summaries say "at least" the estimate less two standard errors.

            The standard error is that of the held-out rows' losses, and is never 0. Where the ratio
            shows no difference, it is at least the noise of a comparison of the k features' means:
            √(k/2) (1/N + 1/D) for Pearson and KL. The choice among candidates is made on the same
            held-out rows, which adds a little optimism. `divergence_a` and `divergence_b` are
            in-sample, and too high whenever a search overfits.

            For this estimate the plain ratio is kept within [1/N, D], for samples of N and D rows,
            and within limits as tight as their square roots if that raises the bound less two
            standard errors. Otherwise a single row would decide it where the samples barely
            overlap. From 70% of the ceiling the summary and the report name it. There, use `auc`, a
            bounded divergence such as `jensen-shannon`, or `divergence_uncapped` under
            `telescoping`, the one model that is made to extrapolate so far.

            `feature` lists the original columns. If text or missing cells made several features of
            a column, `basis` holds the length of its loadings, and the exact values are in
            `encoded_basis`, `encoded_center` and `encoded_scale`, over the dimension `encoded`.

            `to_netcdf` writes any task's result, whatever the table's index. Labels that netCDF
            lacks, such as times with a zone, periods and tuples, become text. It needs the `files`
            extra for whole numbers past 2³¹ and for empty dimensions, and an older xarray also
            needs `engine="h5netcdf"`.

            The attributes are:

            - `winner`: The winning candidate: `none`, `full`, `m=2`, or one of those of `auto`.
            - `status`: How its search ended: `direct`, `converged` or `step-limit`.
            - `seed`: The seed.
            - `config`, `versions`, `plugins`: JSON: every setting, and the versions that ran.
            - `notes`, `warnings`: JSON lists: what was encoded or left out, and the fit's warnings.
            - `sampling_unit`: What counts as independent: `rows`, `distinct rows`, `groups` or
              `blocks of time`.
            - `doubts`: A JSON list of the reasons to fear further dependence: `time`, `groups`,
              `more time`.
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
        """Write one netCDF file that `fdiv.load` and xarray can open.

        The write is atomic: if it fails, the old file is still there.
        """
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

    Returns:
        A `Fitted`. Its `result` lists the variables.

    Notes:
        Each of `groups`, `time` and `sample_weight` is a column's name, or a pair with an array or
        `None` for each sample; where there is one table, it is one array. A named column is no
        feature, and a weight column may be in one sample only. Arrays go by position, so a Series
        with the table's labels in another order is refused. So is a `y` with the labels of `x` in
        another order.

        A group lies in one fold, in the inner tuning too, so `kfold` replaces `loo` as the default.
        Standard errors come from the groups' totals, and whole groups are permuted. A group that is
        in both samples is compared with itself. A pilot is drawn row by row and keeps each row's
        group, so a few large groups are all in it. A reference row's outlier score is measured
        against other groups only, and the threshold is widened for what a few groups cannot show of
        their tail.

        With `time`, the rows are cut into blocks of four times the longest correlation time of any
        column's ranks or their squares, and at least five. Blocks then act as groups, with a gap
        between those that are fitted and those that are scored. With `groups` too, whole groups
        make up the blocks.

        With `sample_weight`, fits, losses, scaling and balance are weighted, and evidence counts by
        the effective rows. Equal weights give the unweighted result exactly. Subspace starts,
        `lfda`, outlier distances, mutual information and conditional density use rows drawn in
        proportion to the weights, in which a row's repeats stay together.

        With nothing declared, a column or a level of the index is taken for subjects if it is named
        for them, as `patient_id` is, and its values repeat. Under another name, the rows of a level
        must be alike, and many levels must be in one sample only. Such a column is no feature. It
        counts even if it is ignored, but not if `columns` asks for it.

        The time is the order of a `DatetimeIndex` or a date column, or else of the rows, if
        neighbours in that order are alike in level or in spread. Of x and y, both must be. Rows
        that are sorted by a column are not serial, however many other columns follow it, unless a
        dependence remains beside the sort.

        Two samples that cover the same dates share their blocks, so that what a day adds to both
        cancels. So do the two parts of one table, if they keep its row numbers as `--split` does.

        Copied rows stay with their originals, and a note counts them. That takes five copied rows
        and about 1% of the sample, repeated far more than the columns' ties explain, and more
        within a sample than across the two. One row that is repeated very often, such as a stuck
        sensor's, remains a finding.

        These limits apply:

        - Declared groups or times must number 5 in a sample. A negative, missing or infinite weight
          is an error.
        - Weights are sampling weights and not counts: they never make a sample worth more than its
          rows.
        - A series that wanders for its whole length, such as a random walk, has no independent
          blocks. It gives a `DependenceWarning` even with `time`. One that is only about ten times
          as long as its memory gives none, and is found to differ too often.
        - With `time` declared, the two series are taken as unrelated. If they share their days,
          give the day as `groups`.
        - A part that cannot follow an option is refused by name: `loo` with groups or time, a
          classifier that takes no `sample_weight`, and a plugin without the capability. If the
          groups were not declared, it warns instead.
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
