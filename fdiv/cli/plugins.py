"""`fdiv plugins`: what is installed, where it came from, and what it can be told."""

import argparse
import json
import warnings
from typing import TYPE_CHECKING, Any

from fdiv._errors import PluginWarning
from fdiv.cli.common import print_json

if TYPE_CHECKING:
    from fdiv._registry import Entry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def _settings(entry: "Entry") -> dict[str, Any]:
    import attrs

    if entry.kind == "preset":
        return dict(entry.value)
    return {
        field.alias: "required" if field.default is attrs.NOTHING else field.default
        for field in attrs.fields(entry.value)
        if field.init
    }


def run(args: argparse.Namespace) -> None:
    from fdiv._registry import CONTRACTS, registry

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
        for kind in ("preset", *CONTRACTS)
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
            if text := ", ".join(f"{k}={json.dumps(v, default=repr)}" for k, v in settings):
                print(f"  {'':<18} {text}")
    for name, reason in installed.failures:
        print(f"problem: plugin {name!r} {reason}")
    for name in installed.blocked:
        print(f"blocked: plugin {name!r}")
