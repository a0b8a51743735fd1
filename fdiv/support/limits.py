"""The sizes past which input is refused, before memory is spent on it."""

MIN_ROWS = 5
MAX_FEATURES = 10_000
MAX_LEVELS = 1_000
MAX_CENTERS = 5_000
MAX_GRID_POINTS = 10_000
MAX_PERMUTATIONS = 100_000
