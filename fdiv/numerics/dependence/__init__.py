"""How y depends on x: the maths that the paired models share with tasks and steps."""
