import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def log():
    """Days from Monday 1 January 2024, each with a random effect, and with dearer weekends."""

    def make(seed, first, days, rows=40):
        rng = np.random.default_rng([seed, first])
        day = np.arange(days).repeat(rows)
        level = rng.normal(0, 0.1, days)[day] + 0.5 * ((day + first) % 7 >= 5)
        hours = 24 * (day + first) + np.tile(np.arange(rows) * 24 / rows, days)
        return pd.DataFrame(
            {
                "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.rint(hours * 60), "min"),
                "sum": np.exp(3 + level + rng.normal(0, 0.4, len(day))).round(2),
                "wait": rng.normal(size=len(day)).round(3),
                "shop": rng.choice(["a", "b", "c"], len(day)),
            }
        )

    return make
