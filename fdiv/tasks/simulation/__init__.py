"""The ratio of simulated pairs to shuffled ones, as the likelihood over the evidence."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
