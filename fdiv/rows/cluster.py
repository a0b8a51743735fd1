"""Reaching a Dask scheduler by its address."""

from typing import Any

from fdiv.support.errors import ConfigError
from fdiv.support.extras import require

_CONNECT_SECONDS = 10  # a mistyped address should fail soon


def connect(address: str) -> Any:
    """A client that the caller must close. It does not become Dask's default."""
    distributed = require("distributed", "dask")
    try:
        return distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot reach a Dask scheduler at {address!r}: {error}") from error
