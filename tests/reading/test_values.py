"""Values keep their meaning, whatever file or frame they come in."""

import contextlib

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fdiv
from fdiv import read_table
from fdiv.cli.main import main
from fdiv.reading import conversion
from fdiv.reading.frames import as_table
from fdiv.tables import Encoding, encode_samples
from fdiv.tasks.multi_task.labels import task_labels

pytestmark = pytest.mark.filterwarnings("error::fdiv.FdivWarning")


@pytest.fixture
def saved(tmp_path):
    def save(cells, name="n", file="t.csv"):
        rows = "".join(f"{cell},{k / 7:.4f}\n" for k, cell in enumerate(cells))
        (tmp_path / file).write_text(f"{name},x\n{rows}")
        return tmp_path / file

    return save


@pytest.mark.parametrize("first", [2**53, -(2**60), 2**63 + 5, 8944500102 * 10**10])
@pytest.mark.parametrize("gap", [None, "", "NA", "unknown", "-999"])
def test_long_integers_are_read_exactly(saved, first, gap):
    values = [first + k for k in (1, 0, 3, 2)]
    column = read_table(saved(values + [gap] * (gap is not None)), missing=-999)["n"]
    assert [int(value) for value in column[:4]] == values
    assert column.isna().sum() == (gap is not None)


def test_so_are_those_of_typed_columns_with_a_gap(tmp_path):
    values = [2**60 + 1, 2**60 + 2, None]
    pq.write_table(arrow := pa.table({"n": values}), tmp_path / "t.parquet")
    for table in (arrow, arrow["n"], pl.from_arrow(arrow), tmp_path / "t.parquet"):
        assert read_table(table).iloc[:, 0].tolist() == [*values[:2], pd.NA]


@pytest.mark.parametrize("numbers", [range(1, 13), range(12), range(40, 4, -3)])
@pytest.mark.parametrize("levels", [["TRUE", "FALSE"], ["oak", "elm"]])
def test_the_header_needs_no_name_above_the_row_numbers(tmp_path, numbers, levels):
    rows = "".join(f'"{n}",{levels[n % 2]},{levels[0]}\n' for n in numbers)
    (tmp_path / "t.csv").write_text(f'"","p","q"\n{rows}')
    frame = read_table(tmp_path / "t.csv")
    assert (list(frame), frame.iloc[:, 0].tolist()) == (["Unnamed: 0", "p", "q"], list(numbers))


def encoded(*tables):
    """The first column's rule, as saved, and each sample's decoded values of it."""
    encoding, samples = encode_samples(dict(zip("ab", tables, strict=False)))
    encoding = Encoding.from_json(encoding.to_json())
    for table, sample in zip(tables, samples, strict=True):
        np.testing.assert_array_equal(encoding.encode(table).values, sample.values)
    return encoding.rules[0], *(encoding.decode(own.values)[:, 0].tolist() for own in samples)


def labels(*tables):
    rule, *each = encoded(*tables)
    return [[rule.levels[int(code)] for code in own] for own in each]


@pytest.mark.parametrize("first", [2**53 + 7, -(2**62), 8944500102 * 10**10])
def test_long_integers_keep_their_distances_as_a_feature(saved, first):
    steps = [0, 1, 5, 1, 40, 0]
    values = [first + step for step in steps]
    rule, in_file, in_frame = encoded(saved(values), pd.DataFrame({"n": values, "x": 0.5}))
    assert [rule.offset + int(value) for value in in_file] == values
    assert in_frame == in_file
    rule, in_array = encoded(np.array(values))
    assert [rule.offset + int(value) for value in in_array] == values


def test_those_far_apart_are_labels_if_floats_would_merge_some(saved):
    codes = [str(2**60), str(2**60 + 1), "7"] * 2
    assert labels(saved(codes)) == [codes]
    sizes = [2**60, 2**59, 7] * 2
    assert encoded(saved(sizes))[1] == sizes


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("app", ["1.1"] * 300 + ["1.10", "1.2"], ["1.1", "1.2"] * 3),
        ("app", ["1.10", "1.9"] * 3, ["1.1", "1.9"] * 3),
        ("app", [f"2.{k}" for k in range(45)] * 3, ["2.30", "2.40"] * 3),
        ("AppVersion", ["3.50"] * 6, ["3.5"] * 6),
        ("version", ["1.10", "1.2.1"] * 3, ["1.1", "1.10"] * 3),
    ],
)
def test_versions_are_labels(saved, name, first, second):
    files = saved(first, name, "a.csv"), saved(second, name, "b.csv")
    frames = [pd.DataFrame({name: own, "x": 0.5}) for own in (first, second)]
    for tables in (files, frames):
        said = pytest.warns(fdiv.FdivWarning, match="taken as versions.*--decimal")
        with said if name == "app" else contextlib.nullcontext():
            assert labels(*tables) == [first, second]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["1.10", "2.00", "1.25"], ["1.1", "2", "1.25"]),
        (["1.10", "2.50", "3.99"], ["1.1", "2.5", "3.99"]),
        (["1.10", "1.1", "2.50"], ["1.1", "2.5", "2.50"]),
        (["1.10", "1.1", "1.05"], ["1.1", "1.2", "1.20"]),
    ],
)
def test_prices_are_numbers(saved, first, second):
    _, *found = encoded(saved(first * 2, "p", "a.csv"), saved(second * 2, "p", "b.csv"))
    assert found == [list(map(float, own * 2)) for own in (first, second)]


