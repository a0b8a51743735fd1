"""A stream, compared period by period with a reference."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
