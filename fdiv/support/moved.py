"""What pickles of an earlier release need: modules that moved, and fields that came later."""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from typing import Any

MOVED = {
    "fdiv._config": "fdiv.registry.config",
    "fdiv._errors": "fdiv.support.errors",
    "fdiv._fitted": "fdiv._estimator",
    "fdiv._predictor": "fdiv.fitting.predictor",
    "fdiv._scaling": "fdiv.rows.scaling",
    "fdiv._storage": "fdiv._estimator",
    "fdiv._storage.components": "fdiv.storage.components",
    "fdiv.tables.files": "fdiv.reading.files",
    "fdiv.tables.spelling": "fdiv.reading.spelling",
    "fdiv.tasks._joint_ratio": "fdiv.tasks.joint_ratio",
    "fdiv.tasks._paired_rows": "fdiv.tasks.paired_rows",
}


class Grown:
    """For an attrs class with `getstate_setstate=False`: a field that a pickle lacks is None."""

    __slots__ = ()

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in self.__attrs_attrs__}

    def __setstate__(self: Any, state: dict[str, Any]) -> None:
        for field in self.__attrs_attrs__:
            object.__setattr__(self, field.name, state.get(field.name))


class _Aliases:
    def find_spec(self: Any, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        module.__getattr__ = partial(getattr, import_module(MOVED[module.__name__]))


def install() -> None:
    """Aliases are made on demand: filling `sys.modules` now would import scipy and xarray."""
    sys.meta_path.append(_Aliases())
