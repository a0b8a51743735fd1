"""A fit's recipe and predictor as a header and flat arrays, which `files` writes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fdiv.contracts import Blend, RatioModel, StorableModel
from fdiv.fitting.predictor import Member, Predictor
from fdiv.numerics.scales import Scaler
from fdiv.registry.config import mention
from fdiv.registry.recipe import Recipe, models
from fdiv.storage import components
from fdiv.storage.components import R
from fdiv.storage.files import Stored, saving
from fdiv.support.errors import StorageError

_SCALING = ("center", "scale", "active", "wild")


def packed(recipe: Recipe, predictor: Predictor) -> tuple[dict[str, Any], dict[str, ArrayLike]]:
    with saving():
        used = [_storable(member.model or recipe.model) for member in predictor.members]
        _storable(recipe.model)
        header = {
            "estimator": components.describe(recipe),
            "n_members": len(predictor.members),
            "member_models": [models(recipe).index(model) for model in used],
        }
        return header, _flatten(used, predictor)


def unpacked(stored: Stored, cls: type[R]) -> tuple[R, Predictor]:
    """What `packed` was given, with the recipe as a `cls`."""
    header = stored.header
    recipe = components.rebuild(header["estimator"], cls)
    # In format 1 every member has the recipe's own model.
    return recipe, _assemble(recipe, stored, header.get("member_models", [0] * header["n_members"]))


def check_storable(recipe: Recipe) -> None:
    """Say, before any fit, if this recipe's fits cannot be saved."""
    with saving():
        for model in models(recipe):
            _storable(model)
        components.describe(recipe)


def _storable(model: RatioModel) -> StorableModel:
    if not isinstance(model, StorableModel):
        raise StorageError(
            f"{mention('model', model)} cannot be stored as plain arrays, as it is not a "
            "StorableModel; choose another model"
        )
    return model


def _flatten(used: Sequence[StorableModel], predictor: Predictor) -> dict[str, ArrayLike]:
    flat: dict[str, ArrayLike] = {
        f"scaling_{name}": getattr(predictor.scaling, name) for name in _SCALING
    }
    if predictor.blend is not None:
        flat |= {"blend_weights": predictor.blend.weights, "blend_offset": predictor.blend.offset}
    for k, (model, member) in enumerate(zip(used, predictor.members, strict=True)):
        if member.basis is not None:
            flat[f"member{k}_basis"] = member.basis
        for name, values in model.dump(member.fit).items():
            if np.asarray(values).dtype.kind not in "biufc":
                raise StorageError(
                    f"{mention('model', model)} dumped {name!r}, which is not a numeric array"
                )
            flat[f"member{k}_state_{name}"] = values
    return flat


def _assemble(recipe: Recipe, stored: Stored, used: Sequence[int]) -> Predictor:
    members, flat = [], stored.arrays
    for k, position in enumerate(used):
        model = _storable(models(recipe)[position])
        try:
            fit = model.restore(recipe.divergence, stored.under(f"member{k}_state_"))
        except Exception as error:
            raise StorageError(
                f"{mention('model', model)} cannot restore what was saved ({type(error).__name__}: "
                f"{error}); install the version of that plugin which saved it"
            ) from error
        members.append(Member(flat.get(f"member{k}_basis"), fit, model))
    scaling = Scaler(*(flat[f"scaling_{name}"] for name in _SCALING))
    blend = None
    if "blend_weights" in flat:
        blend = Blend(flat["blend_weights"], float(flat["blend_offset"]))
    return Predictor(recipe.divergence, scaling, tuple(members), blend)
