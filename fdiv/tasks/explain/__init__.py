"""What differs between two samples, and for whom."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
