"""Generated logs of a shop: each day has a random effect, and weekends differ."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

START = pd.Timestamp("2024-01-01")


def make_log(rng, n_weeks, rows_a_day=200, daily=0.15, memory=0.0, weekly=0.0, tails=np.inf):
    """Effects are in deviations, with autocorrelation `memory` and Student's `tails`."""
    days = np.arange(7 * n_weeks)
    shape = len(days), 6
    shocks = rng.standard_normal(shape) if tails == np.inf else rng.standard_t(tails, shape)
    effects = daily * lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks, axis=0)
    effects += weekly * rng.standard_normal((n_weeks, 6))[days // 7]
    day = days.repeat(rng.poisson(rows_a_day * np.where(days % 7 >= 5, 0.6, 1.0)))
    n, is_weekend = len(day), day % 7 >= 5
    hour = 24 * rng.beta(np.where(is_weekend, 4, 3), 2.5)
    z = rng.standard_normal((n, 6)) + effects[day]
    items = 1 + rng.poisson(np.exp(0.3 * z[:, 0] + 0.3 * is_weekend))
    is_mobile = rng.random(n) < expit(effects[day, 4] + 0.8 * is_weekend + (hour > 18))
    log = pd.DataFrame(
        {
            "time": START + pd.to_timedelta(np.rint((24 * day + hour) * 3600), "s"),
            "amount": np.round(items * np.exp(2.5 + 0.6 * z[:, 1] + 0.2 * is_weekend), 2),
            "items": items,
            "latency": np.exp(
                5 + 0.5 * z[:, 2] + 0.3 * is_mobile + 0.3 * np.sin(hour / 24 * np.pi)
            ),
            "age": np.where(
                rng.random(n) < 0.05, np.nan, np.rint(40 + 12 * z[:, 3] - 3 * is_weekend)
            ),
            "device": np.where(is_mobile, "mobile", "desktop"),
            "channel": np.array(["search", "direct", "mail", "ads"])[
                np.digitize(z[:, 5], [-0.3, 0.6, 1.3])
            ],
            "region": rng.choice(["north", "south", "east", "west"], n, p=[0.4, 0.3, 0.2, 0.1]),
        }
    )
    return log.sort_values("time", ignore_index=True)


def week_of(log):
    return (log["time"] - START).dt.days.to_numpy() // 7


def _changed(column, change, where="amount > 0"):
    def apply(log, is_late, rng):
        rows = is_late & log.eval(where).to_numpy()
        log.loc[rows, column] = change(log.loc[rows, column].to_numpy(), rng)

    return column, apply


CHANGES = {
    "amount × 1.8": _changed("amount", lambda x, rng: 1.8 * x),
    "latency × 1.8": _changed("latency", lambda x, rng: 1.8 * x),
    "amount in cents in 10%": _changed("amount", lambda x, rng: 100 * x, "region == 'west'"),
    "no age from mail": _changed("age", lambda x, rng: np.nan, "channel == 'mail'"),
    "a new channel in 2%": _changed(
        "channel", lambda x, rng: np.where(rng.random(len(x)) < 0.02, "app", x)
    ),
    "amounts shuffled": _changed("amount", lambda x, rng: rng.permutation(x)),
}
