"""Change points: where the method can tell the two sides of a split apart, and its score."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
