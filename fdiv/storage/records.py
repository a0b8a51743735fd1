"""A fitted object as a tree of records: a header that JSON holds, and flat arrays.

A record is an attrs class or a named tuple. Only the classes that a kind of file lists are written
or built, so loading runs no code from the file. Their listed names and their fields' names are
keys of the format: renaming either takes a migration.
"""

import os
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import xarray as xr

from fdiv.contracts import Component, PairedFit
from fdiv.fitting.predictor import Predictor
from fdiv.numerics.ranks import NormalScores
from fdiv.numerics.scales import Scaler
from fdiv.registry.recipe import Recipe
from fdiv.storage import components, fits, paired
from fdiv.storage.files import Stored, saving, write_file
from fdiv.support.errors import StorageError
from fdiv.tables import Encoding

_SHARED = {"scaler": Scaler, "normal scores": NormalScores}


def write_records(
    path: str | os.PathLike[str],
    kind: str,
    root: object,
    classes: Mapping[str, type],
    result: xr.Dataset | None = None,
) -> None:
    """`root` may hold `result`, and one predictor or paired fit, which must follow its recipe."""
    names = {cls: name for name, cls in {**_SHARED, **classes}.items()}
    header: dict[str, Any] = {}
    arrays: dict[str, Any] = {}
    recipes: list[Recipe] = []

    def node(value: Any) -> Any:
        if type(value) in names:
            fields = attrs.asdict(value, recurse=False) if attrs.has(type(value)) else None
            pairs = (fields or value._asdict()).items()
            return ["record", names[type(value)], {k.lstrip("_"): node(v) for k, v in pairs}]
        match value:
            case np.generic():
                return node(value.item())
            case str() | int() | float() | None:
                return value
            case np.ndarray() if value.dtype.kind in "OU":
                return ["labels", value.dtype.str, node(value.tolist())]
            case np.ndarray():
                arrays[key := f"array{len(arrays)}"] = value
                return ["array", key]
            case list() | tuple():
                return [type(value).__name__, [node(item) for item in value]]
            case dict():
                return ["dict", [[node(key), node(item)] for key, item in value.items()]]
            case xr.Dataset() if value is result:
                return ["result"]
            case Encoding():
                return ["encoding", value.to_json()]
            case os.PathLike():
                return os.fspath(value)
            case Component():
                return ["component", components.describe_setting(value)]
            case Recipe():
                recipes.append(value)
                return ["recipe", components.describe(value)]
            case PairedFit() if recipes:
                described, state = paired.packed_paired(recipes[-1], value)
                return ["paired fit", described, {k: node(np.asarray(v)) for k, v in state.items()}]
            case Predictor() if recipes:
                described, flat = fits.packed(recipes[-1], value)
                header.update(described)
                arrays.update(flat)
                return ["predictor"]
            case Predictor():
                raise StorageError("it comes from a pickle that lacks its method; fit it again")
        raise StorageError(f"it holds {value!r}, but a file takes only numbers and text")

    with saving():
        header["root"] = node(root)
    write_file(path, Stored(kind, header, arrays, xr.Dataset() if result is None else result))


def read_records(stored: Stored, classes: Mapping[str, type], estimator: type[Recipe]) -> Any:
    """The `root` that `write_records` was given, with each recipe as an `estimator`."""
    known = {**_SHARED, **classes}

    def build(node: Any) -> Any:
        match node:
            case str() | int() | float() | None:
                return node
            case ["record", name, fields] if name in known:
                return known[name](**{key: build(item) for key, item in fields.items()})
            case ["labels", dtype, labels]:
                return np.array(build(labels), dtype)
            case ["array", key]:
                return stored.arrays[key]
            case ["list", items]:
                return [build(item) for item in items]
            case ["tuple", items]:
                return tuple(build(item) for item in items)
            case ["dict", pairs]:
                return {build(key): build(item) for key, item in pairs}
            case ["result"]:
                return stored.result
            case ["encoding", text]:
                return Encoding.from_json(text, stored.encoders)
            case ["component", described]:
                return components.build_setting(described)
            case ["recipe", described]:
                return components.rebuild(described, estimator)
            case ["paired fit", described, state]:
                arrays = {name: build(item) for name, item in state.items()}
                return paired.unpacked_paired(described, arrays, estimator)[1]
            case ["predictor"]:
                return fits.unpacked(stored, estimator)[1]
        raise StorageError("it was saved by a newer release, so upgrade fdiv")

    return build(stored.header["root"])
