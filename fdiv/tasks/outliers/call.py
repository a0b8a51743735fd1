"""Rank rows by how unusual they are against a clean reference.

The ratio p_reference / p_candidates falls below 1 where the candidates hold rows that the reference
lacks, so it finds outliers that come in groups, in whatever subspace they share. It says little
about a lone row and cannot rank rows far from the data, so it is added to a score of isolation
among the reference rows, which does both.
"""

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fdiv._estimator import Estimator, Method
from fdiv.contracts import FloatArray, Samples
from fdiv.parallel import threads
from fdiv.registry.recipe import jobs
from fdiv.results.dataset import row_coordinate
from fdiv.results.summaries import summarize
from fdiv.rows.copies import representative
from fdiv.rows.sources import ArraySource
from fdiv.support.errors import ConfigError, InputError
from fdiv.support.limits import MIN_GROUPS, MIN_ROWS
from fdiv.support.wording import counted, listed
from fdiv.tables import Encoded
from fdiv.tables.declarations import RowOptions
from fdiv.tasks.outliers.isolation import Isolation
from fdiv.tasks.outliers.limits import clean_isolation, upper_limit, widened
from fdiv.tasks.outliers.scales import ReferenceScaling, Surprise
from fdiv.tasks.two_tables import TwoTables

_REFERENCE_ROWS = 4096  # each scored row is measured against them all
_RATIO_ROWS = 20  # with fewer, a fold has too few to validate on
# What a ratio of 0 adds to the score, in standard deviations of the reference's isolation.
_RATIO_WEIGHT = 4.0
_EXPLAINED_ROWS = 200  # the top rows that importance is taken from; more would be mostly clean


class OutlierModel:
    """Scores rows against a reference. `fdiv.outlier_model` makes one; do not build it directly.

    Attributes:
        result: The Dataset of `fdiv.outlier_scores` for the candidates, with no rows if none
            were given.
    """

    def __init__(self, pair: TwoTables, n_jobs: int | None) -> None:
        self._encoding, self._n_jobs = pair.encoding, n_jobs
        inputs = pair.inputs(_REFERENCE_ROWS)
        drawn, sampling = representative(inputs.dependence.pair[0], pair.seed, inputs.pilot[0])
        kept = inputs.pilot.numerator[drawn]
        self._surprise = Surprise.of(pair.counted[0], pair.encoding.indicators.ranks)
        shown = self._surprise(kept, own=True)
        others = self._surprise(inputs.pilot.denominator) if len(pair.values) == 2 else shown
        pilot = Samples(shown, others)
        beyond = inputs.sources if inputs.is_subsampled and not self._surprise.counts else ()
        self._scaling = ReferenceScaling.of(pilot, beyond, scale=pair.recipe.scale)
        fit, notes = None, []
        cells = self._scaling.lone_wild_cells(shown) & pair.recipe.scale
        if (wild := cells.any(axis=1)).any():
            where = listed(np.array(pair.encoding.features)[cells.any(axis=0)].tolist(), 5)
            count = counted(int(wild.sum()), "row")
            notes.append(f"the reference is taken without {count} with wild values in {where}")
            kept, shown, sampling = kept[~wild], shown[~wild], sampling.take(np.flatnonzero(~wild))
        self._isolation = Isolation(self._scaling(shown), sampling)
        fewest = min(
            min(side.n_rows, _RATIO_ROWS * (side.n_units >= MIN_GROUPS))
            for side in pair.dependence.sampling
        )
        if len(pair.values) == 2 and fewest >= _RATIO_ROWS:
            fit = pair.fit()
        elif len(pair.values) == 2:
            groups = f" in {MIN_GROUPS} groups" * pair.dependence.pair.is_grouped
            notes.append(
                f"no ratio is fitted, since that takes {_RATIO_ROWS} rows{groups} a sample"
            )
        if len(pair.counted[0]) > _REFERENCE_ROWS:
            notes.append(f"distances are measured to {_REFERENCE_ROWS} random reference rows")
        self._predictor = fit.predictor if fit else None
        typical, own = clean_isolation(self._isolation, shown, sampling, scale=pair.recipe.scale)
        clean = self._combine(own, self._log_ratio(kept[typical]))
        self._clean = np.sort(widened(clean, sampling.take(typical)))
        scored = pair.samples[-1]
        if len(pair.samples) == 1:
            scored = Encoded(scored.values[:0], scored.index[:0])
        variables = self._variables(scored)
        departures = self._departures(scored.values, variables["score"][1], variables["threshold"])
        variables["feature_importance"] = ("feature", pair.encoding.shares(departures))
        coordinates = row_coordinate(scored.index)
        self.result = pair.dataset("outliers", variables, coordinates, fit, notes)

    def score(self, rows: object) -> xr.DataArray:
        """The score of each fresh row, on the same scale as the candidates'."""
        encoded = self._encoding.encode(rows)
        with threads(self._n_jobs):
            scores = ArraySource(encoded.values).apply(self._score_block, (2,))[:, 0]
        return xr.DataArray(scores, row_coordinate(encoded.index), ("row",), "score")

    def p_value(self, scores: object) -> FloatArray:
        """For each score, about how often a clean row scores at least as high."""
        below = self._clean.searchsorted(np.asarray(scores, dtype=float) - 1e-6)
        return np.asarray(1 - below / (1 + len(self._clean)))

    def threshold(self, rate: float = 0.01) -> float:
        """The score that about this share of clean rows exceed."""
        if not isinstance(rate, numbers.Real) or not 0 < rate < 1:
            raise ConfigError(f"the false alarm rate must be between 0 and 1, not {rate!r}")
        return upper_limit(self._clean, float(rate))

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

    def _variables(self, scored: Encoded) -> dict[str, Any]:
        score, log_ratio = ArraySource(scored.values).apply(self._score_block, (2,)).T
        return {
            "score": ("row", score),
            "p_value": ("row", self.p_value(score)),
            "log_ratio": ("row", log_ratio),
            "threshold": self.threshold(),
        }

    def _departures(self, rows: NDArray[Any], score: FloatArray, threshold: float) -> FloatArray:
        """Each feature's share of how the top rows differ from their neighbours, summed."""
        if len(rows) == 0:
            return np.zeros(rows.shape[1])
        count = np.clip(np.count_nonzero(score > threshold), 1, _EXPLAINED_ROWS)
        squares = np.square(
            self._isolation.departures(self._placed(rows[score.argsort()[-count:]]))
        )
        return np.asarray((squares / (squares.sum(axis=1, keepdims=True) + 1e-300)).sum(axis=0))

    def __repr__(self) -> str:
        return summarize(self.result).text()


