"""Tells when native code would gain nothing, so that the plain function runs in its place."""

from __future__ import annotations

import time

from ..runtime.core import nodes as core
from .arrays.routines import Routine

_BATCH = 64
_BRIEF_NANOSECONDS = 100_000
"""A hand-over takes some microseconds, which matter if a whole call takes less than this."""


def only_calls_numpy(function: core.Function, loops: set[core.Stmt]) -> bool:
    """Whether Python must call NumPy for it, and none of the user's `loops` is free of that."""

    def asks(block: core.Block) -> bool:
        return any(type(getattr(s, "function", None)) is Routine for s in core.statements(block))

    kept = (s for s in core.statements(function.body) if s in loops)
    return asks(function.body) and all(asks([loop]) for loop in kept)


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
