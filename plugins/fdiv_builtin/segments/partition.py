"""The cheapest partition of a series under given segment costs.

A scan at every scale proposes positions, dynamic programming picks the best subset of them, and
each pick is then moved to its best row. Edges are always 0, the change points, and the length.
"""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import maximum_filter1d

from fdiv.contracts import FloatArray, IntArray
from fdiv_builtin.segments.costs import Costs

_POSITIONS_PER_SCALE = 8  # a coarse scan will do, since each pick is then moved


def in_pieces(search: Callable[[slice, float], IntArray], n: int, length: int) -> IntArray:
    """The changes that `search` finds in overlapping pieces, given their rows and share of all `n`.

    That bounds memory and keeps time linear. A piece leaves its last eighth to the next, which
    starts no earlier than the last change found.
    """
    found: list[int] = []
    start = 0
    while n - start > length:
        changes = start + search(slice(start, start + length), length / n)
        found += changes[changes < start + length * 7 // 8].tolist()
        start = max([start + length * 3 // 4, *found[-1:]])
    found += (start + search(slice(start, n), (n - start) / n)).tolist()
    return np.array(found, dtype=np.intp)


def improve(costs: Costs, edges: IntArray) -> IntArray:
    """A partition searched for afresh, with the present `edges` among the candidates."""
    positions = np.union1d(candidates(costs), edges)
    edges = relocate(costs, best_subset(costs, positions, len(positions) // 3))
    return best_subset(costs, edges, len(edges) - 2)


def candidates(costs: Costs) -> IntArray:
    """The rows where splitting a surrounding stretch gains most, over stretches of all lengths."""
    n, least = costs.model.n_rows, costs.model.min_size
    if n <= 64:
        return np.arange(least, n - least + 1)
    shortest = max(least, 6)
    reaches = [shortest << doubling for doubling in range((n // shortest).bit_length())]
    grids = [np.arange(least, n - least + 1, max(1, h // _POSITIONS_PER_SCALE)) for h in reaches]
    splits, reach = np.concatenate(grids), np.repeat(reaches, [len(grid) for grid in grids])
    starts, ends = np.maximum(splits - reach, 0), np.minimum(splits + reach, n)
    gain = costs(starts, ends) - costs(starts, splits) - costs(splits, ends)
    peaks = gain == maximum_filter1d(gain, _POSITIONS_PER_SCALE + 1)
    peaks &= gain > costs.model.dof + 1
    ranked = splits[peaks][np.argsort(-gain[peaks], kind="stable")]
    first = np.sort(np.unique(ranked, return_index=True)[1])
    # The best subset costs the square of their number.
    return np.asarray(ranked[first][: min(400, 40 + n // 16)])


def best_subset(
    costs: Costs, positions: IntArray, expected: int, extra_penalty: float = 0.0
) -> IntArray:
    """The cheapest edges among sorted `positions`, which run from 0 to the length.

    The penalty of a change falls with their number, so it starts from `expected` changes and is
    updated until it agrees with the number found.
    """
    if len(positions) == 2:
        return positions
    ends, starts = np.nonzero(positions[:, None] - positions >= costs.model.min_size)
    table = np.full((len(positions), len(positions)), np.inf)
    table[ends, starts] = costs(positions[starts], positions[ends])
    penalties = costs.model.penalties + extra_penalty
    penalty = penalties[max(expected - 1, 0)]
    # It could alternate for ever.
    for _ in range(5):
        path = cheapest_path(table, penalty)
        previous, penalty = penalty, penalties[max(len(path) - 3, 0)]
        if penalty == previous:
            break
    return positions[path]


def prune(costs: Costs, edges: IntArray) -> IntArray:
    """Drop marginal changes from among strong ones, where they are more likely to be chance."""
    changes = len(edges) - 2
    before, at, after = edges[:-2], edges[1:-1], edges[2:]
    gains = costs(before, after) - costs(before, at) - costs(at, after)
    # Capped, so that one huge jump cannot price out the ordinary ones.
    strength = np.clip(np.median(gains) / costs.model.penalties[changes - 1], 1.0, 30.0)
    return best_subset(costs, edges, changes, 2 * float(np.log(strength)))


def cheapest_path(table: FloatArray, penalty: float) -> list[int]:
    """From the first node to the last, where a step from i to j costs `table[j, i] + penalty`."""
    best, source = np.zeros(len(table)), [0]
    for node in range(1, len(table)):
        totals = best[:node] + table[node, :node]
        source.append(int(totals.argmin()))
        best[node] = totals[source[-1]] + penalty
    path = [len(table) - 1]
    while path[-1]:
        path.append(source[path[-1]])
    return path[::-1]


def relocate(costs: Costs, edges: IntArray, *, median: bool = False) -> IntArray:
    """Move each change to the likeliest row between its neighbours.

    With `median` it goes to the median of that likelihood, which is nearer the truth on average.
    """
    edges, least = edges.copy(), costs.model.min_size
    # Every other change can move at once, since its neighbours stand still.
    for first in range(1, min(3, len(edges) - 1)):
        moving = np.arange(first, len(edges) - 1, 2)
        ranges = [np.arange(edges[i - 1] + least, edges[i + 1] - least + 1) for i in moving]
        lengths, splits = [len(rows) for rows in ranges], np.concatenate(ranges)
        starts, ends = np.repeat(edges[moving - 1], lengths), np.repeat(edges[moving + 1], lengths)
        each = np.split(costs(starts, splits) + costs(splits, ends), np.cumsum(lengths)[:-1])
        for i, rows, cost in zip(moving, ranges, each, strict=True):
            if median:
                mass = np.cumsum(np.exp(np.maximum((cost.min() - cost) / 2, -100.0)))
                edges[i] = rows[np.searchsorted(mass, mass[-1] / 2)]
            else:
                edges[i] = rows[cost.argmin()]
    return edges
