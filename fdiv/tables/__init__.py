"""A `Table` becomes numeric features here, and features become columns again."""

from fdiv.tables.encoding import Encoded, Encoding
from fdiv.tables.learning import encode_samples

__all__ = ["Encoded", "Encoding", "encode_samples"]
