"""From encoded rows to an `Outcome`: scale, search, tune, fit.

Search and selection use a pilot of at most `max_rows` rows a sample, which for most data is all of
them. The chosen model is then fitted on every row.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts.grid import Params
from fdiv.contracts.model import LeaveOneOutModel, RatioFit, StreamingModel
from fdiv.contracts.optimizer import Status
from fdiv.contracts.pair_sampling import PairSampling
from fdiv.contracts.samples import Rows, Samples, Scores
from fdiv.contracts.sampling import Sampling
from fdiv.contracts.selector import Blend, Selection
from fdiv.fitting.candidates import FULL_SPACE, NO_DIFFERENCE, Candidates, Choice, Subspace
from fdiv.fitting.diagnostics import disjoint_features, overlap_warning
from fdiv.fitting.following import check_able, with_copies_handled
from fdiv.fitting.predictor import Member, Predictor
from fdiv.fitting.tuning import Learner, Tuned, scored
from fdiv.parallel import thread_map
from fdiv.reading.names import check_width, default_names
from fdiv.registry.checks import checked_dimensions, checked_fit
from fdiv.registry.config import component
from fdiv.registry.recipe import DEFAULT_OUTER_SELECTOR, Recipe
from fdiv.rows.dependence import Grounds
from fdiv.rows.inputs import Inputs
from fdiv.rows.scaling import WILD_LIMIT, Scaling, learn_scaling, with_wild_clipped
from fdiv.rows.sources import SourceStream
from fdiv.support.errors import (
    ConfigError,
    ConvergenceWarning,
    DependenceWarning,
    FdivWarning,
    OverlapWarning,
)
from fdiv.support.wording import Note, Topic
from fdiv.tables import Encoding


@attrs.frozen(eq=False)
class Outcome:
    """What a fit found. `pilot` is scaled, with its `sampling`; `tuned` is the winner's."""

    recipe: Recipe
    seed: int
    encoding: Encoding
    sizes: tuple[int, int]
    grounds: Grounds
    pilot: Samples
    sampling: PairSampling
    predictor: Predictor
    choice: Choice
    tuned: Tuned | None
    notes: tuple[Note, ...]
    warnings: dict[str, type[FdivWarning]]


def learner_of(recipe: Recipe, seed: int, *, grouped: bool = False) -> Learner:
    default = "loo" if isinstance(recipe.model, LeaveOneOutModel) and not grouped else "kfold"
    selector = recipe.selector or component("selector", f"selection:{default}")
    return Learner(recipe.divergence, recipe.model, selector, seed)


def fit_arrays(
    recipe: Recipe,
    arrays: Sequence[NDArray[Any]],
    seed: int,
    features: Sequence[str] = (),
    sampling: PairSampling | None = None,
) -> Outcome:
    """Fit two samples that are encoded already. `features` names them in the fit's messages."""
    check_width(arrays[0].shape[1], "the encoded table")
    features = features or default_names(arrays[0].shape[1])
    return fit_rows(
        recipe, Inputs.of_arrays(arrays, features, sampling, recipe.max_rows, seed), seed
    )


def fit_rows(recipe: Recipe, inputs: Inputs, seed: int) -> Outcome:
    """The outcome's `warnings` are the caller's to give."""
    check_able(recipe, inputs.dependence.pair, inputs.is_weighted)
    raw, sampling, heedless = with_copies_handled(recipe, inputs.pilot, inputs.dependence.pair)
    weights = np.hstack([side.row_weights for side in sampling]) if sampling.is_weighted else None
    beyond = inputs.sources if inputs.is_subsampled else ()
    scaling = learn_scaling(raw, beyond, scale=recipe.scale, weights=weights)
    scaling = with_wild_clipped(scaling, raw) if recipe.scale else scaling
    pilot = Samples(*(np.ascontiguousarray(scaling(side)) for side in raw))
    learner = learner_of(recipe, seed, grouped=sampling.is_grouped)
    notes = _input_notes(inputs, scaling)

    choice, tuned = _choose(recipe, learner, pilot, sampling, scaling, notes)
    best, blend = choice.selection.best, choice.selection.blend
    used = [best, *(k for k in choice.subspaces if k != best)]
    used = [k for k in used if not choice.subspaces[k].is_empty]
    winner = choice.subspaces[best]
    if tuned is None and not winner.is_empty:
        projected = winner.project(pilot)
        tuned = learner.tune(projected, sampling) if learner.model.grid(projected).axes else None
    if recipe.selector is not None and tuned is None and not winner.is_empty:
        notes.append("selector is unused, since the model has no grid; see outer_selector")

    params = {best: tuned.params} if tuned else {}
    chosen = [(choice.subspaces[k], params.get(k)) for k in used]
    fits = thread_map(lambda each: learner.fit(each[0].project(pilot), each[1], sampling), chosen)
    share = 1.0
    if inputs.is_subsampled:
        refit = partial(_refit, learner, pilot, sampling, inputs, scaling)
        fits = [refit(*each, fit) for each, fit in zip(chosen, fits, strict=True)]
        # The smaller sample limits a fit's precision, so sizes combine harmonically.
        sizes = inputs.effective_rows(), inputs.dependence.pair.effective_rows(inputs.pilot)
        share = sum(1 / n for n in sizes[0]) / sum(1 / n for n in sizes[1])
    members = tuple(Member(each[0].basis, fit) for each, fit in zip(chosen, fits, strict=True))
    if blend is not None:
        blend = blend.diluted(share)
        blend = Blend(blend.weights[used], blend.offset)
    predictor = Predictor(recipe.divergence, scaling, members, blend)

    cautions = _cautions(inputs.encoding, scaling, pilot, sampling, choice)
    if heedless:
        message = f"{heedless[0]} cannot keep exact copies of a row together, which overstates the "
        cautions[f"{message}difference; choose another, or drop the copies"] = DependenceWarning
    cautions |= dict.fromkeys(inputs.dependence.doubts.values(), DependenceWarning)
    rows = inputs.encoding, inputs.sizes, inputs.grounds(), pilot, sampling
    return Outcome(recipe, seed, *rows, predictor, choice, tuned, tuple(map(Note, notes)), cautions)


