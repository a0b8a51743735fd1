"""The built-in plugins. Each subpackage has its own entry point."""

import fdiv  # noqa: F401  (a pickle may name a module here that has moved to fdiv)
