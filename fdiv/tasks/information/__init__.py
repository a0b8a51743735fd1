"""How much x says about y: information, and the test of independence."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
