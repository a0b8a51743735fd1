"""What each task makes of a problem's two samples, and how its answer is scored.

Every task is called as a user would call it, on the problem's own columns.
"""

import inspect
from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import entr, expit

import fdiv
from fdiv.comparison.draws import Draw, true_log_ratio
from fdiv.contracts import FloatArray, IntArray, PairSampling, Rows, Sampling, Scores
from fdiv.fitting.diagnostics import held_out_auc
from fdiv.fitting.verdict import LEVEL
from fdiv.reading.frames import as_frame, as_table
from fdiv.support.errors import ConfigError
from fdiv.support.wording import listing
from fdiv.tables.alignment import locate

# The task's public function, with its method and seed given.
Call: TypeAlias = Callable[..., xr.Dataset]


@attrs.frozen(eq=False)
class Pooled:
    """A draw's rows to fit, as one table. `sides` are each sample's positions in it."""

    draw: Draw
    frame: pd.DataFrame
    sampling: Sampling
    sides: Rows

    @classmethod
    def of(cls, draw: Draw) -> "Pooled":
        pair, encoding, parts = draw.pair, draw.pair.encoding, []
        for name, declared, rows in zip(pair.names, pair.declared, draw.train, strict=True):
            table = as_table(getattr(draw.problem, name), name)
            at = locate(table, encoding.columns, encoding.inputs, encoding.named)
            own = as_frame(table).iloc[declared.counted[rows], list(at)]
            parts.append(own.set_axis(list(encoding.columns), axis=1))
        frame = pd.concat(parts, ignore_index=True)
        frame.attrs = parts[0].attrs
        # An encoder has run once, and its vectors stand for the texts in every task.
        rows = np.vstack([own[at] for own, at in zip(pair.counted, draw.train, strict=True)])
        for rule, vectors in zip(encoding.rules, encoding.split(rows), strict=True):
            if rule.prose and rule.prose.encoder:
                frame[rule.name] = pd.Series(list(vectors))
        both = pair.dependence.pair.take(draw.train)
        weights = np.hstack([side.row_weights for side in both])
        units = np.hstack(both.units()[0]) if both.is_grouped else None
        sides = Rows(*np.split(np.arange(len(frame)), [len(parts[0])]))
        return cls(draw, frame, Sampling(len(frame), weights, units), sides)

    def options(self, take: Callable[[Any], Any]) -> dict[str, Any]:
        """How the rows were sampled, which is settled already. Blocks of time are groups."""
        units, weights = self.sampling.units, self.sampling.weights
        return {
            "groups": False if units is None else take(units),
            "time": False,
            "sample_weight": None if weights is None else take(weights),
        }

    def between(self, call: Call, first: IntArray, second: IntArray, **more: Any) -> xr.Dataset:
        options = self.options(lambda values: (values[first], values[second]))
        return call(self.frame.iloc[first], self.frame.iloc[second], **options, **more)


def _test(call: Call, rows: Pooled, rng: np.random.Generator) -> dict[str, float]:
    """Dealt out afresh, unit by unit, the same rows make two samples that do not differ."""
    pairs = rows.sides, rows.sampling.divide(len(rows.sides.numerator), rng)
    real, null = (float(rows.between(call, *each)["p_value"]) for each in pairs)
    return {"power": real <= LEVEL, "false_alarms": null <= LEVEL, "p_value": real}


