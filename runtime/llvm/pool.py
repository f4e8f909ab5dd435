"""The threads that run `T.parallel` loops.

A loop is cut into chunks, which the caller and the workers claim in order from one counter. The
caller never waits for a worker to arrive, so a loop finishes even if none does. The pool takes
one loop at a time; a nested or concurrent one runs on its own thread.

Threads and locks come from CPython's portable `PyThread` layer, which needs no GIL.
"""

from __future__ import annotations

import ctypes
import os
from functools import cache

from .interrupts import SHORTEST_PAUSE, THREAD_ID
from .machine_code import LOCK, Effort, Library, host_triple
from .steps import SUPPORT, support_address

MAX_THREADS = 256
_CHUNKS_PER_THREAD = 4
_SPINS = 4000
"""Tens of microseconds: long enough to catch the next loop of the same kernel awake."""
_CALLER_ASLEEP = 1 << 40
_NO_FAILURE = (1 << 63) - 1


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
        _source(thread_count()),
        ["parallel_for", "forget_workers"],
        {name: support_address(name) for name in SUPPORT},
        Effort.NONE,
    )
    library.keep_forever()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=ctypes.PYFUNCTYPE(None)(library["forget_workers"]))
    return library


def _source(threads: int) -> str:
    if host_triple().startswith("x86"):
        relax = "declare void @llvm.x86.sse2.pause()", "call void @llvm.x86.sse2.pause()"
    elif host_triple().startswith(("aarch64", "arm64")):
        relax = "declare void @llvm.aarch64.hint(i32)", "call void @llvm.aarch64.hint(i32 1)"
    else:
        relax = "", "fence seq_cst"
    return _SOURCE.format(
        declare_relax=relax[0],
        relax=relax[1],
        workers=threads - 1,
        chunks=threads * _CHUNKS_PER_THREAD if threads > 1 else 1,
        spins=_SPINS,
        asleep=_CALLER_ASLEEP,
        last=_CALLER_ASLEEP + 1,
        no_failure=_NO_FAILURE,
        thread_id=THREAD_ID,
        pause=SHORTEST_PAUSE // 1000,
    )


