"""The few columns, or the subspace, of x that hold its information about y.

Columns are added greedily by leave-one-out. A subspace is climbed by a registered optimizer, which
can overfit, so it is judged on rows that its search never saw.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import (
    FloatArray,
    IntArray,
    Paired,
    Samples,
    Sampling,
    SearchProblem,
    SearchResult,
    SubspaceOptimizer,
)
from fdiv.numerics.dependence.bases import ROWS_PER_WAVE, pilot, target_features
from fdiv.numerics.dependence.lsmi import InformationObjective, regress
from fdiv.numerics.dependence.starts import extend, fourier_axes, moment_axes, screen
from fdiv.numerics.geometry import fix_signs, orthonormalize
from fdiv.numerics.scales import Scaler
from fdiv.numerics.whitening import covariance, symmetric_whitening
from fdiv.parallel import thread_map
from fdiv.support.errors import InputError

SEARCH_ROWS = 3000  # a search fits hundreds of kernel models to them
_MAX_DIMENSIONS = 4  # each must be searched for, and kernels resolve little in more
_ERRORS_TO_GROW = 1.5  # standard errors; the best of many useless options gains a little
# The optimizer's config where nobody chooses one. It is short, as its start is a good guess.
SHORT_SEARCH = {"name": "lhss:rotation", "starts": 1, "max_steps": 40}
Search = Callable[[SearchProblem, np.random.Generator], SearchResult]


class Searcher(NamedTuple):
    """An optimizer's `search`, and its `needs_objective`."""

    search: Search
    climbs: bool


class View(NamedTuple):
    """`basis` (components, features) projects scaled rows.

    Choosing it spent `degrees_of_freedom`, by which a likelihood on the same rows is too high.
    """

    basis: FloatArray
    degrees_of_freedom: float = 0.0


