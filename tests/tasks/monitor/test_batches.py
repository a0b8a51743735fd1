"""A job that runs unattended."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv
from fdiv.tasks.monitor.storage import read_state

pytestmark = pytest.mark.slow
OPTIONS = {"time": "when", "every": "W", "n_jobs": 1}


def tables(weeks=3, *, by_day=False):
    rng, when = np.random.default_rng(0), pd.date_range("2024", periods=(4 + weeks) * 84, freq="2h")
    rows = pd.DataFrame({"when": when.normalize() if by_day else when})
    rows["x"], rows["y"] = rng.normal(size=(2, len(rows)))
    return rows[:336], rows[336:].reset_index(drop=True)


def assert_same(result, expected):
    xr.testing.assert_allclose(result.drop_vars("is_new"), expected.drop_vars("is_new"))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state.nc"


@settings(max_examples=8, derandomize=True, deadline=None)
@given(
    st.sampled_from(["W", "3D", 60]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
    st.integers(0, 10**6),
)
def test_any_cutting_gives_the_whole_streams_result_or_a_refusal(
    every, follow, by_day, mixed, seed
):
    (reference, stream), rng = tables(by_day=by_day), np.random.default_rng(seed)
    stream.loc[170:, "x"] += 2
    order = rng.permutation(len(stream)) if mixed else np.arange(len(stream))
    parts = np.split(order, np.sort(rng.choice(np.arange(1, len(stream)), 2, replace=False)))
    parts += [parts[rng.integers(3)], order[(start := rng.integers(200)) : start + 50]]
    options, taken = OPTIONS | {"every": every, "follow": follow}, set()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "state.nc")
        for rows in (parts[k] for k in rng.permutation(len(parts))):
            before = path.read_bytes() if taken else None
            try:
                first = None if taken else reference
                result = fdiv.monitor(first, stream.iloc[rows], state=path, **options)
                taken.update(rows)
            except fdiv.InputError:
                assert path.read_bytes() == before
    assert_same(result, fdiv.monitor(reference, stream.iloc[sorted(taken)], **options))


@pytest.mark.parametrize("by_day", [False, True])
def test_a_corrected_batch_replaces_its_rows(path, by_day):
    reference, stream = tables(by_day=by_day)
    wrong = stream.assign(x=stream["x"] * np.where(stream.index >= 84, 100, 1))
    assert fdiv.monitor(reference, wrong, state=path, **OPTIONS)["alarm"].any()
    result = fdiv.monitor(None, stream[84:], state=path)
    assert_same(result, fdiv.monitor(reference, stream, **OPTIONS))
    assert "replaces 168 rows" in result.attrs["notes"]


def test_a_day_that_cannot_be_paired_is_not_counted_twice(path):
    reference, stream = tables(by_day=True)
    fdiv.monitor(reference, stream[:24], state=path, **OPTIONS)
    with pytest.raises(fdiv.InputError, match="looks like another version"):
        fdiv.monitor(None, stream[12:24].assign(x=lambda x: -x["x"], y=0.0), state=path)


@pytest.mark.parametrize(
    ("count", "date"), [(1, "2024-04-01"), (5, "1970-01-01"), (50, "2099-12-31")]
)
def test_a_stray_date_is_set_aside(path, count, date):
    reference, stream = tables()
    fdiv.monitor(reference, stream[:100], state=path, **OPTIONS)
    with pytest.warns(fdiv.FdivWarning, match=f"{count} rows? with a date far .*{date}"):
        fdiv.monitor(None, stream[:count].assign(when=pd.Timestamp(date)), state=path)
    result = fdiv.monitor(None, stream[100:], state=path)
    assert_same(result, fdiv.monitor(reference, stream, **OPTIONS))
    assert date in result.attrs["notes"]


@pytest.mark.parametrize("cell", ["9999-12-31 00:00:00", None])
def test_a_row_without_a_usable_date_does_not_stop_its_batch(cell):
    reference, stream = (own.astype({"when": str}) for own in tables())
    stream.loc[7, "when"] = cell
    with pytest.warns(fdiv.FdivWarning, match="no usable time in 1 row, first in row 7"):
        assert fdiv.monitor(reference, stream, **OPTIONS)["n_rows"].sum() == len(stream) - 1


@pytest.mark.parametrize(("follow", "held"), [(False, 12), (True, 27)])
def test_a_state_forgets_old_rows_and_goes_on_as_the_whole_stream(path, follow, held):
    reference, stream = tables(34)
    fdiv.monitor(reference, stream[: 32 * 84], state=path, follow=follow, **OPTIONS)
    late = 20 * 84
    with pytest.raises(fdiv.InputError, match=r"periods before 2024-06-17.* are closed"):
        fdiv.monitor(None, stream[late - 30 : late + 30], state=path)
    stream.loc[late, "x"] = 9.0
    with pytest.warns(fdiv.FdivWarning, match=r"1 row from 2024-01-29.* set aside"):
        result = fdiv.monitor(None, stream.iloc[np.r_[0, late, 32 * 84 : 34 * 84]], state=path)
    assert_same(result, fdiv.monitor(reference, stream, follow=follow, **OPTIONS))
    state = read_state(path)
    assert len(state.pending) + len(state.retained) == held * 84


def test_jobs_at_once_lose_nothing_and_the_first_can_be_retried(path):
    reference, stream = tables()

    def job(k):
        return fdiv.monitor(reference, stream[k::3], state=path, **OPTIONS)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job, [0, 1, 2, 0]))
    assert job(0)["n_rows"].sum() == len(stream)


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_times_from_1970_are_read(path, unit):
    dated = tables()
    reference, stream = (x.assign(when=x["when"].dt.as_unit(unit).astype("int64")) for x in dated)
    fdiv.monitor(reference, stream[:100], state=path, **OPTIONS)
    assert_same(fdiv.monitor(None, stream[100:], state=path), fdiv.monitor(*dated, **OPTIONS))


def test_rows_without_times_that_come_again_are_not_counted_twice(path):
    reference, stream = (own[["x", "y"]] for own in tables())
    fdiv.monitor(reference, stream[:100], every=60, state=path)
    result = fdiv.monitor(None, stream[80:], state=path)
    assert_same(result, fdiv.monitor(reference, stream, every=60))


def test_rows_without_times_that_are_often_equal_are_neither_doubled_nor_lost(path):
    rows = pd.DataFrame({"x": np.random.default_rng(0).choice(["a", "b", "c"], 600)})
    fdiv.monitor(rows[:400], rows[400:500], every=60, state=path)
    assert fdiv.monitor(None, rows[480:], state=path)["n_rows"].sum() == 200
    other = rows[480:].sample(frac=1, random_state=0)
    assert fdiv.monitor(None, other, state=path)["n_rows"].sum() == 320
    for count in (30, 40):  # a value that sticks is no overlap
        result = fdiv.monitor(None, pd.DataFrame({"x": ["z"] * count}), state=path)
    assert result["n_rows"].sum() == 390


def test_the_row_at_which_two_batches_meet_counts_once_though_a_few_rows_have_twins(path):
    reference, stream = tables()
    reference = pd.concat([reference, reference[::100]])
    fdiv.monitor(reference, stream[:100], state=path, **OPTIONS)
    assert fdiv.monitor(None, stream[99:], state=path)["n_rows"].sum() == len(stream)


def test_a_batch_that_comes_again_after_its_correction_is_not_dropped_in_silence(path):
    reference, stream = tables(1)
    fdiv.monitor(reference, stream, state=path, **OPTIONS)
    fdiv.monitor(None, stream[:30].assign(x=0.0), state=path)
    with pytest.warns(fdiv.FdivWarning, match="changes nothing, though a later one replaced 30"):
        fdiv.monitor(None, stream, state=path)


def test_times_from_1970_may_change_their_unit_or_be_the_largest_integer(path):
    reference, stream = (x.assign(when=x["when"].dt.as_unit("s").astype("int64")) for x in tables())
    stream.loc[7, "when"] = 2**63 - 1
    with pytest.warns(fdiv.FdivWarning, match="1 row with a date far"):
        fdiv.monitor(reference, stream[:100], state=path, **OPTIONS)
    later = stream[100:].assign(when=lambda x: 1000 * x["when"])
    assert fdiv.monitor(None, later, state=path)["n_rows"].sum() == len(stream) - 1


def test_a_first_batch_that_proves_stray_is_warned_of(path):
    reference, stream = tables()
    fdiv.monitor(reference, stream[:1].assign(when=pd.Timestamp(0)), state=path, **OPTIONS)
    with pytest.warns(fdiv.FdivWarning, match="1 row with a date far"):
        fdiv.monitor(None, stream, state=path)
