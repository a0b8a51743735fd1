"""The distribution of y at each x: a density, or the probability of each class."""
