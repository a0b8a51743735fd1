"""Many cheap searches that share their work, for validation to choose among.

No one search suits every kind of difference. Moments are the most precise when they see it, columns
when it is sparse, and pursuit when the data are far from normal or differ only in shape.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import attrs
import numpy as np

import fdiv
from fdiv.contracts import (
    IntArray,
    Proposal,
    Proposals,
    SearchProblem,
    SearchResult,
    SubspaceOptimizer,
    settings,
)
from fdiv.search import proposals_of
from fdiv.storage.pickles import FillsDefaults
from fdiv_builtin.pursuit import refine
from fdiv_builtin.pursuit.additive import Additive, fit_additive
from fdiv_builtin.pursuit.path import Path
from fdiv_builtin.pursuit.starts import HIGH_SHRINKAGE, LOW_SHRINKAGE, Starts


class _Searches:
    """The searches on one set of rows. What several of them need is worked out once, on demand."""

    def __init__(
        self, problem: SearchProblem, widest: int, steps: int, rng: np.random.Generator
    ) -> None:
        self._steps, self._d = steps, problem.samples.n_features
        can_whiten = sum(problem.samples.sizes) > 8 * self._d
        self._usual_shrinkage = LOW_SHRINKAGE if can_whiten else HIGH_SHRINKAGE
        self._starts = starts = cache(lambda: Starts(problem.representative(), widest))
        self._path = path = cache(lambda: Path(problem, starts(), steps, None, rng))
        self._sparse_start = cache(lambda: _sparse_start(path()))

    def moments(self, count: int, shrinkage: float | None = None) -> SearchResult:
        starts = self._starts()
        return starts.result(starts.moment_directions(shrinkage or self._usual_shrinkage)[:count])

    def columns(self, pick: Callable[[Starts], IntArray], sizes: Sequence[int]) -> SearchResult:
        """The picked columns, cut or filled up with the next best to one of the allowed sizes."""
        starts = self._starts()
        picked = pick(starts)
        wanted = min(len(picked), 16)  # the most for which the model has steps along each
        size = min(sizes, key=lambda size: abs(size - wanted))
        ordered = list(dict.fromkeys([*picked, *starts.ranked_columns[:size]]))
        return starts.result(starts.axes(np.array(ordered[:size])))

    def sparse(self, allowance: float) -> SearchResult:
        """A column must pass the χ² of 2 log d that the best noise has, by this `allowance`."""
        prior = partial(refine.sparse, max(1.0, 2 * np.log(self._d) + allowance))
        model, trace = self._path().refined(self._sparse_start(), prior, self._steps)
        return self._starts().result(model.directions, trace)

    def pursuit(self, sizes: Sequence[int]) -> SearchResult:
        return self._starts().result(*self._path().significant(sizes))


def _sparse_start(path: Path) -> Additive:
    starts, (direction, strength) = path.starts, path.candidate(1)
    # A free direction gains about one unit of χ² for each feature by chance.
    if starts.column_strength.max() > strength - 1.5 * starts.n_features:
        direction = starts.axes(starts.ranked_columns[:1])
    return fit_additive(path.rows, path.labels, direction)


def _optimizers(specs: Any) -> tuple[SubspaceOptimizer, ...] | None:
    given = specs if isinstance(specs, list | tuple) else [] if specs is None else [specs]
    return tuple(fdiv.component("optimizer", spec) for spec in given) or None


@attrs.frozen(kw_only=True, getstate_setstate=False)
class Portfolio(FillsDefaults, SubspaceOptimizer):
    """Subspaces from moments, columns and pursuit, some refined for up to `steps` steps.

    Those that the `extra` optimizers propose are candidates too.

    Each is tried at the dimensions that it tries alone.
    """

    steps: int = settings.integer(4, minimum=0)
    extra: tuple[SubspaceOptimizer, ...] | None = attrs.field(default=None, converter=_optimizers)

    @property
    def needs_objective(self) -> bool:
        return any(each.needs_objective for each in self.extra or ())

    @property
    def takes_weights(self) -> bool:
        return True

    def dimensions(self, n_features: int) -> Sequence[int]:
        return range(n_features + 1)

    def search(self, problem: SearchProblem, rng: np.random.Generator) -> SearchResult:
        m = problem.n_components
        s = _Searches(problem, m, self.steps, rng)
        return s.pursuit([m]) if m <= 6 else s.moments(m)

    def propose(
        self, problem: SearchProblem, dimensions: Sequence[int], rng: np.random.Generator
    ) -> Proposals:
        several = [m for m in dimensions if m > 1]
        # Few, since each is one more candidate to fit.
        wide = [m for m in several if m == min(several[-1], 6)] if len(several) > 3 else several
        s = _Searches(problem, max(wide, default=1), self.steps, rng)
        own: dict[str, Proposal] = {}
        if 1 in dimensions:
            own |= {
                "moments-1": Proposal(partial(s.moments, 1, LOW_SHRINKAGE)),
                "column": Proposal(partial(s.columns, Starts.significant_columns, [1])),
                "sparse": Proposal(partial(s.sparse, 2.0)),
                "pursuit-1": Proposal(partial(s.pursuit, [1])),
                "less-sparse": Proposal(partial(s.sparse, -3.0)),
                "shrunk-moments-1": Proposal(partial(s.moments, 1, HIGH_SHRINKAGE)),
            }
        if several:
            own["columns"] = Proposal(partial(s.columns, Starts.significant_columns, several), 2)
            own["pairs"] = Proposal(partial(s.columns, Starts.paired_columns, several), 2)
        # Along several oblique directions a fit errs in the tails more than its loss shows.
        own |= {f"moments-{m}": Proposal(partial(s.moments, m), 10) for m in wide}
        if several and several[0] <= 6:
            own["pursuit"] = Proposal(partial(s.pursuit, [m for m in dimensions if m <= 6]), 10)
        return own | proposals_of(self.extra or (), problem, dimensions, rng)
