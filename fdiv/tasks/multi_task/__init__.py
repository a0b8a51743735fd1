"""One model of many samples: which task a row belongs to."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
