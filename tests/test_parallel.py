import threading
from unittest import mock

from threadpoolctl import threadpool_info, threadpool_limits

from fdiv import parallel
from fdiv.parallel import thread_map, threads


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_work_runs_in_order_on_one_level_of_threads():
    both_running = threading.Barrier(2, timeout=30)

    def outer(item):
        both_running.wait()
        inner = thread_map(lambda _: threading.get_ident(), range(4))
        return item, set(inner) == {threading.get_ident()}

    with threads(2):
        assert thread_map(outer, "ab") == [("a", True), ("b", True)]


def test_blas_is_held_to_one_thread_and_then_restored():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with threads(2), threads():
            assert blas_threads() <= {1}
        assert blas_threads() == before


def test_a_new_worker_limits_a_blas_that_counts_by_thread(monkeypatch):
    limited, both_running = set(), threading.Barrier(2, timeout=30)
    blas = mock.Mock(user_api="blas", prefix="lib", threading_layer="openmp", num_threads=2)
    blas.info.return_value = {"threading_layer": "openmp", "prefix": "lib", "num_threads": 2}
    blas.set_num_threads = lambda count: count == 1 and limited.add(threading.get_ident())
    monkeypatch.setattr(parallel._single_blas_thread._controller, "lib_controllers", [blas])
    parallel._pool.cache_clear()

    def is_limited(_):
        both_running.wait()
        return threading.get_ident() in limited

    with threads(2):
        assert thread_map(is_limited, "ab") == [True, True]
