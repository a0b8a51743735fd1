import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import fdiv
from fdiv.cli.main import main
from fdiv.support.wording import number

SCRIPT = "<script>alert('$x$')</script>"


class Page(HTMLParser):
    """A report as a browser would take it: tags, addresses, text, and the rows of its tables."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text, self.rows = [], [], "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for key, value in attributes if key in ("src", "srcset", "href")]
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.text += data
        if self.tags[-1:] in (["td"], ["th"]) and data.strip():
            self.rows[-1].append(data)


@pytest.fixture
def report(tmp_path):
    def run(command, *tables, options=("--method", "rulsif")):
        paths = [str(tmp_path / f"t&{k}.csv") for k in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.to_csv(path, index=False)
        assert main([command, *paths, *options, "--report", str(tmp_path / "out.html")]) == 0
        page = Page((tmp_path / "out.html").read_text(encoding="utf-8"))
        assert not {"script", "b", "link"} & set(page.tags)
        assert page.addresses
        for address in page.addresses:
            kind, _, data = address.partition(",")
            assert kind == "data:image/svg+xml;base64"
            svg = ElementTree.fromstring(base64.b64decode(data))
            assert not any(element.tag.endswith("script") for element in svg.iter())
        return page

    return run


def table(shift, seed, n_rows=80):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"<b>{seed}-{k}" for k in range(n_rows)],
            SCRIPT: rng.normal(shift, 1, n_rows).round(3),
            "種類": rng.choice(["=1+1", "<b>", None], n_rows),
        }
    )


@pytest.mark.slow
def test_a_fit(report):
    a, b = table(2, 0, 81), table(0, 1, 81)
    page = report("fit", a, b)
    assert "The samples differ very strongly" in page.text
    assert f"{SCRIPT} is higher by about 2" in page.text
    assert "column 'id' is left out" in page.text
    described = next(row for row in page.rows if row[0] == SCRIPT)
    for cell, sample in zip(described[1:], (a, b), strict=False):
        assert float(cell.split()[0]) == pytest.approx(sample[SCRIPT].median(), abs=0.006)
    first = page.rows.index(next(row for row in page.rows if row[:2] == ["Row", "Ratio"])) + 1
    row, ratio, value = page.rows[first][:3]
    assert float(value) == a.loc[int(row), SCRIPT]
    assert float(ratio) > 1.5


@pytest.mark.parametrize("command", ["fit", "test", "weights"])
def test_equal_samples(report, command):
    page = report(command, table(0, 2)[[SCRIPT]], table(0, 3)[[SCRIPT]])
    assert "no clear difference" in page.text.lower()
    assert "The samples differ" not in page.text


@pytest.mark.slow
def test_a_warning_is_shown(report):
    page = report("fit", pd.DataFrame({"a": [1.0] * 8}), pd.DataFrame({"a": [2.0] * 8}))
    assert "Warning: the samples do not overlap in column 'a'" in page.text


@pytest.mark.slow
def test_a_test(report):
    page = report("test", table(1.5, 0)[[SCRIPT]], table(0, 1)[[SCRIPT]])
    assert "999 times, and none of the shuffles" in page.text
    assert "The most affected rows" in page.text


def test_the_count_of_shuffles_is_the_real_one(report):
    first, second = (pd.DataFrame(x) for x in np.random.default_rng(1).normal(size=(2, 60, 2)))
    first.columns = second.columns = ["u", "v"]
    result = fdiv.two_sample_test(first, second, "rulsif")
    count = int((result["null_statistic"] >= result["statistic"] - 1e-4).sum())
    assert 100 < count < 800
    assert f"{count} of the shuffles" in report("test", first, second).text


def test_weights(report):
    page = report("weights", table(0, 0), table(0.9, 1), options=["--method", "ulsif"])
    assert "The samples differ, and weighting" in page.text
    assert f"most of all in “{SCRIPT}”" in page.text


def test_outliers(report):
    candidates = table(0, 1, 30)
    candidates.loc[17, SCRIPT] = 9.0
    page = report("outliers", table(0, 0, 200), candidates)
    assert "of 30 candidate rows" in page.text
    assert [page.rows[1][k] for k in (0, 3)] == ["17", "9"]


def test_cells_stand_under_their_own_columns_in_files_without_a_header(tmp_path):
    rows = np.random.default_rng(0).normal(size=(130, 3)).round(3)
    rows[117, 2] = 9.0
    for name, own in (("a", rows[:100]), ("b", rows[100:])):
        np.save(tmp_path / f"{name}.npy", own)
    files = [str(tmp_path / name) for name in ("a.npy", "b.npy", "out.html")]
    assert main(["outliers", *files[:2], "--method", "rulsif", "--report", files[2]]) == 0
    head, first = Page((tmp_path / "out.html").read_text(encoding="utf-8")).rows[:2]
    cells = dict(zip(head, first, strict=True))
    assert [float(cells[f"x{k}"]) for k in range(3)] == rows[117].tolist()


def test_changes(report):
    series = table(0, 0, 120)[[SCRIPT]].assign(day=pd.date_range("2024-01-01", periods=120))
    series.loc[60:, SCRIPT] += 10
    page = report("changes", series)
    assert "The series changes once" in page.text
    assert f"row 60 (2024-03-01), where “{SCRIPT}” goes from" in page.text
    assert page.rows[1][:3] == ["1. 2024-03-01", "level", repr(SCRIPT)]
    assert [row[:3] for row in page.rows[3:]] == [
        ["0", "2024-01-01", "60"],
        ["60", "2024-03-01", "60"],
    ]


def test_a_page_with_the_strongest_changes_still_counts_them_all(tmp_path):
    series = table(0, 0, 240)[[SCRIPT]] + np.repeat([0, 5, 25, 15], 60)[:, None]
    series.to_csv(path := tmp_path / "series.csv", index=False)
    assert main(["changes", str(path), "--top", "1", "--report", str(tmp_path / "page.html")]) == 0
    text = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "The series changes 3 times" in text
    assert "cuts the series in 1 place" in text


@pytest.mark.slow
def test_changes_are_ranked_under_their_dates(report):
    series = table(0, 0, 240)[[SCRIPT]].assign(day=pd.date_range("2024-01-01", periods=240))
    series[SCRIPT] += np.repeat([0, 5, 25, 15], 60)
    page = report("changes", series, options=())
    assert "The strongest change is at row 120" in page.text
    assert [row[0] for row in page.rows[1:4]] == ["1. 2024-04-30", "2. 2024-06-29", "3. 2024-03-01"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.012345, "0.0123"), (2024, "2024"), (1234567.8, "1,234,568"), (-0.0, "0"), (3e-9, "3e-09")],
)
def test_numbers(value, text):
    assert number(value) == text
