"""Signals and time limits stop machine code, and polling for them changes no result."""

import _thread
import os
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest

from irloom.runtime import build
from irloom.runtime.core import guards, polling
from irloom.runtime.lowering import lower
from irloom.script import parse

llvm = pytest.importorskip("irloom.runtime.llvm")

HEAD = '@T.prim_func\ndef main(A: T.Buffer((8,), "int64"), n: T.int64):\n'
STEP = "A[0] = A[0] * A[0] + 3"
ENDLESS = {
    "while": "while n > 0:\n    A[0] = A[0] + 2",
    "empty while": "while n > 0:\n    pass",
    "continue": f"while n > 0:\n    {STEP}\n    if A[1] == 0:\n        continue\n    break",
    "for": f"for i in range(n):\n    {STEP}",
    "constant nest": f"if n > 0:\n    for i, j, k in T.grid(99999, 99999, 99999):\n        {STEP}",
    "long inner loop": f"for i, j in T.grid(n, n):\n    {STEP}",
    "short inner loop": f"for i, j in T.grid(n, n % 1000 + 5):\n    {STEP}",
    "triangle": f"for i in range(n):\n    for j in range(i):\n        {STEP}",
    "search": (f"for i, j in T.grid(n, n):\n    {STEP}\n    if j == 100000 + A[1]:\n        break"),
    "parallel": "for i in T.parallel(8):\n    while n > 0:\n        A[i] = A[i] + 2",
    "long parallel": "for i in T.parallel(n):\n    if i * i % 1000003 == n:\n        A[0] = 1",
    "last turn only": (
        "for i in T.parallel(8):\n    for j in range(T.Select(i == 7, n, n % 999 * 999)):\n"
        "        A[i] = A[i] * A[i] + 3"
    ),
    "many parallel": "for k in range(n):\n    for i in T.parallel(n % 7 + 1):\n        A[i] += 1",
}


def kernel_text(body):
    return HEAD + textwrap.indent(body, "    ")


def interrupted(function, *args):
    """The `KeyboardInterrupt` that a call ends in. Jupyter on Windows sends one in this way."""
    # Python drops one that lands in a finaliser, as may happen while a long loop is compiled.
    timers = [threading.Timer(delay, _thread.interrupt_main) for delay in (0.2, 10)]
    with pytest.raises(KeyboardInterrupt) as caught:
        for timer in timers:
            timer.start()
        function(*args)
    timers[1].cancel()
    return caught.value


@pytest.mark.parametrize("name", ENDLESS)
def test_an_interrupt_stops_a_loop_and_names_it(name):
    kernel, cells = build(parse(kernel_text(ENDLESS[name])), "llvm"), np.zeros(8, "int64")
    kernel(cells, 0)
    problem = interrupted(kernel, cells, 10**15 + 500)
    assert problem.span.line in (3, 4)
    assert "while running" in problem.__notes__[0]
    kernel(cells, 0)


def test_an_interrupt_stops_recursion_that_has_no_loop():
    text = """
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def count(n: T.int64) -> T.int64:
        if n < 2:
            return n
        return Module.count(n - 1) ^ Module.count(n - 2) * 3

    @T.prim_func
    def main(n: T.int64) -> T.int64:
        return Module.count(n)
"""
    kernel = build(parse(text), "llvm")
    assert kernel(3) == 2
    assert interrupted(kernel, 150).span.line in (4, 5)


def test_a_time_limit_stops_a_kernel_on_any_thread():
    program, caught = lower(parse(kernel_text(ENDLESS["parallel"]))), []
    guards.optimize(program)
    kernel = llvm.Kernel(program.entries["main"], program.functions, timeout=0.05)

    def call():
        with pytest.raises(TimeoutError, match=r"more than 0\.05 s") as problem:
            kernel(np.zeros(8, "int64"), 1)
        caught.append(problem.value.span.line)

    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    thread.join(60)
    assert caught in ([3], [4])


@pytest.mark.skipif(os.name == "nt", reason="needs interval timers")
def test_a_handler_that_returns_lets_the_kernel_go_on_and_a_daemon_lets_python_exit():
    text = kernel_text("while A[n] < 3:\n    A[7] = A[7] * A[7] + 3\n    A[A[6]] = A[A[6]]")
    code = f"""
import signal, threading, numpy as np
from irloom.runtime import build
from irloom.script import parse
kernel, cells = build(parse({text!r})), np.zeros(8, "int64")
kernel(np.full(8, 3), 0)
threading.Thread(target=kernel, args=(np.zeros(8, "int64"), 0), daemon=True).start()
signal.signal(signal.SIGALRM, lambda *_: cells.put(1, min(cells[1] + 1, 3)))
signal.setitimer(signal.ITIMER_REAL, 0.03, 0.03)
kernel(cells, 1)
signal.setitimer(signal.ITIMER_REAL, 0)
print(cells[1])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, "3\n"), done.stderr


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(-n, n):\n    A[i % 8] = A[i % 8] * 3 + i",
        "for i, j in T.grid(n, n):\n    A[j % 8] = A[j % 8] * 3 + i",
        "for i in range(n):\n    for j in range(3, i):\n        A[j % 8] = A[j % 8] * 3 + i",
        "for i, j in T.grid(n, n):\n    if j > i:\n        break\n    A[0] = A[0] * 3 + j",
        "for i in T.parallel(8):\n    for j in range(n):\n        A[i] = A[i] * 3 + j",
        "while A[0] < n:\n    A[0] += 1\n    if A[0] % 3 == 0:\n        continue\n    A[1] += A[0]",
    ],
)
def test_strips_of_any_length_run_each_turn_once(body, monkeypatch):
    for module in (polling, llvm.codegen, llvm.interrupts):
        monkeypatch.setattr(module, "WORK_BETWEEN_POLLS", 200)
    fast, reference = (build(parse(kernel_text(body)), name) for name in ("llvm", "python"))
    for n in (-1, 0, 1, 2, 5, 16, 33, 100):
        found, expected = np.zeros((2, 8), "int64")
        fast(found, n)
        reference(expected, n)
        assert found.tolist() == expected.tolist()


@pytest.mark.parametrize("loop", ["while A[0] == 0", "for i, j in T.grid(1 << 30, 1 << 30)"])
def test_build_takes_a_time_limit(make, loop):
    text = f"def f(A: T.Buffer((2,), 'int32')):\n    {loop}:\n        A[1] = A[1] * A[1] + 1"
    with pytest.raises(TimeoutError, match=r"more than 0\.05 s") as caught:
        make(text, timeout=0.05)(np.zeros(2, "int32"))
    assert caught.value.span.line == 3
    with pytest.raises(ValueError, match="positive number"):
        make(text, timeout=0)
