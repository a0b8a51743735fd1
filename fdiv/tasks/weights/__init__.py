"""Weights that make training rows stand for a target sample."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
