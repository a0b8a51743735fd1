import subprocess
import sys

import pytest

import fdiv
from fdiv.support.atomic import write_atomically


def test_a_link_is_followed_and_permissions_are_kept(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_bytes(b"old")
    target.chmod(0o640)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert target.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("name", [".", "absent/file"])
def test_a_path_that_cannot_be_a_file(tmp_path, name):
    with pytest.raises(fdiv.InputError, match="cannot write"):
        write_atomically(tmp_path / name, b"new")
    assert not list(tmp_path.iterdir())


# The system kills each child as soon as it has written 100 bytes of any file.
KILLED = """
import os, resource, signal
import fdiv, numpy as np, pandas as pd
from fdiv.cli.main import main

for name, rows in zip("ab", np.random.default_rng(0).normal(size=(2, 200, 1))):
    pd.DataFrame({"x": rows[:, 0]}).to_csv(f"{name}.csv", index=False)
pair = "a.csv b.csv --method ulsif --jobs 1"
sweep = "compare --methods ulsif --problems bumps:2 --rows 30 --repeats 2 --jobs 1 --checkpoint c"
for line in (
    f"fit {pair} --save fit.nc",
    f"fit {pair} --report page.html",
    f"weights {pair} --out weights.csv",
    "score fit.nc a.csv --out scores.csv",
    "monitor a.csv b.csv --every 20 --jobs 1 --state state.nc",
    "monitor b.csv --jobs 1 --state state.nc",
    *(f"{sweep} --out sweep.{kind}" for kind in ("nc", "csv", "tex")),
):
    path = (words := line.split())[-1]
    main(words)
    before = open(path, "rb").read()
    if "--every" in words:
        continue
    if not (child := os.fork()):
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        os._exit(main(words))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGXFSZ, line
    assert open(path, "rb").read() == before, line
    assert main(words) != 1, line
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it forks, and limits the size of files")
def test_a_save_that_is_killed_leaves_the_old_file(tmp_path):
    done = subprocess.run([sys.executable, "-Bc", KILLED], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert len(list(tmp_path.glob(".fdiv-*/*"))) == 8  # each was killed in its own draft
