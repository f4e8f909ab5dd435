"""`T.parallel` on the thread pool."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from irloom.ir.types import INT64
from irloom.runtime import build
from irloom.runtime.core import nodes as core
from irloom.runtime.llvm import Kernel, pool
from irloom.script import parse

GATHER = """
@T.prim_func
def main(a: T.handle, b: T.handle, start: T.int32):
    n = T.int32()
    A, B = T.match_buffer(a, (n,), "int32"), T.match_buffer(b, (n, 3), "int32")
    for i in T.parallel(start, n):
        for j in T.parallel(3):
            B[i, j] = B[i, j] + A[A[i]] + j
"""


def visit_all(visit):
    """Call `visit(i)` in a parallel loop. Lowering would keep such calls on one thread."""
    at, i = parse(GATHER).span, core.Local("i", INT64)
    body = [core.CallPython(at, None, visit, (i,))]
    loop = core.Loop(at, i, core.Const(0, INT64), core.Const(16, INT64), body, "parallel")
    Kernel(core.Entry("f", (), core.Function("f", at, (), (), [loop])), {})()


@pytest.fixture(scope="module")
def gather():
    kernel = build(parse(GATHER), backend="llvm")

    def run(indices, start=0):
        result = np.zeros((len(indices), 3), "int32")
        kernel(np.array(indices, "int32"), result, start)
        return result[:, 2].tolist()

    return run


def test_each_iteration_runs_once_whatever_the_range(gather):
    for count in (*range(20), 1001):
        for start in (0, 3):
            expected = [i + 2 if i >= start else 0 for i in range(count)]
            assert gather(range(count), start) == expected


def test_the_earliest_failing_iteration_is_the_one_reported(gather):
    indices = np.concatenate([np.zeros(24_000), -np.arange(1, 176_001)])
    for _ in range(30):
        with pytest.raises(IndexError, match="index -1 is out of bounds"):
            gather(indices)


def test_concurrent_calls_do_not_disturb_each_other(gather):
    counts = [*range(500, 700)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda count: gather(range(count)), counts))
    assert results == [[*range(2, count + 2)] for count in counts]


def test_an_iteration_may_call_another_parallel_kernel(gather):
    totals = {}
    visit_all(lambda i: totals.update({i: sum(gather(range(i)))}))
    assert totals == {i: sum(range(2, i + 2)) for i in range(16)}


def test_an_exception_in_a_worker_reaches_the_caller(require):
    require(pool.thread_count() > 1, "there is only one CPU")
    caller, raised = threading.current_thread(), threading.Event()

    def visit(i):
        if threading.current_thread() is caller:
            assert raised.wait(30)
        else:
            raised.set()
            raise KeyError("from a worker")

    with pytest.raises(KeyError, match="from a worker"):
        visit_all(visit)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_all_threads_take_part_before_and_after_a_fork_and_let_python_exit():
    code = f"""
import os, runpy, threading
visit_all = runpy.run_path({__file__!r})["visit_all"]

def meet():
    barrier = threading.Barrier(4, timeout=30)
    visit_all(lambda i: barrier.wait())

meet()
child = os.fork()
meet()
if child:
    print(os.waitpid(child, 0)[1])
"""
    environment = os.environ | {"IRLOOM_NUM_THREADS": "4"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout) == (0, "0\n"), done.stderr


@pytest.mark.parametrize("setting", ["0", "many", "-1", "9" * 5000])
def test_a_bad_thread_count_is_refused_by_name(setting, monkeypatch):
    monkeypatch.setenv("IRLOOM_NUM_THREADS", setting)
    with pytest.raises(ValueError, match="IRLOOM_NUM_THREADS must be a whole number"):
        pool.thread_count()
