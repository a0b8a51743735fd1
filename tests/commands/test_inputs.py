import argparse
import csv

import pandas as pd
import pytest

import fdiv
from fdiv.commands import inputs
from fdiv.support.csv_output import write_csv


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(
        "Group;dose;day;ok;x\na;1,5;13/01/2024;TRUE;-200\nb;2;14/01/2024;FALSE;4\n"
        "A;1,50;13/01/2024;TRUE;5\n;3;15/01/2024;FALSE;6\n"
    )
    return str(path)


def parse(*words):
    parser = argparse.ArgumentParser()
    inputs.add_pair_arguments(parser, "train", "target")
    return parser.parse_args(words)


@pytest.mark.parametrize("split", ["dose=1.5", "DOSE=1,5", "day=2024-01-13", "ok=true", "ok=1"])
def test_split_keeps_row_numbers_and_drops_the_column(file, split):
    first, second = inputs.read_pair(parse(file, "--split", split))
    assert (first.index.tolist(), second.index.tolist()) == ([0, 2], [1, 3])
    assert split.split("=")[0].lower() not in first


def test_split_reports_rows_without_a_value(file):
    first, second = inputs.read_pair(parse(file, "--split", "group=b"))
    assert (len(first), len(second)) == (1, 3)
    assert second.attrs["fdiv"]["notes"] == ["includes 1 row where 'Group' is missing"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "either two files"),
        (["other.csv", "--split", "x=4"], "either two files"),
        (["absent.csv"], "cannot read absent.csv: No such file"),
        (["--split", "x"], "COLUMN=VALUE"),
        (["--split", "y=1"], "no column 'y'"),
        (["--split", "group=c"], "its values are 'a', 'b', 'A'"),
    ],
)
def test_bad_pairs(file, words, message):
    with pytest.raises(fdiv.InputError, match=message):
        inputs.read_pair(parse(file, *words))


def test_options_reach_the_reader_and_the_fit(file):
    args = parse(file, "--missing", "-200", "--columns", 'x, "p,q"', "--columns=ok", "--split=OK=1")
    assert inputs.read_one(file, args)["x"].isna().sum() == 1
    assert inputs.selection(args) == {"columns": ["x", "p,q"], "ignore": ()}
    assert (args.day_first, parse(file, "--month-first").day_first) == (None, False)


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", "@A1", "-2+3", " +cmd", "-2.5", "p\r=1"]
    frame = pd.DataFrame({"=x": cells, "y": -1.5}, index=pd.Index(["=k"] * 6, name="+i"))
    write_csv(frame.astype({"=x": "category"}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as stream:
        header, *rows = csv.reader(stream)
    assert header == ["'+i", "'=x", "y"]
    assert [row[1] for row in rows] == ["'=1+1", "'@A1", "'-2+3", "' +cmd", "-2.5", "p\n=1"]
    assert {(row[0], row[2]) for row in rows} == {("'=k", "-1.5")}
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


def test_standard_output_and_unwritable_paths(tmp_path, capsys):
    frame = pd.DataFrame({"x": [1, 2]})
    write_csv(frame, None)
    write_csv(frame[1:], None)
    assert capsys.readouterr().out == "x\n1\n2\nrow,x\n1,2\n"
    with pytest.raises(fdiv.InputError, match="cannot write"):
        write_csv(frame, tmp_path / "absent" / "out.csv")
