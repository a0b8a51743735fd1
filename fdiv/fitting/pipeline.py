"""From encoded rows to an `Outcome`: scale, search, tune, fit.

Search and selection use a pilot of at most `max_rows` rows a sample, which for most data is all of
them. The chosen model is then fitted on every row.
"""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts.grid import Params
from fdiv.contracts.model import LeaveOneOutModel, RatioFit, StreamingModel
from fdiv.contracts.optimizer import Status
from fdiv.contracts.samples import Samples, Scores
from fdiv.contracts.selector import Blend, Selection
from fdiv.fitting.candidates import FULL_SPACE, NO_DIFFERENCE, Candidates, Choice, Subspace
from fdiv.fitting.diagnostics import copies_warning, disjoint_features, overlap_warning
from fdiv.fitting.predictor import Member, Predictor
from fdiv.fitting.tuning import Learner, Tuned
from fdiv.parallel import thread_map
from fdiv.reading.names import check_width, default_names
from fdiv.registry.checks import checked_dimensions, checked_fit
from fdiv.registry.config import component
from fdiv.registry.recipe import DEFAULT_OUTER_SELECTOR, Recipe
from fdiv.rows.inputs import Inputs
from fdiv.rows.scaling import WILD_LIMIT, Scaling, learn_scaling, with_wild_clipped
from fdiv.rows.sources import SourceStream
from fdiv.support.errors import ConfigError, ConvergenceWarning, FdivWarning, OverlapWarning
from fdiv.support.wording import Note, Topic
from fdiv.tables import Encoding


@attrs.frozen(eq=False)
class Outcome:
    """What a fit found. `pilot` is scaled; `tuned` belongs to the winning subspace."""

    recipe: Recipe
    seed: int
    encoding: Encoding
    sizes: tuple[int, int]
    pilot: Samples
    predictor: Predictor
    choice: Choice
    tuned: Tuned | None
    notes: tuple[Note, ...]
    warnings: tuple[str, ...]


def learner_of(recipe: Recipe, seed: int) -> Learner:
    default = "loo" if isinstance(recipe.model, LeaveOneOutModel) else "kfold"
    selector = recipe.selector or component("selector", f"selection:{default}")
    return Learner(recipe.divergence, recipe.model, selector, seed)


def fit_arrays(
    recipe: Recipe, arrays: Sequence[NDArray[Any]], seed: int, features: Sequence[str] = ()
) -> Outcome:
    """Fit two samples that are encoded already. `features` names them in the fit's messages."""
    check_width(arrays[0].shape[1], "the encoded table")
    features = features or default_names(arrays[0].shape[1])
    return fit_rows(recipe, Inputs.of_arrays(arrays, features, recipe.max_rows, seed), seed)


def fit_rows(recipe: Recipe, inputs: Inputs, seed: int) -> Outcome:
    scaling = learn_scaling(inputs.pilot, inputs.sources, scale=recipe.scale)
    scaling = with_wild_clipped(scaling, inputs.pilot) if recipe.scale else scaling
    pilot = Samples(*(np.ascontiguousarray(scaling(side)) for side in inputs.pilot))
    learner = learner_of(recipe, seed)
    notes = _input_notes(inputs, scaling)

    choice, tuned = _choose(recipe, learner, pilot, scaling, notes)
    best, blend = choice.selection.best, choice.selection.blend
    used = [best, *(k for k in choice.subspaces if k != best)]
    used = [k for k in used if not choice.subspaces[k].is_empty]
    winner = choice.subspaces[best]
    if tuned is None and not winner.is_empty:
        projected = winner.project(pilot)
        tuned = learner.tune(projected) if learner.model.grid(projected).axes else None
    if recipe.selector is not None and tuned is None and not winner.is_empty:
        notes.append("selector is unused, since the model has no grid; see outer_selector")
    params = {best: tuned.params} if tuned else {}
    chosen = [(choice.subspaces[k], params.get(k)) for k in used]
    fits = thread_map(lambda each: learner.fit(each[0].project(pilot), each[1]), chosen)
    if inputs.is_subsampled:
        fits = [
            _refit(learner, *each, fit, inputs, scaling)
            for each, fit in zip(chosen, fits, strict=True)
        ]
    members = tuple(Member(each[0].basis, fit) for each, fit in zip(chosen, fits, strict=True))
    if blend is not None:
        # The smaller sample limits a fit's precision, so sizes combine harmonically.
        blend = blend.diluted(sum(1 / n for n in inputs.sizes) / sum(1 / n for n in pilot.sizes))
        blend = Blend(blend.weights[used], blend.offset)
    predictor = Predictor(recipe.divergence, scaling, members, blend)

    encoding = inputs.encoding
    cautions = _cautions(encoding, scaling, pilot, choice)
    for message, category in cautions.items():
        warnings.warn(message, category, stacklevel=4)
    said = tuple(map(Note, notes)), tuple(cautions)
    return Outcome(recipe, seed, encoding, inputs.sizes, pilot, predictor, choice, tuned, *said)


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
    notes: list[str] = list(encoding.notes)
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
    recipe: Recipe, learner: Learner, pilot: Samples, scaling: Scaling, notes: list[str]
) -> tuple[Choice, Tuned | None]:
    """The subspaces to use, and the model's tuning if choosing them already took it."""
    if pilot.n_features == 0:
        flat = Scores(*(learner.divergence.to_score(np.zeros(n)) for n in pilot.sizes))
        selection = Selection(loss=np.zeros(1), best=0, scores=flat)
        return Choice((NO_DIFFERENCE,), selection, {0: Subspace(np.zeros((0, 0)))}), None
    if recipe.optimizer is None:
        if recipe.outer_selector is not None:
            notes.append("outer_selector is unused, since there is no optimizer")
        tuned = learner.tune(pilot)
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
        return candidates.choose_as_paper(pilot, selector), None
    return candidates.choose(pilot, selector), None


def _refit(
    learner: Learner,
    subspace: Subspace,
    params: Params | None,
    fit: RatioFit,
    inputs: Inputs,
    scaling: Scaling,
) -> RatioFit:
    """Carry a fit on the pilot over to all the rows."""
    model, prepare = learner.model, partial(scaling.project, subspace.basis)
    if isinstance(model, StreamingModel):
        return checked_fit(
            model, model.refit(learner.divergence, SourceStream(inputs.sources, prepare), fit)
        )
    pilot = Samples(*map(prepare, inputs.pilot))
    params = learner.tune(pilot).params if params is None else params
    return learner.fit(inputs.whole(prepare, pilot.n_features), params)
