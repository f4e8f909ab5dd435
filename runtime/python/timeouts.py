"""The time limit of the Python back end: each turn of a loop and each call reads the clock."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from time import monotonic
from typing import Any

from ...ir.site import Place
from ..core import nodes as core
from ..errors import located

_deadline: ContextVar[float] = ContextVar("deadline")


def add_checks(function: core.Function, timeout: float) -> None:
    def check(at: Place) -> None:
        if monotonic() > _deadline.get():
            raise located(TimeoutError, f"the kernel ran for more than {timeout:g} s", at)

    # A hoisted loop and its checked copy may share statements.
    inside = dict.fromkeys(core.statements(function.body))
    for holder in (function, *(s for s in inside if isinstance(s, core.Loop | core.While))):
        holder.body.insert(0, core.CallPython(holder.at, None, partial(check, holder.at), ()))


def limited(entry: Callable[..., Any], timeout: float) -> Callable[..., Any]:
    def call(*args: object, **kwargs: object) -> Any:
        token = _deadline.set(monotonic() + timeout)
        try:
            return entry(*args, **kwargs)
        finally:
            _deadline.reset(token)

    return call
