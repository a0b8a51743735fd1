"""The distribution of y at each x: a density, or the probability of each class."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
