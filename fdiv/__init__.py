"""Compare two samples by their density ratio and f-divergence.

The names in `__init__.pyi` are imported on first use, so that the command starts without loading
scipy or xarray.
"""

import lazy_loader

from fdiv.storage import pickles as _pickles
from fdiv.support.extras import check_versions as _check_versions

_load, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# `from fdiv import *` must not import the modules, some of which need an extra.
_SUBMODULES = ("contracts", "parallel", "plot", "problems", "search", "sklearn", "testing")
__all__ = sorted(set(_names) - {*_SUBMODULES, "__version__"})


def __getattr__(name: str) -> object:
    if name in _names and not name.endswith("Error"):  # the refusal must be possible to catch
        _check_versions()
    return _load(name)


_pickles.register_old_modules()
