"""Whether two samples come from one law."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