def outlier_model(
    reference: object,
    candidates: object = None,
    method: Method = "auto",
    *,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> OutlierModel:
    """What `outlier_scores` fits, kept so that `.score(rows)` can score fresh rows.

    Without candidates there is no ratio to fit, and rows are scored by their isolation alone.
    """
    estimator = Estimator.from_config(method)
    tables = {"reference": reference} | ({} if candidates is None else {"candidates": candidates})
    n_jobs, options = jobs(estimator, n_jobs), RowOptions(groups, time, sample_weight)
    with threads(n_jobs):
        pair = TwoTables.open(
            estimator, seed, tables, columns, ignore, options, min_rows=1, judged=1
        )
        if len(pair.counted[0]) < MIN_ROWS:
            raise InputError(
                f"reference has {len(pair.counted[0])} row(s), and the minimum is {MIN_ROWS}; "
                "give it more rows"
            )
        return OutlierModel(pair, n_jobs)


def outlier_scores(
    reference: object,
    candidates: object,
    method: Method = "auto",
    *,
    seed: int = 0,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    groups: object = None,
    time: object = None,
    sample_weight: object = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    """Score each candidate against a reference that holds no outliers.

    Args:
        reference: Clean rows, in any form that `fdiv.fit` takes.
        candidates: The rows to rank, with the same columns.
        method: Fits the ratio of the reference to the candidates.
        seed, columns, ignore, groups, time, sample_weight, n_jobs: As in `fdiv.fit`.

    Returns:
        A Dataset with `score(row)`, which is higher for a more unusual row, and `p_value(row)`.
    """
    if candidates is None:
        raise InputError("candidates is None; to score rows later, use fdiv.outlier_model")
    return outlier_model(
        reference,
        candidates,
        method,
        seed=seed,
        columns=columns,
        ignore=ignore,
        groups=groups,
        time=time,
        sample_weight=sample_weight,
        n_jobs=n_jobs,
    ).result