_SOURCE = """
{declare_relax}
declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare void @PyThread_release_lock(ptr)
declare i32 @PyThread_acquire_lock_timed(ptr, i64, i32)
declare {thread_id} @PyThread_start_new_thread(ptr, ptr)
declare void @discard(ptr)
declare ptr @poll_watch(ptr, ptr)
declare void @share_watch(ptr)

; A worker: whether it is asleep, and the lock that it sleeps on.
%Worker = type {{ i64, ptr }}
@workers = internal global [{workers} x %Worker] zeroinitializer, align 64
@hired = internal global i64 0, align 64
@busy = internal global i64 0
@finished = internal global ptr null

; The current loop. These stay put while any chunk is unfinished.
@task = internal global ptr null, align 64
@frame = internal global ptr null
@watch = internal global ptr null
@count = internal global i64 0
@chunks = internal global i64 0
@start = internal global i64 0
@status = internal global ptr null
@failed_chunk = internal global i64 0
@recording = internal global i64 0
@unclaimed = internal global i64 0, align 64
@unfinished = internal global i64 0

define void @forget_workers() nounwind {{
  store i64 0, ptr @hired
  store i64 0, ptr @busy
  store i64 0, ptr @unclaimed
  store i64 0, ptr @recording
  store ptr null, ptr @finished
  ret void
}}

define internal ptr @held_lock() nounwind {{
  %lock = call ptr @PyThread_allocate_lock()
  %missing = icmp eq ptr %lock, null
  br i1 %missing, label %done, label %hold
hold:
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %done
done:
  ret ptr %lock
}}

; Starts the workers. If the system refuses one, the loops run on those that it gave.
define internal void @hire() nounwind {{
entry:
  %finished = call ptr @held_lock()
  store ptr %finished, ptr @finished
  %ready = icmp ne ptr %finished, null
  br i1 %ready, label %next, label %done
next:
  %hired = load i64, ptr @hired
  %more = icmp slt i64 %hired, {workers}
  br i1 %more, label %prepare, label %done
prepare:
  %lock = call ptr @held_lock()
  %locked = icmp ne ptr %lock, null
  br i1 %locked, label %start, label %done
start:
  %worker = getelementptr %Worker, ptr @workers, i64 %hired
  %lock.at = getelementptr %Worker, ptr %worker, i64 0, i32 1
  store i64 0, ptr %worker
  store ptr %lock, ptr %lock.at
  %thread = call {thread_id} @PyThread_start_new_thread(ptr @work, ptr %worker)
  %started = icmp ne {thread_id} %thread, -1
  br i1 %started, label %count, label %done
count:
  %hired.next = add i64 %hired, 1
  store i64 %hired.next, ptr @hired
  br label %next
done:
  ret void
}}

define internal void @work(ptr %worker) nounwind {{
entry:
  %lock.at = getelementptr %Worker, ptr %worker, i64 0, i32 1
  %lock = load ptr, ptr %lock.at
  br label %run
run:
  call void @run_chunks()
  br label %spin
spin:
  %spun = phi i64 [0, %run], [%spun.next, %relax]
  %left = load atomic i64, ptr @unclaimed monotonic, align 8
  %found = icmp sgt i64 %left, 0
  br i1 %found, label %run, label %relax
relax:
  {relax}
  %spun.next = add i64 %spun, 1
  %patient = icmp slt i64 %spun.next, {spins}
  br i1 %patient, label %spin, label %doze
doze:
  store atomic i64 1, ptr %worker seq_cst, align 8
  %late = load atomic i64, ptr @unclaimed seq_cst, align 8
  %missed = icmp sgt i64 %late, 0
  br i1 %missed, label %rouse, label %sleep
rouse:
  ; If a caller cleared the flag first, it releases the lock, which must then be taken.
  %flag = atomicrmw xchg ptr %worker, i64 0 seq_cst
  %first = icmp eq i64 %flag, 1
  br i1 %first, label %run, label %sleep
sleep:
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %run
}}

define internal void @run_chunks() nounwind {{
entry:
  br label %look
look:
  %left = load atomic i64, ptr @unclaimed monotonic, align 8
  %any = icmp sgt i64 %left, 0
  br i1 %any, label %claim, label %done
claim:
  %fewer = sub i64 %left, 1
  %claim.result = cmpxchg ptr @unclaimed, i64 %left, i64 %fewer acq_rel monotonic
  %claimed = extractvalue {{ i64, i1 }} %claim.result, 1
  br i1 %claimed, label %consider, label %look
consider:
  %chunks = load i64, ptr @chunks
  %chunk = sub i64 %chunks, %left
  %failed = load atomic i64, ptr @failed_chunk monotonic, align 8
  %wanted = icmp slt i64 %chunk, %failed
  br i1 %wanted, label %run, label %finish
run:
  ; The first count % chunks chunks are one longer than the rest.
  %count = load i64, ptr @count
  %length = udiv i64 %count, %chunks
  %spare = urem i64 %count, %chunks
  %longer = icmp ult i64 %chunk, %spare
  %shift = select i1 %longer, i64 %chunk, i64 %spare
  %base = mul i64 %chunk, %length
  %offset = add i64 %base, %shift
  %start = load i64, ptr @start
  %begin = add i64 %start, %offset
  %extra = zext i1 %longer to i64
  %short.end = add i64 %begin, %length
  %end = add i64 %short.end, %extra
  %task = load ptr, ptr @task
  %frame = load ptr, ptr @frame
  %watch = load ptr, ptr @watch
  %status = call ptr %task(ptr %frame, i64 %begin, i64 %end, ptr %watch)
  %fine = icmp eq ptr %status, null
  br i1 %fine, label %finish, label %lock
lock:
  %taken = atomicrmw xchg ptr @recording, i64 1 acquire
  %free = icmp eq i64 %taken, 0
  br i1 %free, label %compare, label %lock
compare:
  %earliest = load atomic i64, ptr @failed_chunk monotonic, align 8
  %earlier = icmp slt i64 %chunk, %earliest
  br i1 %earlier, label %keep, label %unlock
keep:
  store atomic i64 %chunk, ptr @failed_chunk monotonic, align 8
  %later = load ptr, ptr @status
  store ptr %status, ptr @status
  br label %unlock
unlock:
  %loser = phi ptr [%status, %compare], [%later, %keep]
  store atomic i64 0, ptr @recording release, align 8
  call void @discard(ptr %loser)
  br label %finish
finish:
  %before = atomicrmw sub ptr @unfinished, i64 1 acq_rel
  %awaited = icmp eq i64 %before, {last}
  br i1 %awaited, label %wake, label %look
wake:
  %finished = load ptr, ptr @finished
  call void @PyThread_release_lock(ptr %finished)
  br label %look
done:
  ret void
}}

define ptr @parallel_for(
  ptr %task, ptr %frame, i64 %start, i64 %stop, ptr %watch, ptr %locator
) nounwind {{
entry:
  %count = sub i64 %stop, %start
  %few = icmp ult i64 %count, {chunks}
  %chunks = select i1 %few, i64 %count, i64 {chunks}
  %divisible = icmp sgt i64 %chunks, 1
  br i1 %divisible, label %enter, label %alone
enter:
  %taken = atomicrmw xchg ptr @busy, i64 1 acquire
  %free = icmp eq i64 %taken, 0
  br i1 %free, label %staff, label %alone
alone:
  %own = call ptr %task(ptr %frame, i64 %start, i64 %stop, ptr %watch)
  ret ptr %own
staff:
  %known = load ptr, ptr @finished
  %staffed = icmp ne ptr %known, null
  br i1 %staffed, label %publish, label %hire
hire:
  call void @hire()
  br label %publish
publish:
  store ptr %task, ptr @task
  store ptr %frame, ptr @frame
  store ptr %watch, ptr @watch
  call void @share_watch(ptr %watch)
  store i64 %count, ptr @count
  store i64 %chunks, ptr @chunks
  store i64 %start, ptr @start
  store ptr null, ptr @status
  store i64 {no_failure}, ptr @failed_chunk
  store i64 %chunks, ptr @unfinished
  store atomic i64 %chunks, ptr @unclaimed seq_cst, align 8
  %hired = load i64, ptr @hired
  %helpers = sub i64 %chunks, 1
  %surplus = icmp sgt i64 %hired, %helpers
  %needed = select i1 %surplus, i64 %helpers, i64 %hired
  br label %each
each:
  %index = phi i64 [0, %publish], [%index.next, %peek], [%index.next, %rouse], [%index.next, %wake]
  %index.next = add i64 %index, 1
  %more = icmp slt i64 %index, %needed
  br i1 %more, label %peek, label %share
peek:
  %worker = getelementptr %Worker, ptr @workers, i64 %index
  %seen = load atomic i64, ptr %worker seq_cst, align 8
  %dozing = icmp eq i64 %seen, 1
  br i1 %dozing, label %rouse, label %each
rouse:
  %flag = atomicrmw xchg ptr %worker, i64 0 seq_cst
  %first = icmp eq i64 %flag, 1
  br i1 %first, label %wake, label %each
wake:
  %lock.at = getelementptr %Worker, ptr %worker, i64 0, i32 1
  %lock = load ptr, ptr %lock.at
  call void @PyThread_release_lock(ptr %lock)
  br label %each
share:
  call void @run_chunks()
  br label %spin
spin:
  %spun = phi i64 [0, %share], [%spun.next, %relax]
  %left = load atomic i64, ptr @unfinished acquire, align 8
  %over = icmp eq i64 %left, 0
  br i1 %over, label %leave, label %relax
relax:
  {relax}
  %spun.next = add i64 %spun, 1
  %patient = icmp slt i64 %spun.next, {spins}
  br i1 %patient, label %spin, label %doze
doze:
  %still = atomicrmw add ptr @unfinished, i64 {asleep} acq_rel
  %just = icmp eq i64 %still, 0
  br i1 %just, label %leave, label %sleep
sleep:
  %finished = load ptr, ptr @finished
  %woken = call i32 @PyThread_acquire_lock_timed(ptr %finished, i64 {pause}, i32 0)
  %all = icmp eq i32 %woken, 1
  br i1 %all, label %leave, label %poll
poll:
  ; Only this thread can notice an interrupt. The workers find it in the watch.
  call ptr @poll_watch(ptr %watch, ptr %locator)
  br label %sleep
leave:
  %status = load ptr, ptr @status
  store atomic i64 0, ptr @busy release, align 8
  ret ptr %status
}}
"""
