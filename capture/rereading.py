"""Lets a loop notice that another thread, or a signal handler, has set a name that it reads.

Native code reads globals and attributes once. So after each poll, a loop that could be waiting for
one of them has its guards tested again, and hands over to Python if they no longer hold.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ..ir.site import here
from ..ir.types import BOOL, INT64
from ..runtime.core import nodes as core
from .builder import Block
from .expressions import constant, op
from .frames import Capture
from .guards import Guard, value_key
from .values import Source

_RUNNING: ContextVar[tuple[Sequence[Guard], Sequence[Source], Sequence[Any]]] = ContextVar("call")
_LEAVING = (ast.While, ast.Break, ast.Return, ast.Raise, ast.Assert)


class _Unchanged:
    def __call__(self) -> bool:
        guards, extras, values = _RUNNING.get()
        args, given = values[: len(values) - len(extras)], values[len(values) - len(extras) :]
        now = [extra.fetch(args) for extra in extras]
        is_same = all(value_key(x) == value_key(y) for x, y in zip(now, given, strict=True))
        return is_same and all(guard.holds(args) for guard in guards)

    def __str__(self) -> str:
        return "guards_hold"


UNCHANGED = _Unchanged()


def run_watched(
    guards: Sequence[Guard], extras: Sequence[Source], run: Callable[..., Any], *values: object
) -> Any:
    """Run code that calls `UNCHANGED`, on a call's arguments and the values of `extras`."""
    token = _RUNNING.set((guards, extras, values))
    try:
        return run(*values)
    finally:
        _RUNNING.reset(token)


@contextmanager
def watching(capture: Capture, loop: ast.For | ast.While) -> Iterator[None]:
    """Capture a turn of `loop` in this, to have the turn test again what it reads."""
    if not any(isinstance(node, _LEAVING) for node in ast.walk(loop)):
        yield  # Nothing ends it early.
        return
    b, at, reads = capture.builder, here(), capture.inputs.changeable_reads
    state = capture.state()
    b.emit(head := Block())
    try:
        yield
    finally:
        if capture.inputs.changeable_reads > reads:
            poll, holds = core.Local("poll", INT64), core.Local("guards_hold", BOOL)
            b.prologue.append(core.Assign(at, capture.seen_poll, constant(0)))
            again: core.Block = [
                core.Assign(at, capture.seen_poll, poll),
                core.CallPython(at, holds, UNCHANGED, ()),
                core.Guard(at, holds, *state, "nothing that was read has changed"),
            ]
            is_new = op("ne", poll, capture.seen_poll)
            head += core.LastPoll(at, poll), core.If(at, is_new, again, [])
