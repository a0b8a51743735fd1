"""Where the names in the pickles of 0.1.0 have gone.

A pickle asks for each class and function by its module and name. A module that is gone gets an
entry in `sys.modules` that answers from `MOVED`. One that still exists, but has lost a name, sets
its `__getattr__` to `moved_from(__name__)`. Nothing else of fdiv is imported until a pickle asks.
"""

import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import MethodType
from typing import Any

State = dict[str, Any]


class FillsDefaults:
    """For an attrs class that has gained fields: one that a pickle lacks takes its default.

    The class needs `getstate_setstate=False`.
    """

    __slots__ = ()

    def __getstate__(self: Any) -> State:
        return {field.name: getattr(self, field.name) for field in self.__attrs_attrs__}

    def __setstate__(self: Any, state: State) -> None:
        for field in self.__attrs_attrs__:
            value = state.get(field.name, field.default)
            if field.name not in state and hasattr(value, "factory"):
                value = value.factory(self) if value.takes_self else value.factory()
            object.__setattr__(self, field.name, value)


def _built(value: Any) -> Any:
    """A function with bound arguments is now a class with those fields."""
    if isinstance(value, partial) and isinstance(value.func, type):
        return value.func(*map(_built, value.args))
    # The density by a ratio method held the ratio's bound method.
    return value.__self__ if isinstance(value, MethodType) else value


def _scaler(old: State) -> State:
    return old | {"warps": {j: _built(warp) for j, warp in old["warps"].items()}, "limit": 1e6}


def _density(old: State) -> State:
    return old | {"_log_density": _built(old["_log_density"])}


def _joint_ratio(old: State) -> State:
    return old | {"recipe": old["fit"]._estimator, "predictor": old["fit"]._predictor}


# The method of a likelihood ratio whose file or pickle names none.
FIRST_SIMULATIONS = {"preset": "paired:mixtures"}


def _by_engine(old: State) -> State:
    unpack = _find("fdiv.storage.paired:unpacked_paired")
    recipe, fit = unpack(FIRST_SIMULATIONS, old["state"], _find("fdiv:Estimator"))
    return {"classes": (), "recipe": recipe, "predictor": fit}


def _by_method(old: State) -> State:
    return {"classes": (), "recipe": old["estimator"], "predictor": old["predictor"]}


def _log_distance(old: State) -> State:
    index = _find("fdiv.numerics.neighbours:NeighbourIndex")(old["reference"])
    return {name.lstrip("_"): value for name, value in old.items()} | {"index": index}


def _isolation(old: State) -> State:
    return {name.lstrip("_"): value for name, value in old.items()}


def _outlier_model(old: State) -> State:
    new = {"_surprise": _find("fdiv.tasks.outliers.scales:Surprise")(), "_recipe": None} | old
    built_in, distances = _find("fdiv:component")("model", "isolation:isolation"), old["_isolation"]
    one_class = _find("fdiv.tasks.outliers.one_class:OneClass")
    new["_isolation"] = one_class(built_in, distances.dump(), distances.own.max())
    if fit := old.get("_fit"):
        return new | {"_recipe": fit._estimator, "_predictor": fit._predictor}
    if new.setdefault("_predictor", None):
        with suppress(ValueError):  # only `save` needs it, and a plugin may be missing
            config = json.loads(old["result"].attrs["config"])
            new["_recipe"] = _find("fdiv:Estimator").from_config(config)
    return new


_SCALER = "fdiv.numerics.scales:Scaler"
_NORMAL_SCORES = "fdiv.numerics.ranks:NormalScores"
_CONDITIONAL = "fdiv.tasks.conditional"
_ISOLATION = "fdiv_builtin.isolation.distances:Isolation", _isolation
_LOG_DISTANCE = "fdiv_builtin.isolation.distances:LogDistance", _log_distance
_DEPENDENCE = "fdiv.numerics.dependence"
_JOINT_RATIO = "fdiv.tasks.joint_ratio:JointRatio"

