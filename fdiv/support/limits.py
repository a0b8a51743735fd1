"""The sizes past which input is refused, before memory is spent on it, and checks of a count."""

import math
import numbers
from typing import Any, TypeGuard

from fdiv.support.errors import ConfigError
from fdiv.support.wording import brief

MIN_ROWS = 5  # one for each of five folds
MIN_GROUPS = 5  # the same; and with four a sample, hardly a permutation test can reject
MAX_FEATURES = 10_000  # a features × features array is then 800 MB
MIN_WORD_ROWS = 5  # or groups, that have a word; a rarer one may be private, and is never kept
MAX_TEXT_LENGTH = 10_000  # characters, past which a text is cut
MAX_LEVELS = 1_000  # of class labels, each of which becomes a dense feature
MAX_DENSE_CELLS = 100_000_000  # 800 MB; a larger sparse matrix is never made dense whole
MAX_SPARSE_WIDTH = 1_000  # for such a matrix, since its pilot is dense and a fit copies that
MAX_CENTERS = 5_000  # a fit solves a centres × centres system
MAX_GRID_POINTS = 10_000  # every row has a score at each
MAX_PERIODS = 10_000  # of a monitor's reference or stream: over a year of hours
MAX_CHANGES = 1_000  # that can be asked for; each one added is a search of its own
MAX_PARAMETERS = 30  # of a simulator; a posterior's covariances grow as their square
MAX_OBSERVATIONS = 10_000  # for one posterior, which scores each under every prior draw
MAX_DRAWS = 10_000_000  # from a posterior: 80 MB for each parameter
MAX_PERMUTATIONS = 100_000  # each one's statistics are kept


def is_whole(value: Any, minimum: float = 0, maximum: float = math.inf) -> TypeGuard[int]:
    """Whether `value` is an integer of Python's or NumPy's, and no boolean, within the bounds."""
    whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    return whole and minimum <= value <= maximum


def whole_numbers(minimum: int, maximum: float) -> str:
    bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
    return f"a whole number {bounds}"


def whole_number(name: str, value: object, minimum: int = 0, maximum: float = math.inf) -> int:
    if not is_whole(value, minimum, maximum):
        raise ConfigError(f"{name} must be {whole_numbers(minimum, maximum)}, not {brief(value)}")
    return int(value)
