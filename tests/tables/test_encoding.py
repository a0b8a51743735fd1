import json
import pickle
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import xarray as xr

import fdiv
from fdiv.reading.frames import as_frame
from fdiv.tables import Encoding, encode_samples

X = np.random.default_rng(0).normal(size=(30, 2))
MIXED = pd.DataFrame(
    {
        "age": [1.0, 2.0, np.nan, 4.0, 10.0, 3.0],
        "colour": ["red", "Red ", "blue", None, "green", "red"],
        "sex": list("fmffmm"),
        "member": ["yes", "no", "No", "yes", "yes", "no"],
    }
)


def encode(table, **options):
    encoding, (encoded,) = encode_samples({"a": table}, **options)
    return encoding, encoded.values


def test_a_mixed_table_by_hand():
    encoding, values = encode(MIXED)
    assert encoding.features == (
        *("age", "age (missing)", "colour=blue", "colour=green", "colour=red"),
        *("colour (missing)", "sex=m", "member"),
    )
    assert encoding.sources == (0, 0, 1, 1, 1, 1, 2, 3)
    assert values[1:4].tolist() == [
        [2, 0, 0, 0, 1, 0, 1, 0],
        [3, 1, 1, 0, 0, 0, 0, 0],
        [4, 0, 0, 0, 0, 1, 0, 1],
    ]
    assert "'Red' counted as another spelling" in "".join(encoding.notes)


def test_short_codes_keep_their_case():
    assert len(encode(["AA", "Aa", "aa"] * 2)[0].features) == 3


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_clean_arrays_are_not_copied(dtype):
    array = X.astype(dtype)
    encoding, values = encode(array)
    assert values is array
    assert encoding.encode(array).values is array


@pytest.mark.parametrize(
    "make",
    [
        np.ndarray.tolist,
        pd.DataFrame,
        xr.DataArray,
        scipy.sparse.csr_array,
        np.ma.masked_array,
        lambda x: x.astype(">f8"),
        lambda x: x.astype(str),
        lambda x: pl.DataFrame(x, schema=["a", "b"]).lazy(),
        lambda x: pd.DataFrame(x).convert_dtypes(dtype_backend="pyarrow"),
        lambda x: xr.Dataset({"a": ("row", x[:, 0]), "b": ("row", x[:, 1])}),
        lambda x: {"a": x[:, 0], "b": [Decimal(value) for value in x[:, 1]]},
        lambda x: [{"a": a, "b": b} for a, b in x],
        lambda x: np.rec.fromarrays(x.T),
    ],
)
def test_containers(make):
    np.testing.assert_array_equal(encode(make(X))[1], X)
    np.testing.assert_array_equal(encode(as_frame(make(X)))[1], X)


def test_typed_columns_with_gaps():
    days = [np.datetime64("1970-01-02").item(), None] * 3
    table = pl.DataFrame(
        {"n": [1, None, 3] * 2, "b": [True, None, False] * 2, "c": list("pqr") * 2, "d": days}
    ).cast({"c": pl.Categorical})
    expected = [[1, 0, 1, 0, 1, 0, 0, 1, 0], [2, 1, 0.5, 1, 0, 1, 0, 1, 1]]
    for each in (table, table.to_pandas().convert_dtypes()):
        assert encode(each, columns=list("nbcd"))[1][:2].tolist() == expected


def test_series_match_whatever_their_names():
    _, (_, second) = encode_samples(
        {"a": pd.Series(X[:, 0], name="p"), "b": pl.Series("q", X[:, 1])}
    )
    np.testing.assert_array_equal(second.values, X[:, 1:])


@pytest.mark.parametrize(
    "column",
    [np.sort(X[:, 0]), np.arange(30) ** 2, np.linspace(0, 1, 30), np.arange(30) * 7919 % 1009],
)
@pytest.mark.parametrize("name", ["income", "price index", "acid"])
def test_sorted_or_distinct_measurements_stay(column, name):
    assert encode(pd.DataFrame({name: column, "y": X[:, 1]}))[0].columns == (name, "y")


@pytest.mark.parametrize(
    "table", [np.c_[np.arange(30), X], pd.DataFrame({"id": range(30)}), list(range(30))]
)
def test_bare_arrays_and_only_columns_hold_no_ids(table):
    assert encode(table)[1][:, 0].tolist() == list(range(30))


