"""Labelled arrays and a JSON header in classic netCDF, and back without any change.

Classic netCDF has no 64-bit integers, booleans, empty dimensions or non-ASCII names. So each array
is written in the nearest form that a person can read with xarray, and a manifest records what it
was. A checksum covers the manifest and every number that is read back.
"""

import hashlib
import io
import json
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any

import numpy as np
import scipy
import xarray as xr
from numpy.typing import NDArray

from fdiv.support.errors import StorageError

FORMAT = 2

_SIGNATURE = b"CDF"
_SPARSE_FROM = 100_000  # cells; a smaller array is left whole, for xarray to show

Array = NDArray[Any]
Numbers = dict[str, Array]


class _Names(dict[str, str]):
    """Each name's spelling in the file: itself if netCDF allows that, and never another's."""

    def __missing__(self, name: str) -> str:
        spelling = re.sub(r"\W", "_", name.encode("ascii", "backslashreplace").decode()) or "_"
        while spelling in self.values():
            spelling += "_"
        self[name] = spelling
        return spelling


def _legible(value: object) -> str:
    return str(value).encode(errors="backslashreplace").decode()


def _classic(values: Array) -> Array | None:
    """The same numbers in a type that netCDF has, if there is one."""
    if values.dtype == np.int8:
        return values
    if values.dtype.kind == "f" and values.dtype.itemsize <= 8:
        return values.astype(np.float64, copy=False)
    if values.dtype.kind in "biu" and np.array_equal(narrow := values.astype(np.int32), values):
        return narrow
    return None


def _pack(name: str, variable: xr.Variable, names: _Names) -> tuple[dict[str, Any], dict[str, Any]]:
    """An array's entry in the manifest, and the variables of the file that hold it."""
    values, dims = variable.values, [names[str(dim)] for dim in variable.dims]
    # BLAS rounds differently for each memory order, and predictions must not change at all.
    order = "F" if values.ndim > 1 and values.strides[0] < values.strides[-1] else "C"
    entry: dict[str, Any] = {
        "dims": variable.dims,
        "shape": values.shape,
        "dtype": values.dtype.str,
    }
    entry |= {"order": order, "attrs": variable.attrs}
    if values.size == 0:
        return entry | {"labels": []}, {}
    if values.dtype.kind in "OU":
        labels = values.ravel().tolist()
        shown = np.array([_legible(label) for label in labels]).reshape(values.shape)
        return entry | {"labels": labels}, {names[name]: (dims, shown)}
    if (numbers := _classic(values)) is None:
        raw = names[f"{name}_bytes"]
        return entry | {"bytes": raw}, {raw: (f"{raw}_0", np.frombuffer(values.tobytes(), "i1"))}
    if values.size >= _SPARSE_FROM and 10 * np.count_nonzero(numbers) < values.size < 2**31:
        # Such as the identity that is the basis of a fit on all the features.
        kept, where = names[f"{name}_nonzero"], names[f"{name}_position"]
        positions = np.union1d([0], np.flatnonzero(numbers)).astype(np.int32)
        parts = {kept: (f"{kept}_0", numbers.flat[positions]), where: (f"{kept}_0", positions)}
        return entry | {"numbers": kept, "positions": where}, parts
    return entry | {"numbers": names[name]}, {names[name]: (dims, numbers)}


def _unpack(entry: Mapping[str, Any], numbers: Numbers) -> xr.Variable:
    values = np.zeros(entry["shape"], entry["dtype"], entry["order"])
    if "labels" in entry:
        values.flat[:] = entry["labels"]
    elif "bytes" in entry:
        values.flat[:] = np.frombuffer(numbers[entry["bytes"]].tobytes(), values.dtype)
    elif "positions" in entry:
        values.flat[numbers[entry["positions"]]] = numbers[entry["numbers"]]
    else:
        values[...] = numbers[entry["numbers"]]
    return xr.Variable(entry["dims"], values, entry["attrs"])


def _checksum(manifest: bytes, entries: Iterable[Mapping[str, Any]], numbers: Numbers) -> str:
    digest = hashlib.sha256(manifest)
    for entry in entries:
        for role in ("numbers", "positions", "bytes"):
            if role in entry:
                values = numbers[entry[role]]
                digest.update(repr(values.shape).encode() + values.astype("<f8").tobytes())
    return digest.hexdigest()


def _scalar(value: object) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise StorageError(f"it holds {value!r}, but a file takes only numbers and text")


def to_bytes(
    arrays: Mapping[str, xr.Variable], header: Mapping[str, Any], shown: Mapping[str, Any]
) -> bytes:
    """The file. The attributes `shown` are for readers other than `from_file`."""
    names, entries, variables = _Names(), {}, {}
    for name, variable in arrays.items():
        entries[name], parts = _pack(name, variable, names)
        variables.update(parts)
    manifest = json.dumps({"header": header, "arrays": entries}, default=_scalar)
    numbers = {name: values for name, (_, values) in variables.items()}
    attributes = {
        names[name]: value if type(value) is int and abs(value) < 2**31 else _legible(value)
        for name, value in shown.items()
    }
    attributes |= {
        "fdiv_format_version": FORMAT,
        "fdiv_manifest": manifest,
        "fdiv_checksum": _checksum(manifest.encode(), entries.values(), numbers),
    }
    return bytes(xr.Dataset(variables, attrs=attributes).to_netcdf(engine="scipy"))


def from_file(
    file: IO[bytes], kind: str = "a file of fdiv's"
) -> tuple[dict[str, xr.Variable], dict[str, Any]]:
    """The arrays and the header that `to_bytes` was given. `kind` says what is expected."""
    damaged = StorageError("it is truncated or damaged; restore it from a copy, or fit again")
    foreign = StorageError(f"it is not {kind}")
    start = file.read(len(_SIGNATURE))
    if start != _SIGNATURE:
        raise damaged if _SIGNATURE.startswith(start) else foreign
    try:
        # From memory, a damaged length cannot ask for more bytes than there are.
        with (
            np.errstate(all="ignore"),
            scipy.io.netcdf_file(io.BytesIO(start + file.read())) as opened,
        ):
            version, manifest, checksum = (
                getattr(opened, f"fdiv_{name}", None)
                for name in ("format_version", "manifest", "checksum")
            )
            numbers = {name: variable.data for name, variable in opened.variables.items()}
    except Exception as error:  # scipy raises whatever the bad bytes lead to
        raise damaged from error
    if version is None and manifest is None:
        raise foreign
    if not isinstance(version, np.number):
        raise damaged
    if version > FORMAT:
        raise StorageError(
            f"it has format version {version}, and this fdiv reads up to {FORMAT}; it was saved by "
            "a newer release, so upgrade fdiv"
        )
    try:
        assert isinstance(manifest, bytes)
        stored = json.loads(manifest)
        with np.errstate(all="ignore"):
            intact = _checksum(manifest, stored["arrays"].values(), numbers).encode() == checksum
    except (AssertionError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise damaged from error
    if not intact:
        raise damaged
    arrays = {name: _unpack(entry, numbers) for name, entry in stored["arrays"].items()}
    return arrays, stored["header"]
