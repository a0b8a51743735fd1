"""What a recipe leaves to choose among on these rows, and which parts then have no effect."""

from typing import NamedTuple

from fdiv.contracts import RatioModel, Samples, StoppedModel
from fdiv.registry.checks import checked_dimensions, checked_grid
from fdiv.registry.config import mention
from fdiv.registry.recipe import Recipe, has_candidates, models
from fdiv.support.errors import ConfigError


class SearchSpace(NamedTuple):
    """The subspaces' `dimensions`, and the `others` that are tried on all the features."""

    dimensions: tuple[int, ...]
    others: list[RatioModel]
    notes: list[str]


def search_space(recipe: Recipe, n_varying: int, n_features: int) -> SearchSpace:
    others, notes = models(recipe)[1:], []
    if recipe.optimizer is None or n_varying == 0:
        return SearchSpace((n_varying,), others, [])
    asked = recipe.n_components or checked_dimensions(
        recipe.optimizer, recipe.optimizer.dimensions(n_varying)
    )
    if min(asked) > n_features:
        raise ConfigError(
            f"n_components is {min(asked)}, but the samples have only {n_features} features"
        )
    if max(asked) > n_varying:
        notes.append(f"n_components is capped at the {n_varying} features that vary")
    dimensions = tuple(sorted({min(m, n_varying) for m in asked}))
    is_fixed = recipe.n_components is not None and n_varying not in dimensions
    if others and (is_fixed or recipe.dimension_rule != "nested"):
        others = []
        notes.append("other models are not tried, since the config fixes the choice of subspace")
    return SearchSpace(dimensions, others, notes)


def unused_parts(recipe: Recipe, space: SearchSpace, pilot: Samples) -> list[str]:
    """A sentence for each part that cannot change this fit."""
    if pilot.n_features == 0:
        return []
    searched = [m for m in space.dimensions if 0 < m < pilot.n_features]
    causes = {}
    if recipe.optimizer and recipe.n_components is not None and not searched:
        causes[mention("optimizer", recipe.optimizer)] = "n_components leaves nothing to search for"
    if recipe.outer_selector and not has_candidates(recipe):
        causes[mention("outer_selector", recipe.outer_selector)] = "there is no optimizer"
    if recipe.selector and not _selects(recipe, space, pilot, bool(searched)):
        causes[mention("selector", recipe.selector)] = (
            f"{mention('model', recipe.model)} has no grid; outer_selector picks among candidates"
        )
    tried = [recipe.model, *(recipe.other_models or ())]
    for model in recipe.extra_models or ():
        if model in tried:
            causes[mention("extra model", model)] = "it is a candidate already"
        elif not space.others:
            causes[mention("extra model", model)] = "the config fixes the choice of subspace"
        tried.append(model)
    return [f"{part} has no effect, since {cause}" for part, cause in causes.items()]


def _selects(recipe: Recipe, space: SearchSpace, pilot: Samples, is_searched: bool) -> bool:
    """Whether the selector tunes some model, or gives the held-out scores that are reported."""
    model = recipe.model
    if recipe.dimension_rule == "paper" and len(space.dimensions) > 1:
        return True
    if not (has_candidates(recipe) or isinstance(model, StoppedModel)):
        return True
    if is_searched and recipe.optimizer and recipe.optimizer.needs_objective:
        return True  # it validates the starts
    return any(checked_grid(each, each.grid(pilot)).axes for each in (model, *space.others))
