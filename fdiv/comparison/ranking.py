"""The best method on each problem, and those that a t-test cannot separate from it (section 4.2).

Every method sees the same rows in a repeat, so the test is paired. One wild run inflates its
standard error as much as its mean, so a tie must also pass two checks that such a run cannot dull.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr
from scipy.stats import binom, wilcoxon

from fdiv.contracts import FloatArray
from fdiv.fitting import verdict

ROUNDING = 1e-6  # one ratio, passed through the links of two divergences, differs by less
LEVEL = 0.01  # that of the paper's t-tests


def sign_of(criterion: str) -> int:
    """The factor that makes lower better."""
    return -1 if criterion in ("gain", "power", "auc", "cover") else 1


def exceeds_level(false_alarms: FloatArray) -> bool:
    """Whether a test's runs show that its level does not hold, so that its power means nothing."""
    runs = false_alarms[~np.isnan(false_alarms)]
    return bool(binom.sf(runs.sum() - 1, len(runs), verdict.LEVEL) < LEVEL)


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


def is_tied(own: FloatArray, best: FloatArray, overlap: float) -> bool:
    """Whether these runs cannot be told from the best method's. Lower is better."""
    differences = own - best
    if len(differences) < 2 or not np.isfinite(differences).all():
        return False
    if np.allclose(own, best, rtol=ROUNDING, atol=0):
        return True
    if differences.mean() > max(abs(best.mean()) / 2, 2 * best.std(ddof=1)):
        return False  # far behind, however much its own runs vary
    if p_value(differences, overlap) < LEVEL:
        return False
    # Signed ranks have no correction for shared rows.
    return overlap > 0 or bool(wilcoxon(differences, alternative="greater").pvalue >= LEVEL / 2)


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
            both = done[method] & done[winner]
            comparable[method] = is_tied(values[method, both], values[winner, both], overlap)
        best[winner] = comparable[winner] = True
    return best, comparable


def duplicates(losses: FloatArray) -> list[int]:
    """For each method the first with its loss in every run, from shape (methods, runs)."""

    def is_same(first: FloatArray, second: FloatArray) -> bool:
        return np.allclose(first, second, ROUNDING, ROUNDING**2, True) and not np.isnan(first).all()

    return [
        next((j for j in range(k) if is_same(losses[j], own)), k) for k, own in enumerate(losses)
    ]
