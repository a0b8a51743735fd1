"""Methods swept over problems and seeds, and ranked. Internal, apart from `fdiv.compare`."""

from fdiv.comparison.sweep import compare

__all__ = ["compare"]
