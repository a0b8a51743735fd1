"""Where the names in the pickles of 0.1.0 have gone.

A pickle asks for each class and function by its module and name. A module that is gone gets an
entry in `sys.modules` that answers from `MOVED`. One that still exists, but has lost a name, sets
its `__getattr__` to `moved_from(__name__)`. Nothing else of fdiv is imported until a pickle asks.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any

# A row for "module" says that it is gone, and where its names are. One for "module:name" overrides.
MOVED = {
    "fdiv._config": "fdiv.registry.config",
    "fdiv._errors": "fdiv.support.errors",
    "fdiv._extras": "fdiv.support.extras",
    "fdiv._fitted": "fdiv._estimator",
    "fdiv._predictor": "fdiv.fitting.predictor",
    "fdiv._registry": "fdiv.registry.catalog",
    "fdiv._scaling": "fdiv.rows.scaling",
    "fdiv._storage": "fdiv.tasks.loading",
    "fdiv._storage.components": "fdiv.storage.components",
    "fdiv.search._geometry": "fdiv.numerics.geometry",
    "fdiv.search._moments": "fdiv.numerics.moments",
    "fdiv.tables.files": "fdiv.reading.files",
    "fdiv.tables.spelling": "fdiv.reading.spelling",
    "fdiv.tasks._joint_ratio": "fdiv.tasks.joint_ratio",
    "fdiv.tasks._paired_rows": "fdiv.tasks.paired_rows",
    "fdiv.tasks.active:choose_rows": "fdiv:choose_rows",
    "fdiv.tasks.causes:causal_direction": "fdiv:causal_direction",
    "fdiv.tasks.changes:change_points": "fdiv:change_points",
    "fdiv.tasks.components:independent_components": "fdiv:independent_components",
    "fdiv.tasks.conditional:ConditionalDensity": "fdiv.tasks.conditional.call:ConditionalDensity",
    "fdiv.tasks.conditional:_log_probability": "fdiv.tasks.conditional.call:_log_probability",
    "fdiv.tasks.conditional:_posterior": "fdiv.tasks.conditional.call:_posterior",
    "fdiv.tasks.conditional:conditional_density": "fdiv:conditional_density",
    "fdiv.tasks.explain:explain": "fdiv:explain",
    "fdiv.tasks.information:mutual_information": "fdiv:mutual_information",
    "fdiv.tasks.loss:estimate_loss": "fdiv:estimate_loss",
    "fdiv.tasks.monitor:monitor": "fdiv:monitor",
    "fdiv.tasks.multi_task:task_weights": "fdiv:task_weights",
    "fdiv.tasks.outlier_scales": "fdiv.tasks.outliers.scales",
    "fdiv.tasks.outliers:OutlierModel": "fdiv.tasks.outliers.call:OutlierModel",
    "fdiv.tasks.outliers:outlier_model": "fdiv:outlier_model",
    "fdiv.tasks.outliers:outlier_scores": "fdiv:outlier_scores",
    "fdiv.tasks.simulation:likelihood_ratio": "fdiv:likelihood_ratio",
    "fdiv.tasks.two_sample:two_sample_test": "fdiv:two_sample_test",
    "fdiv.tasks.weights:importance_weights": "fdiv:importance_weights",
    "fdiv_builtin.neural.network": "fdiv.numerics.network",
    "fdiv_builtin.numerics": "fdiv.numerics",
    "fdiv_builtin.numerics.scales": "fdiv.numerics.scales",
    "fdiv_builtin.tasks": "fdiv.tasks",
    "fdiv_builtin.tasks.conditional": "fdiv.tasks.conditional",
    "fdiv_builtin.tasks.conditional.density": "fdiv.tasks.conditional.density",
    "fdiv_builtin.tasks.conditional.lspc": "fdiv.tasks.conditional.lspc",
    "fdiv_builtin.tasks.conditional.mixture": "fdiv.tasks.conditional.mixture",
    "fdiv_builtin.tasks.dependence": "fdiv.tasks.conditional",
    "fdiv_builtin.tasks.dependence.conditional": "fdiv.tasks.conditional.density",
    "fdiv_builtin.tasks.dependence.features": "fdiv.numerics.scales",
    "fdiv_builtin.tasks.dependence.lspc": "fdiv.tasks.conditional.lspc",
    "fdiv_builtin.tasks.dependence.mixture": "fdiv.tasks.conditional.mixture",
    "fdiv_builtin.tasks.detection": "fdiv.tasks.outliers",
    "fdiv_builtin.tasks.detection.isolation": "fdiv.tasks.outliers.isolation",
    "fdiv_builtin.tasks.outliers": "fdiv.tasks.outliers.isolation",
}


def moved_from(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module whose names, or some of them, are now elsewhere."""

    def find(name: str) -> Any:
        target = MOVED.get(f"{module}:{name}") or MOVED.get(module)
        # Tools that walk `sys.modules` ask each one for `__file__` and the like.
        if target is None or name.startswith("__"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, renamed = target.partition(":")
        return getattr(import_module(home), renamed or name)

    return find


def register_old_modules() -> None:
    for name in MOVED:
        if ":" not in name:
            module = module_from_spec(ModuleSpec(name, None, is_package=True))
            vars(module)["__getattr__"] = moved_from(name)
            sys.modules.setdefault(name, module)
