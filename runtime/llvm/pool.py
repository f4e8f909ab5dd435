"""The threads that run `T.parallel` loops.

A loop is cut into chunks, which the caller and the workers claim in order from one counter. The
caller never waits for a worker to arrive, so a loop finishes even if none does. The pool takes
one loop at a time; a nested or concurrent one runs on its own thread.

Threads and locks come from CPython's portable `PyThread` layer, which needs no GIL.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from functools import cache

from .interrupts import SHORTEST_PAUSE, THREAD_ID
from .machine_code import LOCK, Effort, Library, host_triple
from .steps import SUPPORT, support_address
from .text import Function, Module, Value

MAX_THREADS = 256
_CHUNKS_PER_THREAD = 4
_SPINS = 4000
"""Tens of microseconds: long enough to catch the next loop of the same kernel awake."""
_CALLER_ASLEEP = 1 << 40
"""The caller adds this to `_UNFINISHED` before it sleeps on the lock `_FINISHED`."""

# The pool's words, in groups that share no cache line.
_HIRED, _BUSY, _FINISHED = range(3)
_TASK, _FRAME, _WATCH, _START, _COUNT, _CHUNKS, _STATUS, _FAILED_CHUNK, _RECORDING = range(8, 17)
"""The current loop. It stays put while any chunk is unfinished."""
_UNCLAIMED, _UNFINISHED = 24, 25
_WORKERS = 32
"""From here each worker has two: whether it is asleep, and the lock that it sleeps on."""


def thread_count() -> int:
    """`IRLOOM_NUM_THREADS`, or else the number of CPUs that this process may use."""
    setting = os.environ.get("IRLOOM_NUM_THREADS", "").strip()
    if not setting:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
        return min(usable or os.cpu_count() or 1, MAX_THREADS)
    if not (setting.isdecimal() and len(setting) < 9 and 1 <= int(setting) <= MAX_THREADS):
        raise ValueError(
            f"IRLOOM_NUM_THREADS must be a whole number from 1 to {MAX_THREADS}, not {setting!r}"
        )
    return int(setting)


def parallel_for() -> int:
    """The address of `status (task, frame, start, stop, watch, locator)`, which needs no GIL.

    It calls `status task(frame, begin, end, watch)` on parts of `range(start, stop)`, which is not
    empty, and returns the status of the earliest part that failed. It polls while it waits.
    """
    with LOCK:
        return _library()["parallel_for"]


@cache
def _library() -> Library:
    library = Library(
        str(_write_pool(thread_count())),
        ["parallel_for", "forget_workers"],
        {name: support_address(name) for name in SUPPORT},
        Effort.NONE,
    )
    library.keep_forever()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=ctypes.PYFUNCTYPE(None)(library["forget_workers"]))
    return library


def _write_pool(threads: int) -> Module:
    module = Module()
    words = _WORKERS + 2 * (threads - 1)
    module.declare("pool", f"@pool = internal global [{words} x i64] zeroinitializer, align 64")
    f = module.function("forget_workers", "void", exported=True)
    for word in (_HIRED, _BUSY, _FINISHED, _UNCLAIMED, _RECORDING):
        _word(f, word).store(f.constant("i64", 0))
    f.do("ret void")
    _write_worker(module.function("work", "void", "ptr"))
    _write_chunks(module.function("run_chunks", "void"))
    params = "ptr", "ptr", "i64", "i64", "ptr", "ptr"
    _write_caller(module.function("parallel_for", "ptr", *params, exported=True), threads)
    return module


def _write_worker(f: Function) -> None:
    (is_asleep,), again = f.params, f.label()
    f.enter(again)
    f.call("void", "run_chunks")
    _spin(f, lambda: _read(f, _UNCLAIMED, "monotonic").compare("sle", 0), again)
    _update("xchg", is_asleep, 1, "seq_cst")
    with f.when(_read(f, _UNCLAIMED, "seq_cst").compare("sgt", 0)):
        # If a caller cleared the flag first, it releases the lock, which must then be taken.
        f.require(_update("xchg", is_asleep, 0, "seq_cst").compare("eq", 0), again)
    f.call("i32", "PyThread_acquire_lock", is_asleep.at(1).load("ptr"), f.constant("i32", 1))
    f.do(f"br label %{again}")


def _write_chunks(f: Function) -> None:
    look, finish, done = f.label(), f.label(), f.label()
    f.enter(look)
    left = _read(f, _UNCLAIMED, "monotonic")
    f.require(left.compare("sgt", 0), done)
    swap = f"cmpxchg {_word(f, _UNCLAIMED)}, {left}, {left - 1} acq_rel monotonic"
    f.require(f.let("i1", f"extractvalue {f.let('{ i64, i1 }', swap)}, 1"), look)
    start, count, chunks = (_word(f, word).load() for word in (_START, _COUNT, _CHUNKS))
    chunk = chunks - left
    f.require(chunk.compare("slt", _read(f, _FAILED_CHUNK, "monotonic")), finish)
    # The first `count % chunks` chunks are one longer than the rest.
    length, spare = count.binary("udiv", chunks), count.binary("urem", chunks)
    begin, end = (start + k * length + k.intrinsic("umin", spare) for k in (chunk, chunk + 1))
    task, frame, watch = (_word(f, word).load("ptr") for word in (_TASK, _FRAME, _WATCH))
    status = f.call("ptr", task, frame, begin, end, watch)
    with f.when(status.compare("ne", 0)):
        _keep_earliest(chunk, status)
    f.enter(finish)
    before = _update("sub", _word(f, _UNFINISHED), 1, "acq_rel")
    f.require(before.compare("eq", _CALLER_ASLEEP + 1), look)
    f.call("void", "PyThread_release_lock", _word(f, _FINISHED).load("ptr"))
    f.jump(look, done)
    f.do("ret void")


def _keep_earliest(chunk: Value, status: Value) -> None:
    """Of this failure and the one that is recorded, discard that of the later chunk."""
    f = chunk.function
    later, retry = f.variable("ptr"), f.label()
    later.set(status)
    f.enter(retry)
    f.require(_update("xchg", _word(f, _RECORDING), 1, "acquire").compare("eq", 0), retry)
    with f.when(chunk.compare("slt", _read(f, _FAILED_CHUNK, "monotonic"))):
        _update("xchg", _word(f, _FAILED_CHUNK), chunk, "monotonic")
        later.set(_word(f, _STATUS).load("ptr"))
        _word(f, _STATUS).store(status)
    _update("xchg", _word(f, _RECORDING), 0, "release")
    f.call("void", "discard", later.get())


def _write_caller(f: Function, threads: int) -> None:
    task, frame, start, stop, watch, locator = f.params
    alone, sleep, leave, zero = f.label(), f.label(), f.label(), start.like(0)
    count = stop - start
    chunks = count.intrinsic("umin", threads * _CHUNKS_PER_THREAD if threads > 1 else 1)
    f.require(chunks.compare("sgt", 1), alone)
    f.require(_update("xchg", _word(f, _BUSY), 1, "acquire").compare("eq", 0), alone)
    with f.when(_word(f, _FINISHED).load().compare("eq", 0)):
        _hire(f, threads - 1)

    f.call("void", "share_watch", watch)
    loop = {_TASK: task, _FRAME: frame, _WATCH: watch, _START: start, _COUNT: count}
    loop |= {_CHUNKS: chunks, _UNFINISHED: chunks, _FAILED_CHUNK: chunks, _STATUS: zero}
    for word, value in loop.items():
        _word(f, word).store(value)
    _update("xchg", _word(f, _UNCLAIMED), chunks, "seq_cst")
    helpers = f.open_loop(zero, _word(f, _HIRED).load().intrinsic("smin", chunks - 1))
    is_asleep = _word(f, helpers.index * 2 + _WORKERS)
    with f.when(_update("xchg", is_asleep, 0, "seq_cst").compare("eq", 1)):
        f.call("void", "PyThread_release_lock", is_asleep.at(1).load("ptr"))
    helpers.close()

    f.call("void", "run_chunks")
    _spin(f, lambda: _read(f, _UNFINISHED, "acquire").compare("ne", 0), leave)
    unfinished = _update("add", _word(f, _UNFINISHED), _CALLER_ASLEEP, "acq_rel")
    f.require(unfinished.compare("ne", 0), leave)
    f.enter(sleep)
    wait = _word(f, _FINISHED).load("ptr"), zero.like(SHORTEST_PAUSE // 1000), f.constant("i32", 0)
    f.require(f.call("i32", "PyThread_acquire_lock_timed", *wait).compare("ne", 1), leave)
    # Only this thread can notice an interrupt. The workers find it in the watch.
    f.call("ptr", "poll_watch", watch, locator)
    f.jump(sleep, leave)
    status = _word(f, _STATUS).load("ptr")
    _update("xchg", _word(f, _BUSY), 0, "release")
    f.do(f"ret {status}")

    f.start(alone)
    f.do(f"ret {f.call('ptr', task, frame, start, stop, watch)}")


def _hire(f: Function, count: int) -> None:
    """Start the workers. If the system refuses one, the loops run on those that it gave."""
    done, zero = f.label(), f.constant("i64", 0)

    def held_lock() -> Value:
        lock = f.call("ptr", "PyThread_allocate_lock")
        f.require(lock.compare("ne", 0), done)
        f.call("i32", "PyThread_acquire_lock", lock, f.constant("i32", 1))
        return lock

    _word(f, _FINISHED).store(held_lock())
    workers = f.open_loop(zero, zero.like(count))
    is_asleep = _word(f, workers.index * 2 + _WORKERS)
    is_asleep.store(zero)
    is_asleep.at(1).store(held_lock())
    thread = f.call(THREAD_ID, "PyThread_start_new_thread", Value(f, "ptr", "@work"), is_asleep)
    f.require(thread.compare("ne", -1), done)
    _word(f, _HIRED).store(workers.index + 1)
    workers.close()
    f.enter(done)


def _spin(f: Function, must_wait: Callable[[], Value], ready: str) -> None:
    """Jump to `ready` as soon as there is no need to wait, or go on if that takes too long."""
    spins = f.open_loop(f.constant("i64", 0), f.constant("i64", _SPINS))
    f.require(must_wait(), ready)
    if host_triple().startswith("x86"):
        f.call("void", "llvm.x86.sse2.pause")
    elif host_triple().startswith(("aarch64", "arm64")):
        f.call("void", "llvm.aarch64.hint", f.constant("i32", 1))
    else:
        f.do("fence seq_cst")
    spins.close()


def _word(f: Function, word: Value | int) -> Value:
    return Value(f, "ptr", "@pool").at(word)


def _read(f: Function, word: int, order: str) -> Value:
    return f.let("i64", f"load atomic i64, {_word(f, word)} {order}, align 8")


def _update(op: str, pointer: Value, operand: Value | int, order: str) -> Value:
    """Change a word atomically, and give what it held."""
    f = pointer.function
    return f.let("i64", f"atomicrmw {op} {pointer}, {f.constant('i64', 0).like(operand)} {order}")
