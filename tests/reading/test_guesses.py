"""What the reader guesses never costs data silently."""

import datetime
import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import xarray as xr

import fdiv
from fdiv import read_table
from fdiv.reading import conversion, sparse, text
from fdiv.tables import Encoding, encode_samples

pytestmark = pytest.mark.filterwarnings("error::fdiv.FdivWarning")
N = 60


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="t.csv"):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def notes(frame):
    return "\n".join(frame.attrs["fdiv"]["notes"])


def beside(**columns):
    """These columns and a plain one, since a table's only column is always used."""
    rows = len(next(iter(columns.values())))
    return pd.DataFrame(columns | {"x": np.random.default_rng(1).normal(size=rows)})


def encoded(*tables, **options):
    encoding, samples = encode_samples(dict(zip("ab", tables, strict=False)), **options)
    return encoding, *(sample.values for sample in samples)


def lines(changes, count=300):
    rows = [f"{k / 7:.3f},item {k % 9},{k % 5}" for k in range(count)]
    for row, cell in changes.items():
        rows[row] = f"0.5,{cell},1"
    return "\n".join(["x,name,n", *rows, ""])


@pytest.mark.parametrize(
    "changes", [{10: '"big', 250: '"small'}, {10: '"big', 11: 'pipe 12"'}, {10: '"big'}]
)
def test_a_stray_quote_is_refused_by_its_line(saved, changes):
    with pytest.raises(fdiv.InputError, match="quote in line 12 "):
        read_table(saved(lines(changes)))


def test_a_cell_may_still_hold_lines_and_quotes(saved):
    cells = {3: '"High St, 4\nLeeds, UK"', 5: '"a ""b""\n\nc" ', 7: '12" pipe'}
    frame = read_table(saved(lines(cells)))
    assert len(frame) == 300
    assert frame["name"][[3, 5, 7]].tolist() == ["High St, 4 Leeds, UK", 'a "b" c', '12" pipe']


@pytest.mark.parametrize(
    ("last", "kept"),
    [
        ("average,9.5,2", True),
        ("Total,3.0,7", True),
        ("average,2.33,20", False),
        ("Total,7,24.3", False),
        ("Total,7,60\nMean,2.3,20", False),
        ("average,9.5,2\nTotal,16.5,62", True),
    ],
)
def test_a_last_row_is_a_summary_only_if_its_numbers_are(saved, last, kept):
    frame = read_table(saved(f"grade,x,y\ngood,1,10\npoor,2,20\nfair,4,30\n{last}\n"))
    assert len(frame) == 3 + kept
    assert ("kept as data" in notes(frame)) == kept


@pytest.mark.parametrize(
    "units", [("{} kg", "{} lb"), ("${}", "€{}"), ("{} mW", "{} MW"), ("{} Mb", "{} MB")]
)
@pytest.mark.parametrize("as_file", [True, False])
def test_two_units_are_an_error(saved, rng, units, as_file):
    a, b = (beside(w=[form.format(k) for k in rng.integers(50, 90, N)]) for form in units)
    a, b = (saved(a, "a.csv"), saved(b, "b.csv")) if as_file else (a, b)
    named = "'w' is in '{}' in .* but in '{}'".format(*(u.strip("{} ") for u in units))
    named = named.replace("$", r"\$")
    with pytest.raises(fdiv.InputError, match=named):
        encoded(a, b)
    fitted = Encoding.from_json(encoded(a, a)[0].to_json())
    with pytest.raises(fdiv.InputError, match=named):
        fitted.encode(b)


def test_units_below_the_header_or_mixed_in_a_column_are_too(saved, rng):
    body = "".join(f"{k},{k % 3}.5\n" for k in rng.integers(50, 90, N))
    a, b = (saved(f"w,h\n({unit}),(m)\n{body}", f"{unit}.csv") for unit in ("kg", "lb"))
    with pytest.raises(fdiv.InputError, match="'kg' in a but in 'lb' in b"):
        encoded(a, b)
    with pytest.raises(fdiv.InputError, match="mixes the units 'kg', 'lb'"):
        encoded(beside(w=[f"{k} {'kg' if k % 2 else 'lb'}" for k in range(N)]))


