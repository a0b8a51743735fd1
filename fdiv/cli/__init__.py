"""The `fdiv` command: its entry point, and the commands that are no task's."""
