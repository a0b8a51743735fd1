"""The outer tuning: which subspace to use, judged on rows that its search never saw.

A search overfits its subspace, and no validation on the rows that chose it can tell. So each fold
proposes its candidates afresh, and the chosen ones are then searched for again on all the rows.
"""

import functools
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import attrs
import numpy as np

from fdiv.contracts.grid import Axis, Grid
from fdiv.contracts.model import RatioModel
from fdiv.contracts.optimizer import (
    SearchProblem,
    Status,
    SubspaceOptimizer,
    complexity_of,
)
from fdiv.contracts.pair_sampling import PairSampling
from fdiv.contracts.samples import FloatArray, IntArray, Rows, Samples, Scores
from fdiv.contracts.selector import ModelSelector, Selection, Tuning
from fdiv.fitting.ensemble import Ensemble, fold_rng
from fdiv.fitting.tuning import Learner
from fdiv.parallel import thread_map
from fdiv.reading.names import distinct_names
from fdiv.registry.checks import (
    checked_complexity,
    checked_proposals,
    checked_scores,
    checked_search,
    checked_selection,
)
from fdiv.registry.config import mention, short_name
from fdiv.search import fix_signs
from fdiv.support.errors import PluginError
from fdiv.support.progress import progress_bar

NO_DIFFERENCE = "none"
FULL_SPACE = "full"


@attrs.frozen(eq=False)
class Candidate:
    """A model in a subspace. A basis of None keeps every feature, and no `model` is the recipe's.

    A `StoppedModel` that is fitted on folds of its own has that `ensemble`.
    """

    basis: FloatArray | None
    status: Status = Status.DIRECT
    trace: tuple[float, ...] = ()
    model: RatioModel | None = None
    ensemble: Ensemble | None = None

    @property
    def is_empty(self) -> bool:
        return self.basis is not None and len(self.basis) == 0

    def project(self, samples: Samples) -> Samples:
        return samples if self.basis is None else samples.project(self.basis)


@attrs.frozen(eq=False)
class Choice:
    """Every candidate's name and loss, and those that are `used`, by position.

    `ensembles` has those that were validated on every row, whether or not they are used.
    """

    names: tuple[str, ...]
    selection: Selection
    used: dict[int, Candidate]
    ensembles: tuple[Ensemble, ...] = ()


class _LazyCandidate(NamedTuple):
    """A candidate that is searched for only when it is needed."""

    find: Callable[[], Candidate]
    complexity: float = 1.0


def _run_search(
    optimizer: SubspaceOptimizer, search: Callable[[], object], dimensions: tuple[int, ...], d: int
) -> Candidate:
    result = checked_search(optimizer, search(), dimensions, d)
    return Candidate(fix_signs(result.basis), result.status, tuple(map(float, result.trace)))


