"""Optional dependencies."""

from importlib import import_module
from types import ModuleType

from fdiv.support.errors import MissingExtraError


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an error that names the extra that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{module} is needed here but cannot be imported ({error}); install fdiv with its "
            f"'{extra}' extra, fdiv[{extra}]"
        ) from error
