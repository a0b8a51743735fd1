"""Files made from the reader's own test files: each gives a table or one of fdiv's errors."""

import os
import re
import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fdiv
from fdiv.tables import encode_samples

RESAVED = runpy.run_path(str(Path(__file__).with_name("test_read_table.py")))["RESAVED"]
FILES = [text if isinstance(text, bytes) else text.encode() for text in RESAVED.values()]
PIECES = [
    *(bytes([byte]) for byte in b"\"'\n\r\t ,;|#.-%:e09\0\x1a\x81\xff"),
    *(b"NA", b"none", b"inf", b"1e999", b"Total", b"\nmean,", b"sep=", b" kg", b"1:30", b"True"),
    *(b"2024-01-05", b"13-Jan-70", b" EST", b"9" * 400, b"\xef\xbb\xbf", b"\n\n", b"# "),
]
# FDIV_FUZZ_FILES=20000 makes a long run.
COUNT = int(os.environ.get("FDIV_FUZZ_FILES", "300"))


def mutated(rng):
    data = FILES[rng.integers(len(FILES))]
    for _ in range(rng.integers(1, 6)):
        start, end = np.sort(rng.integers(len(data) + 1, size=2))
        piece, other = PIECES[rng.integers(len(PIECES))], FILES[rng.integers(len(FILES))]
        data = [
            data[:start] + piece + data[start:],
            data[:start] + piece + data[start + 3 :],
            data[:start] + data[end:],
            data[:end] + data[start:],
            data[:start] + other[end:],
            data.replace(data[start : start + 1], piece),
        ][rng.integers(6)]
    return data


def check(path):
    try:
        with warnings.catch_warnings(action="error"):
            warnings.simplefilter("ignore", fdiv.FdivWarning)
            frame = fdiv.read_table(path)
            values = encode_samples({"a": frame}, min_rows=1)[1][0].values
    except fdiv.InputError as error:
        is_own = error.__cause__ is not None  # a raw error must not pass as a damaged file
    else:
        is_own = len(values) != len(frame) or not np.isfinite(values).all()
    assert not is_own, path.read_bytes()


@pytest.mark.slow
def test_mutated_files(tmp_path):
    for seed in range(COUNT):
        (tmp_path / "t.csv").write_bytes(mutated(np.random.default_rng(seed)))
        check(tmp_path / "t.csv")


def test_faults_that_fuzzing_found(tmp_path):
    def read(text):
        (tmp_path / "t.csv").write_text(text)
        return fdiv.read_table(tmp_path / "t.csv")

    assert read("sep=\n\nx\n1.5\n2.5\n3.5\n").iloc[:, 0].tolist() == [1.5, 2.5, 3.5]
    assert len(read("name,x\nelm,1.5\nfir,2.5\n\nname,x\noak,3\nash,4\n")) == 4
    with pytest.raises(fdiv.InputError, match="quote in line 4"):
        read('name,x\nelm,1.5\nfir,2.5\n"open,1\n# a comment\nshut",2\n')


LABELS = st.sampled_from(
    ["ash", "average", "Total", "NA", "", '"a, b"', '"two\nlines"', '"open', 'shut"']
)
NUMBERS = st.sampled_from(["1.5", "-2", "7", "NA", "", "0.25"])
DATA = st.tuples(LABELS, NUMBERS, NUMBERS).map(",".join)
OTHER = st.sampled_from(["", ",,", "# a comment", "name,x,y", "Source: the till", "oak,3"])


@pytest.mark.slow
@settings(derandomize=True, deadline=None, database=None, max_examples=max(COUNT // 2, 150))
@given(st.sampled_from([[], ["Sales in May"]]), st.lists(st.one_of(DATA, DATA, OTHER), max_size=12))
def test_rows_read_and_rows_skipped_are_the_rows_written(tmp_path_factory, title, rest):
    rows = ["elm,1.5,2", "fir,2.5,3", "elm,0.5,4", *rest]
    path = tmp_path_factory.getbasetemp() / "counted.csv"
    path.write_text("".join(f"{row}\n" for row in [*title, "name,x,y", *rows]))
    try:
        frame = fdiv.read_table(path, separator=",")
    except fdiv.InputError as error:
        refusal = str(error)
    else:
        said = " ".join(frame.attrs["fdiv"]["notes"])
        skipped = sum(map(int, re.findall(r"skipped (\d+) ", said))) + said.count("skipped a row")
        assert len(frame) + skipped == len(title) + len(rows) + ("no header" in said)
        return
    assert "quote in line" in refusal or "cells where the table has" in refusal
