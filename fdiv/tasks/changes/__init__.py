"""Change points: the sliding relative Pearson score, and the cutting of a series into segments."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
