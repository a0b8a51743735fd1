"""Rows that are new in kind: the other sample has practically none where they lie."""

from typing import NamedTuple

import numpy as np

from fdiv.contracts import FloatArray, PairSampling
from fdiv.findings.evidence import g_statistic
from fdiv.numerics.ranks import share_below

_RARER = 10.0  # times rarer in the other sample, for a kind of row to be new


class Novelty(NamedTuple):
    """The `share` of the first sample that is new in kind. Its log ratios are past the `cut`."""

    share: float = 0.0
    cut: float = np.inf


def novelty(first: FloatArray, second: FloatArray, sampling: PairSampling) -> Novelty:
    """From the log ratios of rows that the fit never saw."""
    cuts = np.unique(first[first > 0])
    if not len(cuts):
        return Novelty()
    sides = zip((first, second), sampling, strict=True)
    shares = 1 - np.array([share_below(x, own.row_weights, cuts, "left") for x, own in sides])
    best = int((shares[0] - _RARER * shares[1]).argmax())
    own, other = shares[:, best]
    marks = [(side >= cuts[best]).astype(float)[:, None] for side in (first, second)]
    sizes = np.array(sampling.effective_rows(marks))
    # A G of 12 is nine rows in a run, where the samples are of one size.
    if own <= _RARER * other or g_statistic(shares[:, best] * sizes, sizes) < 12.0:
        return Novelty()
    # An imperfect ratio blurs the edge of the new kind, so the cut itself is more lenient.
    best = int((shares[0] - 5.0 * shares[1]).argmax())
    own, other = shares[:, best]
    # Halfway to the next row, so that fresh rows of the same kind pass it too.
    below = max(side[side < cuts[best]].max(initial=0.0) for side in (first, second))
    return Novelty(float((own - other) / (1 - other)), float(cuts[best] + below) / 2)
