"""Whether two samples come from one distribution."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
