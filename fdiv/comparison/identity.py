"""Digests of what decides a trial's result, by which a checkpoint knows what still applies.

A researcher edits a component between runs without changing its name or version, so its code is
part of its identity. That is taken from bytecode, which a notebook's class has too.
"""

import dis
import hashlib
import inspect
import json
import uuid
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import attrs
import joblib
import numpy as np
import pandas as pd

from fdiv._estimator import Estimator
from fdiv.contracts import Component, Divergence
from fdiv.results.dataset import stamp


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def method_digest(estimator: Estimator, scoring: Divergence) -> str:
    """A digest of the settings, the components' code and the versions."""
    stamped = stamp(estimator, 0)
    return digest(identity(estimator), identity(scoring), stamped["versions"], stamped["plugins"])


def identity(value: Any) -> Any:
    """A setting, a problem or a metric as plain data, which changes if it is edited."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return sorted((str(key), identity(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return [identity(item) for item in value]
    if isinstance(value, type | FunctionType):
        return [value.__qualname__, list(_code(value, set()))]
    if isinstance(value, partial):
        return identity([value.func, value.args, value.keywords])
    if attrs.has(type(value)):
        code = list(_code(type(value), set())) if isinstance(value, Component) else []
        return [type(value).__qualname__, identity(attrs.asdict(value, recurse=False)), code]
    try:
        return joblib.hash(value)
    except Exception:
        # Nothing shows that such a setting is the same next time, so it never matches.
        return uuid.uuid4().hex


def _code(item: object, seen: set[object]) -> Iterator[Any]:
    """The code of a class or function, and all that it uses from its own module."""
    if not isinstance(item, type | FunctionType) or item in seen:
        return
    seen.add(item)
    if isinstance(item, FunctionType):
        yield from _compiled(item.__code__, item, seen)
        enclosed = inspect.getclosurevars(item).nonlocals.values()
        for used in (*enclosed, *(item.__defaults__ or ()), *(item.__kwdefaults__ or {}).values()):
            yield from _used(used, item, seen)
        return
    for base in item.__mro__:
        # What attrs generates, such as __hash__, differs from one process to the next.
        for name, member in vars(base).items():
            if not name.startswith("__") or name == "__call__":
                inner = member.fget if isinstance(member, property) else member
                yield from _code(getattr(inner, "__func__", inner), seen)


def _compiled(code: CodeType, owner: FunctionType, seen: set[object]) -> Iterator[Any]:
    yield code.co_code.hex(), code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _compiled(constant, owner, seen)
        else:
            yield sorted(map(repr, constant)) if type(constant) is frozenset else repr(constant)
    for step in dis.get_instructions(code):
        used = owner.__globals__.get(step.argval) if step.opname == "LOAD_GLOBAL" else None
        yield from _used(used, owner, seen)


def _used(value: object, owner: FunctionType, seen: set[object]) -> Iterator[Any]:
    """Lists and dicts are passed over, since they are more often run state than constants."""
    if isinstance(value, str | int | float | tuple | np.ndarray | pd.DataFrame):
        yield identity(value)
    elif isinstance(value, type | FunctionType) and value.__module__ == owner.__module__:
        yield from _code(value, seen)
