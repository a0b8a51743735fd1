import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

import fdiv
from fdiv import read_table
from fdiv.tables import encode_samples

CLEAN = pd.DataFrame(
    {
        "city": ["Köln", "Zürich", "Köln", "a, b", "Zürich", "Köln"],
        "price": [1360.5, -12.25, 955.0, 2400.0, 7.0, 0.125],
        "count": [3, 1, 4, 1, 5, 9],
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = TEXT.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, **options)

    return read


def notes(frame):
    return "\n".join(frame.attrs["fdiv"]["notes"])


RESAVED = {
    "semicolons and commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "pipes": CLEAN.to_csv(index=False, sep="|"),
    "spaces": CLEAN.to_csv(index=False, sep=" "),
    "all quoted": CLEAN.to_csv(index=False, quoting=1),
    "exponents": CLEAN.to_csv(index=False, float_format="%.6E"),
    "thousands": CLEAN.to_csv(index=False, float_format="{:,.3f}".format),
    "sep line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    **{name: TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")},
    **{f"marked {name}": f"\ufeff{TEXT}".encode(name) for name in ("utf-16-be", "utf-32-be")},
    "decomposed accents": TEXT.replace("ö", "o\u0308", 1),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "title": "Sales, by city, in May, 2024\n\n" + TEXT,
    "padded title": "Sales,,\n,,\n" + TEXT,
    "comments": "# made today\n# by hand\n" + TEXT.replace("\nZ", "\n# pause\nZ", 1),
    "details": "Exported,2024-05-01\nRows,6\n\n" + TEXT,
    "groups": "Where,Values,\n" + TEXT,
    "units": f"{HEADER}\n,EUR,pcs\n{BODY}",
    "blank rows": TEXT.replace("\n", "\n,,\n", 2) + "\n  \n",
    "blank columns": "".join(f",{line},\n" for line in TEXT.splitlines()),
    "repeated header": TEXT.replace("\nZ", f"\n{HEADER}\nZ", 1),
    "total": TEXT + "Total,4710.375,23\n\nSource: the till\n",
    "fence": f"```csv\n{TEXT}```\n",
}


@pytest.mark.parametrize("name", RESAVED)
def test_resavings_read_as_the_clean_file(read, name):
    assert read(RESAVED[name]).to_dict("list") == CLEAN.to_dict("list")


def test_what_is_skipped_is_noted(read):
    said = notes(read("Sales\n" + TEXT + "\nTotal,1,2\n"))
    assert "1 row above the table, from 'Sales'" in said
    assert "1 blank row" in said
    assert "1 row below the table, from 'Total'" in said


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.360,5", "2.400", "−3"], [1360.5, 2400, -3]),
        (["1,360.5", "2,400", "(3)"], [1360.5, 2400, -3]),
        (["1 360,5", "2\u00a0400", "3-"], [1360.5, 2400, -3]),
        (["1'360.5", "12,34,567", "３"], [1360.5, 1234567, 3]),
        (["$1,360.50", "-$2", "3"], [1360.5, -2, 3]),
        (["12,5 %", "7%", "-"], [0.125, 0.07, np.nan]),
        (["5 kg", "7.5kg", "#DIV/0!"], [5, 7.5, np.nan]),
    ],
)
def test_number_spellings(read, cells, expected):
    frame = read("g;x\n" + "".join(f"a;{cell}\n" for cell in cells))
    np.testing.assert_array_equal(frame["x"], expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("1,5;2,5\n3,5;4\n", {"x0": [1.5, 3.5], "x1": [2.5, 4]}),
        ("x;y\n1.360;0,5\n2.401;1\n", {"x": [1360, 2401], "y": [0.5, 1]}),
        ("# a b\n 1.5   2\n13.0\t4\n", {"a": [1.5, 13], "b": [2, 4]}),
        ("# made by me\n1.5 2\n3 7\n", {"x0": [1.5, 3], "x1": [2, 7]}),
        ('"a" "b"\n"p" 1.5 2\n"q" 3 4\n', {"Unnamed: 0": ["p", "q"], "a": [1.5, 3], "b": [2, 4]}),
        ("0,1\n0.5,0.2\n0.1,0.3\n", {"0": [0.5, 0.1], "1": [0.2, 0.3]}),
        ("0,1\n1,0\n1,1\n", {"x0": [0, 1, 1], "x1": [1, 0, 1]}),
        ("g,2019,2020\na,15,25\nb,35,12\n", {"g": ["a", "b"], "2019": [15, 35], "2020": [25, 12]}),
        ("city\nNew York\nLos Angeles\n", {"city": ["New York", "Los Angeles"]}),
        ('a,a\n"p\nq",2\nr,4\n', {"a": ["p q", "r"], "a.1": [2, 4]}),
        ("x,y\n", {"x": [], "y": []}),
    ],
)
def test_layouts(read, text, expected):
    assert read(text).to_dict("list") == expected


def test_a_first_row_with_gaps_is_data(read):
    assert len(read("g,x,y\nm,-,-\nf,2,1\nm,4,1\n")) == 3
    assert "1 row ended early" in notes(read("a,b,c\n1,2,3\n3,4,5\n6,7"))


@pytest.mark.parametrize("text", ["x;g\n1.360;a\n2.401;b\n", "x\ty\n1.360\ta\n955\tb\n"])
def test_two_readings_of_a_number_are_named(read, text):
    with pytest.raises(fdiv.InputError, match=r"1\.36 with a decimal point or 1360 with a decimal"):
        read(text)
    assert read(text, decimal=",")["x"][0] == 1360
    assert read(text, decimal=".")["x"][0] == 1.36


