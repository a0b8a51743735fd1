"""The warnings that one trial gives, kept apart from those of trials in other threads."""

import contextlib
import threading
import warnings
from collections.abc import Iterator
from typing import Any


class _Listener:
    """Collects warnings by thread: the filters are process-wide, and a Dask worker has threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._heard: dict[int, list[str]] = {}
        self._undo = contextlib.ExitStack()

    def _begin(self) -> None:
        show = warnings.showwarning

        def hear(message: Warning | str, *rest: Any, **options: Any) -> None:
            heard = self._heard.get(threading.get_ident())
            if heard is None:
                show(message, *rest, **options)
            else:
                heard.append(str(message))

        self._undo.enter_context(warnings.catch_warnings())
        for category in (UserWarning, RuntimeWarning):
            warnings.simplefilter("always", category)
        warnings.showwarning = hear

    @contextlib.contextmanager
    def listen(self) -> Iterator[list[str]]:
        thread = threading.get_ident()
        with self._lock:
            if not self._heard:
                self._begin()
            heard = self._heard[thread] = []
        try:
            yield heard
        finally:
            with self._lock:
                del self._heard[thread]
                if not self._heard:
                    self._undo.close()


listen = _Listener().listen