def test_where_either_could_be_meant_there_is_a_warning_and_an_option(saved):
    files = saved(["1.10", "1.11"] * 3, "p", "a.csv"), saved(["1.1", "1.11"] * 3, "p", "b.csv")
    with pytest.warns(fdiv.FdivWarning, match="count as one number; if they are versions"):
        assert encoded(*files)[1] == [1.1, 1.11] * 3
    stated = read_table(saved(["1.10", "1.1", "1.2"] * 2), decimal=".")
    assert encoded(stated)[1] == [1.1, 1.1, 1.2] * 2


@pytest.mark.parametrize("words", [("true", "false"), ("TRUE", "FALSE"), ("Yes", "No")])
def test_unknown_is_a_third_answer_though_one_file_lacks_it(saved, words):
    two, three = [*words] * 3, [*words, "unknown"] * 2
    assert labels(saved(two, file="a.csv"), saved(three, file="b.csv")) == [two, three]


def test_a_file_of_booleans_has_booleans(saved):
    assert read_table(saved(["true", "FALSE"] * 3))["n"].tolist() == [True, False] * 3


TRUTH = pd.Series([True, False, False, True, False, False])
RATES = pd.Series([0.1, 0.7, 0.7, 0.0, 2.0, 0.1])
WORDS = pd.Series(["a", "b", "b", "c", "a", "a"])


@pytest.mark.parametrize(
    ("plain", "other"),
    [
        (TRUTH.astype(int), TRUTH.astype("category")),
        (TRUTH.astype(float).astype("category"), TRUTH.astype("bool[pyarrow]")),
        (TRUTH.astype(str).str.upper(), TRUTH.astype("category")),
        (TRUTH, TRUTH.map({True: "yes", False: "no"}).astype("category")),
        (pd.Series(np.sqrt(range(99))), pd.Series(np.sqrt(range(99)), dtype="category")),
        (TRUTH, TRUTH.astype(pd.SparseDtype(bool))),
        (RATES, RATES.astype(pd.SparseDtype(float, 0.0))),
        (RATES.where(TRUTH), RATES.where(TRUTH).astype(pd.SparseDtype(float))),
        (RATES, RATES.astype("float32").astype("category")),
        (RATES, RATES.astype("float32[pyarrow]")),
        (RATES, RATES.astype("double[pyarrow]").astype(pd.ArrowDtype(pa.decimal128(5, 2)))),
        (WORDS, WORDS.astype(pd.ArrowDtype(pa.large_string()))),
        (WORDS, pa.array(WORDS).dictionary_encode().to_pandas(types_mapper=pd.ArrowDtype)),
        (pd.to_timedelta(RATES, "h"), pd.to_timedelta(RATES, "h").astype("duration[ns][pyarrow]")),
        (pd.to_timedelta(RATES, "h"), pd.to_timedelta(RATES, "h").astype("category")),
    ],
)
def test_a_columns_type_is_no_difference(plain, other):
    frames = [own.to_frame("v").assign(x=0.5) for own in (plain, other)]
    for tables in (
        [plain, other],
        frames,
        [own.keeping_spellings() for own in map(as_table, frames, "ab")],
    ):
        np.testing.assert_array_equal(*encoded(*tables)[1:])


@pytest.mark.parametrize("rows", [600, pytest.param(0, id="with a gap")])
@pytest.mark.parametrize(
    "trip",
    [
        lambda x: (1 + x) - 1,
        lambda x: np.nextafter(x, np.inf) * (x != 0),
        lambda x: x + 0.1 + 0.2 - 0.3,
        lambda x: np.array([float(f"{own:.15g}") for own in x]),
        lambda x: x.astype("float32").astype(float),
        lambda x: x.astype("float32").astype(str).astype(float),
        lambda x: np.where(np.arange(len(x)) % 3, x, x.astype("float32")),
    ],
)
def test_rounding_errors_are_no_difference(trip, rows):
    values = np.random.default_rng(0).choice([0, 0.035, -0.042, 1 / 3, 19.99, 2e5 / 7], 600)
    values[rows : rows + 1] = np.nan
    _, first, second = encoded(values, trip(values))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, values, rtol=1e-7)


def test_nor_is_the_last_bit_of_a_float32():
    values = np.random.default_rng(0).choice([0.035, -0.042, 19.99], 90)
    single = values.astype("float32")
    _, first, second = encoded(single, np.nextafter(single, np.float32(99)))
    assert first == second == values.tolist()


