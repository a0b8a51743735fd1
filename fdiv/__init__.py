"""Compare two samples by their density ratio and f-divergence.

Names are imported on first use, so that the command starts without loading scipy or xarray.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fdiv._config import component as component
    from fdiv._errors import ConfigError as ConfigError
    from fdiv._errors import ConvergenceWarning as ConvergenceWarning
    from fdiv._errors import FdivError as FdivError
    from fdiv._errors import FdivWarning as FdivWarning
    from fdiv._errors import InputError as InputError
    from fdiv._errors import MissingExtraError as MissingExtraError
    from fdiv._errors import OverlapWarning as OverlapWarning
    from fdiv._errors import PluginError as PluginError
    from fdiv._errors import PluginWarning as PluginWarning
    from fdiv._errors import StorageError as StorageError
    from fdiv._estimator import Estimator as Estimator
    from fdiv._estimator import fit as fit
    from fdiv._extras import require as require
    from fdiv._fitted import Fitted as Fitted
    from fdiv._hooks import hookimpl as hookimpl
    from fdiv._registry import register_plugin as register_plugin
    from fdiv._registry import unregister_plugin as unregister_plugin
    from fdiv._storage import load as load
    from fdiv.comparison import compare as compare
    from fdiv.contracts import Divergence as Divergence
    from fdiv.contracts import ModelSelector as ModelSelector
    from fdiv.contracts import RatioModel as RatioModel
    from fdiv.contracts import SubspaceOptimizer as SubspaceOptimizer
    from fdiv.tables import read_table as read_table
    from fdiv.tasks.changes import change_points as change_points
    from fdiv.tasks.conditional import conditional_density as conditional_density
    from fdiv.tasks.information import mutual_information as mutual_information
    from fdiv.tasks.outliers import outlier_model as outlier_model
    from fdiv.tasks.outliers import outlier_scores as outlier_scores
    from fdiv.tasks.two_sample import two_sample_test as two_sample_test
    from fdiv.tasks.weights import importance_weights as importance_weights

    __version__: str

_EXPORTS = {
    "_config": ["component"],
    "_errors": [
        "ConfigError",
        "ConvergenceWarning",
        "FdivError",
        "FdivWarning",
        "InputError",
        "MissingExtraError",
        "OverlapWarning",
        "PluginError",
        "PluginWarning",
        "StorageError",
    ],
    "_estimator": ["Estimator", "fit"],
    "_extras": ["require"],
    "_fitted": ["Fitted"],
    "_hooks": ["hookimpl"],
    "_registry": ["register_plugin", "unregister_plugin"],
    "_storage": ["load"],
    "comparison": ["compare"],
    "contracts": ["Divergence", "ModelSelector", "RatioModel", "SubspaceOptimizer"],
    "tables": ["read_table"],
    "tasks.changes": ["change_points"],
    "tasks.conditional": ["conditional_density"],
    "tasks.information": ["mutual_information"],
    "tasks.outliers": ["outlier_model", "outlier_scores"],
    "tasks.two_sample": ["two_sample_test"],
    "tasks.weights": ["importance_weights"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
_SUBMODULES = ("contracts", "parallel", "plot", "problems", "search", "sklearn", "testing")

__all__ = sorted(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return import_module(f"fdiv.{name}")
        if name == "__version__":
            value = import_module("importlib.metadata").version("fdiv")
        elif name in _HOMES:
            value = getattr(import_module(f"fdiv.{_HOMES[name]}"), name)
        else:
            raise AttributeError(f"module 'fdiv' has no attribute {name!r}")
        globals()[name] = value
        return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
