import subprocess
import sys
import types
from importlib import metadata

import pytest
import sklearn

import fdiv
from fdiv.cli.main import main
from fdiv.support import extras
from fdiv.support.extras import check_versions


@pytest.mark.parametrize("version", ["0.24.2", "1.5.10", "1.5.0rc1"])
def test_an_old_optional_library_is_named(monkeypatch, version):
    monkeypatch.setattr(sklearn, "__version__", version)
    with pytest.raises(fdiv.MissingExtraError, match=f"^scikit-learn {version} is installed, but"):
        fdiv.require("sklearn.base", "sklearn")


@pytest.mark.parametrize("version", ["1.10.0", "1.11.dev0", "2.0+local", "unknown"])
def test_versions_are_compared_as_numbers(monkeypatch, version):
    monkeypatch.setattr(sklearn, "__version__", version)
    assert fdiv.require("sklearn", "sklearn") is sklearn


def test_a_broken_library_gives_one_line(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text("raise ValueError('no libomp\\nwas found')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(fdiv.MissingExtraError, match=r"\(no libomp was found\).*fdiv\[plot\]"):
        fdiv.require("broken", "plot")


def test_an_old_required_library_stops_a_call_and_a_command(monkeypatch, capsys):
    real = metadata.version
    monkeypatch.setattr(metadata, "version", lambda x: "1.5.3" if x == "pandas" else real(x))
    check_versions.cache_clear()
    assert issubclass(fdiv.__getattr__("MissingExtraError"), ImportError)
    with pytest.raises(fdiv.MissingExtraError, match=r"^pandas 1\.5\.3 .* 'pandas>=2"):
        fdiv.__getattr__("fit")
    assert main(["demo"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("fdiv: error: pandas 1.5.3 is installed")


def test_a_missing_required_library_gives_a_command_one_line():
    script = "import sys; sys.modules['numpy'] = None; from fdiv.cli.main import main; "
    done = subprocess.run(
        [sys.executable, "-c", script + "sys.exit(main(['demo']))"], capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.startswith("fdiv: error: a library cannot be imported (import of numpy")


@pytest.mark.parametrize("installed", [None, types.SimpleNamespace(__version__="2.1.4")])
def test_a_missing_or_old_xgboost_gives_one_line(installed, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "xgboost", installed)
    monkeypatch.setattr(extras, "_lowest_versions", lambda optional: {"xgboost": "3.2"})
    (path := tmp_path / "a.csv").write_text("x\n" + "\n".join(str(k * 37 % 101) for k in range(99)))
    assert main(["fit", str(path), str(path), "--method", "trees", "--independent"]) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith("fdiv: error: xgboost ")
