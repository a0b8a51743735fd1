"""Rank rows by how unusual they are against a clean reference.

The ratio p_reference / p_candidates falls below 1 where the candidates hold rows that the reference
lacks, so it finds outliers that come in groups, in whatever subspace they share. It says little
about a lone row and cannot rank rows far from the data, so it is added to a score of isolation
among the reference rows, which does both. A level or a gap that the reference never had sets a
floor under the sum.
"""

import numbers
import os
from typing import Any

import attrs
import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, Samples
from fdiv.documents import terminal
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.predictor import Predictor
from fdiv.parallel import threads
from fdiv.registry.recipe import Recipe
from fdiv.results.dataset import row_coordinate
from fdiv.results.zoned import writable
from fdiv.rows.copies import representative
from fdiv.rows.sources import ArraySource
from fdiv.storage.records import write_records
from fdiv.support.errors import ConfigError
from fdiv.support.limits import MIN_GROUPS
from fdiv.support.wording import Note, counted, listed, quoted
from fdiv.tables import Encoded, Encoding
from fdiv.tasks.outliers.document import document
from fdiv.tasks.outliers.isolation import Isolation, LogDistance
from fdiv.tasks.outliers.limits import clean_isolation, upper_limit, widened
from fdiv.tasks.outliers.neighbours import NeighbourIndex
from fdiv.tasks.outliers.novelty import Levels, Novelty
from fdiv.tasks.outliers.scales import ReferenceScaling, Surprise
from fdiv.tasks.two_tables import TwoTables

_REFERENCE_ROWS = 4096  # each scored row is measured against them all
# What a ratio of 0 adds to the score, in standard deviations of the reference's isolation.
_RATIO_WEIGHT = 4.0


def _ratio_fit(pair: TwoTables, notes: list[str]) -> Outcome | None:
    if len(pair.values) == 1:
        return None
    least = 20  # with fewer rows, a fold has too few to validate on
    if all(own.n_rows >= least and own.n_units >= MIN_GROUPS for own in pair.dependence.sampling):
        return pair.fit()
    groups = f" in {MIN_GROUPS} groups" * pair.dependence.pair.is_grouped
    notes.append(f"no ratio is fitted, since that takes {least} rows{groups} a sample")
    return None


