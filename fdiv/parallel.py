"""One level of threads, with BLAS held to a single thread beneath it.

fdiv's matrices are too small for BLAS threads to help, so the cores go to widths, folds and row
blocks. Work is cut up the same way whatever the number of threads, so results do not depend on it.
"""

import collections
import contextlib
import contextvars
import functools
import numbers
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

import numpy as np
import scipy.linalg  # noqa: F401 - loads scipy's own BLAS before the controller looks for it
from threadpoolctl import ThreadpoolController

from fdiv.support.errors import ConfigError

__all__ = ["thread_map", "threads"]

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_workers: contextvars.ContextVar[int | None] = contextvars.ContextVar("workers", default=None)


def __dir__() -> list[str]:
    return __all__


class _SingleBlasThread:
    """BLAS's limit is process-wide, and only the thread that set it can restore it.

    So of several overlapping users the first holds it, and when that one is done, the next to come.
    """

    def __init__(self) -> None:
        self._free = threading.Lock()

    @functools.cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController()

    def limit_this_thread(self) -> None:
        """A BLAS that was built with OpenMP keeps a limit for each thread."""
        self._controller.select(threading_layer="openmp").limit(limits=1)

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            if self._free.acquire(blocking=False):
                undo.callback(self._free.release)
                undo.enter_context(self._controller.limit(limits=1, user_api="blas"))
            yield


_single_blas_thread = _SingleBlasThread()

# glibc hands freed blocks back to the kernel, to be faulted in again, until it has seen a larger
# one freed. That costs a quarter of a small fit. This block is never touched, so it is free.
np.empty(24 << 20, np.uint8)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def threads(n_jobs: int | None = None) -> Iterator[int]:
    """Let `thread_map` use `n_jobs` threads within this block, and yield their number.

    -1 is every core. None keeps an enclosing block's number, and is otherwise every core.
    """
    if n_jobs is None:
        count = _workers.get() or _cores()
    elif isinstance(n_jobs, numbers.Integral) and (n_jobs == -1 or n_jobs >= 1):
        count = _cores() if n_jobs == -1 else int(n_jobs)
    else:
        raise ConfigError(f"n_jobs must be at least 1, or -1 for every core, not {n_jobs!r}")
    token = _workers.set(count)
    try:
        with _single_blas_thread():
            yield count
    finally:
        _workers.reset(token)


@functools.cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    """Lasting threads settle on their own cores. A forked process needs a pool of its own."""
    return ThreadPoolExecutor(size, "fdiv", _single_blas_thread.limit_this_thread)


def thread_map(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """`[function(item) for item in items]` on the available threads. Nested maps run serially."""
    items = list(items)
    count = min(_workers.get() or 1, len(items))
    if count <= 1:
        return [function(item) for item in items]
    results: dict[int, _Result] = {}
    waiting = collections.deque(enumerate(items))

    def work() -> None:
        _workers.set(1)
        try:
            while waiting:
                try:
                    position, item = waiting.popleft()
                except IndexError:  # another thread took the last one
                    return
                results[position] = function(item)
        finally:
            waiting.clear()

    # The caller works too. Leaving it all to the pool's own `map` costs a kernel fit about 6%.
    pool = _pool((_workers.get() or 1) - 1, os.getpid())
    helpers = [pool.submit(contextvars.copy_context().run, work) for _ in range(count - 1)]
    try:
        contextvars.copy_context().run(work)
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()
    return [results[position] for position in range(len(items))]