def test_one_unit_in_two_spellings_or_converted_by_hand_is_none(saved, rng):
    a, b = (beside(w=[f"{k} {u}" for k in rng.integers(50, 90, N)]) for u in ("lb", "LBS"))
    assert encoded(a, b)[0].rules[0].unit
    metric = read_table(saved(a.replace("lb", "kg", regex=True)))
    metric["w"] *= 2.2046
    assert encoded(a, metric)[2][:, 0].min() > 100


@pytest.mark.parametrize("name", ["sales_to_date", "balanceAtDate", "candidate_salary"])
def test_amounts_under_a_name_that_only_sounds_like_a_date_are_used(rng, name):
    assert name in encoded(beside(**{name: rng.integers(39_000, 41_000, N)}))[0].columns


def test_numbers_that_are_taken_for_dates_warn_if_they_differ(rng):
    a, b = (beside(due_date=rng.normal(mean, 500, 400).round()) for mean in (40_000, 41_000))
    assert encoded(a, a[::-1])[0].columns == ("x",)
    with pytest.warns(fdiv.FdivWarning, match="'due_date' is left out as dates.*differ"):
        encoded(a, b)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("time", ["00:32:28", "00:05:00", "01:00:01"], [1948, 300, 3601]),
        ("shift", ["26:00:00", "9:00:00", "8:30:00.5"], [93_600, 32_400, 30_600.5]),
        ("song", ["3:25", "1:02:00", "0:59"], [205, 3720, 59]),
        ("call duration", ["0 days 09:00:00", "07:00:00", "PT8H"], [32_400, 25_200, 28_800]),
    ],
)
def test_durations_are_seconds(saved, name, cells, expected):
    encoding, values = encoded(saved(beside(**{name: cells * 3})))
    assert values[:3, 0].tolist() == expected
    assert encoding.encode(beside(**{name: cells[:1]})).values[0, 0] == expected[0]


def test_excels_durations_are_seconds_and_times_of_day_stay_out(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["run", "shift", "start"])
    for k in (3, 1, 4, 1, 5, 2):
        book.active.append(
            [datetime.time(0, k), datetime.timedelta(hours=7 + k), datetime.time(9 + k)]
        )
    book.save(tmp_path / "t.xlsx")
    encoding, values = encoded(tmp_path / "t.xlsx")
    assert encoding.columns == ("run", "shift")
    assert values[0].tolist() == [180, 36_000]


@pytest.mark.parametrize(("form", "zero", "factor"), [("{}%", "0", 0.01), ("{} kg", "0.0", 1)])
def test_a_bare_zero_needs_no_unit(saved, form, zero, factor):
    table = beside(share=[zero, *(form.format(k) for k in range(3, 3 * N, 3))])
    for given in (table, saved(table)):
        np.testing.assert_allclose(encoded(given)[1][:, 0], np.arange(N) * 3 * factor)


def test_percent_signs_in_one_sample_only_warn(rng):
    numbers = rng.integers(5, 95, N)
    with pytest.warns(fdiv.FdivWarning, match="12% is 0.12"):
        encoded(beside(p=[f"{k}%" for k in numbers]), beside(p=numbers))


@pytest.mark.parametrize("words", [["none", "unknown", "yes"], ["missing", "None", "unknown"]])
def test_words_that_may_mark_a_gap_are_answers_among_words(saved, words):
    table = beside(answer=words * 4)
    for given in (table, saved(table)):
        rule = encoded(given)[0].rules[0]
        assert (list(rule.levels), rule.flagged) == (words, False)


def test_among_numbers_they_are_gaps_and_warn_if_they_differ(saved):
    a, b = (saved(beside(n=[word, "1", "2"] * 20), word) for word in ("none", "unknown"))
    with pytest.warns(fdiv.FdivWarning, match=r"'none' \(20 in a, 0 in b\) and 'unknown'"):
        assert encoded(a, b)[0].rules[0].flagged


