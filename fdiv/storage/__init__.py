"""A fit as one netCDF file: its result under the usual names, and what scoring needs as `fdiv_*`.

The file holds only numbers and text. Every later release must read what is written here: add to
the layout freely, but raise `netcdf.FORMAT` if an older release would misread the addition.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from fdiv.contracts import Blend, RatioModel, StorableModel
from fdiv.findings.finding import Finding, from_json, to_json
from fdiv.fitting.predictor import Member, Predictor
from fdiv.registry.config import mention
from fdiv.registry.recipe import Recipe, models
from fdiv.rows.scaling import Scaling
from fdiv.storage import components, netcdf
from fdiv.storage.components import R
from fdiv.support.atomic import write_atomically
from fdiv.support.errors import StorageError
from fdiv.tables import Encoding

_PREFIX = "fdiv_"


def write(
    path: str | os.PathLike[str],
    recipe: Recipe,
    encoding: Encoding,
    predictor: Predictor,
    result: xr.Dataset,
    findings: Sequence[Finding],
) -> None:
    """Write the parts of a fit to `path`, whole or not at all."""
    with _saving():
        used = [_storable(member.model or recipe.model) for member in predictor.members]
        _storable(recipe.model)
        header = {
            "estimator": components.describe(recipe),
            "encoding": encoding.to_json(),
            "n_members": len(predictor.members),
            "member_models": [models(recipe).index(model) for model in used],
            "variables": list(result.data_vars),
            "coordinates": list(result.coords),
            "attrs": result.attrs,
            "findings": to_json(findings),
        }
        arrays = {str(name): variable for name, variable in result.variables.items()}
        for name, values in _flatten(used, predictor).items():
            dims = [f"{_PREFIX}{name}_{axis}" for axis in range(np.ndim(values))]
            arrays[_PREFIX + name] = xr.Variable(dims, np.asarray(values))
        data = netcdf.to_bytes(arrays, header, result.attrs)
    write_atomically(path, data, StorageError)


def read(
    path: str | os.PathLike[str], cls: type[R]
) -> tuple[R, Encoding, Predictor, xr.Dataset, list[Finding]]:
    """The parts that `write` was given, with the recipe as a `cls`."""
    try:
        with Path(path).expanduser().open("rb") as file:
            arrays, header = netcdf.from_file(file)
        if "n_members" not in header:
            raise StorageError("it is a monitor's state, not a fit; give it to `monitor` as state")
        recipe = components.rebuild(header["estimator"], cls)
        encoding = Encoding.from_json(header["encoding"])
        flat = _under(_PREFIX, {name: variable.values for name, variable in arrays.items()})
        # In format 1 every member has the recipe's own model.
        predictor = _assemble(recipe, flat, header.get("member_models", [0] * header["n_members"]))
    except (OSError, StorageError) as error:
        reason = getattr(error, "strerror", None) or error
        raise StorageError(f"cannot open {path}: {reason}") from error
    variables, coordinates = (
        {name: arrays[name] for name in header[kind]} for kind in ("variables", "coordinates")
    )
    result = xr.Dataset(variables, coordinates, header["attrs"])
    return recipe, encoding, predictor, result, from_json(header.get("findings", "[]"))


def check_storable(recipe: Recipe) -> None:
    """Say, before any fit, if this recipe's fits cannot be saved."""
    with _saving():
        for model in models(recipe):
            _storable(model)
        components.describe(recipe)


@contextmanager
def _saving() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise StorageError(f"cannot save this fit: {error}") from error


def _storable(model: RatioModel) -> StorableModel:
    if not isinstance(model, StorableModel):
        raise StorageError(
            f"{mention('model', model)} cannot be stored as plain arrays, as it is not a "
            "StorableModel; choose another model"
        )
    return model


def _under(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    return {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}


def _flatten(used: Sequence[StorableModel], predictor: Predictor) -> dict[str, ArrayLike]:
    flat: dict[str, ArrayLike] = {
        f"scaling_{name}": values for name, values in attrs.asdict(predictor.scaling).items()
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


def _assemble(recipe: Recipe, flat: Mapping[str, NDArray[Any]], used: Sequence[int]) -> Predictor:
    members = []
    for k, position in enumerate(used):
        model = _storable(models(recipe)[position])
        try:
            fit = model.restore(recipe.divergence, _under(f"member{k}_state_", flat))
        except Exception as error:
            raise StorageError(
                f"{mention('model', model)} cannot restore what was saved ({type(error).__name__}: "
                f"{error}); install the version of that plugin which saved it"
            ) from error
        members.append(Member(flat.get(f"member{k}_basis"), fit, model if position else None))
    scaling = Scaling(**_under("scaling_", flat))
    blend = None
    if "blend_weights" in flat:
        blend = Blend(flat["blend_weights"], float(flat["blend_offset"]))
    return Predictor(recipe.divergence, scaling, tuple(members), blend)
