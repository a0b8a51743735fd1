"""The options and the output that commands share. Help imports these, so they start light."""
