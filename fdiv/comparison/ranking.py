"""The best method on each problem, and those that a t-test cannot separate from it (section 4.2).

Every method sees the same rows in a repeat, so the test is paired.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from fdiv.contracts import FloatArray

LEVEL = 0.01  # that of the paper's t-tests


def p_value(differences: FloatArray, overlap: float) -> float:
    """The two-sided p-value for a mean of 0, from at least two differences.

    Folds of one data set share rows, so their mean varies more than independent repeats' would.
    `overlap`, the ratio of held-out to fitted rows, allows for that (Nadeau and Bengio's
    correction); it is 0 for fresh draws.
    """
    count, mean = len(differences), abs(differences.mean())
    spread = np.sqrt(differences.var(ddof=1) * (1 / count + overlap))
    if spread == 0:
        return float(mean == 0)
    return float(2 * stdtr(count - 1, -mean / spread))


def rank(
    values: FloatArray, status: NDArray[np.str_], overlap: float
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the best and the comparable among methods, from arrays of shape (methods, repeats).

    A method that broke down in any repeat is not ranked: its mean would omit its hardest draws.
    Merged sweeps may differ in their seeds; means are then over the shared ones, if there are any.
    """
    done = status == "ok"
    ranked = np.flatnonzero(done.any(axis=1) & (done | (status == "missing")).all(axis=1))
    best, comparable = np.zeros((2, len(values)), dtype=bool)
    if len(ranked):
        shared = done[ranked].all(axis=0)
        judged = values[ranked][:, shared] if shared.any() else values[ranked]
        winner = ranked[np.nanmean(judged, axis=1).argmin()]
        for method in ranked:
            differences = (values[method] - values[winner])[done[method] & done[winner]]
            comparable[method] = len(differences) > 1 and p_value(differences, overlap) >= LEVEL
        best[winner] = comparable[winner] = True
    return best, comparable