# A row for "module" says that it is gone, and where its names are. A row for "module:name" gives
# that name's place and, if its fields have changed, the function that upgrades them.
MOVED: dict[str, str | tuple[str, Callable[[State], State]]] = {
    "fdiv._config": "fdiv.registry.config",
    "fdiv._errors": "fdiv.support.errors",
    "fdiv._extras": "fdiv.support.extras",
    "fdiv._fitted": "fdiv._estimator",
    "fdiv._predictor": "fdiv.fitting.predictor",
    "fdiv._registry": "fdiv.registry.catalog",
    "fdiv._scaling": "fdiv.rows.scaling",
    "fdiv._scaling:Scaling": _SCALER,
    "fdiv._storage": "fdiv.tasks.loading",
    "fdiv._storage.components": "fdiv.storage.components",
    "fdiv.rows.scaling:Scaling": _SCALER,
    "fdiv.plot._changes": "fdiv.plot",
    "fdiv.plot._columns": "fdiv.plot",
    "fdiv.plot._comparison": "fdiv.plot",
    "fdiv.plot._timeline": "fdiv.plot",
    "fdiv.search._geometry": "fdiv.numerics.geometry",
    "fdiv.search._moments": "fdiv.numerics.moments",
    "fdiv.tables.files": "fdiv.reading.files",
    "fdiv.tables.spelling": "fdiv.reading.spelling",
    "fdiv.tasks._joint_ratio": "fdiv.tasks.joint_ratio",
    "fdiv.tasks._joint_ratio:JointRatio": (_JOINT_RATIO, _joint_ratio),
    "fdiv.tasks._paired_rows": "fdiv.tasks.paired_rows",
    "fdiv.tasks.active:choose_rows": "fdiv:choose_rows",
    "fdiv.tasks.causes:causal_direction": "fdiv:causal_direction",
    "fdiv.tasks.changes:change_points": "fdiv:change_points",
    "fdiv.tasks.components:independent_components": "fdiv:independent_components",
    "fdiv.tasks.conditional:ConditionalDensity": (
        f"{_CONDITIONAL}.model:ConditionalDensity",
        _density,
    ),
    "fdiv.tasks.conditional:_log_probability": f"{_CONDITIONAL}.model:LogProbability",
    "fdiv.tasks.conditional:_posterior": f"{_CONDITIONAL}.model:Posterior",
    "fdiv.tasks.conditional:conditional_density": "fdiv:conditional_density",
    "fdiv.tasks.explain:explain": "fdiv:explain",
    "fdiv.tasks.information:mutual_information": "fdiv:mutual_information",
    "fdiv.tasks.loss:estimate_loss": "fdiv:estimate_loss",
    "fdiv.tasks.monitor:monitor": "fdiv:monitor",
    "fdiv.tasks.multi_task:task_weights": "fdiv:task_weights",
    "fdiv.tasks.outlier_scales": "fdiv.tasks.outliers.scales",
    "fdiv.tasks.outliers:OutlierModel": ("fdiv.tasks.outliers.model:OutlierModel", _outlier_model),
    "fdiv.tasks.outliers:outlier_model": "fdiv:outlier_model",
    "fdiv.tasks.outliers:outlier_scores": "fdiv:outlier_scores",
    "fdiv.tasks.simulation:likelihood_ratio": "fdiv:likelihood_ratio",
    "fdiv.tasks.simulation.scorers": "fdiv.tasks.joint_ratio",
    "fdiv.tasks.simulation.scorers:ByEngine": (_JOINT_RATIO, _by_engine),
    "fdiv.tasks.simulation.scorers:ByMethod": (_JOINT_RATIO, _by_method),
    "fdiv.tasks.two_sample:two_sample_test": "fdiv:two_sample_test",
    "fdiv.tasks.weights:importance_weights": "fdiv:importance_weights",
    "fdiv_builtin.auto.features:Features": "fdiv_builtin.auto.features:Terms",
    "fdiv_builtin.neural.network": "fdiv.numerics.network",
    "fdiv_builtin.numerics": "fdiv.numerics",
    "fdiv_builtin.numerics.scales": "fdiv.numerics.scales",
    "fdiv_builtin.numerics.scales:Scaler": (_SCALER, _scaler),
    "fdiv_builtin.numerics.scales:_interpolate": _NORMAL_SCORES,
    "fdiv_builtin.tasks": "fdiv.tasks",
    "fdiv_builtin.tasks.conditional": "fdiv.tasks.conditional",
    "fdiv_builtin.tasks.conditional.density": f"{_DEPENDENCE}.response",
    "fdiv_builtin.tasks.conditional.density:Reduction": f"{_DEPENDENCE}.reduction:Reduction",
    "fdiv_builtin.tasks.conditional.density:_average": f"{_DEPENDENCE}.experts:Average",
    "fdiv_builtin.tasks.conditional.density:_in_units": f"{_DEPENDENCE}.response:InUnits",
    "fdiv_builtin.tasks.conditional.density:_reweighted": f"{_CONDITIONAL}.density:Reweighted",
    "fdiv_builtin.tasks.conditional.lspc": f"{_DEPENDENCE}.lspc",
    "fdiv_builtin.tasks.conditional.mixture": f"{_DEPENDENCE}.experts",
    "fdiv_builtin.tasks.dependence": "fdiv.tasks.conditional",
    "fdiv_builtin.tasks.dependence.conditional": f"{_DEPENDENCE}.response",
    "fdiv_builtin.tasks.dependence.conditional:Reduction": f"{_DEPENDENCE}.reduction:Reduction",
    "fdiv_builtin.tasks.dependence.conditional:_average": f"{_DEPENDENCE}.experts:Average",
    "fdiv_builtin.tasks.dependence.conditional:_in_units": f"{_DEPENDENCE}.response:InUnits",
    "fdiv_builtin.tasks.dependence.conditional:_reweighted": f"{_CONDITIONAL}.density:Reweighted",
    "fdiv_builtin.tasks.dependence.features": "fdiv.numerics.scales",
    "fdiv_builtin.tasks.dependence.features:Scaler": (_SCALER, _scaler),
    "fdiv_builtin.tasks.dependence.features:_interpolate": _NORMAL_SCORES,
    "fdiv_builtin.tasks.dependence.lspc": f"{_DEPENDENCE}.lspc",
    "fdiv_builtin.tasks.dependence.mixture": f"{_DEPENDENCE}.experts",
    "fdiv_builtin.tasks.detection": "fdiv.tasks.outliers",
    "fdiv_builtin.tasks.detection.isolation": "fdiv_builtin.isolation.distances",
    "fdiv_builtin.tasks.detection.isolation:Isolation": _ISOLATION,
    "fdiv_builtin.tasks.detection.isolation:_View": _LOG_DISTANCE,
    "fdiv_builtin.tasks.outliers": "fdiv_builtin.isolation.distances",
    "fdiv_builtin.tasks.outliers:Isolation": _ISOLATION,
    "fdiv_builtin.tasks.outliers:_Metric": _LOG_DISTANCE,
}


