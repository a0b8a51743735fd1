"""Learn an encoding."""

from fdiv._errors import InputError
from fdiv._limits import MIN_ROWS
from fdiv.tables.encoding import Encoding
from fdiv.tables.frames import as_frame


def encode_samples(samples, *, columns=None, ignore=(), min_rows=MIN_ROWS):
    first = as_frame(next(iter(samples.values())))
    names = tuple(c for c in columns or first.columns if c not in ignore)
    encoding = Encoding(names, names, tuple(range(len(names))), ())
    encoded = [encoding.encode(table, name=name) for name, table in samples.items()]
    if min(len(e.index) for e in encoded) < min_rows:
        raise InputError(f"at least {min_rows} rows are needed")
    return encoding, encoded