@pytest.mark.parametrize("other", ["PRIVATE", "Private."])
def test_a_spelling_of_one_sample_is_merged_with_a_warning(saved, other):
    a = beside(work=["Private", "State"] * 30)
    b = a.assign(work=[other] * 8 + ["Private", "State"] * 26)
    with pytest.warns(fdiv.FdivWarning, match=rf"'{other}' \(0 in train, 8 in .*--keep-spellings"):
        result = fdiv.importance_weights(a, b, "rulsif")
    assert "as one level" in result.attrs["warnings"]
    assert encoded(b, b)[0].rules[0].levels == ("Private", "State")
    for given in (b, saved(b)):
        assert other in encoded(a, read_table(given, keep_spellings=True))[0].rules[0].levels


def test_text_that_is_left_out_warns_if_it_differs():
    a = beside(remark=[f"case {k}" for k in range(200)])
    b = a.assign(remark=["timeout"] * 40 + [f"call {k}" for k in range(160)])
    with pytest.warns(fdiv.FdivWarning, match=r"have one value \(0 in a, 40 in b\)"):
        encoded(a, b)


@pytest.mark.parametrize("kind", ["parquet", "array", "polars", "nullable"])
def test_single_precision_is_no_difference(saved, tmp_path, rng, kind):
    a, b = (pd.DataFrame(rng.choice([0.1, 0.2, 0.3, 0.7], (300, 2)), columns=[*"uv"]) for _ in "ab")
    b.astype("float32").to_parquet(tmp_path / "b.parquet")
    single = {
        "parquet": tmp_path / "b.parquet",
        "array": b.to_numpy("float32"),
        "polars": pl.from_pandas(b).cast({"u": pl.Float32}),
        "nullable": b.astype("Float32"),
    }[kind]
    expected = fdiv.two_sample_test(a, b, "rulsif")["p_value"].item()
    found = fdiv.two_sample_test(saved(a), single, "rulsif")["p_value"].item()
    assert found == pytest.approx(expected, abs=0.05)


def test_nor_does_it_move_a_query_across_a_split(rng):
    values = [0.1, 0.2, 0.3, 0.7, 0.9, 1.3]
    a, b = rng.choice(values, 600, p=np.array([4, 1, 4, 1, 4, 1]) / 15), rng.choice(values, 600)
    fit = fdiv.fit(a, b, "trees")
    np.testing.assert_allclose(fit.ratio(np.float32(values)), fit.ratio(values))


def towns(rng, rows, chances):
    codes = rng.choice(len(chances), rows, p=chances / chances.sum())
    return pd.DataFrame({"town": [f"town {k}" for k in codes], "x": rng.normal(size=rows)})


@pytest.mark.parametrize("count", [100, 1500])
def test_many_levels_take_few_features_and_are_read_back(rng, count):
    table = towns(rng, 6000, 1 / np.arange(1, count + 1))
    encoding, values = encoded(table)
    assert values.shape[1] < 30
    rule = Encoding.from_json(encoding.to_json()).rules[0]
    assert np.array(rule.levels)[encoding.decode(values)[:, 0].astype(int)].tolist() == [
        *table["town"]
    ]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fdiv.OverlapWarning")
@pytest.mark.parametrize("kind", ["one town", "every town"])
def test_a_shift_among_many_levels_is_found_and_saved(rng, tmp_path, kind):
    """In the second, each town is as common as any other in the two samples together."""
    is_even = np.arange(200) % 2
    first = np.where(np.arange(200) == 77, 40.0, 1) if kind == "one town" else 1.0 + 2 * is_even
    second = np.ones(200) if kind == "one town" else 3.0 - 2 * is_even
    fit = fdiv.fit(towns(rng, 3000, first), towns(rng, 3000, second))
    assert fit.result["differ"]
    assert fit.result["feature_importance"].sel(feature="town") > 0.8
    query = pd.DataFrame({"town": [f"town {k}" for k in range(200)], "x": 0.0})
    assert np.corrcoef(fit.log_ratio(query), np.log(first / second))[0, 1] > 0.7
    fit.save(tmp_path / "fit.nc")
    assert fdiv.load(tmp_path / "fit.nc").ratio(query).equals(fit.ratio(query))


