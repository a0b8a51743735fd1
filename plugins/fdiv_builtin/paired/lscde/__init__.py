"""Least-squares conditional densities of numbers, and probabilities of labels."""
