"""What only a process of the command's own may do to start sooner.

On a small file, most of the time would go to imports, and to collecting garbage during them.
"""

import contextlib
import gc
import sys
from importlib import import_module


def collect_rarely() -> None:
    """An import makes many objects that last, and each collection walks them all in vain."""
    gc.set_threshold(200_000)


def import_without_companions() -> None:
    """Load XGBoost without scikit-learn, and xarray without Dask.

    Each imports the other library merely because it is installed, which takes a third of a small
    command's time. Those can still be imported afterwards, but XGBoost then lacks its scikit-learn
    classes and xarray its lazy arrays. So this is not for a plugin's method, or for a cluster.
    """
    hidden = [name for name in ("sklearn", "dask") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        import_module("xarray").Variable((), 0)  # its first array looks for Dask
        with contextlib.suppress(Exception):  # it is reported if trees are grown
            import_module("xgboost")
    finally:
        for name in hidden:
            del sys.modules[name]
    gc.freeze()  # what they made lasts, and need not count toward a collection
