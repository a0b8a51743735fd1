"""The findings of one alarm: its period against the reference, in the columns that set it off."""

import warnings

import numpy as np
import pandas as pd

from fdiv.contracts import FloatArray, PairSampling, Sampling
from fdiv.findings.explanation import Explainer
from fdiv.findings.finding import Finding
from fdiv.fitting.verdict import RATIO_UNITS, Halves, splitting_rng
from fdiv.reading.frames import as_table
from fdiv.registry.recipe import Recipe
from fdiv.support.errors import FdivWarning
from fdiv.tables import Encoding, encode_samples
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.periods import stamps
from fdiv.tasks.monitor.sums import IS_WEEKEND, hour_of_week

_SEARCHED_ROWS = 2500  # a side, and as many again to confirm: a year may have fifty alarms


def comparable(reference: Log, rows: Log) -> Log:
    """The reference's rows from the same hours and the same kind of day, if there are enough."""

    def kinds(log: Log) -> FloatArray:
        hours = hour_of_week(log.calendar_times)
        return np.asarray(hours % 24 + 24 * IS_WEEKEND[hours])

    alike = np.flatnonzero(np.isin(kinds(reference), kinds(rows)))
    return reference.take(alike) if len(alike) >= len(rows) else reference


def _frame(log: Log, encoding: Encoding) -> pd.DataFrame:
    dated = (rule.name for rule in encoding.rules if rule.kind == "date")
    return log.frame.assign(**{name: stamps(log.frame[name].to_numpy()) for name in dated})


def alarm_findings(
    rows: Log,
    reference: Log,
    monitored: Encoding,
    excess: FloatArray,
    recipe: Recipe | None,
    seed: int,
) -> list[Finding]:
    """With a `recipe`, its ratio also looks for new kinds of row and for combinations."""
    # More than twice the period's rows of the reference add little.
    count = np.clip(2 * len(rows), 1000, 2 * _SEARCHED_ROWS)
    reference = reference.take(Sampling(len(reference)).subsample(int(count), [seed, 14]))
    sampling = PairSampling(rows.sampling, reference.sampling)
    if min(side.n_units for side in sampling) < RATIO_UNITS:
        return []
    frames = {"period": _frame(rows, monitored), "reference": _frame(reference, monitored)}
    tables = {name: as_table(frame, name).keeping_spellings() for name, frame in frames.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FdivWarning)  # the reference was read once already
        encoding, encoded = encode_samples(tables, columns=monitored.columns)
    samples = [own.values for own in encoded]
    changed = np.where(excess > 1, excess, 0.0)[np.isin(monitored.columns, encoding.columns)]
    halves = Halves.of(sampling, _SEARCHED_ROWS, splitting_rng(seed))
    fit = halves.fit(recipe, samples, sampling, seed, encoding) if recipe else None
    return Explainer(samples, sampling, encoding, halves, fit, seed, changed).explanation().findings
