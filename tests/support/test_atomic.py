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