def _noting(encoding: Encoding, hidden: Levels) -> Encoding:
    """With notes that no longer call the constant columns left out."""
    constants = hidden.keys() - set(encoding.columns)
    text = "column {} is the same in every row, so a row that differs there is an outlier"
    notes = (
        Note(text.format(quoted(note.column))) if note.column in constants else note
        for note in encoding.notes
    )
    return attrs.evolve(encoding, notes=tuple(notes))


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
    _isolation: Isolation
    _recipe: Recipe | None
    _predictor: Predictor | None
    _n_jobs: int | None
    _clean: FloatArray = attrs.Factory(lambda: np.zeros(0))  # the scores of clean rows, in order
    result: xr.Dataset = attrs.Factory(xr.Dataset)
    _novelty: Novelty | None = None  # a model of 0.1.0 has none

    @classmethod
    def learn(cls, pair: TwoTables, hidden: Levels, n_jobs: int | None) -> "OutlierModel":
        pair = attrs.evolve(pair, encoding=_noting(pair.encoding, hidden))
        inputs, scale, notes = pair.inputs(_REFERENCE_ROWS), pair.recipe.scale, []
        drawn, sampling = representative(inputs.dependence.pair[0], pair.seed, inputs.pilot[0])
        kept = inputs.pilot.numerator[drawn]
        surprise, own_surprise = Surprise.of(pair.counted[0], pair.encoding.indicators.ranks)
        shown = own_surprise(kept)
        others = surprise(inputs.pilot.denominator) if len(pair.values) == 2 else shown
        beyond = inputs.sources if inputs.is_subsampled and not surprise.counts else ()
        scaling = ReferenceScaling.of(Samples(shown, others), beyond, scale=scale)
        cells = scaling.lone_wild_cells(shown) & scale
        if (wild := cells.any(axis=1)).any():
            where = listed(np.array(pair.encoding.features)[cells.any(axis=0)].tolist(), 5)
            count = counted(int(wild.sum()), "row")
            notes.append(f"the reference is taken without {count} with wild values in {where}")
            kept, shown, sampling = kept[~wild], shown[~wild], sampling.take(np.flatnonzero(~wild))
        isolation, fit = Isolation.learn(scaling(shown), sampling), _ratio_fit(pair, notes)
        if len(pair.counted[0]) > _REFERENCE_ROWS:
            notes.append(f"distances are measured to {_REFERENCE_ROWS} random reference rows")
        recipe, predictor = (pair.recipe, fit.predictor) if fit else (None, None)
        model = cls(pair.encoding, surprise, scaling, isolation, recipe, predictor, n_jobs)
        typical, own = clean_isolation(isolation, shown, sampling, scale=scale)
        clean = model._combine(own, model._log_ratio(kept[typical]))
        clean = widened(clean, sampling.take(typical))
        novelty, left_out = Novelty.learn(
            pair.encoding, pair.counted[0], pair.dependence.sampling[0], hidden, np.sort(clean)
        )
        clean = np.logaddexp(clean, left_out.least(pair.encoding, kept[typical]))
        model = attrs.evolve(model, clean=np.sort(clean), novelty=novelty)
        scored = pair.samples[-1]
        if len(pair.samples) == 1:
            scored = Encoded(scored.values[:0], scored.index[:0])
        variables = model._variables(scored.values, novelty.least(pair.encoding, scored.values))
        result = pair.dataset("outliers", variables, row_coordinate(scored.index), fit, notes)
        return attrs.evolve(model, result=result)

    def score(self, rows: object) -> xr.DataArray:
        """The score of each fresh row, on the same scale as the candidates'."""
        if self._novelty is None:
            encoded, least = self._encoding.encode(rows), np.array(-np.inf)
        else:
            encoded, least = self._novelty.encode(self._encoding, rows)
        with threads(self._n_jobs):
            scores = ArraySource(encoded.values).apply(self._score_block, (2,))[:, 0]
        scores = np.logaddexp(scores, least)
        return writable(xr.DataArray(scores, row_coordinate(encoded.index), ("row",), "score"))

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
        """Write one netCDF file that `fdiv.load` opens. It holds the reference's rows, scaled."""
        write_records(path, "outliers", attrs.evolve(self, n_jobs=None), RECORDS, self.result)

    def _placed(self, rows: NDArray[Any]) -> FloatArray:
        return self._scaling(self._surprise(rows))

    def _log_ratio(self, rows: NDArray[Any]) -> FloatArray:
        return self._predictor.plain_log_ratio(rows) if self._predictor else np.zeros(len(rows))

    def _combine(self, isolation: FloatArray, log_ratio: FloatArray) -> FloatArray:
        # If the candidates are mostly clean, 1 - r is the chance that one at this place is not.
        suspicion = -np.expm1(np.minimum(log_ratio, 0.0))
        # Beyond every reference row the true ratio is 0, whatever the model extrapolates.
        beyond = np.clip((isolation - self._isolation.own.max()) / _RATIO_WEIGHT, 0.0, 1.0)
        return np.asarray(isolation + _RATIO_WEIGHT * np.maximum(suspicion, beyond))

    def _score_block(self, rows: NDArray[Any]) -> FloatArray:
        log_ratio = self._log_ratio(rows)
        score = self._combine(self._isolation.score(self._placed(rows)), log_ratio)
        return np.column_stack([score, log_ratio])

    def _variables(self, rows: NDArray[Any], least: FloatArray) -> dict[str, Any]:
        score, log_ratio = ArraySource(rows).apply(self._score_block, (2,)).T
        score = np.logaddexp(score, least)
        departures = self._departures(rows, score)
        return {
            "score": ("row", score),
            "p_value": ("row", self.p_value(score)),
            "log_ratio": ("row", log_ratio),
            "threshold": self.threshold(),
            "feature_importance": ("feature", self._encoding.shares(departures)),
        }

    def _departures(self, rows: NDArray[Any], score: FloatArray) -> FloatArray:
        """Each feature's share of how the top rows differ from their neighbours, summed."""
        if len(rows) == 0:
            return np.zeros(rows.shape[1])
        count = np.clip(np.count_nonzero(score > self.threshold()), 1, 200)
        squares = np.square(
            self._isolation.departures(self._placed(rows[score.argsort()[-count:]]))
        )
        return np.asarray((squares / (squares.sum(axis=1, keepdims=True) + 1e-300)).sum(axis=0))

    def __repr__(self) -> str:
        return terminal.render(document(self.result))


RECORDS = {
    "outlier model": OutlierModel,
    "novelty": Novelty,
    "surprise": Surprise,
    "reference scaling": ReferenceScaling,
    "isolation": Isolation,
    "log distance": LogDistance,
    "neighbour index": NeighbourIndex,
}
