"""Reaching a Dask scheduler by its address."""

from typing import Any

from fdiv.support.errors import ConfigError
from fdiv.support.extras import require


def connect(address: str) -> Any:
    """A client that the caller must close. It does not become Dask's default."""
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot reach a Dask scheduler at {address!r}: {error}") from error
