"""Sharing work among processes, and stopping all of them cleanly.

Workers only read and compute. The command's own process does all the writing, so nothing is
written once it has ended.
"""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NoReturn, TypeVar

from .documents import STANDARD_INPUT

_FILES_PER_PROCESS = 200
"""Starting a worker costs about as much as checking this many ordinary Python files."""
_Result = TypeVar("_Result")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM. The argument is the signal's number."""


def _interrupt(number: int, frame: object = None) -> NoReturn:
    raise Interrupted(number)


@contextmanager
def _handling_signals(handler: Callable[[int, object], object]) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    heeded = [each for each in numbers if signal.getsignal(each) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)


def interruptible() -> AbstractContextManager[None]:
    """Within this, Ctrl-C and SIGTERM both raise `Interrupted`."""
    return _handling_signals(_interrupt)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Puts `Interrupted` off until the end."""
    received: list[int] = []
    with _handling_signals(lambda number, frame: received.append(number)):
        yield
    if received:
        _interrupt(received[0])


def each_file(work: Callable[[str], _Result], files: list[str], jobs: int | None) -> list[_Result]:
    """`work` for each file, in order; in several processes if there are many."""
    jobs = jobs or min(os.cpu_count() or 1, len(files) // _FILES_PER_PROCESS)
    if jobs < 2 or STANDARD_INPUT in files:
        return list(_with_progress(map(work, files), len(files)))
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(jobs, initializer=_start_worker)
    try:
        return list(_with_progress(pool.map(work, files, chunksize=8), len(files)))
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends it to the parent too.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _with_progress(results: Iterable[_Result], total: int) -> Iterable[_Result]:
    if total < 2 or not sys.stderr.isatty():
        return results
    from rich.console import Console
    from rich.progress import track

    return track(results, "Reading", total, console=Console(stderr=True), transient=True)
