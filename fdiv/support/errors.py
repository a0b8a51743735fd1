"""fdiv's own errors and warnings."""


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
    """An optional dependency is not installed."""


class FdivWarning(UserWarning):
    """Base of every warning that fdiv gives."""


class OverlapWarning(FdivWarning):
    """The samples barely overlap, so their ratio is poorly determined."""


class ConvergenceWarning(FdivWarning):
    """An iteration reached its bound before it converged."""


class PluginWarning(FdivWarning):
    """A plugin could not be loaded, or offers nothing usable."""