def _search_targets(y: FloatArray, labels: Sequence[bool], seed: int) -> FloatArray:
    """A search needs only y's smoothest functions and commonest classes."""
    waves = int(np.clip(len(y) // ROWS_PER_WAVE, 2, 6))
    return target_features(y, labels, waves, classes=30, seed=seed)


def _improves(gains: FloatArray, baseline: FloatArray, sampling: Sampling, errors: float) -> bool:
    """Whether row gains beat the baseline's by that many standard errors."""
    difference = gains - baseline
    return bool(difference.mean() > errors * sampling.standard_error(difference) + 1e-9)


def _subspaces(
    x: FloatArray,
    targets: FloatArray,
    sampling: Sampling,
    sizes: Sequence[int],
    searcher: Searcher,
    seed: int,
) -> Iterator[FloatArray]:
    """A basis of each size in turn, over x's own features; its projections are uncorrelated."""
    scores = screen(x, targets)
    count = max(min(len(x) // 4, 300), max(sizes))  # whitening costs their cube
    kept = np.argsort(-scores, kind="stable")[:count]
    whitening = np.zeros((len(kept), x.shape[1]))
    whitening[:, kept] = symmetric_whitening(covariance(x[:, kept]), ridge=1e-3)
    white = (x - x.mean(axis=0)) @ whitening.T
    objective_at = partial(InformationObjective, white, targets, seed, sampling=sampling)
    # Row j of the inverse is the whitened direction whose projection is feature j.
    columns = orthonormalize(np.linalg.inv(whitening[:, kept]).astype(float))
    basis, rng = np.zeros((0, len(kept))), np.random.default_rng([seed, 2])
    guesses = [*moment_axes(white, targets), columns, fourier_axes(white, targets[:, 0], rng)]

    def best(bases: list[FloatArray]) -> FloatArray:
        return max(bases, key=lambda basis: objective_at(basis).validation)

    def search(samples: Samples, size: int) -> FloatArray:
        problem = SearchProblem(samples=samples, n_components=size, objective_at=objective_at)
        return searcher.search(problem, rng).basis

    for size in sizes:
        if size == len(kept):
            basis = extend(basis, columns, size)
        elif searcher.climbs:
            # A climb sets out along the directions in which its samples differ.
            start = best([extend(basis, guess, size) for guess in guesses])
            basis = search(Samples(white + white @ start.T @ start, white), size)
        else:
            # A direct method needs two classes: the rows where a function of y is high or low.
            highs = [target > target.mean() for target in targets.T[:3]]
            splits = [Samples(white[high], white[~high]) for high in highs]
            found = [search(split, size) for split in splits if min(split.sizes) > 1]
            found = found or [extend(basis, columns, size)]
            basis = best([*found, *(extend(basis, other, size) for other in found)])
        yield basis @ whitening


def _validated_sizes(
    x: FloatArray, targets: FloatArray, sampling: Sampling, most: int, searcher: Searcher, seed: int
) -> Iterator[FloatArray]:
    """Each row's gain from a subspace found without it, for sizes 1, 2, ... while they help."""
    folds, sizes = sampling.splits(3), range(1, most + 1)
    searches = [
        _subspaces(x[train], targets[train], sampling.take(train), sizes, searcher, seed)
        for train, _ in folds
    ]

    def held_out(k: int) -> FloatArray:
        rows, (train, held) = x @ next(searches[k]).T, folds[k]
        return regress(rows[train], targets[train], seed, sampling=sampling.take(train)).gains_on(
            rows[held], targets[held]
        )

    previous = None
    for _ in sizes:
        gains = np.zeros(len(x))
        for (_, held), part in zip(folds, thread_map(held_out, range(len(folds))), strict=True):
            gains[held] = part
        if previous is not None and not _improves(gains, previous, sampling, 1.0):
            return
        yield (previous := gains)
        if gains.mean() <= 0:
            return


def _forward_columns(
    x: FloatArray, targets: FloatArray, sampling: Sampling, sources: IntArray, seed: int
) -> tuple[list[int], FloatArray]:
    """The columns that help, in the order they were added, and each row's gain from them."""

    def gains_of(*columns: int) -> FloatArray:
        return regress(x[:, np.isin(sources, columns)], targets, seed, sampling=sampling).gains

    ranked = sources[np.argsort(-screen(x, targets), kind="stable")]
    shortlist = list(dict.fromkeys(ranked.tolist()))[:10]
    chosen: list[int] = []
    gains = np.zeros(len(x))
    while shortlist and len(chosen) < 6:
        trials = thread_map(lambda column: gains_of(*chosen, column), shortlist)
        best = int(np.argmax([trial.mean() for trial in trials]))
        if not _improves(trials[best], gains, sampling, _ERRORS_TO_GROW if chosen else 0.5):
            break
        chosen.append(shortlist[best])
        gains = trials[best]
        # The worse a column has done so far, the sooner it is given up.
        order = np.argsort([-trial.mean() for trial in trials], kind="stable")[1:]
        shortlist = [shortlist[k] for k in order[: 11 - 2 * len(chosen)]]
    return chosen, gains


def select_subspace(data: Paired, optimizer: SubspaceOptimizer, seed: int) -> View:
    """Choose among nothing, a few columns, a subspace and all of x. It is scaled and shuffled."""
    x, y, labels, sources, sampling, _ = data.take(np.arange(len(data.y))[:SEARCH_ROWS])
    targets, identity = _search_targets(y, labels, seed), np.eye(x.shape[1])
    n_columns = len(np.unique(sources))
    if targets.shape[1] == 0 or not x.any():
        return View(identity[:0])
    if x.shape[1] == 1:
        return View(identity)
    columns, gains = _forward_columns(x, targets, sampling, sources, seed)
    # Picking the best of d is worth about 2 log d parameters, unless the choice is obvious.
    view = View(identity[np.isin(sources, columns)], 2 * np.log(n_columns) * bool(columns))
    whole = regress(x, targets, seed, centers=100, sampling=sampling).gains
    if _improves(whole, gains, sampling, _ERRORS_TO_GROW):
        view, gains = View(identity), whole
    if n_columns == 1 or len(x) < 30:  # fewer rows cannot tell a subspace from chance
        return view
    searcher = Searcher(optimizer.search, optimizer.needs_objective)
    most = min(_MAX_DIMENSIONS, x.shape[1] - 1)
    validated = list(_validated_sizes(x, targets, sampling, most, searcher, seed))
    # Fewer dimensions are fitted more finely afterwards, so a near tie goes to them.
    simpler = len(validated) < len(view.basis)
    if _improves(validated[-1], gains, sampling, -1.0 if simpler else _ERRORS_TO_GROW):
        *_, basis = _subspaces(x, targets, sampling, range(1, len(validated) + 1), searcher, seed)
        return View(basis, len(basis) * (int(basis.any(axis=0).sum()) - len(basis)))
    return view


def supervised_subspace(
    data: Paired, size: int | None, search: Search, climbs: bool, seed: int
) -> tuple[FloatArray, FloatArray]:
    """The mean of x, and directions (components, features) in its own units.

    Without a `size`, it is the largest up to 8 that improves on the one before.
    """
    x, y, labels, _, sampling, _ = data.take(pilot(data, seed, SEARCH_ROWS))
    scaler, searcher = Scaler.learn(x, warp=False), Searcher(search, climbs)
    scaled, targets = scaler(x), _search_targets(y, labels, seed)
    if targets.shape[1] == 0:
        raise InputError("y is constant, so no direction of x can inform on it")
    if size is None:
        most = min(x.shape[1], 8)
        size = sum(1 for _ in _validated_sizes(scaled, targets, sampling, most, searcher, seed))
    # Each dimension found is a start for the next.
    sizes = [*range(1, min(size, _MAX_DIMENSIONS)), size]
    *_, basis = _subspaces(scaled, targets, sampling, sizes, searcher, seed)
    return scaler.center, fix_signs(basis) / scaler.scale


@attrs.frozen(eq=False)
class Reduction:
    """x's informative coordinates, held within the range that the data had."""

    scaler: Scaler
    basis: FloatArray
    low: FloatArray
    high: FloatArray

    @classmethod
    def learn(cls, data: Paired, optimizer: SubspaceOptimizer, seed: int) -> "Reduction":
        scaler = Scaler.learn(data.x)
        scaled = scaler(data.x)
        basis = select_subspace(data._replace(x=scaled), optimizer, seed).basis
        # With nothing to go by, one constant coordinate makes every x alike.
        basis = basis if len(basis) else np.zeros((1, scaled.shape[1]))
        seen = scaled @ basis.T
        return cls(scaler, basis, seen.min(axis=0), seen.max(axis=0))

    def __call__(self, x: NDArray[Any]) -> FloatArray:
        return np.asarray(np.clip(self.scaler(x) @ self.basis.T, self.low, self.high))
