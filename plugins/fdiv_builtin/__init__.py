"""The built-in plugins. Each subpackage has its own entry point."""
