"""Many cheap searches that share their work, for validation to choose among.

No one search suits every kind of difference. Moments are the most precise when they see it, columns
when it is sparse, and refinement when the data are far from normal.
"""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeVar, cast

import attrs
import numpy as np

import fdiv
from fdiv.contracts import (
    FloatArray,
    IntArray,
    Proposal,
    Proposals,
    Samples,
    SearchProblem,
    SearchResult,
    Status,
    SubspaceOptimizer,
    settings,
)
from fdiv.search import orthonormalize, proposals_of
from fdiv.storage.pickles import FillsDefaults
from fdiv_builtin.auto import refine
from fdiv_builtin.auto.refine import Directions, Link
from fdiv_builtin.auto.starts import Starts

_LOW_SHRINKAGE, _HIGH_SHRINKAGE = 0.003, 1.0  # near exact whitening, and little: either may win

_Method = TypeVar("_Method", bound=Callable[..., Any])


def _once(method: _Method) -> _Method:
    """Remember a method's results on its instance.

    functools.cache would keep the rows alive, and before Python 3.12 cached_property holds one
    lock for all instances, which would make the folds take turns.
    """

    @wraps(method)
    def remembered(self: "_Searches", *args: object) -> object:
        if (key := (method.__name__, args)) not in self.memo:
            self.memo[key] = method(self, *args)
        return self.memo[key]

    return cast(_Method, remembered)


class _Searches:
    """The searches on one set of rows. What several of them need is worked out once, on demand."""

    def __init__(self, samples: Samples, widest: int, steps: int, rng: np.random.Generator) -> None:
        self._steps, self._rng, self._d = steps, rng, samples.n_features
        can_whiten = sum(samples.sizes) > 8 * self._d
        self._usual_shrinkage = _LOW_SHRINKAGE if can_whiten else _HIGH_SHRINKAGE
        self._samples, self._widest = samples, min(max(widest, 3), self._d)
        self.memo: dict[object, object] = {}

    @_once
    def starts(self) -> Starts:
        return Starts(self._samples)

    @_once
    def _moments(self, shrinkage: float) -> FloatArray:
        return self.starts().moment_directions(self._widest, shrinkage)

    def moments(self, count: int, shrinkage: float | None = None) -> Directions:
        return Directions(self._moments(shrinkage or self._usual_shrinkage)[:count])

    def columns(self, pick: Callable[[Starts], IntArray], sizes: Sequence[int]) -> Directions:
        """The picked columns, cut or filled up with the next best to one of the allowed sizes."""
        starts = self.starts()
        picked = pick(starts)
        wanted = min(len(picked), 16)  # the most for which the model has steps along each
        size = min(sizes, key=lambda size: abs(size - wanted))
        ordered = list(dict.fromkeys([*picked, *starts.ranked_columns[:size]]))
        return Directions(starts.axes(np.array(ordered[:size])))

    @_once
    def _pool(self) -> tuple[FloatArray, FloatArray]:
        """Single directions to refine from, and their strengths."""
        starts = self.starts()
        moments = [self._moments(_LOW_SHRINKAGE)[:3], self._moments(_HIGH_SHRINKAGE)[:2]]
        shapes = starts.shape_directions(self._rng)[:10]
        pool = np.vstack([starts.mean_direction(), *moments, shapes])
        strength = starts.strength(pool)
        # The best of many free searches overfits more than moments do.
        strength[-len(shapes) :] -= 5 + 0.3 * self._d
        return pool, strength

    def _link(self, directions: FloatArray) -> Link:
        return refine.fit_link(self.starts().rows, self.starts().labels, directions)

    def _refine(self, link: Link, prior: refine.Prior, steps: int) -> Directions:
        return refine.refine(self.starts().rows, self.starts().labels, link, prior, steps)

    def _refine_densely(self, link: Link, steps: int) -> Directions:
        # A dense step costs rows × features².
        return self._refine(link, refine.dense, steps if self._d <= 300 else 0)

    @_once
    def _dense_start(self) -> Link:
        pool, strength = self._pool()
        return self._link(pool[[strength.argmax()]])

    @_once
    def _sparse_start(self) -> Link:
        starts = self.starts()
        # A free direction gains about one unit of χ² for each feature by chance.
        if starts.column_strength.max() > self._pool()[1].max() - 1.5 * self._d:
            return self._link(starts.axes(starts.ranked_columns[:1]))
        return self._dense_start()

    def sparse(self, allowance: float) -> Directions:
        """A column must pass the χ² of 2 log d that the best noise has, by this `allowance`."""
        threshold = max(1.0, 2 * np.log(self._d) + allowance)
        return self._refine(self._sparse_start(), partial(refine.sparse, threshold), self._steps)

    @_once
    def refined(self) -> Directions:
        return self._refine_densely(self._dense_start(), self._steps)

    def refined_plane(self) -> Directions:
        """The refined direction, joined by the strongest start that is uncorrelated with it."""
        starts, first, pool = self.starts(), self.refined().directions, self._pool()[0]
        u, others = first[0] @ starts.rows.T, pool @ starts.rows.T
        slopes = others @ (u - u.mean()) / (len(u) * u.var() + 1e-30)
        rest = pool - slopes[:, None] * first
        is_new = slopes**2 * u.var() < others.var(axis=1) / 2
        second = rest[[(starts.strength(rest) * is_new).argmax()]]
        return self._refine_densely(self._link(np.vstack([first, second])), min(self._steps, 2))

    def result(self, search: Callable[[], Directions]) -> SearchResult:
        directions, trace = search()
        basis = orthonormalize(directions / self.starts().scale)
        return SearchResult(basis, Status.CONVERGED if trace else Status.DIRECT, trace)


