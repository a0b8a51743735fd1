"""Every Python example in the docs runs, and every link between pages leads somewhere."""

import re
import runpy
import shlex
import sys
import types
from pathlib import Path

import pytest

import fdiv
from fdiv.registry.catalog import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


def pages_with(language):
    # The tutorials need data from the `docs` extra, and run when the site is built.
    pages = [page for page in PAGES if blocks(page, language) and page.parent.name != "tutorials"]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.mark.slow
@pages_with("python")
def test_examples_run_cleanly(page, tmp_path, monkeypatch, recwarn):
    installed = list(registry().entries)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    module = types.ModuleType("example")  # a real one, so that its classes can be pickled
    monkeypatch.setitem(sys.modules, "example", module)
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), vars(module))
    ours = fdiv.FdivWarning | RuntimeWarning
    assert not [str(w.message) for w in recwarn if issubclass(w.category, ours)]
    assert registry().entries == installed


def test_the_config_examples_are_valid(tmp_path):
    examples = blocks(ROOT / "docs" / "config.md", "toml")
    assert examples
    for example in examples:
        (tmp_path / "method.toml").write_text(example, encoding="utf-8")
        assert fdiv.Estimator.from_config(tmp_path / "method.toml").model is not None


def test_the_commands_in_the_examples_exist_and_take_their_options():
    parser = runpy.run_path(str(ROOT / "docs" / "reference" / "command_parser.py"))["parser"]()
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("fdiv ")]
    assert commands
    for command in commands:
        assert parser.parse_known_args(command)[1] == [], command


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
