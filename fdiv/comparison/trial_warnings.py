"""The warnings that one trial gives, kept apart from those of trials in other threads."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any


class _Recorder:
    """Collects warnings by thread: the filters are process-wide, and a Dask worker has threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._caught: dict[int, list[str]] = {}
        self._undo = contextlib.ExitStack()

    def _begin(self) -> None:
        show = warnings.showwarning

        def record(message: Warning | str, *rest: Any, **options: Any) -> None:
            caught = self._caught.get(threading.get_ident())
            if caught is None:
                show(message, *rest, **options)
            else:
                caught.append(str(message))

        self._undo.enter_context(warnings.catch_warnings())
        for category in (UserWarning, RuntimeWarning):
            warnings.simplefilter("always", category)
        warnings.showwarning = record

    @contextlib.contextmanager
    def record_warnings(self) -> Iterator[list[str]]:
        thread = threading.get_ident()
        with self._lock:
            if not self._caught:
                self._begin()
            caught = self._caught[thread] = []
        try:
            yield caught
        finally:
            with self._lock:
                del self._caught[thread]
                if not self._caught:
                    self._undo.close()


record_warnings = _Recorder().record_warnings
