import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fdiv.cli.main import _COMMANDS, _parser, main


@pytest.fixture
def files(tmp_path):
    rows = np.random.default_rng(0).standard_normal((2, 120, 3))
    rows[0, :, 1] += 1.5
    paths = [str(tmp_path / name) for name in ("a.csv", "b.tsv")]
    for path, sample, separator in zip(paths, rows, ";\t", strict=True):
        pd.DataFrame(sample, columns=["p", "größe", "r"]).to_csv(path, sep=separator, index=False)
    return paths


@pytest.mark.slow
def test_fit_names_the_column_that_differs(files, capsys):
    assert main(["fit", *files]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "The samples differ."
    assert lines[-1].split()[3] == "größe"


def test_json_is_one_object(files, capsys):
    assert main(["fit", *files, "--method", "rulsif", "--json", "--seed", "4"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert data["divergence"] > 2 * data["divergence_se"] > 0
    assert data["seed"] == 4
    assert max(data["feature_importance"], key=data["feature_importance"].get) == "größe"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--method", "nope"], "unknown preset 'nope'"),
        (["--columns", "absent"], "absent"),
        (["--save", "FIRST"], "already an input"),
        (["--report", "no/such/folder/out.html"], "folder that exists"),
        (["--scheduler", "unused", "--separator", ";"], "--separator cannot be used"),
    ],
)
def test_bad_input_gets_one_line_and_a_failing_status(files, capsys, extra, message):
    assert main(["fit", *files, *(files[0] if x == "FIRST" else x for x in extra)]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith("fdiv: error: ")
    assert message in err


@pytest.mark.slow
def test_the_demo_shows_the_subspace_winning(capsys):
    assert main(["demo"]) == 0
    rows = {line.split()[0]: line.split() for line in capsys.readouterr().out.splitlines() if line}
    assert float(rows["auto"][4]) < float(rows["ulsif"][4]) / 5


def test_help_and_the_tasks_packages_import_nothing_heavy():
    script = (
        "import contextlib, sys; from fdiv.cli.main import main\n"
        f"for command in {[[], *([name] for name in _COMMANDS)]}:\n"
        "    with contextlib.suppress(SystemExit): main([*command, '--help'])\n"
        "import pkgutil, importlib, fdiv.tasks\n"
        "for each in pkgutil.iter_modules(fdiv.tasks.__path__, 'fdiv.tasks.'):\n"
        "    if each.ispkg: importlib.import_module(each.name)\n"
        "print(sorted({'numpy', 'pandas', 'scipy', 'xarray'} & set(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == "[]"


@pytest.mark.parametrize("command", _COMMANDS)
def test_options_may_stand_anywhere_among_the_files(command):
    parser = _parser([command])
    actions = parser._actions[-1].choices[command]._actions
    files = [x.dest for x in actions if not x.option_strings and x.nargs != "*"]
    needed = [
        word
        for x in actions
        if x.option_strings and x.required
        for word in (x.option_strings[0], "1")
    ]
    for option in (x for x in actions if x.option_strings and x.dest != "help" and x.nargs != "+"):
        given = [
            option.option_strings[0],
            *[next(iter(option.choices or "1"))] * (option.nargs != 0),
        ]
        for at in range(len(files) + 1):
            args = parser.parse_args([command, *files[:at], *given, *files[at:], *needed])
            assert [getattr(args, name) for name in files] == files
            assert args == parser.parse_args([command, *files, *given, *needed])


@pytest.mark.parametrize("line", ["--json -- a -b", "a --json -- -b", "--json a -- -b"])
def test_a_file_may_be_named_like_an_option(line):
    args = _parser(["fit"]).parse_args(["fit", *line.split()])
    assert (args.first_file, args.second_file, args.json) == ("a", "./-b", True)
