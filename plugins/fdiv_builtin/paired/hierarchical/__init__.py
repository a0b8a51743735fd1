"""The density of x under each label, or task, by regressions that the tasks partly share."""
