"""Where trials run: here, in a pool of processes, or on a Dask cluster.

A fit holds the interpreter's lock for much of its time, so threads would not help. Each runner
yields (position, record) as trials finish.
"""

import contextlib
import copy
import functools
import re
import threading
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from pickle import PicklingError
from typing import Any, TypeAlias

import joblib

from fdiv.comparison.cases import Case, Cases
from fdiv.comparison.trial import Record, Trial, failure
from fdiv.registry.catalog import Entry, registry
from fdiv.rows.cluster import connect
from fdiv.support.errors import ConfigError, FdivError, PluginError, PluginWarning
from fdiv.support.extras import require

Finished: TypeAlias = Generator[tuple[int, Record], None, None]

_loading = threading.Lock()


def run_trials(trials: Sequence[Trial], cases: Cases, n_jobs: int, client: Any) -> Finished:
    if client is not None:
        yield from _on_cluster(trials, cases, client)
    elif min(n_jobs, len(trials)) > 1:
        yield from _in_processes(trials, cases, min(n_jobs, len(trials)))
    else:
        for position, trial in enumerate(trials):
            yield position, trial.run(cases[trial.problem])


def _local_entries() -> list[Entry]:
    """What `register_plugin` added, which another process cannot discover for itself."""
    return [entry for entry in registry().entries if entry.package is None]


@functools.cache
def _load_plugins() -> None:
    """Once in a worker, before any clock starts. The caller has been told of any broken plugin."""
    with warnings.catch_warnings(action="ignore", category=PluginWarning):
        registry()


def _work(position: int, trial: Trial, case: Case, local: list[Entry]) -> tuple[int, Record]:
    with _loading:
        _load_plugins()
        registry().entries = [entry for entry in registry().entries if entry.package] + local
    return position, trial.run(case)


def _unsendable(error: Exception) -> PluginError:
    # A worker's traceback comes as text, where notes may follow the exception's own line.
    lines = str(error.__cause__ or error).strip("\"'\n ").splitlines() or [""]
    cause = next((line for line in reversed(lines) if re.match(r"[\w.]+: ", line)), lines[-1])
    return PluginError(
        f"a component cannot be sent to a worker process ({cause}); make it picklable and its "
        "module importable, or run it here with n_jobs=1"
    )


def _in_processes(trials: Sequence[Trial], cases: Cases, n_jobs: int) -> Finished:
    pending, local = dict(enumerate(trials)), _local_entries()

    def attempt(positions: list[int]) -> Generator[tuple[int, Record], None, bool]:
        """Run these trials, and say whether the pool survived."""
        with joblib.parallel_config("loky", inner_max_num_threads=1):
            pool = joblib.Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
        jobs = ((k, trials[k], cases[trials[k].problem], local) for k in positions)
        try:
            for position, record in pool(joblib.delayed(_work)(*job) for job in jobs):
                del pending[position]
                yield position, record
        except (BrokenProcessPool, PicklingError) as error:
            if type(error).__name__ == "TerminatedWorkerError":
                return False
            raise _unsendable(error) from error
        return True

    while pending and not (yield from attempt(list(pending))):
        # A crash takes the whole pool down. Running the oldest trials alone finds the culprit.
        for position in list(pending)[:n_jobs]:
            if not (yield from attempt([position])):
                del pending[position]
                reason = "the worker process died, by a crash or for lack of memory"
                yield position, Record(status="failed", reason=reason)


def _on_cluster(trials: Sequence[Trial], cases: Cases, client: Any) -> Finished:
    distributed = require("distributed", "dask")
    with contextlib.ExitStack() as stack:
        if isinstance(client, str):
            client = stack.enter_context(connect(client))
        elif not isinstance(client, distributed.Client):
            raise ConfigError(
                f"client must be a dask.distributed.Client or a scheduler's address, not {client!r}"
            )
        local = _local_entries()
        # As a task, each case is sent once, and is rebuilt if the worker that holds it dies.
        sent = {name: client.submit(copy.copy, case, pure=False) for name, case in cases.items()}
        futures: dict[Any, int] = {}
        stack.callback(lambda: [future.release() for future in futures])
        for k, trial in enumerate(trials):
            job = k, trial, sent[trial.problem], local
            try:
                futures[client.submit(_work, *job, pure=False, priority=-k)] = k
            except TypeError as error:
                raise _unsendable(error) from error
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                record = future.result()[1]
            except CancelledError as error:
                raise FdivError(f"the Dask cluster dropped the sweep: {error}") from error
            except Exception as error:
                record = failure(error)
            yield futures[future], record
