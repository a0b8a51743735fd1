"""Marked values stand in the columns that an analysis must not use. No output may hold one."""

import base64
import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.cli.main import main

N = 240
MARK = "qzxjv"
NUMBERS = 731_904_000 + np.arange(10 * N)  # no figure of an analysis starts with these digits
PRIVATE = ["email", "ward", "salary", "bonus", "born"]


def table(side):
    """The first has a shift, a step and an outlier, so that every section of a page is shown."""
    rng, rows = np.random.default_rng(side), side * N + np.arange(N)
    size = rng.normal(size=N) + (side == 0) * 4.0 * (np.arange(N) >= N // 2)
    size[7] += 9 * (side == 0)
    return pd.DataFrame(
        {
            "record_id": [f"{MARK}-{k}" for k in rows],
            "case_id": NUMBERS[rng.permutation(3 * rows)],
            "contact": [f"{MARK} desk" if side == 0 and k % 4 == 0 else f"{MARK}{k}" for k in rows],
            "patient": [f"{MARK}P{k // 4}" for k in rng.permutation(rows)],
            "email": [f"{MARK}{k}@example.org" for k in rows],
            "ward": rng.choice([f"{MARK} east", f"{MARK} {side}"], N),
            "salary": NUMBERS[rng.integers(side * N, 5 * N, N)],
            "bonus": "731,904",  # which may be read in two ways
            "born": pd.Timestamp("1931-01-01") + pd.to_timedelta(rng.integers(0, 300, N), "D"),
            "size": size.round(3),
            "colour": rng.choice(["red", "blue"], N),
            "error": rng.random(N).round(3),
        }
    )


def marks_in(data):
    """As text, in a page's charts, or as binary numbers."""
    charts = re.findall(rb"base64,([A-Za-z0-9+/=]+)", data)
    text = re.sub(rb'base64,[^"]*', b"", b"".join([data, *map(base64.b64decode, charts)]))
    found = re.findall(
        rb"(?i)qzxjv[- \w]*|(?<![\d.])(?:731[,.]?904|7\.319\d*e\+08|1931-\d\d)", text
    )
    for kind in ("<f8", ">f8", "<i8", ">i8", "<i4", ">i4"):
        width = np.dtype(kind).itemsize
        for start in range(min(width, len(data))):
            values = np.frombuffer(data, kind, (len(data) - start) // width, start)
            with np.errstate(invalid="ignore"):
                hits = set(values[np.isin(values, NUMBERS)].tolist())
            found += hits if len(hits) > 3 else []  # four bytes may match by chance
    return found


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run command lines, and give the marks in all that they print, warn of or write."""
    monkeypatch.chdir(tmp_path)
    table(0).to_csv("a.csv", index=False)
    table(1).to_csv("b.csv", index=False)
    table(2).to_csv("c.csv", index=False)
    pd.concat([table(0), table(1)]).to_csv("both.csv", index=False)
    inputs = set(Path().iterdir())

    def marks(*lines):
        found = {}
        for line in lines:
            with warnings.catch_warnings(record=True) as heard:
                warnings.simplefilter("always")
                code = main(line if isinstance(line, list) else line.split())
            printed = capsys.readouterr()
            assert code in (0, 3), printed.err
            outputs = {path.name: path.read_bytes() for path in set(Path().iterdir()) - inputs}
            outputs["printed"] = "".join([*printed, *(str(x.message) for x in heard)]).encode()
            found |= {name: own[:3] for name, data in outputs.items() if (own := marks_in(data))}
        return found

    return marks


PAGE = "--report page.html --method ulsif"
COMMANDS = {
    "fit": [
        f"fit a.csv b.csv {PAGE} --save fit.nc {{}} {{groups}}",
        "fit a.csv b.csv --json --save auto.nc {} {groups}",
    ],
    "score": [
        "fit a.csv b.csv --method ulsif --save fit.nc {} {groups}",
        "score fit.nc a.csv --components --out out.csv",
        "score fit.nc a.csv {}",
    ],
    **{
        name: [
            f"{name} {files} {PAGE} {more} {{}} {{groups}}",
            f"{name} {files} --method ulsif --json {more} {{}} {{groups}}",
        ]
        for name, files, more in [
            ("test", "a.csv b.csv", "--permutations 99"),
            ("explain", "a.csv b.csv", "--out out.csv"),
            ("weights", "a.csv b.csv", "--out out.csv"),
            ("outliers", "b.csv a.csv", "--out out.csv"),
            ("loss", "a.csv b.csv", "--out out.csv --loss error"),
            ("estimate", "a.csv b.csv", "--out out.csv --outcome error"),
        ]
    },
    "changes": [
        f"changes a.csv {PAGE} --out out.csv --ignore patient {{}}",
        "changes a.csv --json --ignore patient {}",
    ],
    "monitor": [
        f"monitor b.csv a.csv --every 40 {PAGE} --out out.csv --state s.nc --groups patient {{}}",
        "monitor c.csv --state s.nc --json",
    ],
    "compare": [
        f"compare a.csv b.csv --methods ulsif --repeats 2 --jobs 1 --ignore patient {more} {{}}"
        for more in (
            "--checkpoint runs.jsonl --out out.nc",
            "--checkpoint runs.jsonl --out out.csv --json",
            "--checkpoint runs.jsonl --out out.tex",
        )
    ],
}
SELECTIONS = {
    "ignored, with groups inferred": (f"--ignore {','.join(PRIVATE)}", ""),
    "not chosen, with groups declared": ("--columns size,colour", "--groups patient"),
}


def test_every_command_that_reads_a_table_is_tried(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    listed = set(re.findall(r"(?m)^    (\w+) ", capsys.readouterr().out))
    assert listed == {*COMMANDS, "demo", "plugins"}


@pytest.mark.slow
@pytest.mark.parametrize(("columns", "groups"), SELECTIONS.values(), ids=SELECTIONS)
@pytest.mark.parametrize("lines", COMMANDS.values(), ids=COMMANDS)
def test_no_output_holds_a_marked_value(run, lines, columns, groups):
    assert run(*(line.format(columns, groups=groups) for line in lines)) == {}


@pytest.mark.slow
def test_a_split_by_an_ignored_column_does_not_name_its_value(run):
    options = f"{PAGE} --ignore {','.join(PRIVATE)},patient".split()
    assert run(["explain", "both.csv", "--split", f"ward={MARK} 0", *options]) == {}


def test_a_last_row_that_is_taken_for_a_footnote_is_not_quoted(run, tmp_path):
    rows = table(0)[["email", "size"]].to_csv(index=False)
    (tmp_path / "a.csv").write_text(f"{rows}Anna Maria van {MARK},\n")
    assert run("changes a.csv --ignore email") == {}


@pytest.mark.slow
def test_the_marks_are_found_where_their_columns_are_used(run):
    found = run(f"fit a.csv b.csv {PAGE} --columns ward,size --save fit.nc")
    assert set(found) == {"printed", "page.html", "fit.nc"}
    found = run("monitor b.csv a.csv --every 40 --state state.nc --columns salary --method ulsif")
    assert "state.nc" in found


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::fdiv.FdivWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda a, b, **options: fdiv.fit(a, b, "ulsif", **options),
        lambda a, b, **options: fdiv.outlier_model(b, a, "ulsif", **options),
        lambda a, _, **options: fdiv.conditional_density(a, a["size"] > 1, **options),
        lambda a, _, **options: fdiv.mutual_information(a, a["size"] > 1, **options),
    ],
    ids=["fit", "outliers", "conditional", "information"],
)
def test_no_object_holds_a_marked_value(make, tmp_path):
    made = make(table(0), table(1), ignore=PRIVATE, groups="patient")
    (made.save if hasattr(made, "save") else made.to_netcdf)(tmp_path / "made.nc")
    shown = repr(made) + getattr(made, "_repr_html_", str)()
    for data in (shown.encode(), pickle.dumps(made), (tmp_path / "made.nc").read_bytes()):
        assert marks_in(data) == []