def _optimizers(specs: Any) -> tuple[SubspaceOptimizer, ...] | None:
    given = specs if isinstance(specs, list | tuple) else [] if specs is None else [specs]
    return tuple(fdiv.component("optimizer", spec) for spec in given) or None


@attrs.frozen(kw_only=True, getstate_setstate=False)
class Portfolio(FillsDefaults, SubspaceOptimizer):
    """Subspaces from moments, columns and shapes, some refined for up to `steps` steps.

    Those that the `extra` optimizers propose are candidates too.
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
        s = _Searches(problem.representative(), m, self.steps, rng)
        return s.result({1: s.refined, 2: s.refined_plane}.get(m, partial(s.moments, m)))

    def propose(
        self, problem: SearchProblem, dimensions: Sequence[int], rng: np.random.Generator
    ) -> Proposals:
        several = [m for m in dimensions if m > 1]
        # Few, since each is one more candidate to fit on every fold.
        wide = [m for m in several if m in (2, 3, 6)] if len(several) > 3 else several
        s = _Searches(problem.representative(), max(wide, default=1), self.steps, rng)

        def proposal(search: Callable[[], Directions], complexity: float = 1.0) -> Proposal:
            return Proposal(partial(s.result, search), complexity)

        own: dict[str, Proposal] = {}
        if 1 in dimensions:
            own |= {
                "moments-1": proposal(partial(s.moments, 1, _LOW_SHRINKAGE)),
                "column": proposal(partial(s.columns, Starts.significant_columns, [1])),
                "sparse": proposal(partial(s.sparse, 2.0)),
                "refined-1": proposal(s.refined),
                "less-sparse": proposal(partial(s.sparse, -3.0)),
                "shrunk-moments-1": proposal(partial(s.moments, 1, _HIGH_SHRINKAGE)),
            }
        if several:
            own["columns"] = proposal(partial(s.columns, Starts.significant_columns, several), 2)
            own["pairs"] = proposal(partial(s.columns, Starts.paired_columns, several), 2)
        for m in wide:
            # Along several oblique directions a fit errs in the tails more than its loss shows.
            own[f"moments-{m}"] = proposal(partial(s.moments, m), 10)
            if m == 2:
                own["refined-2"] = proposal(s.refined_plane, 10)
        return own | proposals_of(self.extra or (), problem, dimensions, rng)
