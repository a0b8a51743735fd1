"""fdiv's own errors and warnings."""

import warnings
from collections.abc import Mapping
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack


class FdivError(Exception):
    """Base of every error that fdiv raises on purpose."""


class InputError(FdivError, ValueError):
    """The data or a file cannot be used as given."""


class ConfigError(FdivError, ValueError):
    """A setting, a name or a combination of components is invalid."""


class CombinationError(ConfigError):
    """Components that are valid alone cannot work together. Its argument says why."""

    def __str__(self) -> str:
        return f"this combination cannot work: {self.args[0]}"


class PluginError(FdivError):
    """A plugin is missing or broke its contract."""


class StorageError(FdivError, ValueError):
    """A fit cannot be saved, or a saved fit cannot be opened."""


class MissingExtraError(FdivError, ImportError):
    """A library is not installed, or is too old."""


class FdivWarning(UserWarning):
    """Base of every warning that fdiv gives."""


class OverlapWarning(FdivWarning):
    """The samples barely overlap, so their ratio is poorly determined."""


class DependenceWarning(FdivWarning):
    """Rows look dependent in a way that is not allowed for, which overstates any difference."""


class ConvergenceWarning(FdivWarning):
    """An iteration reached its bound before it converged."""


class PoorFitWarning(FdivWarning):
    """On held-out rows, a fit does clearly worse than the constant ratio."""


class ConfigWarning(FdivWarning):
    """A part of the method has no effect."""


class PluginWarning(FdivWarning):
    """A plugin could not be loaded, or offers nothing usable."""


def warn_of(categories: Mapping[str, type[FdivWarning]]) -> None:
    """Give each warning at the user's line, which is the nearest outside fdiv."""
    for message, category in categories.items():
        modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
        depth = len(list(takewhile(lambda name: name.startswith("fdiv."), modules)))
        warnings.warn(message, category, stacklevel=depth + 1)
