"""The `fdiv` command."""
