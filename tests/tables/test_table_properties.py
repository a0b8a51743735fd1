import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv
from fdiv.tables import Encoding, encode_samples

SEEDED = settings(derandomize=True, deadline=None, database=None, max_examples=40)
TRICKY = st.sampled_from(
    ["", "NA", "-", "1,360", "1.360", "2,5", "5 %", "01/02/2024", "31/02/2024", "9:30", "yes", "a"]
)
CELLS = [
    st.floats(-1e3, 1e3),
    st.floats(),
    st.integers(),
    st.booleans(),
    st.text(max_size=4),
    st.datetimes(),
    st.timedeltas(),
    TRICKY,
]


@st.composite
def tables(draw):
    rows = draw(st.integers(10, 14))
    names = draw(st.lists(st.sampled_from(["x", "X", "id", "date", "", 0]), min_size=1, max_size=3))
    kinds = st.lists(st.sampled_from([*CELLS, st.none()]), min_size=1, max_size=2).map(st.one_of)
    columns = [pd.Series(draw(st.lists(draw(kinds), min_size=rows, max_size=rows))) for _ in names]
    return pd.concat(columns, axis=1).set_axis(names, axis=1)


@pytest.mark.slow
@SEEDED
@given(tables(), st.booleans())
def test_any_table_gives_finite_output_or_an_fdiv_error(frame, forced):
    columns = [str(frame.columns[0])] if forced else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fdiv.FdivWarning)
        try:
            fit = fdiv.fit(frame[::2], frame[1::2], method="ulsif", columns=columns)
        except fdiv.FdivError:
            return
        ratio = fit.ratio(frame[::2])
    assert np.isfinite(fit.result["divergence"])
    assert ratio.shape == (len(frame[::2]),)
    assert np.isfinite(ratio).all()


@pytest.mark.slow
@settings(SEEDED, max_examples=100)
@given(st.lists(TRICKY | st.sampled_from([*',,;\t"# \n\n\n\r', "7", "x", "Total"]), max_size=40))
def test_any_text_gives_finite_values_or_an_fdiv_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("".join(pieces))
    try:
        encoding, (encoded,) = encode_samples({"a": path}, min_rows=1)
    except fdiv.FdivError:
        return
    assert np.isfinite(encoded.values).all()
    assert Encoding.from_json(encoding.to_json()) == encoding


@SEEDED
@given(st.integers(0, 999), st.sampled_from([1e-6, -0.3, 1, 12, 1e6]), st.integers(-(10**6), 10**6))
def test_encoding_commutes_with_units_and_offsets(seed, factor, offset):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": np.sort(rng.integers(0, 500, 30)), "b": rng.normal(size=30)})
    frame.loc[rng.random(30) < 0.2, "b"] = np.nan
    (plain,), (moved,) = (encode_samples({"s": f})[1] for f in (frame, frame * factor + offset))
    np.testing.assert_allclose(
        moved.values[:, :2], plain.values[:, :2] * factor + offset, 1e-12, 1e-9
    )
    np.testing.assert_array_equal(moved.values[:, 2:], plain.values[:, 2:])


@SEEDED
@given(
    st.integers(0, 999),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), (",", ",")]),
    st.booleans(),
)
def test_written_numbers_come_back_exactly(tmp_path_factory, seed, marks, header):
    values = np.random.default_rng(seed).normal(size=(7, 3)) * [1e-7, 1, 1e5]
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    frame = pd.DataFrame(values, columns=list("abc"))
    frame.to_csv(path, sep=marks[0], decimal=marks[1], header=header, index=False)
    np.testing.assert_array_equal(fdiv.read_table(path), values)
