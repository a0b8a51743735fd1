"""Totals as people write them down."""

import pandas as pd
import pytest

import fdiv


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("t.json", '{"sex": {"f": 3, "null": 1}}', "utf-8-sig"),
        ("t.json", '{"sex": {"f": 3, "": 1}}', "utf-16"),
        ("t.toml", "sex = {f = 3, NA = 1}", "utf-8"),
    ],
)
def test_a_file_can_count_missing_cells(tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding)
    assert fdiv.Totals.read(tmp_path / name) == fdiv.Totals({"sex": {"f": 3, None: 1}})


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("t.json", '{"sex": {"f": 3, "m": 1, "f": 9}}', "'f' twice"),
        ("t.csv", "column,level,value\nsex,f,3\n,m,1\n", "no 'column'"),
    ],
)
def test_a_slip_in_a_file_is_named(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    with pytest.raises(fdiv.InputError, match=words):
        fdiv.Totals.read(tmp_path / name)


def test_a_frames_means_are_totals():
    means = pd.DataFrame({"age": [30, 50], "kids": [0, 1]}).mean()
    assert fdiv.Totals(means) == fdiv.Totals({"age": 40, "kids": 0.5})


def test_three_columns_under_other_headings_are_read_in_order(tmp_path):
    (path := tmp_path / "census.csv").write_text(
        'Variable,Category,People\nsex,f,"1,200"\nsex,m,900\n'
    )
    assert fdiv.Totals.read(path).columns == {"sex": {"f": 1200, "m": 900}}
