"""The directive `built-ins`: every component of one kind, under the name that a config gives it."""

import inspect
import json

import attrs
from sphinx.ext.napoleon import GoogleDocstring
from sphinx.util.docutils import SphinxDirective

from fdiv.registry.catalog import registry


class BuiltIns(SphinxDirective):
    required_arguments = 1

    def run(self):
        kind = self.arguments[0]
        entries = [e for e in registry().entries if e.kind == kind and e.package == "fdiv"]
        lines = []
        for entry in sorted(entries, key=lambda entry: entry.name):
            signature, text = self._describe(entry)
            lines += [f".. describe:: {signature}", ""]
            lines += [f"   {line}" for line in text.splitlines()] + [""]
        return self.parse_text_to_nodes("\n".join(lines))

    def _describe(self, entry):
        if entry.kind == "preset":
            return entry.name, f"``{json.dumps(entry.value)}``"
        settings = ", ".join(_setting(field) for field in attrs.fields(entry.value) if field.init)
        text = str(GoogleDocstring(inspect.getdoc(entry.value), self.config))
        return f"{entry.name}({settings})" if settings else entry.name, text


def _setting(field):
    return field.name if field.default is attrs.NOTHING else f"{field.name}={field.default!r}"
