"""Libraries that may be missing, or older than fdiv declares."""

import contextlib
import functools
import re
from importlib import import_module, metadata
from types import ModuleType

from fdiv.support.errors import MissingExtraError


@functools.cache
def _lowest_versions(*, optional: bool) -> dict[str, str]:
    """From fdiv's own metadata, by the name of each distribution."""
    lines = (x for x in metadata.requires("fdiv") or () if optional or "extra ==" not in x)
    found = (re.match(r"([\w.-]+)(?:\[.*?\])?>=([\d.]+)", line) for line in lines)
    return {match[1]: match[2] for match in found if match}


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def _check_version(name: str, version: str) -> None:
    lowest = _lowest_versions(optional=True).get(name, "")
    if _numbers(version) and _numbers(version) < _numbers(lowest):
        raise MissingExtraError(
            f"{name} {version} is installed, but fdiv needs {lowest} or later; upgrade it with "
            f"pip install '{name}>={lowest}'"
        )


@functools.cache
def check_versions() -> None:
    """Refuse a required library that is too old, before it fails in some obscure way."""
    for name in _lowest_versions(optional=False):
        # A user's own XGBoost is checked only if trees are grown.
        if name != "xgboost":
            with contextlib.suppress(metadata.PackageNotFoundError):  # its import will tell
                _check_version(name, metadata.version(name))


def import_library(module: str, advice: str) -> ModuleType:
    """Import `module`. If it is missing, broken or too old, the error is one line."""
    package = module.partition(".")[0]
    try:
        version = str(getattr(import_module(package), "__version__", ""))
        _check_version("scikit-learn" if package == "sklearn" else package, version)
        return import_module(module)
    except (MissingExtraError, MemoryError):
        raise
    except Exception as error:  # a build for another NumPy, or without libomp, raises what it likes
        cause = " ".join(str(error).split())
        raise MissingExtraError(
            f"{module} is needed here but cannot be imported ({cause}); {advice}"
        ) from error


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an error that names the extra that installs it."""
    return import_library(module, f"install fdiv with its '{extra}' extra, fdiv[{extra}]")
