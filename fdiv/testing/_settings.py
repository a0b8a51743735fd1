"""Checks for every kind: a component is its settings, and they survive being sent or written."""

import inspect
import json
import pickle
from typing import Any

import attrs

from fdiv.contracts import Component
from fdiv.registry.config import plain_settings
from fdiv.testing._tools import expect


def settings_only(component: Component) -> None:
    cls = type(component)
    fields = attrs.fields_dict(cls)
    stray = [
        name
        for base in cls.__mro__
        if "__attrs_attrs__" not in vars(base) and issubclass(base, Component)
        for name, annotation in inspect.get_annotations(base).items()
        if name not in fields and "ClassVar" not in str(annotation)
    ]
    expect(
        not stray,
        f"declares {', '.join(stray)} outside attrs; decorate it with @attrs.frozen(kw_only=True)",
    )
    extra = sorted(set(getattr(component, "__dict__", ())) - set(fields))
    expect(not extra, f"holds {', '.join(extra)}, which is run state and not a setting")
    positional = [name for name, field in fields.items() if field.init and not field.kw_only]
    expect(not positional, f"takes {', '.join(positional)} by position; use kw_only=True")
    for name in fields:
        try:
            setattr(component, name, getattr(component, name))
        except AttributeError:
            continue
        expect(False, f"lets {name} be changed; use @attrs.frozen")


def pickling(component: Component) -> None:
    expect(pickle.loads(pickle.dumps(component)) == component, "is not equal to its pickled copy")


def config_round_trip(component: Component) -> None:
    # A component or an object given as a setting need have no name, so it passes through as it is.
    objects: list[Any] = []

    def set_aside(value: Any) -> dict[str, int]:
        expect(
            isinstance(value, Component) or hasattr(value, "get_params"),
            f"has a setting of type {type(value).__name__}, which a config cannot hold",
        )
        objects.append(value)
        return {"__object__": len(objects) - 1}

    config = plain_settings(component)
    for field in attrs.fields(type(component)):
        if field.init and isinstance(value := getattr(component, field.name), Component):
            config[field.alias] = value
    read = json.loads(
        json.dumps(config, default=set_aside),
        object_hook=lambda table: objects[table["__object__"]] if "__object__" in table else table,
    )
    rebuilt = type(component)(**read)
    expect(rebuilt == component, f"is read back from its config as {rebuilt!r}, not {component!r}")


CHECKS = (settings_only, pickling, config_round_trip)