def _cautions(
    encoding: Encoding, scaling: Scaling, pilot: Samples, sampling: PairSampling, choice: Choice
) -> dict[str, type[FdivWarning]]:
    """The reasons to distrust this fit, each with its class of warning."""
    cautions: dict[str, type[FdivWarning]] = {}
    selection = choice.selection
    if choice.subspaces[selection.best].status is Status.STEP_LIMIT:
        message = "the subspace search was still improving at its step limit; raise max_steps"
        cautions[message] = ConvergenceWarning
    disjoint = scaling.active[disjoint_features(pilot, sampling)]
    apart = list(dict.fromkeys(encoding.columns[encoding.sources[k]] for k in disjoint))
    if overlap := overlap_warning(selection.scores, scored(selection, sampling), apart):
        cautions[overlap] = OverlapWarning
    return cautions


def _input_notes(inputs: Inputs, scaling: Scaling) -> list[str]:
    encoding = inputs.encoding
    varying = {encoding.sources[feature] for feature in scaling.active}
    notes: list[str] = [*encoding.notes, *inputs.dependence.notes]
    notes += [
        Note(
            f"column {name!r} has the same constant in both samples and is ignored",
            Topic.CONSTANT,
            name,
        )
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
    recipe: Recipe,
    learner: Learner,
    pilot: Samples,
    sampling: PairSampling,
    scaling: Scaling,
    notes: list[str],
) -> tuple[Choice, Tuned | None]:
    """The subspaces to use, and the model's tuning if choosing them already took it."""
    if pilot.n_features == 0:
        flat = Scores(*(learner.divergence.to_score(np.zeros(n)) for n in pilot.sizes))
        selection = Selection(loss=np.zeros(1), best=0, scores=flat)
        return Choice((NO_DIFFERENCE,), selection, {0: Subspace(np.zeros((0, 0)))}), None
    if recipe.optimizer is None:
        if recipe.outer_selector is not None:
            notes.append("outer_selector is unused, since there is no optimizer")
        tuned = learner.tune(pilot, sampling)
        loss = tuned.selection.loss[[tuned.selection.best]]
        selection = attrs.evolve(tuned.selection, loss=loss, best=0)
        return Choice((FULL_SPACE,), selection, {0: Subspace(None)}), tuned

    d = len(scaling.center)
    asked = recipe.n_components or checked_dimensions(
        recipe.optimizer, recipe.optimizer.dimensions(pilot.n_features)
    )
    if min(asked) > d:
        raise ConfigError(f"n_components is {min(asked)}, but the samples have only {d} features")
    if max(asked) > pilot.n_features:
        notes.append(f"n_components is capped at the {pilot.n_features} features that vary")
    dimensions = tuple(sorted({min(m, pilot.n_features) for m in asked}))
    candidates = Candidates(learner, recipe.optimizer, dimensions)
    selector = recipe.outer_selector or component("selector", DEFAULT_OUTER_SELECTOR)
    if recipe.dimension_rule == "paper":
        return candidates.choose_as_paper(pilot, sampling, selector), None
    return candidates.choose(pilot, sampling, selector), None


def _refit(
    learner: Learner,
    pilot: Samples,
    sampling: PairSampling,
    inputs: Inputs,
    scaling: Scaling,
    subspace: Subspace,
    params: Params | None,
    fit: RatioFit,
) -> RatioFit:
    """Carry a fit on the pilot over to all the rows."""
    model, prepare = learner.model, partial(scaling.project, subspace.basis)
    is_plain = all(side.is_plain for side in inputs.dependence.pair) and not inputs.is_weighted
    weights = inputs.weights() if model.takes_weights and not is_plain else None
    if isinstance(model, StreamingModel):
        stream = SourceStream(inputs.sources, prepare, weights)
        return checked_fit(model, model.refit(learner.divergence, stream, fit))
    projected = subspace.project(pilot)
    params = learner.tune(projected, sampling).params if params is None else params
    whole = inputs.whole(prepare, projected.n_features)
    if weights is None:
        return learner.fit(whole, params)
    rows = Rows(*map(np.flatnonzero, weights))
    weighted = (Sampling(len(at), own[at]) for at, own in zip(rows, weights, strict=True))
    return learner.fit(whole.take(rows), params, PairSampling(*weighted))
