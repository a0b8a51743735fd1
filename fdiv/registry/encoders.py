"""Encoders of text: found by name, and checked on every call."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from fdiv.registry.catalog import registry
from fdiv.support.errors import ConfigError, PluginError
from fdiv.support.limits import MAX_FEATURES
from fdiv.support.progress import progress_bar
from fdiv.support.wording import brief, counted

Encoder: TypeAlias = Callable[[list[str]], Any]
Encoders: TypeAlias = Mapping[str, Any] | None

_FUNCTION = "function "


def encoder_name(given: object) -> str:
    """What a saved fit calls an encoder: a function, a name, or a mapping with its settings."""
    if callable(given):
        return _FUNCTION + getattr(given, "__qualname__", type(given).__qualname__)
    if isinstance(given, Mapping) and isinstance(given.get("name"), str):
        return json.dumps(dict(given), default=str)
    if isinstance(given, str) and given:
        return given
    raise ConfigError(
        "an encoder must be a name, or a function from a list of texts to an array, not "
        f"{brief(given)}"
    )


def checked_encoders(encoders: Encoders) -> dict[str, Any]:
    """By column, each as a function or as its name."""
    if not isinstance(encoders, Mapping | None):
        raise ConfigError("encoders must map columns to encoders, as in {'message': 'sentence'}")
    return {str(k): x if callable(x) else encoder_name(x) for k, x in (encoders or {}).items()}


def find_encoder(name: str, where: str) -> Encoder:
    """From "NAME", "NAME:ARGUMENT" or a mapping. Only an installed plugin's code is ever run."""
    if name.startswith(_FUNCTION):
        raise ConfigError(
            f"{where} was fitted with the {name}, and a file holds no code; give it again in "
            "encoders=, to fdiv.load or to the monitor"
        )
    try:
        settings = json.loads(name) if name.startswith("{") else {"name": name}
        key, arguments = str(settings.pop("name")), []
    except (KeyError, ValueError) as error:
        raise ConfigError(f"the encoder {name!r} of {where} is no JSON with a name") from error
    if key not in (own.qualified_name for own in registry().entries if own.kind == "encoder"):
        key, *arguments = key.split(":", 1)
    offered: Encoder = registry().find("encoder", key).value
    if isinstance(offered, type):
        try:
            built: Encoder = offered(*arguments, **settings)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"encoder {key!r}: {error}") from error
        return built
    if arguments or settings:
        raise ConfigError(f"encoder {key!r} takes no settings, but was given {name!r}")
    return offered


def _checked(answer: Any, count: int, width: int | None, subject: str) -> NDArray[Any]:
    is_sparse = bool(issparse(answer))
    try:
        values = np.asarray(answer.toarray() if is_sparse else answer, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise PluginError(f"{subject} returned no array of numbers of one shape") from error
    is_table = values.ndim == 2 and len(values) == count and 0 < values.shape[1] <= MAX_FEATURES
    if not is_table or width not in (None, values.shape[1]):
        raise PluginError(
            f"{subject} returned the shape {values.shape} for {counted(count, 'text')}; it must "
            f"be ({count}, {width or 'width'}), with one width of at most {MAX_FEATURES} throughout"
        )
    if not (np.abs(values) < np.finfo(np.float32).max).all():
        raise PluginError(f"{subject} returned NaN or infinity; every number must be finite")
    return values.astype(np.float32)


def encoded(
    function: Encoder, name: str, texts: Sequence[str], where: str, width: int | None = None
) -> NDArray[Any]:
    """Shape (texts, width), from a batch at a time."""
    subject, found = f"the encoder {name!r} of {where}", []
    with progress_bar("Encoding text", len(texts)) as bar:
        for start in range(0, len(texts), 256):
            batch = list(texts[start : start + 256])
            found.append(_checked(function(batch), len(batch), width, subject))
            width = found[-1].shape[1]
            bar.update(len(batch))
    return np.vstack(found) if found else np.zeros((0, width or 0), np.float32)