def test_a_counter_is_found_after_a_random_split():
    frame = pd.DataFrame({"n": range(30), "x": X[:, 0]}).sample(frac=1, random_state=0)
    encoding, (first, _) = encode_samples({"a": frame[:12], "b": frame[12:]})
    assert encoding.columns == ("x",)
    assert first.index.equals(frame.index[:12])


def test_a_sentinel_is_reported_and_left_as_it_is():
    column = np.r_[X[:, 0] + 20, -200, -200]
    encoding, values = encode(column)
    assert "--missing=-200" in encoding.notes[0]
    np.testing.assert_array_equal(values[:, 0], column)
    assert not encode(np.arange(-200, 200, 10))[0].notes


def test_new_levels_and_gaps_in_a_query_warn():
    encoding, _ = encode(MIXED.dropna().loc[[0, 1, 4, 5] * 2], ignore=["colour"])
    query = pd.DataFrame({"SEX": ["x"], "member": [True], "age": [None], "extra": [0]}, index=["r"])
    with pytest.warns(fdiv.FdivWarning) as caught:
        encoded = encoding.encode(query)
    assert ["1 missing cell" in str(warning.message) for warning in caught] == [True, False]
    assert encoded.values.tolist() == [[2.5, 0.5, 1]]
    assert encoded.index.tolist() == ["r"]


def test_queries_of_any_length_and_without_names():
    encoding, values = encode(MIXED, ignore=["sex"])
    for query in (MIXED[:0], []):
        assert encoding.encode(query).values.shape == (0, 7)
    for query in (MIXED[:1], MIXED.to_numpy()[:1], [[1, "red", "yes"]]):
        np.testing.assert_array_equal(encoding.encode(query).values, values[:1])


@pytest.mark.parametrize(("query", "width"), [([1.0, 2.0], "1 column"), (np.ones((4, 3)), "3 col")])
def test_a_query_of_the_wrong_width(query, width):
    with pytest.raises(fdiv.InputError, match=f"query has {width}.*fit used 2"):
        encode(X)[0].encode(query)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (np.broadcast_to(0.0, (10**6, 10**6)), {}, "limit is 10000"),
        ({f"c{j}": [f"k{i}" for i in range(55)] * 3 for j in range(200)}, {}, "11000 features"),
        (np.ones((6, 2, 2)), {}, "rows by features"),
        ([[1, 2], [3]] * 3, {}, "same length"),
        (None, {}, "is a NoneType"),
        (X * 1j, {}, "complex"),
        ([*X[:, 0], "about 3"], {}, "'about 3' in row 30"),
        (MIXED, {"columns": ["aeg"]}, "no column 'aeg'; it has 'age'"),
        (MIXED, {"ignore": ["aeg"]}, "cannot ignore 'aeg'"),
        (MIXED, {"ignore": list(MIXED)}, "no column is left"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(fdiv.InputError, match=message):
        encode(table, **options)


def test_round_trips():
    encoding, _ = encode(MIXED.assign(x=X[:6, 0]))
    assert Encoding.from_json(encoding.to_json()) == encoding
    assert pickle.loads(pickle.dumps(encoding)) == encoding


def test_the_first_stored_format_stays_readable():
    stored = {
        "format": 1,
        "columns": [
            {"name": "age", "fill": 3.5, "flagged": True},
            {"name": "sex", "kind": "text", "levels": ["f", "m"]},
        ],
        "inputs": ["id", "age", "sex"],
        "named": True,
        "spelling": {"decimal": ",", "header": True, "missing": ["-200"]},
        "notes": [],
    }
    encoding = Encoding.from_json(json.dumps(stored))
    assert encoding.encode([[7, -200, "M"]]).values.tolist() == [[3.5, 1, 1]]
    for text in (json.dumps(stored | {"format": 3}), "{", "[]"):
        with pytest.raises(fdiv.StorageError):
            Encoding.from_json(text)


@pytest.mark.parametrize(
    "cells", [[f"u{k}@example.com" for k in range(200)], pd.date_range("2024-01-01", periods=200)]
)
def test_a_change_in_the_gaps_of_a_column_that_is_left_out_is_warned_of(cells):
    old = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200), "extra": cells})
    new = old.assign(extra=old["extra"].where(old.index % 4 > 0))
    with pytest.warns(fdiv.FdivWarning, match=r"'extra'.* missing \(25% of a, 0% of b\)"):
        encode_samples({"a": new, "b": old})
    with warnings.catch_warnings(action="error"):
        encode_samples({"a": new, "b": new[:100]})
