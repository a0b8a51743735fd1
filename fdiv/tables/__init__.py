"""Arrays, frames and files become numeric samples here, and nowhere else. Internal."""

from fdiv.tables.encoding import Encoded, Encoding
from fdiv.tables.files import read_table
from fdiv.tables.frames import as_frame
from fdiv.tables.learning import encode_samples

__all__ = ["Encoded", "Encoding", "as_frame", "encode_samples", "read_table"]
