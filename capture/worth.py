"""Tells when native code would gain nothing, so that the plain function runs in its place."""

from __future__ import annotations

import time
from collections.abc import Callable

from ..runtime.core import nodes as core
from ..runtime.core.polling import runs_once
from .arrays.routines import Routine

_BRIEF_BODY = 40
"""Python runs this many operations in about the time that it takes to test guards itself."""
_LARGE_ARRAY = 1 << 14
_BATCH = 64
_BRIEF_NANOSECONDS = 100_000
"""A hand-over takes some microseconds, which matter if a whole call takes less than this."""


def gains(function: core.Function, loops: set[core.Stmt], size: int, is_slow_to_call: bool) -> bool:
    """`loops` are those that the user wrote, and `size` is that of the largest array passed."""

    def count(block: core.Block, test: Callable[[core.Stmt], bool]) -> int:
        return sum(map(test, core.statements(block)))

    body = function.body
    if not (routines := count(body, _is_routine)):
        return not is_slow_to_call or bool(count(body, _is_work)) or count(body, bool) > _BRIEF_BODY
    if any(not count([loop], _is_routine) for loop in core.statements(body) if loop in loops):
        return True
    # Each routine's result is copied, which a fused loop over large arrays may make up for.
    return size >= _LARGE_ARRAY and count(body, lambda s: isinstance(s, core.Store)) > routines


def _is_routine(statement: core.Stmt) -> bool:
    return isinstance(statement, core.CallPython) and isinstance(statement.function, Routine)


def _is_work(statement: core.Stmt) -> bool:
    if isinstance(statement, core.While):
        return not runs_once(statement)
    return isinstance(statement, core.Loop | core.CallC)


class HandOvers:
    """Counts those of one variant."""

    def __init__(self) -> None:
        self.count = self._calls = self._time = 0

    def are_a_burden(self, calls: int) -> bool:
        """Count one more. Whether most of the latest of `calls` were brief and handed over."""
        self.count += 1
        if self.count % _BATCH:
            return False
        calls, self._calls = calls - self._calls, calls
        elapsed, self._time = time.process_time_ns() - self._time, time.process_time_ns()
        return self.count > _BATCH and calls < 2 * _BATCH and elapsed < _BATCH * _BRIEF_NANOSECONDS
