"""Rank rows by how unusual they are against a clean reference.

The ratio p_reference / p_candidates falls below 1 where the candidates hold rows that the reference
lacks, and minus its log is the score. It says little about a lone row and cannot rank rows far from
the data. A one-class model does both, so if the method has one, the ratio is added to its score,
and a level or a gap that the reference never had sets a floor under the sum.
"""

import numbers
import os
from typing import Any, SupportsIndex

import attrs
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, OneClassModel, Samples, Sampling
from fdiv.documents import terminal
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.predictor import Predictor
from fdiv.numerics.neighbours import NeighbourIndex
from fdiv.parallel import threads
from fdiv.reading.containers import is_lazy
from fdiv.registry.checks import checked_array
from fdiv.registry.recipe import Recipe
from fdiv.results.dataset import row_coordinate
from fdiv.results.zoned import writable
from fdiv.rows.copies import representative
from fdiv.rows.lazy import LazyTable
from fdiv.rows.sources import ArraySource
from fdiv.storage.records import write_records
from fdiv.support.errors import ConfigError
from fdiv.support.wording import Note, counted, listed, quoted
from fdiv.tables import Encoding
from fdiv.tasks.outliers.document import document
from fdiv.tasks.outliers.limits import cross_fitted, upper_limit, widened
from fdiv.tasks.outliers.novelty import Levels, Novelty
from fdiv.tasks.outliers.one_class import EARLIER_RECORDS, OneClass
from fdiv.tasks.outliers.ratio import (
    REFERENCE_ROWS,
    FittedRows,
    compares_candidates,
    fit_ratio,
    one_class_model,
)
from fdiv.tasks.outliers.scales import ReferenceScaling, Surprise
from fdiv.tasks.two_tables import TwoTables

# What a ratio of 0 adds to the score, in standard deviations of the one-class score.
_RATIO_WEIGHT = 4.0


def _noting(encoding: Encoding, hidden: Levels) -> Encoding:
    """With notes that no longer call the constant columns left out."""
    constants = hidden.keys() - set(encoding.columns)
    text = "column {} is the same in every row, so a row that differs there is an outlier"
    notes = (
        Note(text.format(quoted(note.column))) if note.column in constants else note
        for note in encoding.notes
    )
    return attrs.evolve(encoding, notes=tuple(notes))


def _combined(one_class: FloatArray, highest: float, log_ratio: FloatArray) -> FloatArray:
    # If the candidates are mostly clean, 1 - r is the chance that one at this place is not.
    suspicion = -np.expm1(np.minimum(log_ratio, 0.0))
    # Beyond every reference row the true ratio is 0, whatever the model extrapolates.
    beyond = np.clip((one_class - highest) / _RATIO_WEIGHT, 0.0, 1.0)
    return np.asarray(one_class + _RATIO_WEIGHT * np.maximum(suspicion, beyond))


