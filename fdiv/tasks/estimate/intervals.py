"""An estimate with its interval, and the sampling error of a weighted mean of residuals."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fdiv.contracts import FloatArray, PairSampling, Sampling, Scores
from fdiv.contracts.sampling import unit_variance


class Estimate(NamedTuple):
    """A `value` with its standard `error`, which rests on so many independent units."""

    value: float
    error: float
    n_units: float

    def interval(self, least: float = -math.inf, most: float = math.inf) -> FloatArray:
        """The value, and the ends of its 95% interval, within these bounds."""
        reach = stdtrit(max(self.n_units - 1, 1), 0.975) * self.error
        value = np.clip(self.value, least, most)
        return np.asarray((value + np.array([0, -reach, reach])).clip(least, most))


def outcome_range(*outcomes: FloatArray) -> tuple[float, float]:
    """An event that never happened, or always did, still has both ends."""
    values = np.concatenate(outcomes)
    is_binary = np.isin(values, (0, 1)).all()
    return (0.0, 1.0) if is_binary else (float(values.min()), float(values.max()))


def _rows_a_step(sampling: Sampling) -> float:
    """In one step of time, or else in one unit."""
    labels = sampling.labels if sampling.steps is None else sampling.steps
    return sampling.n_rows / len(np.unique(labels))


def sampling_variance(
    sampling: PairSampling, residuals: FloatArray, observed: FloatArray | None = None
) -> float:
    """That of the target's mean residual less the weighted source's, from their units' totals.

    `sampling` is the source's, then the target's. The target's residuals are those that it would
    have had under the source's outcome. Its `observed` ones show what shared units cancel.
    """
    source, target = sampling
    noise = float(source.mean(np.square(residuals - source.mean(residuals))))
    # A few heavy rows or large units can agree by luck, so each sample has this much at least.
    least = np.array([noise / own.effective_rows() for own in sampling])
    # The target's outcomes would come in units like those of the source.
    effect = source.effective_rows() / source.effective_rows(residuals[:, None])
    sizes = _rows_a_step(target) / _rows_a_step(source)
    variance = max(float(source.standard_error(residuals)) ** 2, least[0])
    variance += least[1] * max(min(effect * sizes, effect**2), 1.0)
    if observed is None or not sampling.units()[1]:
        return float(variance)
    values = Scores(-residuals, observed)
    alone = np.square(list(map(Sampling.standard_error, sampling, values)))
    return float(
        min(variance, sampling.standard_error(values) ** 2 + (least - alone).clip(0).sum())
    )


def reweighting_gain(
    before: Sampling, after: Sampling, residuals: FloatArray, threshold: float
) -> tuple[float, float]:
    """What other weights add to the mean residual, and the part of it that is beyond noise.

    That part is 0 until the squared z passes the `threshold` (the non-negative garrote).
    """
    gain = float(after.mean(residuals) - before.mean(residuals))
    variance = unit_variance(before.labels, after.parts(residuals) - before.parts(residuals))
    return gain, gain * max(1 - threshold * float(variance) / max(gain**2, 1e-300), 0.0)
