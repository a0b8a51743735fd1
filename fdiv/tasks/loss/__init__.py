"""A model's loss on a target that has no labels."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
