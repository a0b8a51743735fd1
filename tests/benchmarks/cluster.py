"""A fit from Parquet on two worker processes of 1 GB each, and one that loses a worker midway.

python tests/benchmarks/cluster.py SCRATCH_FOLDER
"""

import argparse
import os
import tempfile
import threading
import time
from pathlib import Path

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


def agreement(client, cluster, folder):
    tables = write(folder, 400_000, 20_000)
    in_memory = [table.compute() for table in tables]
    rows = in_memory[1][:5000]
    print("\n| preset | largest difference in the ratio | with a worker killed |\n|---|---|---|")
    for method in ("ulsif", "rulsif", "auto"):
        expected = fdiv.fit(*in_memory, method).ratio(rows).values
        calm = fdiv.fit(*tables, method).ratio(rows).values
        client.wait_for_workers(2, timeout=60)
        killed, done = threading.Event(), threading.Event()
        arguments = (cluster, min(worker_pids(client)), killed, done)
        threading.Thread(target=kill_while_summing, args=arguments).start()
        try:
            shaken = fdiv.fit(*tables, method).ratio(rows).values
        finally:
            done.set()
        assert killed.is_set(), "the fit ended before a worker could be killed"
        gaps = " | ".join(f"{np.abs(ratio - expected).max():.1g}" for ratio in (calm, shaken))
        print(f"| `{method}` | {gaps} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", help="a folder with 2 GB free")
    parser.add_argument("--rows", type=int, default=10_000_000, help="in each sample")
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
        large(client, Path(folder) / "large", args.rows)
        agreement(client, cluster, Path(folder) / "small")


if __name__ == "__main__":
    main()
