"""A fit from Parquet on two worker processes of 1 GB each, and tasks that lose a worker midway.

python tests/benchmarks/cluster.py SCRATCH_FOLDER [--parts large ratio verdict test weights]
"""

import argparse
import os
import tempfile
import threading
import time
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

import fdiv
from fdiv import problems

COLUMNS = [f"c{k}" for k in range(10)]


def write(folder, n_rows, per_file):
    """`one-column` needs no rotation, so each file can be drawn on its own."""
    for name in ("numerator", "denominator"):
        (folder / name).mkdir(parents=True)
    for k in range(n_rows // per_file):
        problem = problems.make("one-column", 10, per_file, seed=k)
        for name in ("numerator", "denominator"):
            frame = pd.DataFrame(getattr(problem, name), columns=COLUMNS)
            frame.to_parquet(folder / name / f"{k:04}.parquet")
    return dd.read_parquet(folder / "numerator"), dd.read_parquet(folder / "denominator")


def worker_pids(client):
    return set(client.run(os.getpid).values())


def large(client, folder, n_rows):
    tables, truth = write(folder, n_rows, 250_000), problems.make("one-column", 10)
    workers = worker_pids(client)
    print(
        "| preset | rows in all | seconds | ratio error | workers restarted |\n" + "|---" * 5 + "|"
    )
    for method in ("rulsif", "auto"):
        start = time.perf_counter()
        fit = fdiv.fit(*tables, method)
        taken, lost = time.perf_counter() - start, len(workers - worker_pids(client))
        print(f"| `{method}` | {2 * n_rows} | {taken:.0f} | {truth.error(fit):.2g} | {lost} |")


def kill_while_summing(cluster, victim, killed, done):
    """Kill one of this script's own workers once the sums over chunks are under way."""
    while not done.wait(0.005):
        tasks = list(cluster.scheduler.tasks.values())
        sums = [task for task in tasks if task.prefix.name.startswith("total")]
        if any(task.state == "memory" for task in sums):
            psutil.Process(victim).kill()
            killed.set()
            return


def ratio(a, b):
    return fdiv.fit(a, b).ratio(problems.make("one-column", 10, 5000).denominator).values


def verdict(a, b):
    return fdiv.fit(a, b).result[["p_value", "divergence"]].to_dataarray().values


def test(a, b):
    found = fdiv.two_sample_test(a, b)
    return np.r_[found["p_value"], found["statistic"], found["feature_p_value"]]


def weights(a, b):
    return fdiv.importance_weights(b, a)["weight"].values


TASKS = {task.__name__: task for task in (ratio, verdict, test, weights)}


def agreement(client, cluster, tables, task):
    """The largest difference from Dask's threads: on the cluster, and with a worker killed."""
    with dask.config.set(scheduler="threads"):
        expected = task(*tables)
    client.wait_for_workers(2, timeout=60)
    calm, killed, done = task(*tables), threading.Event(), threading.Event()
    arguments = (cluster, min(worker_pids(client)), killed, done)
    threading.Thread(target=kill_while_summing, args=arguments).start()
    try:
        shaken = task(*tables)
    finally:
        done.set()
    assert killed.is_set(), "the task ended before a worker could be killed"
    gaps = " | ".join(f"{np.abs(own - expected).max():.1g}" for own in (calm, shaken))
    print(f"| {task.__name__} | {gaps} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", help="a folder with 2 GB free")
    parser.add_argument("--rows", type=int, default=10_000_000, help="in each sample")
    parser.add_argument("--parts", nargs="+", choices=["large", *TASKS], default=["large", *TASKS])
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(dir=args.scratch) as folder,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit="1GB",
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        if "large" in args.parts:
            large(client, Path(folder) / "large", args.rows)
        tables = write(Path(folder) / "small", 300_000, 50_000)
        for name in filter(TASKS.get, args.parts):
            agreement(client, cluster, tables, TASKS[name])


if __name__ == "__main__":
    main()
