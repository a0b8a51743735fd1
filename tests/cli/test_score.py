import io

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.cli.main import main


@pytest.fixture
def rows(tmp_path, monkeypatch, capsys):
    """Save fit.nc from two files with decimal commas, and give the second one's rows."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name, shift in (("a.csv", 1), ("b.csv", 0)):
        frame = pd.DataFrame(rng.normal(shift, 1, (40, 2)).round(4), columns=["x", "y"])
        frame.to_csv(name, sep=";", decimal=",", index=False)
    assert main(["fit", "a.csv", "b.csv", "--method", "ulsif", "--save", "fit.nc"]) == 0
    capsys.readouterr()
    return frame


def test_it_prints_or_writes_a_line_for_each_row(rows, capsys, tmp_path):
    assert main(["score", "fit.nc", "b.csv", "--components"]) == 0
    printed = capsys.readouterr().out
    scores, fit = pd.read_csv(io.StringIO(printed)), fdiv.load("fit.nc")
    assert list(scores) == ["row", "ratio", "log_ratio", "component_0", "component_1"]
    np.testing.assert_allclose(scores["ratio"], fit.ratio(rows))
    np.testing.assert_allclose(scores.iloc[:, 3:], fit.transform(rows))
    assert main(["score", "fit.nc", "b.csv", "--components", "--out", "out.csv"]) == 0
    assert (tmp_path / "out.csv").read_text() == printed


@pytest.mark.parametrize(("text", "options"), [("1,250", []), ("1.250", ["--decimal", "."])])
def test_one_row_is_read_as_the_fitted_files_were(rows, capsys, tmp_path, text, options):
    (tmp_path / "new.csv").write_text(f"y;x\n{text};2\n")
    assert main(["score", "fit.nc", "new.csv", *options]) == 0
    scores = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(scores["ratio"], fdiv.load("fit.nc").ratio([[2, 1.25]]))


def test_a_file_without_a_header_can_lose_a_column(rows, capsys):
    rows.assign(extra=7.5)[["extra", "x", "y"]].to_csv("new.csv", index=False, header=False)
    assert main(["score", "fit.nc", "new.csv", "--ignore", "x0"]) == 0
    scores = pd.read_csv(io.StringIO(capsys.readouterr().out))
    np.testing.assert_allclose(scores["ratio"], fdiv.load("fit.nc").ratio(rows))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.csv", "b.csv"], "not a saved fit"),
        (["fit.nc", "b.csv", "--out", "fit.nc"], "already an input"),
        (["fit.nc", "b.csv", "--ignore", "z"], "has no column 'z'"),
    ],
)
def test_a_mistake_gets_one_line(rows, capsys, arguments, message):
    assert main(["score", *arguments]) == 1
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1


def book(path, **sheets):
    with pd.ExcelWriter(path) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return str(path)


@pytest.mark.slow
def test_the_sheet_is_remembered_beside_any_new_option(rows, capsys):
    for name, shift in (("a.xlsx", 1), ("b.xlsx", 0)):
        book(name, grams=rows * 1000, kilos=rows[:: 1 - 2 * shift] + shift)
    options = ["--sheet", "kilos", "--method", "ulsif", "--save", "fit.nc"]
    assert main(["fit", "a.xlsx", "b.xlsx", *options]) == 0
    fit = fdiv.load("fit.nc")
    for given in (["b.xlsx"], ["b.xlsx", "--missing", "x"], [book("c.xlsx", only=rows)], ["b.csv"]):
        assert main(["score", "fit.nc", *given, "--out", "out.csv"]) == 0
        np.testing.assert_allclose(pd.read_csv("out.csv")["ratio"], fit.ratio(rows))
    np.testing.assert_allclose(fit.ratio("b.xlsx"), fit.ratio(rows))
    with pytest.raises(fdiv.InputError, match="came from 'kilos'; choose with --sheet"):
        fit.ratio(book("d.xlsx", tons=rows, pounds=rows))


@pytest.mark.parametrize(
    ("options", "top"),
    [({"separator": ":"}, "x:y\n"), ({"header": True}, "7,3\n"), ({"header": False}, "0,1\n")],
)
def test_so_are_the_separator_and_the_header(rows, tmp_path, options, top):
    (path := tmp_path / "t.csv").write_text(
        top + rows.to_csv(sep=top[1], index=False, header=False)
    )
    table = fdiv.read_table(path, **options)
    fdiv.fit(table[:20], table[20:], "ulsif").save("fit.nc")
    fit = fdiv.load("fit.nc")
    np.testing.assert_array_equal(fit.ratio(path), fit.ratio(table))
