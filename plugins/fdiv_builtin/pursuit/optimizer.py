"""The optimizer `pursuit`."""

from collections.abc import Sequence
from functools import cache, partial

import attrs
import numpy as np

from fdiv.contracts import (
    Proposal,
    Proposals,
    SearchProblem,
    SearchResult,
    SubspaceOptimizer,
    settings,
)
from fdiv_builtin.pursuit.path import Path
from fdiv_builtin.pursuit.starts import Starts


@attrs.frozen(kw_only=True)
class Pursuit(SubspaceOptimizer):
    """Adds one direction at a time to an additive logistic model, and then refines them all.

    Each is the best of the moments' directions and of climbs from `starts` random ones, whose
    number by default follows the features and the rows. A refinement has up to `steps` steps.

    There are 16 to 256 starts by default. The search for a difference in shape looks at the 60
    leading principal axes of the columns with more than two values, and indicators join a direction
    when it is refined. It tries 1 to 5 dimensions.
    """

    starts: int | None = settings.integer(None)
    steps: int = settings.integer(4, minimum=0)

    @property
    def takes_weights(self) -> bool:
        return True

    def dimensions(self, n_features: int) -> Sequence[int]:
        return range(1, min(n_features, 5) + 1)

    def search(self, problem: SearchProblem, rng: np.random.Generator) -> SearchResult:
        return self.propose(problem, [m := problem.n_components], rng)[f"m={m}"]()

    def propose(
        self, problem: SearchProblem, dimensions: Sequence[int], rng: np.random.Generator
    ) -> Proposals:
        """Each subspace goes on from the one before."""

        @cache
        def path() -> Path:
            return Path(problem, Starts(problem.representative(), 3), self.steps, self.starts, rng)

        def search(m: int) -> SearchResult:
            return path().starts.result(*path().directions(m))

        return {f"m={m}": Proposal(partial(search, m), max(m, 1)) for m in dimensions}