@pytest.mark.parametrize("form", ["csr", "coo"])
def test_a_huge_sparse_matrix_is_refused_with_its_size(form):
    matrix = scipy.sparse.eye_array(100_000, 5000, format=form)
    with pytest.raises(fdiv.InputError, match=r"100000 × 5000, which would take 4\.0 GB"):
        fdiv.fit(matrix, matrix)


def test_a_long_one_is_fitted_without_being_made_dense(rng, monkeypatch):
    a, b = (rng.normal(size=(300, 4)) * (rng.random((300, 4)) < p) for p in (0.2, 0.4))
    method = {"preset": "rulsif", "max_rows": 100}
    expected = fdiv.fit(a, b, method, ignore=["x1"])
    monkeypatch.setattr(sparse, "MAX_DENSE_CELLS", 500)
    fit = fdiv.fit(scipy.sparse.coo_array(a), scipy.sparse.csc_matrix(b), method, ignore=["x1"])
    np.testing.assert_allclose(fit.ratio(scipy.sparse.csr_array(b)), expected.ratio(b))
    with pytest.raises(fdiv.InputError, match="except for fit"):
        fdiv.two_sample_test(scipy.sparse.csr_array(a), b)


@pytest.mark.parametrize("folder", ["t.parquet", "export"])
def test_a_parquet_folder_is_read_whole(tmp_path, folder):
    parts = pd.DataFrame({"x": [1, 2]}), pd.DataFrame({"x": [3.5], "late": ["a"]})
    for k, part in enumerate(parts):
        (tmp_path / folder / f"day={k}").mkdir(parents=True)
        part.to_parquet(tmp_path / folder / f"day={k}" / "0.parquet")
    (tmp_path / folder / "_SUCCESS").touch()
    frame = read_table(tmp_path / folder)
    assert frame["x"].tolist() == [1, 2, 3.5]
    assert frame["late"].isna().tolist() == [True, True, False]
    assert frame["day"].tolist() == [0, 0, 1]


@pytest.mark.parametrize("kind", ["polars", "arrow", "lists", "parquet"])
def test_an_embedding_is_used_and_chosen_by_its_name(rng, tmp_path, kind):
    vectors, x = rng.normal(size=(N, 3)), rng.normal(size=N)
    arrow = pa.table({"e": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 3), "x": x})
    pl.from_arrow(arrow).write_parquet(tmp_path / "t.parquet")
    table = {
        "polars": pl.from_arrow(arrow),
        "arrow": arrow,
        "lists": pd.DataFrame({"e": vectors.tolist(), "x": x}),
        "parquet": tmp_path / "t.parquet",
    }[kind]
    np.testing.assert_array_equal(encoded(table)[1], np.column_stack([vectors, x]))
    assert encoded(table, columns=["e"])[0].columns == ("e[0]", "e[1]", "e[2]")
    assert encoded(table, ignore=["e"])[0].columns == ("x",)


def test_wide_integers_and_arrows_dates_are_used():
    days = [datetime.date(1970, 1, k) for k in (9, 2, 7, 4, 1)]
    wide = pl.DataFrame({"n": pl.Series([10**20, 3, 1, 7, 2], dtype=pl.Int128), "d": days})
    arrow = pa.table({"n": [1e20, 3, 1, 7, 2], "d": days})
    for table in (wide, arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype)):
        assert encoded(table, columns=["n", "d"])[1][:2].tolist() == [[1e20, 8], [3, 1]]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(tmp_path, state):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        beside(old=range(9)).to_excel(book, sheet_name="lookup", index=False)
        beside(new=range(9)).to_excel(book, sheet_name="data", index=False)
        book.book.active, book.sheets["lookup"].sheet_state = 1, state
    assert "new" in read_table(tmp_path / "t.xlsx")
    assert "old" in read_table(tmp_path / "t.xlsx", sheet="lookup")


