"""A period and the rows that it is compared with, encoded as for a fit and cut in halves."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fdiv.contracts import FloatArray, PairSampling, Sampling
from fdiv.fitting.pipeline import Outcome
from fdiv.fitting.verdict import RATIO_UNITS, Halves, splitting_rng
from fdiv.reading.frames import as_table
from fdiv.registry.recipe import Recipe
from fdiv.support.errors import FdivWarning
from fdiv.tables import Encoding, encode_samples
from fdiv.tables.prose_rules import TextOptions
from fdiv.tasks.monitor.log import Log
from fdiv.tasks.monitor.periods import stamps
from fdiv.tasks.monitor.sums import IS_WEEKEND, hour_of_week
from fdiv.tasks.monitor.text import as_words


def comparable(reference: Log, rows: Log) -> Log:
    """The reference's rows from the same hours and the same kind of day, if there are enough."""

    def kinds(log: Log) -> FloatArray:
        hours = hour_of_week(log.calendar_times)
        return np.asarray(hours % 24 + 24 * IS_WEEKEND[hours])

    alike = np.flatnonzero(np.isin(kinds(reference), kinds(rows)))
    return reference.take(alike) if len(alike) >= len(rows) else reference


def _frame(log: Log, encoding: Encoding) -> pd.DataFrame:
    dated = (rule.name for rule in encoding.rules if rule.kind == "date")
    frame = log.frame.assign(**{name: stamps(log.frame[name].to_numpy()) for name in dated})
    return frame.assign(**{x.name: as_words(frame[x.name]) for x in encoding.rules if x.prose})


class Pair(NamedTuple):
    samples: list[NDArray[Any]]
    sampling: PairSampling
    encoding: Encoding
    halves: Halves

    @classmethod
    def of(
        cls,
        rows: Log,
        usual: Log,
        monitored: Encoding,
        is_used: NDArray[np.bool_],
        seed: int,
        max_rows: int,
    ) -> "Pair | None":
        """The first half has `max_rows` a side at most. None if there is nothing to fit."""
        # More than twice the period's rows add little.
        count = int(np.clip(2 * len(rows), 1000, 2 * max_rows))
        usual = usual.take(Sampling(len(usual)).subsample(count, [seed, 14]))
        sampling, both = PairSampling(rows.sampling, usual.sampling), Log.joined([rows, usual])
        varies = (both.frame.nunique(dropna=False) > 1).to_numpy()
        columns = [name for name, on in zip(monitored.columns, is_used & varies, strict=True) if on]
        if not columns or min(side.n_units for side in sampling) < RATIO_UNITS:
            return None
        frames = {"period": _frame(rows, monitored), "reference": _frame(usual, monitored)}
        tables = {name: as_table(own, name).keeping_spellings() for name, own in frames.items()}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FdivWarning)  # the reference was read once already
            texts = [rule.name for rule in monitored.rules if rule.prose]
            text = TextOptions(units=[rows.groups, usual.groups], columns=texts)
            encoding, encoded = encode_samples(tables, columns=columns, text=text)
        halves = Halves.of(sampling, max_rows, splitting_rng(seed))
        samples = [own.values for own in encoded]
        return cls(samples, sampling, encoding, halves)

    def fit(self, recipe: Recipe, seed: int) -> Outcome:
        return self.halves.fit(recipe, self.samples, self.sampling, seed, self.encoding)
