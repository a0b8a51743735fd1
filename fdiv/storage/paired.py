"""A recipe, and the fit that its model made of pairs, as JSON data and flat arrays."""

from collections.abc import Mapping
from typing import Any

from fdiv.contracts import PairedFit, RatioModel, State, StorablePairedModel
from fdiv.registry.config import mention
from fdiv.registry.recipe import Recipe
from fdiv.storage import components
from fdiv.storage.components import R
from fdiv.storage.files import saving
from fdiv.support.errors import StorageError


def packed_paired(recipe: Recipe, fit: PairedFit) -> tuple[dict[str, Any], State]:
    with saving():
        state = _storable(recipe.model).dump_paired(fit)
        return components.describe(recipe), state


def unpacked_paired(
    described: Mapping[str, Any], state: State, cls: type[R]
) -> tuple[R, PairedFit]:
    """What `packed_paired` was given, with the recipe as a `cls`."""
    recipe = components.rebuild(described, cls)
    model = _storable(recipe.model)
    try:
        return recipe, model.restore_paired(state)
    except Exception as error:
        raise StorageError(
            f"{mention('model', model)} cannot restore what was saved ({type(error).__name__}: "
            f"{error}); install the version of that plugin which saved it"
        ) from error


def _storable(model: RatioModel) -> StorablePairedModel:
    if not isinstance(model, StorablePairedModel):
        raise StorageError(
            f"{mention('model', model)} cannot be stored as plain arrays, as it is not a "
            "StorablePairedModel; choose another model"
        )
    return model