@attrs.frozen(eq=False, repr=False)
class OutlierModel:
    """Scores rows against a reference. `fdiv.outlier_model` makes one; do not build it directly.

    Attributes:
        result: The Dataset of `fdiv.outlier_scores` for the candidates, with no rows if none
            were given.
    """

    _encoding: Encoding
    _surprise: Surprise
    _scaling: ReferenceScaling
    _isolation: OneClass | None
    _recipe: Recipe | None
    _predictor: Predictor | None
    _n_jobs: int | None
    _clean: FloatArray = attrs.Factory(lambda: np.zeros(0))  # the scores of clean rows, in order
    result: xr.Dataset = attrs.Factory(xr.Dataset)
    _novelty: Novelty | None = None  # a model of 0.1.0 has none
    _fitted: FittedRows | None = None

    @classmethod
    def learn(cls, pair: TwoTables, hidden: Levels, n_jobs: int | None) -> "OutlierModel":
        if one_class := one_class_model(pair.recipe):
            pair = attrs.evolve(pair, encoding=_noting(pair.encoding, hidden))
        inputs, scale, notes = pair.inputs(REFERENCE_ROWS), pair.recipe.scale, []
        drawn, sampling = representative(inputs.dependence.pair[0], pair.seed, inputs.pilot[0])
        kept = inputs.pilot.numerator[drawn]
        surprise, own_surprise = Surprise.of(
            pair.sources[0], pair.encoding.rules, pair.encoding.indicators.ranks
        )
        shown = own_surprise(kept)
        others = surprise(inputs.pilot.denominator) if len(pair.values) == 2 else shown
        beyond = inputs.sources if inputs.is_subsampled and not surprise.counts else ()
        scaling = ReferenceScaling.of(Samples(shown, others), beyond, scale=scale)
        cells = scaling.lone_wild_cells(shown) & (scale and one_class is not None)
        if (wild := cells.any(axis=1)).any():
            where = listed(np.array(pair.encoding.features)[cells.any(axis=0)].tolist(), 5)
            count = counted(int(wild.sum()), "row")
            notes.append(f"the reference is taken without {count} with wild values in {where}")
            kept, shown, sampling = kept[~wild], shown[~wild], sampling.take(np.flatnonzero(~wild))
        fit, fitted = fit_ratio(pair, kept, notes)
        recipe, predictor = (fit.recipe, fit.predictor) if fit else (None, None)
        model = cls(
            pair.encoding, surprise, scaling, None, recipe, predictor, n_jobs, fitted=fitted
        )
        if one_class is None:
            clean = widened(0.0 - model._log_ratio(kept), sampling)
            model = attrs.evolve(model, clean=np.sort(clean))
            if fit and not np.ptp(clean):
                notes.append(
                    "the method's ratio is constant, so the scores rank nothing; 'auto' and "
                    "'isolation' also score each row against the reference"
                )
        else:
            if pair.sizes[0] > REFERENCE_ROWS:
                notes.append(f"the one-class model has {REFERENCE_ROWS} random reference rows")
            model = model._with(one_class, pair, hidden, kept, shown, sampling)
        if len(pair.samples) == 1:
            rows, labels = pair.values[0][:0], row_coordinate(pair.tables[0].index[:0])
        else:
            rows, labels = pair.values[1], pair.row_coordinate(1)
        scores = model._scores(rows)
        departures = model._departures(rows, scores[:, 0], scaling(shown))
        if len(pair.samples) == 2:
            scores = pair.by_row(1, model._streamed(pair, fit) if pair.every else scores)
        variables = {
            **{
                name: ("row", scores[:, k])
                for k, name in enumerate(("score", "p_value", "log_ratio"))
            },
            "threshold": model.threshold(),
            "feature_importance": ("feature", pair.encoding.shares(departures)),
        }
        result = pair.dataset("outliers", variables, labels, fit, notes)
        return attrs.evolve(model, result=result)

    def _with(
        self,
        one_class: OneClassModel,
        pair: TwoTables,
        hidden: Levels,
        kept: NDArray[Any],
        shown: FloatArray,
        sampling: Sampling,
    ) -> "OutlierModel":
        """`kept` are the reference's rows, which are `shown` with each level as its rarity."""
        isolation, typical, own = OneClass.learn(
            one_class, self._scaling(shown), sampling, pair.seed
        )
        if pair.recipe.scale:
            typical, own = cross_fitted(one_class, shown, sampling, pair.seed) or (typical, own)
        clean = _combined(own, isolation.highest, self._log_ratio(kept[typical]))
        clean = widened(clean, sampling.take(typical))
        novelty, left_out = Novelty.learn(
            pair.encoding,
            pair.counted[0],
            pair.dependence.sampling[0],
            hidden,
            np.sort(clean),
            pair.every,
        )
        clean = np.logaddexp(clean, left_out.least(pair.encoding, kept[typical]))
        return attrs.evolve(self, isolation=isolation, clean=np.sort(clean), novelty=novelty)

    def score(self, rows: object) -> xr.DataArray:
        """The score of each fresh row, on the same scale as the candidates'.

        A Dask collection gets a lazy answer.
        """
        if is_lazy(rows):
            query, bare = LazyTable.of(rows, "query"), attrs.evolve(self, result=xr.Dataset())
            scores = query.map_chunks(lambda chunk, _: bare._fresh(chunk)[0], np.empty(0))
            labels = query.coordinates()
        else:
            with threads(self._n_jobs):
                scores, index = self._fresh(rows)
            labels = row_coordinate(index)
        return writable(xr.DataArray(scores, labels, ("row",), "score"))

    def _fresh(self, rows: object) -> tuple[FloatArray, Any]:
        if self._novelty is None:
            encoded, least = self._encoding.encode(rows), np.array(-np.inf)
        else:
            encoded, least = self._novelty.encode(self._encoding, rows)
        scores = ArraySource(encoded.values).apply(self._score_block, (2,))[:, 0]
        return np.logaddexp(scores, least), encoded.index

    def p_value(self, scores: object) -> FloatArray:
        """For each score, about how often a clean row scores at least as high."""
        below = self._clean.searchsorted(np.asarray(scores, dtype=float) - 1e-6)
        return np.asarray(1 - below / (1 + len(self._clean)))

    def threshold(self, rate: float = 0.01) -> float:
        """The score that about this share of clean rows exceed."""
        if not isinstance(rate, numbers.Real) or not 0 < rate < 1:
            raise ConfigError(f"the false alarm rate must be between 0 and 1, not {rate!r}")
        return upper_limit(self._clean, float(rate))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file that `fdiv.load` opens. By default it holds reference rows."""
        write_records(path, "outliers", attrs.evolve(self, n_jobs=None), RECORDS, self.result)

    def _placed(self, rows: NDArray[Any]) -> FloatArray:
        return self._scaling(self._surprise(rows))

    def _log_ratio(self, rows: NDArray[Any]) -> FloatArray:
        """Held out, for a row that the ratio was fitted on."""
        if self._predictor is None or not len(rows):
            return np.zeros(len(rows))
        found = self._fitted(rows) if self._fitted else np.full(len(rows), np.nan)
        if (is_fresh := np.isnan(found)).any():
            found[is_fresh] = self._predictor.plain_log_ratio(rows[is_fresh])
        return checked_array(self._recipe.model, found, (len(rows),)) if self._recipe else found

    def _score_block(self, rows: NDArray[Any], log_ratio: FloatArray | None = None) -> FloatArray:
        log_ratio = self._log_ratio(rows) if log_ratio is None else log_ratio
        if (own := self._isolation) is None:
            return np.column_stack([0.0 - log_ratio, log_ratio])
        score = _combined(own.score(self._placed(rows)), own.highest, log_ratio)
        return np.column_stack([score, log_ratio])

    def _scores(self, rows: NDArray[Any], known: FloatArray | None = None) -> FloatArray:
        """Each candidate's score, p-value and log ratio, which may be `known`."""
        if known is None:
            score, log_ratio = ArraySource(rows).apply(self._score_block, (2,)).T
        else:
            both = ArraySource(np.column_stack([rows, known]))
            score, log_ratio = both.apply(lambda x: self._score_block(x[:, :-1], x[:, -1]), (2,)).T
        if self._novelty is not None:
            score = np.logaddexp(score, self._novelty.least(self._encoding, rows))
        return np.column_stack([score, self.p_value(score), log_ratio])

    def _streamed(self, pair: TwoTables, fit: Outcome | None) -> Any:
        """The same for every candidate, of which the pair holds a subsample."""
        if fit is None or not compares_candidates(pair):
            return pair.sources[1].map_spans(lambda rows, _: self._scores(rows), np.empty((0, 3)))
        bare, held_out = attrs.evolve(self, fitted=None), fit.held_out().at(1)
        return pair.sources[1].map_spans(
            lambda rows, at: bare._scores(rows, held_out(rows, at)), np.empty((0, 3))
        )

    def _departures(
        self, rows: NDArray[Any], score: FloatArray, reference: FloatArray
    ) -> FloatArray:
        """Each feature's share of how the top rows differ from their neighbours, summed."""
        if not (score > self._clean[0]).any():
            return np.zeros(rows.shape[1])
        count = np.clip(np.count_nonzero(score > self.threshold()), 1, 200)
        top = self._placed(rows[score.argsort()[-count:]])
        neighbours = NeighbourIndex(reference).nearest(top, min(5, len(reference)))[1]
        squares = np.square(top - reference[neighbours].mean(axis=1))
        return np.asarray((squares / (squares.sum(axis=1, keepdims=True) + 1e-300)).sum(axis=0))

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        self.result.load()  # lazy scores refer to the candidates, which a pickle should not carry
        return object.__reduce_ex__(self, protocol)

    def __repr__(self) -> str:
        return terminal.render(document(self.result))


RECORDS = {
    "outlier model": OutlierModel,
    "novelty": Novelty,
    "surprise": Surprise,
    "reference scaling": ReferenceScaling,
    "one-class fit": OneClass,
    "fitted rows": FittedRows,
    **EARLIER_RECORDS,
}
