"""From two tables to a `Fitted`: encode, scale, search, tune, fit, describe.

Search and selection use a pilot of at most `max_rows` rows a sample, which for most data is all of
them. The chosen model is then fitted on every row.
"""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import attrs
import numpy as np

from fdiv._candidates import FULL_SPACE, NO_DIFFERENCE, Candidates, Choice, Subspace
from fdiv._checks import checked_dimensions, checked_fit
from fdiv._config import component
from fdiv._diagnostics import copies_warning, disjoint_features, overlap_warning
from fdiv._errors import ConfigError, ConvergenceWarning, FdivWarning, OverlapWarning
from fdiv._fitted import Fitted
from fdiv._inputs import Inputs, open_inputs
from fdiv._predictor import Member, Predictor
from fdiv._results import Outcome, build_result, stamp
from fdiv._scaling import WILD_LIMIT, Scaling, learn_scaling, tamed
from fdiv._sources import SourceStream
from fdiv._tuning import Learner, Tuned
from fdiv.contracts import (
    Blend,
    LeaveOneOutModel,
    Params,
    Samples,
    Scores,
    Selection,
    Status,
    StreamingModel,
)
from fdiv.parallel import thread_map
from fdiv.tables import Encoding

if TYPE_CHECKING:
    from fdiv._estimator import Estimator

DEFAULT_OUTER_SELECTOR = {"name": "selection:kfold", "folds": 3, "tolerance": 1.0}


def learner_of(estimator: "Estimator", seed: int) -> Learner:
    default = "loo" if isinstance(estimator.model, LeaveOneOutModel) else "kfold"
    selector = estimator.selector or component("selector", f"selection:{default}")
    return Learner(estimator.divergence, estimator.model, selector, seed)


def fit_tables(
    estimator: "Estimator",
    numerator: object,
    denominator: object,
    seed: int,
    columns: Sequence[str] | None,
    ignore: Sequence[str],
    n_jobs: int | None,
) -> Fitted:
    inputs = open_inputs(estimator, numerator, denominator, seed, columns, ignore)
    scaling = learn_scaling(inputs.pilot, inputs.sources, scale=estimator.scale)
    scaling = tamed(scaling, inputs.pilot) if estimator.scale else scaling
    pilot = Samples(*(np.ascontiguousarray(scaling(side)) for side in inputs.pilot))
    learner = learner_of(estimator, seed)
    notes = _input_notes(inputs, scaling)

    choice, tuned = _choose(estimator, learner, pilot, scaling, notes)
    best, blend = choice.selection.best, choice.selection.blend
    used = [best, *(k for k in choice.subspaces if k != best)]
    used = [k for k in used if not choice.subspaces[k].is_empty]
    winner = choice.subspaces[best]
    if tuned is None and not winner.is_empty:
        projected = winner.project(pilot)
        tuned = learner.tune(projected) if learner.model.grid(projected).axes else None
    if estimator.selector is not None and tuned is None and not winner.is_empty:
        notes.append("selector is unused, since the model has no grid; see outer_selector")
    params = {best: tuned.params} if tuned else {}
    members = thread_map(
        lambda k: _fit_member(learner, choice.subspaces[k], params.get(k), pilot), used
    )
    if inputs.is_subsampled:
        members = [
            _refit_member(learner, member, params.get(k), pilot, inputs, scaling)
            for k, member in zip(used, members, strict=True)
        ]
    if blend is not None:
        # The smaller sample limits a fit's precision, so sizes combine harmonically.
        blend = blend.diluted(sum(1 / n for n in inputs.sizes) / sum(1 / n for n in pilot.sizes))
        blend = Blend(blend.weights[used], blend.offset)
    predictor = Predictor(estimator.divergence, scaling, tuple(members), blend)

    encoding = inputs.encoding
    cautions = _cautions(encoding, scaling, pilot, choice)
    for message, category in cautions.items():
        warnings.warn(message, category, stacklevel=4)
    attributes = stamp(estimator, seed, notes, cautions)
    outcome = Outcome(encoding, inputs.sizes, pilot, predictor, choice, tuned, attributes)
    result = partial(build_result, estimator, seed, outcome)
    return Fitted(estimator, encoding, predictor, result, n_jobs)