@attrs.frozen
class OuterTuning:
    learner: Learner
    optimizer: SubspaceOptimizer | None
    dimensions: tuple[int, ...]
    others: Sequence[Candidate] = ()

    def _propose(
        self,
        samples: Samples,
        sampling: PairSampling,
        key: list[int],
        starts: tuple[FloatArray, ...] = (),
    ) -> dict[str, _LazyCandidate]:
        d = samples.n_features
        searched = tuple(m for m in self.dimensions if 0 < m < d)
        found: dict[str, _LazyCandidate] = {}
        if 0 in self.dimensions:
            found[NO_DIFFERENCE] = _LazyCandidate(partial(Candidate, np.zeros((0, d))))
        if searched and (optimizer := self.optimizer) is not None:
            is_weighed = sampling.is_weighted or optimizer.takes_weights
            problem = SearchProblem(
                samples=samples,
                n_components=searched[0],
                objective_at=partial(self.learner.objective_at, samples, sampling=sampling),
                weights=sampling.weights(samples) if is_weighed else None,
                starts=starts,
            )
            rng = np.random.default_rng([self.learner.seed, 2, *key])
            proposals = optimizer.propose(problem, searched, rng)
            for name, search in checked_proposals(optimizer, proposals).items():
                run = functools.cache(partial(_run_search, optimizer, search, searched, d))
                found[name] = _LazyCandidate(run, complexity_of(search))
        if d in self.dimensions:
            stated = (each.complexity for name, each in found.items() if name != NO_DIFFERENCE)
            found[FULL_SPACE] = _LazyCandidate(partial(Candidate, None), 1 + max(stated, default=0))
        others = [(each.model, each) for each in self.others if each.model]
        names = distinct_names([*found, *(short_name(model) for model, _ in others)])
        for name, (model, each) in zip(names[len(found) :], others, strict=True):
            found[name] = _LazyCandidate(partial(attrs.evolve, each), checked_complexity(model))
        return found

    def _scores(
        self, candidate: Candidate, train: Samples, sampling: PairSampling, test: Samples
    ) -> Scores:
        learner = self.learner.of(candidate.model)
        if candidate.is_empty:
            return Scores(*(learner.divergence.to_score(np.zeros(n)) for n in test.sizes))
        fit = learner.fit(candidate.project(train), None, sampling)
        return checked_scores(learner.model, fit.scores(candidate.project(test)), test.sizes)

    def _validate(
        self,
        samples: Samples,
        sampling: PairSampling,
        candidates: dict[str, _LazyCandidate],
        selector: ModelSelector,
    ) -> tuple[Selection, list[dict[int, Candidate]]]:
        """The selection, and the candidates that each fold found, by position."""
        names, by_fold = tuple(candidates), {}

        def holdout(train_rows: Rows, test_rows: Rows, points: IntArray) -> Scores:
            train, test = samples.take(train_rows), samples.take(test_rows)
            own = sampling.take(train_rows)
            key = 1, *(int(side.sum()) for side in test_rows)
            proposed = self._propose(train, own, list(key))
            if missing := [name for name in names if name not in proposed]:
                assert self.optimizer is not None
                raise PluginError(
                    f"{mention('optimizer', self.optimizer)} did not propose {missing[0]!r} on "
                    "every fold; the names of its candidates must not depend on the rows"
                )
            # In turn, since searches may share their work.
            found = [proposed[names[k]].find() for k in points]
            by_fold[key, test_rows[0].tobytes()] = dict(zip(points.tolist(), found, strict=True))

            def scores(candidate: Candidate) -> Scores:
                if candidate.ensemble:
                    return candidate.ensemble.scores(test_rows)
                return self._scores(candidate, train, own, test)

            keys = [id(one) if one.basis is None else one.basis.tobytes() for one in found]
            distinct = dict(zip(keys[::-1], found[::-1], strict=True))  # the slowest are the last
            scored = dict(zip(distinct, thread_map(scores, distinct.values()), strict=True))
            bar.update(len(names) * len(test.numerator))
            each = [scored[key] for key in keys]
            return Scores(*(np.stack(side) for side in zip(*each, strict=True)))

        tuning = Tuning(
            divergence=self.learner.divergence,
            grid=Grid({"candidate": Axis(names)}),
            sizes=samples.sizes,
            n_features=samples.n_features,
            holdout=partial(holdout, points=np.arange(len(names))),
            partial_holdout=holdout,
            sampling=sampling,
            other_models=tuple(each.model for each in self.others if each.model),
            complexity=np.array([each.complexity for each in candidates.values()], float),
        )
        with progress_bar("Validating subspaces", len(names) * samples.sizes[0]) as bar:
            selection = selector.select(tuning, fold_rng(self.learner.seed))
        folds = [by_fold[key] for key in sorted(by_fold)]  # whatever order the threads ended in
        return checked_selection(selector, selection, tuning), folds

    def choose(self, samples: Samples, sampling: PairSampling, selector: ModelSelector) -> Choice:
        """Choose by nested validation."""
        proposed = self._propose(samples, sampling, [0])
        names = tuple(proposed)
        selection, folds = self._validate(samples, sampling, proposed, selector)
        used = {selection.best}
        if selection.blend is not None:
            used.update(np.flatnonzero(selection.blend.weights).tolist())
        bases = (fold[k].basis for fold in folds for k in sorted(used) if k in fold)
        starts = tuple(basis for basis in bases if basis is not None and len(basis))
        proposed = self._propose(samples, sampling, [0], starts)
        found = {k: proposed[names[k]].find() for k in sorted(used)}
        ensembles = (each.ensemble for each in self.others if each.ensemble)
        return Choice(names, selection, found, tuple(own for own in ensembles if own.is_complete))

    def choose_as_paper(
        self, samples: Samples, sampling: PairSampling, selector: ModelSelector
    ) -> Choice:
        """Choose as Figure 7 does, by the inner loss on the rows that the search saw.

        That loss is optimistic, so the winner is still validated for the divergence estimate.
        """
        proposed = self._propose(samples, sampling, [0])
        names = tuple(proposed)

        def inner_loss(name: str) -> float:
            subspace = proposed[name].find()
            if subspace.is_empty:
                return 0.0
            return self.learner.tune(subspace.project(samples), sampling).loss(
                self.learner.divergence
            )

        loss = np.array(thread_map(inner_loss, names))
        best = int(loss.argmin())
        alone, _ = self._validate(samples, sampling, {names[best]: proposed[names[best]]}, selector)
        selection = attrs.evolve(alone, loss=loss, best=best, blend=None)
        return Choice(names, selection, {best: proposed[names[best]].find()})