@pytest.mark.parametrize(
    "values",
    [
        [0, 1, 1e6],
        [2.0**24, 2.0**24 + 1],
        [1e15, 1e15 + 1],
        np.float32([1, 1.000001] * 9),
        np.float32(52.1 + np.random.default_rng(0).random(500) / 1e4),
        [1, 1 + 1e-9, 5],
        [0.1, 0.1000000001],
        [1e6, 1e6 + 0.01],
        [1e12 + 0.1, 1e12 + 0.2],
        [0, 1e-30, 1e-20, 0.5],
        0.5 ** np.arange(70),
        1e9 + np.random.default_rng(0).normal(size=500),
        1e14 + np.random.default_rng(0).normal(size=500),
        1.7e9 + np.arange(500) / 4,
        (52.1 + np.random.default_rng(0).random(500) / 1e3).round(7),
    ],
)
def test_near_values_stay_distinct(values):
    values = np.tile(values, 3)
    assert encoded(values, values[::-1])[1] == values.tolist()


@pytest.mark.parametrize("many", [3, 100])
def test_a_time_without_an_offset_is_in_utc_beside_those_with_one(saved, monkeypatch, many):
    monkeypatch.setattr(conversion, "_MANY_ROWS", many)
    times = [f"2024-01-01 12:00{zone}" for zone in ("+02:00", "", "-01:00", ":00", "Z")]
    assert read_table(saved(times))["n"].dt.hour.tolist() == [10, 12, 13, 12, 12]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")
def test_a_changed_spelling_is_a_difference_for_the_test():
    rng = np.random.default_rng(0)
    a, b = (pd.DataFrame({"t": rng.choice(["Oak", "Elm"], 80), "x": rng.random(80)}) for _ in "ab")
    result = fdiv.two_sample_test(a.replace("Oak", "oak."), b, "rulsif")
    assert result["differ"]
    assert result["feature_importance"].idxmax() == "t"


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        (np.array([True, False, True]), [True, False, True]),
        ([True, False, True], [True, False, True]),
        (pd.Series([True, "unknown", True]), ["True", "unknown", "True"]),
        ([10**22, 10**22 + 1, 7], [str(10**22), str(10**22 + 1), "7"]),
        ([0.3, 0.1 + 0.2, 0.5], [0.3, 0.3, 0.5]),
        ("n", ["1.10", "1.9", "1.10"]),
    ],
)
def test_tasks_keep_their_labels(saved, task, expected):
    table = as_table(saved(["1.10", "1.9", "1.10"]), "table")
    codes, found, _ = task_labels(task, table, None, ())
    assert repr(found[codes].tolist()) == repr(expected)
    assert len(found) == len(set(expected))


def test_a_german_spreadsheet_loses_no_digit(tmp_path):
    rows = ["1,10;1.152.921.504.606.846.977;1,5", "1,1;1.360;2,10", "1,2;7;2,1"]
    (tmp_path / "t.csv").write_text("\n".join(["Version;n;x", *rows]))
    assert read_table(tmp_path / "t.csv").to_dict("list") == {
        "Version": ["1.10", "1.1", "1.2"],
        "n": [2**60 + 1, 1360, 7],
        "x": [1.5, 2.1, 2.1],
    }


@pytest.mark.parametrize("cells", [['"7,351"', '"9,351"'], ["7.351 kg"], ["7.50", "7.5"]])
def test_a_note_quotes_a_column_only_if_it_is_used(tmp_path, cells):
    (tmp_path / "t.csv").write_text(
        "pay,x\n" + "".join(f"{cell},2\n{cell},0\n" for cell in cells * 3)
    )
    used, unused = (
        encode_samples({"a": tmp_path / "t.csv"}, ignore=own)[0].to_json() for own in ([], ["pay"])
    )
    assert "reading a: " in used
    assert "reading a: " not in unused


@pytest.mark.slow
def test_and_for_a_fits_verdict_but_not_its_ratio(tmp_path, capsys):
    rng = np.random.default_rng(0)
    a, b = (pd.DataFrame({"t": rng.choice(["Oak", "Elm"], 80), "x": rng.random(80)}) for _ in "ab")
    a.replace("Oak", "OAK").to_csv(first := tmp_path / "a.csv", index=False)
    b.to_csv(second := tmp_path / "b.csv", index=False)
    with pytest.warns(fdiv.FdivWarning, match="count as one level"):
        fit = fdiv.fit(first, second, "rulsif")
    np.testing.assert_allclose(fit.ratio(b), fdiv.fit(a, b, "rulsif").ratio(b))
    assert "spelled differently ('OAK' for 'Oak')" in fit.summary()
    for command in ("fit", "test"):
        page = tmp_path / f"{command}.html"
        assert main([command, str(first), str(second), "--report", str(page)]) == 0
        assert "OAK" in page.read_text()
