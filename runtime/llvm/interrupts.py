"""What a `Poll` does in machine code: now and then it lets Python run its signal handlers.

Each thread counts work down in a variable of its own, its fuel. When that runs out it polls
the watch: a few words that all the threads of one call share. The calling thread then enters
Python, if enough time has passed. What Python raises is kept in the watch, and every thread that
finds it there unwinds with the status `STOPPED`.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable

from ...ir.site import Place, span_of
from ..core.polling import WORK_BETWEEN_POLLS
from ..errors import excerpt
from .callbacks import STOPPED, Callback
from .text import Function, Module, Value, Variable

THREAD_ID = f"i{8 * ctypes.sizeof(ctypes.c_ulong)}"
_PROBLEM, _CALLER, _STARTED, _DUE, _CHECK, _WORDS = range(6)
"""The watch. `_CALLER` is zero until other threads take part, and the times until a first poll."""
SHORTEST_PAUSE, _LONGEST_PAUSE = 20_000_000, 500_000_000
"""Nanoseconds between two visits to Python."""
_PAUSE_PER_VISIT = 100
"""A visit may wait for the GIL. A pause this many times as long keeps the waiting to 1%."""


def checker(timeout: float | None) -> Callback:
    """A callback that takes a call's nanoseconds so far. Entering it runs signal handlers."""

    def check(elapsed: int) -> None:
        if timeout is not None and elapsed > timeout * 1e9:
            raise TimeoutError(f"the kernel ran for more than {timeout:g} s")

    return check


def locator(at: Place) -> Callback:
    """A callback that takes an exception's address, and notes on it which line was running."""

    def locate(address: int) -> None:
        problem: BaseException = ctypes.cast(address, ctypes.py_object).value
        vars(problem).setdefault("span", span_of(at))
        problem.add_note(f"while running\n{excerpt(at)}")

    return locate


class Fuel:
    """One function's count of the work that is left until it polls."""

    def __init__(self, watch: Value, borrowed: Value | None = None) -> None:
        """`borrowed` points to the caller's count, which `give_back` updates."""
        self.watch, self._borrowed = watch, borrowed
        self._left = watch.function.variable("i64")
        self._left.set(WORK_BETWEEN_POLLS if borrowed is None else borrowed.load())
        self._lent = watch.function.variable("i64")

    def spend(self, work: Value, locate: Value, pass_on: Callable[[Value], None]) -> None:
        """Count `work`, and poll if it is time. `pass_on` is given the status of that."""
        f, left = self.watch.function, self._left.get() - work
        empty, onward = f.label(), f.label()
        self._left.set(left)
        f.require(left.compare("sge", 0), empty, likely=True)
        f.jump(onward, empty)
        self._left.set(WORK_BETWEEN_POLLS)
        pass_on(f.call("ptr", "poll_watch", self.watch, locate, traits="cold"))
        f.enter(onward)

    def call(self, target: str | Value, *args: Value) -> Value:
        """Call code that takes the watch and this count after `args`, and give its status."""
        self._lent.set(self._left.get())
        status = self.watch.function.call("ptr", target, *args, self.watch, self._lent.pointer)
        self._left.set(self._lent.get())
        return status

    def give_back(self) -> None:
        if self._borrowed is not None:
            self._borrowed.store(self._left.get())


def new_watch(f: Function, check: int) -> Value:
    watch = f.stack(f"[{_WORDS} x i64]")
    for word in range(_WORDS):
        watch.at(word).store(f.constant("i64", check if word == _CHECK else 0))
    return watch


def last_poll(watch: Value) -> Value:
    """A number that changes with each visit to Python."""
    return watch.at(_DUE).load()


def settle(watch: Value, status: Variable) -> None:
    """End a call. An interrupt takes the place of any error, so that it is never lost."""
    f, problem = watch.function, watch.at(_PROBLEM).load("ptr")
    with f.when(problem.compare("ne", 0)):
        f.call("void", "discard", status.get(), traits="cold")
        status.set(problem)


def define_poll(module: Module) -> None:
    """Add `status poll_watch(watch, locator)` and `status stop_call(watch, locator, exception)`.

    Also add `share_watch(watch)`, which must be called before other threads take part.
    """
    f = module.function("stop_call", "ptr", "ptr", "ptr", "ptr", exported=True)
    watch, locate, problem = f.params
    f.call("void", "discard", f.call("ptr", "call_python", locate, problem))
    swap = f.let(
        "{ ptr, i1 }", f"cmpxchg {watch.at(_PROBLEM)}, ptr null, {problem} acq_rel acquire"
    )
    with f.when(f.let("ptr", f"extractvalue {swap}, 0").compare("ne", 0)):
        f.call("void", "discard", problem)
    f.do(f"ret {f.constant('ptr', STOPPED)}")

    f = module.function("share_watch", "void", "ptr", exported=True)
    caller = f.params[0].at(_CALLER)
    with f.when(caller.load().compare("eq", 0)):
        caller.store(_thread(f))
    f.do("ret void")

    f = module.function("poll_watch", "ptr", "ptr", "ptr", exported=True)
    (watch, locate), go_on, stop = f.params, f.label(), f.label()
    known = f.let("ptr", f"load atomic ptr, {watch.at(_PROBLEM)} acquire, align 8")
    f.require(known.compare("eq", 0), stop)
    caller = watch.at(_CALLER).load()
    f.require(caller.compare("eq", 0) | caller.compare("eq", _thread(f)), go_on)
    now, started, due = _now(f), watch.at(_STARTED), watch.at(_DUE)
    with f.when(due.load().compare("eq", 0)):
        started.store(now)
        due.store(now + SHORTEST_PAUSE)
    f.require(now.compare("sge", due.load()), go_on)
    # A daemon thread may still be running when the interpreter has gone.
    f.require(f.call("i32", "Py_IsInitialized").compare("ne", 0), go_on)
    elapsed = (now - started.load()).convert("inttoptr", "ptr")
    problem = f.call("ptr", "call_python", watch.at(_CHECK).load("ptr"), elapsed)
    after = _now(f)
    pause = ((after - now) * _PAUSE_PER_VISIT).intrinsic("smax", SHORTEST_PAUSE)
    due.store(after + pause.intrinsic("smin", _LONGEST_PAUSE))
    f.require(problem.compare("ne", 0), go_on)
    f.call("ptr", "stop_call", watch, locate, problem)
    f.enter(stop)
    f.do(f"ret {f.constant('ptr', STOPPED)}")
    f.start(go_on)
    f.do("ret ptr null")


def _thread(f: Function) -> Value:
    return f.call(THREAD_ID, "PyThread_get_thread_ident").convert("zext", "i64")


def _now(f: Function) -> Value:
    """CPython's monotonic clock, in nanoseconds. It needs no GIL."""
    if sys.version_info >= (3, 13):
        now = f.variable("i64")
        f.call("i32", "PyTime_MonotonicRaw", now.pointer)
        return now.get()
    return f.call("i64", "_PyTime_GetMonotonicClock")
