"""Pictures of fits and results, with matplotlib (the `plot` extra).

Each function draws on the `ax` it is given and returns it. Only without one does it use pyplot,
to open a new figure. A task's own plot lives in its folder, and is imported on first use.

None changes matplotlib's settings. Names are shown as they are written, so `$` starts no mathtext,
and a long name loses its middle.
"""

from importlib import import_module
from typing import Any

from fdiv.support.extras import require

require("matplotlib", "plot")
_MODULES = {
    "balance": "fdiv.tasks.weights.plot",
    "change_scores": "fdiv.tasks.changes.plot",
    "comparison": "fdiv.comparison.plot",
    "feature_importance": "fdiv.plot._importance",
    "search_trace": "fdiv.plot._selection",
    "selection": "fdiv.plot._selection",
    "subspace": "fdiv.plot._subspace",
    "timeline": "fdiv.tasks.monitor.plot",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
