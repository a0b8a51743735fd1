"""A stream, watched period by period against a reference."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
