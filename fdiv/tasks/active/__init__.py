"""Which rows of a pool to label, for a linear model that may be slightly wrong."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
