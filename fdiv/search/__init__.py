"""Helpers for writing a subspace optimizer. A basis has shape (components, features)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