def test_options_override_what_is_found(read):
    assert read("1,5\n2,25\n", decimal=",").shape == (2, 1)
    assert list(read("7,3\n1,2\n", header=True)) == ["7", "3"]
    assert len(read("a,b\nc,d\n", header=False)) == 2
    assert read("a:b\n1:2\n", separator=":").shape == (1, 2)
    assert read("x,y\nМир,1\n".encode("cp1251"), encoding="cp1251")["x"][0] == "Мир"
    assert read("d,x\n01/02/2024,1\n", day_first=True)["d"][0] == pd.Timestamp("2024-02-01")
    frame = read("x;y\n-200,0;none yet\n1,5;2\n2;3\n", missing=[-200, "none yet"])
    assert frame.isna().sum().tolist() == [1, 1]
    assert "2 cells" in notes(frame)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H.%M.%S", "%d %b %Y", "%B %d, %Y"]
)
def test_date_spellings(read, form):
    dates = pd.date_range("2024-01-05", periods=6, freq="9D")
    frame = read(CLEAN.assign(day=dates.strftime(form)).to_csv(index=False))
    assert frame["day"].tolist() == dates.tolist()


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "t.csv", "row 3 of the file has 3 cells"),
        ('a,b\n1,"x\n3,y\n', "t.csv", "quote in line 2"),
        ('[{"a": 1}]', "t.json", "not a table"),
        (bytes(range(256)), "t.csv", "not a table"),
        ("x," * 10_001 + "x\n", "t.csv", "limit is 10000"),
        *[("junk", f"t.{kind}", "cannot read") for kind in ("xlsx", "parquet", "npy", "nc")],
    ],
    ids=range(10),
)
def test_bad_files(read, content, name, message):
    with pytest.raises(fdiv.InputError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    "option", [{"separator": ";;"}, {"decimal": ";"}, {"header": 0}, {"encoding": "utf-9"}]
)
def test_bad_options(read, option):
    with pytest.raises(fdiv.ConfigError, match=next(iter(option))):
        read(TEXT, **option)


def test_other_formats(tmp_path, read):
    CLEAN.to_parquet(tmp_path / "t.parquet")
    CLEAN.to_excel(tmp_path / "t.XLSX", index=False, startrow=2, startcol=1, engine="openpyxl")
    xr.Dataset.from_dataframe(CLEAN).to_netcdf(tmp_path / "t.nc", engine="scipy")
    for name in ("t.parquet", "t.XLSX", "t.nc"):
        assert read_table(tmp_path / name).to_dict("list") == CLEAN.to_dict("list")
    assert read(gzip.compress(TEXT.encode()), "t.csv.gz").to_dict("list") == CLEAN.to_dict("list")


def test_npy_is_mapped_and_never_unpickled(tmp_path):
    np.save(tmp_path / "t.npy", np.arange(20.0).reshape(10, 2, order="F"))
    assert isinstance(encode_samples({"a": tmp_path / "t.npy"})[1][0].values, np.memmap)
    assert encode_samples({"a": read_table(tmp_path / "t.npy")})[0].columns == ("x0", "x1")
    np.save(tmp_path / "o.npy", np.array([{}] * 6))
    with pytest.raises(fdiv.InputError, match="cannot read"):
        read_table(tmp_path / "o.npy")


def test_the_sheet_with_the_table_is_chosen(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [list(CLEAN), *CLEAN.to_numpy().tolist()]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert "read sheet 'Data', not 'Sheet'" in notes(read_table(tmp_path / "t.xlsx"))
    assert list(read_table(tmp_path / "t.xlsx", sheet=0)) == ["Read me first"]
    with pytest.raises(fdiv.InputError, match="its sheets are 'Sheet', 'Data'"):
        read_table(tmp_path / "t.xlsx", sheet="other")


def test_a_query_file_is_read_like_the_fitted_one(read, tmp_path):
    rows = "".join(f"{i},5;{10 + i}/02/2024;{i * i}\n" for i in range(6))
    train = read("x;day;y\n" + rows + "1;01/01/2024;-200\n", missing=-200)
    encoding, _ = encode_samples({"train": train}, columns=["x", "day", "y"])
    (tmp_path / "q.csv").write_text("x;day;y\n1.360;01/02/1970;-200\n")
    assert encoding.encode(tmp_path / "q.csv").values.tolist() == [[1360, 31, 6.5, 1]]


@pytest.mark.parametrize("written", ["utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_decides_within_the_encoding_given(read, written):
    assert read("\ufeffx,y\nМир,1\n".encode(written), encoding="utf-16")["x"][0] == "Мир"


def test_bytes_that_windows_1252_lacks_keep_labels_apart(read):
    assert read(b"x,y\nM\x81ller,1\nM\x8dller,2\nM\x90ller,3\n")["x"].nunique() == 3


@pytest.mark.parametrize(
    ("data", "options"),
    [(b"x,y\n\xe9,1\n", {"encoding": "utf-8"}), ("x,y\n1,2\n".encode("utf-16")[:-1], {})],
)
def test_text_that_is_not_in_its_declared_encoding_is_refused(read, data, options):
    with pytest.raises(fdiv.InputError, match=r"is not a table in utf-.*--encoding"):
        read(data, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_empty_file_is_refused_without_noise(read, caplog, encoding):
    with pytest.raises(fdiv.InputError, match="is empty"):
        read("".encode(encoding))
    assert not caplog.records
