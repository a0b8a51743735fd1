"""Mixture density networks, of y given x and of x given y."""
