"""How y depends on x: information, independence, reduction, conditional densities and classes."""

from collections.abc import Callable
from typing import Any

from fdiv_builtin.tasks.dependence.conditional import conditional_from_ratio, fit_conditional
from fdiv_builtin.tasks.dependence.independence import independence_test
from fdiv_builtin.tasks.dependence.information import column_information, estimate_information
from fdiv_builtin.tasks.dependence.lspc import fit_classifier
from fdiv_builtin.tasks.dependence.reduction import supervised_subspace

ENGINES: dict[str, Callable[..., Any]] = {
    "information": estimate_information,
    "column-information": column_information,
    "independence-test": independence_test,
    "supervised-subspace": supervised_subspace,
    "lscde": fit_conditional,
    "conditional-from-ratio": conditional_from_ratio,
    "lspc": fit_classifier,
}