def _cautions(
    encoding: Encoding, scaling: Scaling, pilot: Samples, choice: Choice
) -> dict[str, type[FdivWarning]]:
    """The reasons to distrust this fit, each with its class of warning."""
    cautions: dict[str, type[FdivWarning]] = {}
    winner = choice.subspaces[choice.selection.best]
    if winner.status is Status.STEP_LIMIT:
        message = "the subspace search was still improving at its step limit; raise max_steps"
        cautions[message] = ConvergenceWarning
    disjoint = scaling.active[disjoint_features(pilot)]
    apart = list(dict.fromkeys(encoding.columns[encoding.sources[k]] for k in disjoint))
    if overlap := overlap_warning(choice.selection.scores, apart):
        cautions[overlap] = OverlapWarning
    if not (winner.is_empty or apart) and (copies := copies_warning(pilot)):
        cautions[copies] = FdivWarning
    return cautions


def _input_notes(inputs: Inputs, scaling: Scaling) -> list[str]:
    encoding = inputs.encoding
    varying = {encoding.sources[feature] for feature in scaling.active}
    notes = list(encoding.notes)
    notes += [
        f"column {name!r} has the same constant in both samples and is ignored"
        for position, name in enumerate(encoding.columns)
        if position not in varying
    ]
    notes += [
        f"column {encoding.features[feature]!r} has a few enormous values, which count as "
        f"{WILD_LIMIT:g} deviations of the rest; if they mark missing cells, pass --missing"
        for feature in scaling.wild
    ]
    if inputs.is_subsampled:
        notes.append(
            f"search, selection and the estimates used {inputs.pilot.sizes[0]} and "
            f"{inputs.pilot.sizes[1]} random rows (max_rows); the ratio is fitted on all rows"
        )
    return notes


def _choose(
    estimator: "Estimator", learner: Learner, pilot: Samples, scaling: Scaling, notes: list[str]
) -> tuple[Choice, Tuned | None]:
    """The subspaces to use, and the model's tuning if choosing them already took it."""
    if pilot.n_features == 0:
        flat = Scores(*(learner.divergence.to_score(np.zeros(n)) for n in pilot.sizes))
        selection = Selection(loss=np.zeros(1), best=0, scores=flat)
        return Choice((NO_DIFFERENCE,), selection, {0: Subspace(np.zeros((0, 0)))}), None
    if estimator.optimizer is None:
        if estimator.outer_selector is not None:
            notes.append("outer_selector is unused, since there is no optimizer")
        tuned = learner.tune(pilot)
        loss = tuned.selection.loss[[tuned.selection.best]]
        selection = attrs.evolve(tuned.selection, loss=loss, best=0)
        return Choice((FULL_SPACE,), selection, {0: Subspace(None)}), tuned

    d = len(scaling.center)
    asked = estimator.n_components or checked_dimensions(
        estimator.optimizer, estimator.optimizer.dimensions(pilot.n_features)
    )
    if min(asked) > d:
        raise ConfigError(f"n_components is {min(asked)}, but the samples have only {d} features")
    if max(asked) > pilot.n_features:
        notes.append(f"n_components is capped at the {pilot.n_features} features that vary")
    dimensions = tuple(sorted({min(m, pilot.n_features) for m in asked}))
    candidates = Candidates(learner, estimator.optimizer, dimensions)
    selector = estimator.outer_selector or component("selector", DEFAULT_OUTER_SELECTOR)
    if estimator.dimension_rule == "paper":
        return candidates.choose_as_paper(pilot, selector), None
    return candidates.choose(pilot, selector), None


def _fit_member(
    learner: Learner, subspace: Subspace, params: Params | None, pilot: Samples
) -> Member:
    return Member(subspace.basis, learner.fit(subspace.project(pilot), params))


def _refit_member(
    learner: Learner,
    member: Member,
    params: Params | None,
    pilot: Samples,
    inputs: Inputs,
    scaling: Scaling,
) -> Member:
    """Carry a fit on the pilot over to all the rows."""
    prepare = partial(scaling.project, member.basis)
    if isinstance(learner.model, StreamingModel):
        stream = SourceStream(inputs.sources, prepare)
        fit = learner.model.refit(learner.divergence, stream, member.fit)
        return Member(member.basis, checked_fit(learner.model, fit))
    if params is None:
        params = learner.tune(Subspace(member.basis).project(pilot)).params
    width = pilot.n_features if member.basis is None else len(member.basis)
    return Member(member.basis, learner.fit(inputs.whole(prepare, width), params))