def _outliers(call: Call, rows: Pooled, rng: np.random.Generator) -> dict[str, float]:
    """Half the numerator is the reference. The rest are candidates, with 5% as many outliers."""
    own, other = rows.sides
    reference, clean = rows.sampling.take(own).divide(len(own) // 2, rng)
    odd = other[Sampling(len(other)).subsample(-(-len(clean) // 20), rng)]
    score = rows.between(call, reference, np.hstack([odd, clean]))["score"].values
    sampling = PairSampling(rows.sampling.take(odd), rows.sampling.take(clean))
    return {"auc": held_out_auc(Scores(*np.split(score, [len(odd)])), sampling)}


def _information(call: Call, rows: Pooled, rng: np.random.Generator) -> dict[str, float]:
    """Between a row and its sample: the entropy of that label, less its entropy given the row."""
    labels = np.repeat([0, 1], [len(side) for side in rows.sides])
    options = rows.options(lambda values: values)
    result = call(rows.frame, labels, categorical=True, permutations=0, **options)
    shares, draw = np.bincount(labels) / len(labels), rows.draw
    assert draw.truth is not None
    chances = (expit(side + np.log(shares[0] / shares[1])) for side in draw.truth)
    left = [own.mean(entr(p) + entr(1 - p)) for own, p in zip(draw.scored, chances, strict=True)]
    found, truth = float(result["mutual_information"]), entr(shares).sum() - shares @ left
    return {"error": abs(found - truth), "information": found, "true_information": truth}


def _weights(call: Call, rows: Pooled, rng: np.random.Generator) -> dict[str, float]:
    """The denominator is weighted to stand for the numerator, by the plain ratio of any method."""
    (target, train), draw = rows.sides, rows.draw
    sampling, declared = rows.sampling.take(train), draw.pair.declared[1]
    found = rows.between(call, train, target, alpha=0.0)["weight"].values / sampling.row_weights
    every = true_log_ratio(draw.problem, draw.problem.denominator, declared.n_rows)
    truth = np.exp(every[declared.counted[draw.train.denominator]])
    return {"error": float(sampling.mean(np.square(found - truth / sampling.mean(truth)))) / 2}


def _changes(call: Call, rows: Pooled, rng: np.random.Generator) -> dict[str, float]:
    """A series of four segments, from the two samples in turn."""
    first, second = (
        np.split(side[Sampling(len(side)).order(rng)], [round(len(side) * rng.uniform(0.3, 0.7))])
        for side in rows.sides
    )
    segments = first[0], second[0], first[1], second[1]
    series = rows.frame.iloc[np.hstack(segments)].reset_index(drop=True)
    found = call(series, time=False)["change_point"].values
    return {"cover": cover(np.cumsum([len(each) for each in segments]), found, len(series))}


def cover(truth: IntArray, found: IntArray, n_rows: int) -> float:
    """The mean over rows of the best Jaccard index of their true segment with a found one."""
    ours, theirs = np.unique([0, *found, n_rows]), np.unique([0, *truth, n_rows])[:, None]
    lengths = np.diff(theirs, axis=0)
    common = (np.minimum(theirs[1:], ours[1:]) - np.maximum(theirs[:-1], ours[:-1])).clip(0)
    best: FloatArray = (lengths * common / (lengths + np.diff(ours) - common)).max(axis=1)
    return float(best.sum() / n_rows)


@attrs.frozen(kw_only=True)
class Task:
    """A public function of fdiv, by its name.

    Attributes:
        measures: What `run` gives. The first is ranked, and `legend` says what it is.
        n_rows: The default size of a sample.
        strength: The deviation of the log ratio that is planted in a table of so many rows.
    """

    function: str
    measures: tuple[str, ...] = ()
    legend: str = ""
    run: Callable[[Call, Pooled, np.random.Generator], dict[str, float]] | None = None
    n_rows: int = 1000
    strength: Callable[[int], float] = lambda _: 1.0

    @property
    def call(self) -> Call:
        found: Call = getattr(fdiv, self.function)
        return found

    @property
    def default_method(self) -> str:
        return str(inspect.signature(self.call).parameters["method"].default)


TASKS = {
    "ratio": Task(function="fit"),
    "test": Task(
        function="two_sample_test",
        measures=("power", "false_alarms", "p_value"),
        legend=f"The power is the share of tests that reject at {LEVEL:.0%}, and false_alarms the "
        "same with the rows shuffled. A method with too many of those gets no mark.",
        run=_test,
        n_rows=100,  # with many more, every method has the power 1
        # A test that knew the ratio would see five standard errors, at any size.
        strength=lambda n_rows: 10 / n_rows**0.5,
    ),
    "outliers": Task(
        function="outlier_scores",
        measures=("auc",),
        legend="The auc is the chance that an outlier scores above a clean candidate.",
        run=_outliers,
        strength=lambda _: 10.0,  # so that the samples hardly overlap
    ),
    "information": Task(
        function="mutual_information",
        measures=("error", "information", "true_information"),
        legend="The error of the information between a row and its sample is absolute, in nats.",
        run=_information,
        strength=lambda _: 2.0,
    ),
    "weights": Task(
        function="importance_weights",
        measures=("error",),
        legend="The error of the weights is half their mean squared gap to the true ones.",
        run=_weights,
    ),
    "changes": Task(
        function="change_points",
        measures=("cover",),
        legend="The cover is the overlap of the true segments with those found; 1 is exact.",
        run=_changes,
    ),
}


def task_named(name: object) -> Task:
    if not isinstance(name, str) or name not in TASKS:
        raise ConfigError(f"unknown task {name!r}; {listing(str(name), TASKS)}")
    return TASKS[name]
