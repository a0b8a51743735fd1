"""The former home of two of `fdiv.results.judgements`' names."""

from fdiv.results.judgements import BALANCED, is_modelled

__all__ = ["BALANCED", "is_modelled"]
