"""One split of a stretch, placed and tested by the scores of rows that the model did not see.

The stretch is cut into 16 blocks, which go to two folds in turn. The ratio between the two sides of
a trial split is fitted on one fold and scores the other. Without a change those scores are
exchangeable, however much the model overfits, so the cumulative sum of their ranks is a Brownian
bridge, whose maximum K over all splits has P(K > k) ≤ exp(-2k²) (Pettitt, 1979). Serial dependence
multiplies its variance by the correlation time. Since the blocks are few, so are the edges across
which a model can learn a row from its neighbour.
"""

from typing import NamedTuple

import attrs
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.stats import rankdata

from fdiv._estimator import Estimator
from fdiv.contracts import FloatArray
from fdiv.rows.serial import correlation_time, some_columns
from fdiv.support.limits import MIN_ROWS
from fdiv.tasks.changes.ratios import Learner, flat, learner_on

MIN_SIDE = 2 * MIN_ROWS  # a sample for each fold


class Split(NamedTuple):
    """`strength` is 2K², so that each fold's p-value is at most exp(-strength)."""

    strength: float
    position: int
    lag: int


@attrs.frozen(eq=False)
class Splitter:
    """Tests stretches of `values`, shape (rows, channels), as vectors of `lag` rows."""

    values: FloatArray
    lag: int
    learner: Learner

    @classmethod
    def of(cls, estimator: Estimator, values: FloatArray, lag: int, seed: int) -> "Splitter":
        vectors = sliding_window_view(values, lag, axis=0)
        return cls(values, lag, learner_on(estimator, vectors, seed))

    def best(self, start: int, stop: int, trial: int, first: int, last: int) -> Split | None:
        """The likeliest split of these rows from `first` to `last`, by a fit at the `trial` one.

        None if the rows are too few, or the model scores them all alike.
        """
        # A vector stands at its middle row.
        n, offset = stop - start - self.lag + 1, start + self.lag // 2
        places = np.arange(max(first - offset, 1), min(last - offset, n - 1) + 1)
        if n < 2 * MIN_SIDE or not len(places):
            return None
        vectors = flat(self.learner.vectors[start : start + n])
        cut = min(max(trial - offset, MIN_SIDE), n - MIN_SIDE)
        is_early = np.arange(n) < cut
        # Each side has eight blocks, or lone rows if eight would leave a fold too few.
        blocks = [np.arange(k) * (8 if k >= 16 else k) // k for k in (cut, n - cut)]
        odd = np.concatenate(blocks) % 2 == 1
        scores, lean = np.empty((2, n))
        for held, sign in (odd, 1), (~odd, -1):
            # A model of one ratio may see one direction better, so the folds take one each.
            sides = vectors[~held & is_early], vectors[~held & ~is_early]
            scores[held] = sign * self.learner.fit(*sides[::sign])(vectors[held])
            own, early = np.tanh(scores[held] / 2), is_early[held]
            lean[held] = own - (own[early].mean() + own[~early].mean()) / 2
        if not (varied := [held for held in (odd, ~odd) if np.ptp(scores[held]) > 1e-9]):
            return None
        sums = np.cumsum(lean - lean.mean())[places - 1]
        place = int(places[np.argmax(sums / np.sqrt(places * (n - places)))])
        least = _correlation_time(self.values[start:stop], place + self.lag // 2)
        strengths = [_strength(scores[held], int(held[:place].sum()), least) for held in varied]
        return Split(max(strengths), offset + place, self.lag)


def _strength(scores: FloatArray, split: int, least_time: float) -> float:
    ranks = rankdata(scores) - (len(scores) + 1) / 2
    time = max(_correlation_time(scores[:, None], split), least_time)
    return float(2 * max(ranks[:split].sum(), 0.0) ** 2 / (time * ranks @ ranks))


def _correlation_time(rows: FloatArray, split: int) -> float:
    """Within the two sides, since the change itself would pass for dependence."""
    sides = [side for side in np.split(some_columns(rows), [split]) if len(side) > 1]
    return sum(len(side) * correlation_time(side) for side in sides) / sum(map(len, sides))
