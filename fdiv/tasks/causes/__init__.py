"""Which of two variables causes the other."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