@pytest.mark.parametrize("first", ["=1+{}", "0.{}"])
def test_formulas_with_no_saved_value_are_named(tmp_path, first):
    book = openpyxl.Workbook()
    for row in [["a", "b"], *([first.format(k), f"=2*{k}"] for k in range(9))]:
        book.active.append(row)
    book.save(path := tmp_path / "t.xlsx")
    said = pytest.raises(fdiv.InputError) if "=" in first else pytest.warns(fdiv.FdivWarning)
    with said as caught:
        encoded(path)
    assert "had no saved value" in str(caught.value if "=" in first else caught[0].message)

    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "u.xlsx", "w") as new:
        for name in old.namelist():
            cached = old.read(name).replace(b"<v />", b"<v/>").replace(b"<v></v>", b"<v/>")
            new.writestr(name, cached.replace(b"<v/>", b"<v>2.5</v>"))
    assert encoded(tmp_path / "u.xlsx")[1].shape == (9, 2)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("2024-03-01 12:00 GMT+02:00", "2024-03-01 10:00"),
        ("1 Mar 2024 12:00 UTC-5", "2024-03-01 17:00"),
        ("2024-03-01 12:00 EST", "2024-03-01 17:00"),
        ("13/07/2024 1:00 pm CEST", "2024-07-13 11:00"),
        ("13-Jan-70", "1970-01-13"),
        ("13/01/70", "1970-01-13"),
        ("Jan 13, 70 09:30", "1970-01-13 09:30"),
        ("13 August 68", "2068-08-13"),
        ("Jan-70", "1970-01-01"),
        ("Jan 13, 1968", "1968-01-13"),
    ],
)
def test_zones_and_short_years_have_one_reading(saved, cell, expected):
    assert read_table(saved(beside(d=[cell] * 3)))["d"][0] == pd.Timestamp(expected)


def test_a_zone_with_several_meanings_is_refused():
    with pytest.raises(fdiv.InputError, match="IST names no single zone"):
        encoded(beside(d=["2024-03-01 12:00 IST"] * 5), columns=["d"])


@pytest.mark.parametrize(
    "about",
    [
        {"units": "months since 2000-01-01"},
        {"units": "days since 2000-01-01", "calendar": "noleap"},
        {"units": "days since 2000-01-01", "bounds": "edges"},
    ],
)
def test_climate_files_are_read(tmp_path, about):
    steps = np.arange(6.0)
    edges = ("time", "ends"), np.column_stack([steps, steps + 1])
    variables = {"rain": ("time", steps**2), about.get("bounds", "time_bnds"): edges}
    xr.Dataset(variables, {"time": ("time", steps, about)}).to_netcdf(tmp_path / "t.nc")
    assert read_table(tmp_path / "t.nc").to_dict("list") == {"rain": list(steps**2)}


@pytest.mark.parametrize("cell", ["x" * 200_000, '"' + "some, words\n" * 20_000 + '"'], ids=[0, 1])
def test_a_huge_cell_is_free_text(saved, cell):
    rows = [f"{k / 7},{cell if k == 3 else f'note {k}'},{k % 3}\n" for k in range(N)]
    encoding, values = encoded(saved("x,text,n\n" + "".join(rows)))
    assert (encoding.columns, len(values)) == (("x", "n"), N)


@pytest.mark.parametrize(("page", "label"), [("cp1251", "Москва"), ("cp1253", "Αθήνα")])
def test_a_guessed_encoding_is_named(saved, page, label):
    content = beside(city=[label, "Rome"] * 5).to_csv(index=False)
    other, plain = saved(content.encode(page)), saved(content, "u.csv")
    assert "read as cp1252" in notes(read_table(other))
    assert not notes(read_table(other, encoding=page)) + notes(read_table(plain))
    with pytest.warns(fdiv.FdivWarning, match="in no other sample.*--encoding"):
        encoded(other, plain)


