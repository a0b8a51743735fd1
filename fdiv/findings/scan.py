"""The scan statistic: the most uneven of many sets of rows, in every permutation (Kulldorff 1997).

The sets are chosen without the labels. So a soft maximum of their statistics in each permutation is
the null distribution of every set, and a set's p-value allows for the whole search.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from fdiv.contracts import FloatArray, IntArray, PairSampling, Sampling
from fdiv.findings.evidence import g_statistic
from fdiv.fitting.verdict import LEVEL, PERMUTATIONS
from fdiv.inference.resampling import Null, resample, tail_share
from fdiv.rows.relabelling import relabelling

_SOFTNESS = 2.5  # a likelihood would have 2, but sets that overlap are far from independent


class Scan(NamedTuple):
    """Each set's G statistic, negative if the first sample has too few, and its p-value.

    A set needs the `critical` G to stand out with no help from those that overlap it.
    """

    statistics: FloatArray
    p_values: FloatArray
    critical: float


def as_sets(sets: Sequence[IntArray], n_rows: int) -> csr_array:
    """Shape (sets, rows), from each set's positions."""
    rows = np.concatenate([np.zeros(0, np.intp), *sets])
    ends = np.cumsum([0, *map(len, sets)])
    return csr_array((np.ones(len(rows), np.float32), rows, ends), shape=(len(sets), n_rows))


def _supported(statistics: FloatArray, sets: csr_array) -> FloatArray:
    """Each set's part of the soft maximum: its own term, and those of the sets that overlap it."""
    found = np.abs(statistics) / _SOFTNESS
    top = np.argsort(-found, kind="stable")[: min(300, np.count_nonzero(found))]
    shared, signs = (sets[top] @ sets[top].T).toarray(), np.sign(statistics[top])
    sizes = shared.diagonal()
    is_near = (shared >= np.minimum.outer(sizes, sizes) / 5) & np.equal.outer(signs, signs)
    found[top] = np.logaddexp.reduce(np.where(is_near, found[top], -np.inf), 1, initial=0.0)
    return np.asarray(found)


def _totals(
    sets: csr_array, sampling: PairSampling, rng: np.random.Generator
) -> tuple[Any, list[Null]]:
    """The first sample's total in each set as observed, shape (1, sets), and its draws by chance.

    Of independent rows those are counts. Of others they are contrasts, on a scale of their own.
    """
    n, n_rows = sampling[0].n_rows, sets.shape[1]
    if all(side.is_plain for side in sampling):
        labels: Any = (np.arange(n_rows) < n).astype(np.float32)

        def counts(count: int, rng: np.random.Generator) -> Any:
            draws = Sampling(n_rows).shuffled(labels, count, rng)
            return (sets @ np.ascontiguousarray(draws.T)).T

        return (sets @ labels)[None], [counts]
    units, by_row = relabelling(sampling, sets.shape[0] // 2 + 1, rng), csr_array(sets.T)

    def means(batches: FloatArray) -> Any:
        return by_row[batches[:, 0, 0].astype(np.intp)].toarray()

    places = np.split(np.arange(n_rows)[:, None], [n])
    contrasts: Any = units.contrasts(places, means, sets.shape[0])

    def drawn(null: Null, count: int, rng: np.random.Generator) -> Any:
        return contrasts(null(count, rng))

    return contrasts(units.observed[None]), [partial(drawn, null) for null in units.nulls]


def scan_test(
    sets: csr_array,
    strata: csr_array,
    within: IntArray,
    penalties: FloatArray,
    sampling: PairSampling,
    rng: np.random.Generator,
    level: float = LEVEL,
) -> Scan:
    """Set k is compared with the rest of the stratum `within[k]`, and its G loses `penalties[k]`.

    Both have shape (sets, rows), for the first sample's rows and then the second's. P-values far
    above the `level` come from fewer permutations.
    """
    n, width = sampling[0].n_rows, len(within)
    actual, nulls = _totals(csr_array(vstack([sets, strata])), sampling, rng)
    weights = np.concatenate([side.row_weights for side in sampling])
    sizes, totals = sets @ weights, (strata @ weights)[within]
    first = (strata[:, :n] @ weights[:n])[within] / totals
    shares = (sizes / totals).astype(np.float32)
    deviations = np.sqrt(np.maximum(sizes * first * (1 - first) * (1 - shares), 0.0))

    def under(each: FloatArray) -> Scan:
        gaps = each[:, :width] - each[:, width + within] * shares
        if all(side.is_plain for side in sampling):
            gaps /= deviations.astype(np.float32) + 1e-2 * (deviations < 1e-2)
        else:  # each by its own spread, which is larger where the rows of a unit lie together
            gaps /= np.sqrt(np.einsum("ij,ij->j", gaps, gaps) / len(gaps)) + 1e-4
        # A z-score overrates a small count, so it is turned into that count, and the count into G.
        draws, at = np.divmod(np.flatnonzero(np.abs(gaps) > 2.3), width)
        counts = (sizes[at] * first[at] + gaps[draws, at] * deviations[at]).clip(0, sizes[at])
        whole = np.array([first[at], 1 - first[at]]) * totals[at]
        found = g_statistic(np.minimum([counts, sizes[at] - counts], whole), whole) - penalties[at]
        # The first sample is the one to explain, so its excess has two thirds of the level.
        found -= _SOFTNESS * np.log(2) * (gaps[draws, at] < 0)
        largest, soft, observed = np.zeros(len(gaps)), np.zeros(len(gaps)), np.zeros(width)
        np.maximum.at(largest, draws, found)
        np.logaddexp.at(soft, draws, found / _SOFTNESS)
        observed[at[draws == 0]] = np.maximum(found[draws == 0], 0.0)
        observed *= np.sign(gaps[0])
        # What the other sets add by chance is in every permutation's too.
        own = np.logaddexp(_supported(observed, sets), np.median(soft))
        p_values = tail_share(np.minimum(own, soft[0]), soft)
        return Scan(observed, p_values, float(np.quantile(largest, 1 - LEVEL)))

    each = []
    for null in nulls:
        # Stopping early only where nothing stands out keeps the level (Besag and Clifford 1991).
        draws = np.vstack([actual, resample(null, 99, rng)])
        if (found := under(draws)).p_values.min() <= max(2 * level, 0.01):
            found = under(np.vstack([draws, resample(null, PERMUTATIONS - 99, rng)]))
        each.append(found)
    p_values = np.max([own.p_values for own in each], axis=0)
    return Scan(each[0].statistics, p_values, max(own.critical for own in each))
