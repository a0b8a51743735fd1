import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fdiv.reading.dates import days
from fdiv.tasks.monitor.periods import Periods, checked_every, stamps

minutes = st.lists(st.integers(0, 10**6), min_size=1, max_size=30).map(sorted)
quick = settings(max_examples=30, derandomize=True, deadline=None)


def cut(every, offsets):
    dates = pd.Series(pd.Timestamp("2023-12-31") + pd.to_timedelta(offsets, "min"))
    periods, starts = Periods(checked_every(every), days(dates)[0]).cut(days(dates), 0, "stream")
    return dates, stamps(starts)[periods]


@pytest.mark.parametrize(
    ("every", "unit"),
    [("W", "W"), ("W-WED", "W-WED"), ("M", "M"), ("ME", "M"), ("MS", "M"), ("QS", "Q"), ("Y", "Y")],
)
@quick
@given(minutes)
def test_a_calendars_unit_is_that_of_pandas(every, unit, offsets):
    dates, starts = cut(every, offsets)
    np.testing.assert_array_equal(starts, dates.dt.to_period(unit).dt.start_time)


@pytest.mark.parametrize("every", ["7D", "5h", pd.Timedelta(days=2)])
@quick
@given(minutes.map(lambda own: [60 * (x // 60) + 7 for x in own]))
def test_a_fixed_length_counts_from_the_first_row(every, offsets):
    dates, starts = cut(every, offsets)
    length = pd.Timedelta(every)
    np.testing.assert_array_equal(starts, dates[0] + (dates - dates[0]) // length * length)