def test_what_lies_past_the_head_counts_too(saved, monkeypatch):
    monkeypatch.setattr(text, "_BLOCK", 64)
    frame = read_table(saved(lines({1900: "Köln", 1950: "NA"}, 2000).encode("cp1252")))
    assert (frame["name"][1900], frame["name"].isna().sum()) == ("Köln", 1)
    with pytest.raises(fdiv.InputError, match="row 1902 of the file has 4 cells"):
        read_table(saved(lines({1900: "a,b"}, 2000)))
    assert "1 row ended early" in notes(read_table(saved(lines({}, 2000) + "0.5,a\n1,b,2\n")))


@pytest.mark.slow
def test_a_column_that_turns_to_text_late_is_read_as_one(saved):
    rows = "".join(f"{k % 7},5;007\n" for k in range(300_000))
    with warnings.catch_warnings(action="error"):
        frame = read_table(saved(f"x;code\n{rows}1,5;A1\n"))
    assert (frame["x"][1], set(frame["code"])) == (1.5, {"007", "A1"})


def test_rows_of_markers_are_rows(saved):
    frame = read_table(saved("name,x,y\na,1.5,2\nNA,NA,NA\nb,2,3\nsee the note below,NA,NA\n\n"))
    assert frame["x"].isna().tolist() == [False, True, False, True]
    assert notes(frame) == "skipped 1 blank row"


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_long_columns_of_ids_and_timestamps_give_what_short_ones_do(saved, monkeypatch, zone):
    times = pd.date_range("2024-01-01", periods=600, freq="37min", tz=zone)
    path = saved(beside(at=times, user=[f"user {k}" for k in range(599)] + ["N/A"]))
    expected = read_table(path)
    monkeypatch.setattr(conversion, "_MANY_ROWS", 100)
    pd.testing.assert_frame_equal(read_table(path), expected, check_dtype=False)


def test_labels_with_a_unit_are_the_same_levels_in_every_file(saved):
    a = beside(size=["64 GB", "128 GB"] * 20)
    b = a.assign(size=[*a["size"][:-2], "1 TB", "1 TB"])
    encoding, first, _ = encoded(saved(a, "a.csv"), saved(b, "b.csv"))
    assert encoding.rules == encoded(a, b)[0].rules
    np.testing.assert_allclose(encoding.encode(saved(a[:2])).values, first[:2])


def test_a_mean_is_held_to_the_digits_behind_a_currency_sign(saved):
    rows = "".join(f"{grade},$0.{k % 9}1\n" for k, grade in enumerate(["good", "poor"] * 9))
    assert len(read_table(saved(f"grade,rate\n{rows}average,$0.73\n"))) == 19
    assert len(read_table(saved(f"grade,rate\n{rows}average,$0.41\n"))) == 18


def test_stray_quotes_in_a_single_column_are_refused_too(saved):
    with pytest.raises(fdiv.InputError, match="quote in line 11 "):
        read_table(saved("size\n" + "S\nM\nL\n" * 3 + '"S\n' + "M\nS\n" * 9 + 'L"\nM\n'))


def test_early_hours_are_times_of_day_under_a_name_that_says_so():
    assert encoded(beside(start_time=["03:10", "00:45", "04:30"] * 3))[0].columns == ("x",)


def test_a_query_is_held_to_the_fits_vectors_and_percentages(rng):
    encoding = encoded(beside(e=list(rng.normal(size=(9, 3))), p=["12%", "50%", "7%"] * 3))[0]
    with pytest.raises(fdiv.InputError, match="length 8, but the fit used length 3"):
        encoding.encode(beside(e=[np.ones(8)], p=["5%"]))
    with pytest.warns(fdiv.FdivWarning, match="1 missing cell"):
        encoding.encode(beside(e=[None], p=["5%"]))
    with pytest.warns(fdiv.FdivWarning, match="has no % signs"):
        encoding.encode(beside(e=[np.ones(3)], p=[50]))
