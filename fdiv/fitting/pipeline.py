"""From encoded rows to an `Outcome`: scale, search, tune, fit.

Search and selection use a pilot of at most `max_rows` rows a sample, which for most data is all of
them. The chosen model is then fitted on every row.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts.model import LeaveOneOutModel, StreamingModel
from fdiv.contracts.optimizer import Status
from fdiv.contracts.pair_sampling import PairSampling
from fdiv.contracts.samples import Samples, Scores
from fdiv.contracts.selector import Selection
from fdiv.contracts.stopped import StoppedModel
from fdiv.fitting.candidates import FULL_SPACE, NO_DIFFERENCE, Candidate, Choice, OuterTuning
from fdiv.fitting.capabilities import check_capabilities, merge_copies
from fdiv.fitting.diagnostics import disjoint_features, overlap_warning, poor_fit_warning
from fdiv.fitting.ensemble import Ensemble
from fdiv.fitting.held_out import HeldOut, held_out
from fdiv.fitting.members import FitRows, predictor_of
from fdiv.fitting.predictor import Predictor
from fdiv.fitting.search_space import SearchSpace, search_space, unused_parts
from fdiv.fitting.tuning import Learner, Tuned, scored
from fdiv.numerics.scales import WILD_LIMIT, Scaler
from fdiv.reading.names import check_width, default_names
from fdiv.registry.config import component, name_of
from fdiv.registry.recipe import DEFAULT_OUTER_SELECTOR, Recipe, has_candidates
from fdiv.rows.dependence import SampleSizes
from fdiv.rows.inputs import Inputs
from fdiv.rows.pool import open_pool
from fdiv.rows.scaling import learn_scaling
from fdiv.support.errors import (
    ConfigWarning,
    ConvergenceWarning,
    DependenceWarning,
    FdivWarning,
    OverlapWarning,
    PoorFitWarning,
)
from fdiv.support.wording import Note, Topic
from fdiv.tables import Encoding


@attrs.frozen(eq=False)
class Outcome:
    """What a fit found. `pilot` is scaled, with its `sampling`; `tuned` is the winner's.

    `held_out()` is the fit's, and `held_out(ensemble)` that of one of the choice's ensembles alone.
    """

    recipe: Recipe
    seed: int
    encoding: Encoding
    sizes: tuple[int, int]
    sample_sizes: SampleSizes
    pilot: Samples
    sampling: PairSampling
    predictor: Predictor
    choice: Choice
    tuned: Tuned | None
    notes: tuple[Note, ...]
    warnings: dict[str, type[FdivWarning]]
    held_out: Callable[..., HeldOut]


def learner_of(recipe: Recipe, seed: int, *, grouped: bool = False) -> Learner:
    default = "loo" if isinstance(recipe.model, LeaveOneOutModel) and not grouped else "kfold"
    selector = recipe.selector or component("selector", f"selection:{default}")
    return Learner(recipe.divergence, recipe.model, selector, seed)


def fit_arrays(
    recipe: Recipe,
    arrays: Sequence[NDArray[Any]],
    seed: int,
    encoding: Encoding | None = None,
    sampling: PairSampling | None = None,
) -> Outcome:
    """Fit two samples that are encoded already. `encoding` says what their features are."""
    check_width(arrays[0].shape[1], "the encoded table")
    encoding = encoding or Encoding.of_features(default_names(arrays[0].shape[1]))
    return fit_rows(
        recipe, Inputs.of_arrays(arrays, encoding, sampling, recipe.max_rows, seed), seed
    )


def fit_rows(recipe: Recipe, inputs: Inputs, seed: int) -> Outcome:
    """The outcome's `warnings` are the caller's to give."""
    check_capabilities(recipe, inputs.dependence.pair, inputs.is_weighted)
    kept, sampling, unsupported = merge_copies(recipe, inputs.pilot, inputs.dependence.pair)
    raw = inputs.pilot.take(kept) if sampling is not inputs.dependence.pair else inputs.pilot
    weights = np.hstack([side.row_weights for side in sampling]) if sampling.is_weighted else None
    beyond = inputs.sources if inputs.is_subsampled else ()
    scaling = learn_scaling(raw, beyond, scale=recipe.scale, weights=weights)
    pilot = Samples(*(np.ascontiguousarray(scaling(side)) for side in raw))
    learner = learner_of(recipe, seed, grouped=sampling.is_grouped)
    notes = _input_notes(inputs, scaling)
    pool = cache(partial(open_pool, inputs, scaling, pilot, sampling, kept, seed))
    data = FitRows(inputs, scaling, pilot, sampling, pool, kept)

    space = search_space(recipe, pilot.n_features, len(scaling.center))
    notes += space.notes
    choice, tuned = _choose(recipe, learner, data, space)
    winner = choice.used[choice.selection.best]
    if tuned is None and not winner.is_empty:
        projected, own = winner.project(pilot), learner.of(winner.model)
        tuned = own.tune(projected, sampling) if own.model.grid(projected).axes else None
    params = tuned.params if tuned else None
    predictor = predictor_of(learner, data, choice, params)
    if inputs.is_subsampled:
        notes.append(_rows_note(recipe, data, predictor))

    warnings = _warnings(inputs.encoding, scaling, pilot, sampling, choice)
    warnings |= dict.fromkeys(unused_parts(recipe, space, pilot), ConfigWarning)
    validated = choice.selection.scores, scored(choice.selection, sampling)
    if poor := poor_fit_warning(recipe.divergence, *validated):
        warnings[poor] = PoorFitWarning
    if unsupported:
        message = (
            f"{unsupported[0]} cannot keep copies or related rows together, which overstates the "
        )
        warnings[f"{message}difference; choose another"] = DependenceWarning
    warnings |= dict.fromkeys(inputs.dependence.doubts.values(), DependenceWarning)
    rows = inputs.encoding, inputs.sizes, inputs.sample_sizes(), pilot, sampling

    @cache
    def unseen(ensemble: Ensemble | None = None) -> HeldOut:
        if ensemble:
            alone = _alone(ensemble, learner, data)
            return held_out(learner, data, alone, None, predictor_of(learner, data, alone, None))
        selection = choice.selection
        if selection.rows is None and tuple(map(len, selection.scores)) == pilot.sizes:
            return held_out(learner, data, choice, params, predictor)
        # This selector scored only some of the rows, and the default ones score them all.
        folded = attrs.evolve(recipe, selector=None, outer_selector=None)
        return fit_rows(folded, inputs, seed).held_out()

    noted = tuple(map(Note, notes))
    return Outcome(recipe, seed, *rows, predictor, choice, tuned, noted, warnings, unseen)


def _warnings(
    encoding: Encoding, scaling: Scaler, pilot: Samples, sampling: PairSampling, choice: Choice
) -> dict[str, type[FdivWarning]]:
    """The reasons to distrust this fit, each with its class of warning."""
    warnings: dict[str, type[FdivWarning]] = {}
    selection = choice.selection
    if choice.used[selection.best].status is Status.STEP_LIMIT:
        message = "the subspace search was still improving at its step limit; raise max_steps"
        warnings[message] = ConvergenceWarning
    disjoint = scaling.active[disjoint_features(pilot, sampling)]
    apart = list(dict.fromkeys(encoding.columns[encoding.sources[k]] for k in disjoint))
    if overlap := overlap_warning(selection.scores, scored(selection, sampling), apart):
        warnings[overlap] = OverlapWarning
    return warnings


def _input_notes(inputs: Inputs, scaling: Scaler) -> list[str]:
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
    return notes + wild_notes(encoding, scaling)


def wild_notes(encoding: Encoding, scaling: Scaler) -> list[str]:
    return [
        Note(
            f"column {encoding.features[feature]!r} has a few enormous values, which count as "
            f"{WILD_LIMIT:g} deviations of the rest; if they mark missing cells, pass --missing",
            Topic.WILD,
            encoding.features[feature],
        )
        for feature in scaling.wild
        if not encoding.rules[encoding.sources[feature]].prose
    ]


def _rows_note(recipe: Recipe, data: FitRows, predictor: Predictor) -> str:
    used = "search, selection and the estimates used {} and {} random rows (max_rows)"
    note = used.format(*data.inputs.pilot.sizes) + "; the ratio is fitted on all rows"
    models = [member.model or recipe.model for member in predictor.members]
    held = (name_of(own) for own in models if not isinstance(own, StreamingModel | StoppedModel))
    if data.inputs.is_lazy and (names := dict.fromkeys(held)):
        note += f", but {' and '.join(names)}, which cannot stream, on those"
    stopped = dict.fromkeys(name_of(model) for model in models if isinstance(model, StoppedModel))
    if stopped and (sizes := data.pool().samples.sizes) != data.inputs.sizes:
        note += f", but {' and '.join(stopped)} on {sizes[0]} and {sizes[1]}"
    return note


def _choose(
    recipe: Recipe, learner: Learner, data: FitRows, space: SearchSpace
) -> tuple[Choice, Tuned | None]:
    """The candidates to use, and the model's tuning if choosing them already took it."""
    pilot, sampling = data.pilot, data.sampling
    if pilot.n_features == 0:
        flat = Scores(*(learner.divergence.to_score(np.zeros(n)) for n in pilot.sizes))
        selection = Selection(loss=np.zeros(1), best=0, scores=flat)
        return Choice((NO_DIFFERENCE,), selection, {0: Candidate(np.zeros((0, 0)))}), None
    if not has_candidates(recipe):
        return _single_candidate(learner, data)
    others = [_on_all_features(learner.of(model), data) for model in space.others]
    outer = OuterTuning(learner, recipe.optimizer, space.dimensions, others)
    selector = recipe.outer_selector or component("selector", DEFAULT_OUTER_SELECTOR)
    if recipe.dimension_rule == "paper":
        return outer.choose_as_paper(pilot, sampling, selector), None
    return outer.choose(pilot, sampling, selector), None


def _on_all_features(learner: Learner, data: FitRows) -> Candidate:
    model, ensemble = learner.model, None
    if isinstance(model, StoppedModel):
        ensemble = Ensemble(learner.divergence, model, data.pool(), learner.seed)
    return Candidate(None, model=model, ensemble=ensemble)


def _alone(ensemble: Ensemble, learner: Learner, data: FitRows) -> Choice:
    loss = data.sampling.mean(learner.divergence.row_losses(ensemble.held_out))
    selection = Selection(loss=loss[None], best=0, scores=ensemble.held_out)
    used = Candidate(None, model=ensemble.model, ensemble=ensemble)
    return Choice((FULL_SPACE,), selection, {0: used})


def _single_candidate(learner: Learner, data: FitRows) -> tuple[Choice, Tuned | None]:
    """The model on all the features, as the only candidate."""
    if ensemble := _on_all_features(learner, data).ensemble:
        return _alone(ensemble, learner, data), None
    tuned = learner.tune(data.pilot, data.sampling)
    loss = tuned.selection.loss[[tuned.selection.best]]
    selection = attrs.evolve(tuned.selection, loss=loss, best=0)
    return Choice((FULL_SPACE,), selection, {0: Candidate(None)}), tuned
