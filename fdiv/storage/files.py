"""Anything that fdiv saves, as one netCDF file: a result under its usual names, and `fdiv_*`.

The file holds only numbers and text. Every later release must read what is written here: add to
the layout freely, but raise `netcdf.FORMAT` if an older release would misread the addition.

- the result's variables and attributes: The same values, under the same names.
- `fdiv_scaling_*`, `fdiv_blend_*`: The scaling of the features, and the weights of a blend.
- `fdiv_member0_basis`, `fdiv_member0_state_*`, ...: Each member's basis, and what its model's
  `dump` gave.
- `fdiv_engine_*`, `fdiv_reach_*`: For a likelihood ratio: its networks, and the simulations that an
  observation is checked against.
- `fdiv_array0`, ...: For an outlier model or a conditional density: its arrays, which the
  manifest's `root` arranges.
- attribute `fdiv_format_version`: 2. In format 1, which still opens, every member has the
  estimator's `model`.
- attribute `fdiv_manifest`: JSON: the kind of file, the settings, each member's model, the column
  encoding, the findings, and each array's type, shape and labels.
- attribute `fdiv_checksum`: SHA-256 of the manifest and the numbers, so an edited file counts as
  damaged.

Trees are stored as XGBoost's UBJSON model file, compressed by zlib.

Seen through xarray, integers have 32 bits, names are ASCII, and empty variables are absent, such as
`basis` when no difference was found. A mostly zero array of 100,000 cells or more, such as the
`basis` of a wide fit on all the features, is stored as `NAME_nonzero` and `NAME_position`.
`fdiv.load` undoes all of that.

`tests/fixtures/` keeps a file of each preset and kind with its predictions, and the tests open them
all. After adding a preset, run `python tests/fixtures/make.py`, which never replaces a file.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fdiv.results.zoned import writable
from fdiv.storage import netcdf
from fdiv.storage.labels import is_plain, pack_index, unpack_index
from fdiv.support.atomic import write_atomically
from fdiv.support.errors import StorageError

_PREFIX = "fdiv_"
_KINDS = {
    "fit": "a saved fit",
    "monitor": "a monitor's state",
    "simulations": "a likelihood ratio",
    "outliers": "an outlier model",
    "conditional": "a conditional density",
    "step": "a step for scikit-learn",
    "components": "a set of independent components",
}
_WRITERS = {"fit": "; `fit.save` and `fdiv fit --save` write those"}
_OPENERS = {
    "monitor": "give it to `monitor` as state",
    "step": "open it with the `load` of its class in `fdiv.sklearn`",
    "components": "open it with `fdiv.sklearn.IndependentComponents.load`",
}


class Stored(NamedTuple):
    """`header` is anything that JSON holds, and `arrays` are numeric."""

    kind: str
    header: Mapping[str, Any]
    arrays: Mapping[str, Any]
    result: xr.Dataset
    encoders: dict[str, Any] | None = None  # that its reader was given

    def under(self, prefix: str) -> dict[str, NDArray[Any]]:
        """The arrays whose names start so, by the rest of their names."""
        return {k.removeprefix(prefix): v for k, v in self.arrays.items() if k.startswith(prefix)}


@contextmanager
def saving() -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        prefix = "cannot save this fit: "
        raise StorageError(prefix + str(error).removeprefix(prefix)) from error


def write_file(path: str | os.PathLike[str], stored: Stored) -> None:
    """Write it whole, or not at all."""
    result = stored.result
    header: dict[str, Any] = dict(stored.header, kind=stored.kind, attrs=result.attrs)
    header |= {"variables": list(result.data_vars), "coordinates": list(result.coords)}
    arrays = {str(name): variable for name, variable in result.variables.items()}
    for name, values in stored.arrays.items():
        dims = [f"{_PREFIX}{name}_{axis}" for axis in range(np.ndim(values))]
        arrays[_PREFIX + name] = xr.Variable(dims, np.asarray(values))
    with saving():
        for dim, index in result.indexes.items():
            if not is_plain(index):
                header.setdefault("indexes", {})[dim] = pack_index(index)
                arrays[str(dim)] = xr.Variable(
                    dim, [str(label) for label in index], result[dim].attrs
                )
        data = netcdf.to_bytes(arrays, header, result.attrs)
    write_atomically(path, data, StorageError)


@contextmanager
def opened(path: str | os.PathLike[str], *kinds: str) -> Iterator[Stored]:
    """A file of one of these `kinds`. An error in making sense of it is given with its path."""
    try:
        with Path(path).expanduser().open("rb") as file:
            variables, header = netcdf.from_file(
                file, _KINDS[kinds[0]] + _WRITERS.get(kinds[0], "")
            )
        # The earliest files name no kind.
        kind = header.get("kind", "fit" if "n_members" in header else "monitor")
        if kind not in _KINDS:
            raise StorageError("it was saved by a newer release, so upgrade fdiv")
        if kind not in kinds:
            advice = _OPENERS.get(kind, "open it with `fdiv.load`")
            raise StorageError(f"it is {_KINDS[kind]}, not {_KINDS[kinds[0]]}; {advice}")
        shown, coordinates = (
            {name: variables.pop(name) for name in header.get(part, ())}
            for part in ("variables", "coordinates")
        )
        indexes = {k: unpack_index(own).rename(k) for k, own in header.get("indexes", {}).items()}
        arrays = {name.removeprefix(_PREFIX): own.values for name, own in variables.items()}
        result = xr.Dataset(shown, coordinates | indexes, header.get("attrs"))
        for name in indexes:
            result[name].attrs = coordinates[name].attrs
        yield Stored(kind, header, arrays, writable(result))
    except (OSError, StorageError) as error:
        reason = getattr(error, "strerror", None) or error
        raise StorageError(f"cannot open {path}: {reason}") from error