def _find(target: str) -> Any:
    module, _, name = target.partition(":")
    return getattr(import_module(module), name)


def _upgrading(cls: type, upgrade: Callable[[State], State]) -> type:
    """A subclass whose instances take an old state, and then become plain `cls`."""

    def set_state(self: Any, old: State) -> None:
        object.__setattr__(self, "__class__", cls)
        FillsDefaults.__setstate__(self, upgrade(old))

    return type(cls.__name__, (cls,), {"__slots__": (), "__setstate__": set_state})


def moved_from(module: str) -> Callable[[str], Any]:
    """The `__getattr__` of a module whose names, or some of them, are now elsewhere."""

    def find(name: str) -> Any:
        match MOVED.get(f"{module}:{name}"):
            case (target, upgrade):
                return _upgrading(_find(target), upgrade)
            case str(target):
                return _find(target)
        # Tools that walk `sys.modules` ask each one for `__file__` and the like.
        if module not in MOVED or name.startswith("__"):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return _find(f"{MOVED[module]}:{name}")

    return find


def register_old_modules() -> None:
    for name in MOVED:
        if ":" not in name:
            module = module_from_spec(ModuleSpec(name, None, is_package=True))
            vars(module)["__getattr__"] = moved_from(name)
            sys.modules.setdefault(name, module)
