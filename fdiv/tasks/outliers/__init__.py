"""How unusual each row is, against a clean reference."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
