"""Write a file whole or not at all."""

import os
import tempfile
from pathlib import Path

from fdiv.support.errors import FdivError, InputError


def is_read_only(path: Path) -> bool:
    """By its mode, since replacing a file needs only the folder's permission, and root none."""
    return path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def write_atomically(
    path: str | os.PathLike[str], data: bytes, error: type[FdivError] = InputError
) -> None:
    """Replace `path` with `data`. A failure leaves what was there, and is raised as `error`.

    A link is followed, and a file that is replaced keeps its permissions.
    """
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
            target.write_bytes(data)
            return
        if is_read_only(target := target.resolve()):
            raise PermissionError("it is read-only")
        # In a folder of its own the draft gets the usual permissions, unlike a temporary file.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".fdiv-") as folder:
            draft = Path(folder, target.name)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    except OSError as cause:
        raise error(f"cannot write {path}: {cause.strerror or cause}") from cause
