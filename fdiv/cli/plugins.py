"""`fdiv plugins`: what is installed, where it came from, and what it can be told."""

import argparse
import json
import warnings
from typing import TYPE_CHECKING, Any

from fdiv.commands.common import print_json, strict
from fdiv.support.errors import PluginWarning

if TYPE_CHECKING:
    from fdiv.registry.catalog import Entry

NAME = "plugins"
PURPOSE = "list the installed components and presets"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _settings(entry: "Entry") -> Any:
    import attrs

    if entry.kind == "preset":
        return strict(entry.value)

    def default(value: Any) -> Any:
        if value is attrs.NOTHING:
            return "required"
        return "computed" if hasattr(value, "takes_self") else strict(value)

    has_settings = entry.kind != "problem" and isinstance(entry.value, type)
    fields = attrs.fields(entry.value) if has_settings and attrs.has(entry.value) else ()
    return {field.alias: default(field.default) for field in fields if field.init}


def run(args: argparse.Namespace) -> None:
    from fdiv.registry.catalog import HOOKS, registry

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PluginWarning)  # they are listed below
        installed = registry()
    kinds = {
        f"{kind}s": {
            installed.shortest_name(entry): {
                "plugin": entry.plugin,
                "origin": entry.origin,
                "settings": _settings(entry),
            }
            for entry in sorted(installed.entries, key=lambda entry: entry.name)
            if entry.kind == kind
        }
        for kind in HOOKS
    }
    if args.json:
        failures = [{"plugin": name, "reason": reason} for name, reason in installed.failures]
        print_json({**kinds, "failures": failures, "blocked": installed.blocked})
        return
    for kind, entries in kinds.items():
        print(f"{kind}:")
        for name, entry in entries.items():
            print(f"  {name:<18} from {entry['plugin']} ({entry['origin']})")
            settings = entry["settings"].items()
            if text := ", ".join(f"{k}={json.dumps(v)}" for k, v in settings):
                print(f"  {'':<18} {text}")
    for name, reason in installed.failures:
        print(f"problem: plugin {name!r} {reason}")
    for name in installed.blocked:
        print(f"blocked: plugin {name!r}")
