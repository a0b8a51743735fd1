"""Independent components: the unmixing whose outputs share the least information."""

from fdiv.storage.pickles import moved_from

__getattr__ = moved_from(__name__)
