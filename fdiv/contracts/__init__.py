"""What a plugin is written against: the four contracts and the values that pass between them."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
