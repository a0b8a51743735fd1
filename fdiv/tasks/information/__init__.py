"""How much x says about y: information, independence, and the reduction of x."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
