"""Values keep their meaning, whatever file or frame they come in."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fdiv import read_table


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
