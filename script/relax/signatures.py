"""Types in the signature of a function that a Python helper defines while another is parsed.

Their dimensions belong to the new function, so they wait for it.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache, wraps
from inspect import CO_OPTIMIZED
from types import CodeType, FrameType
from typing import Any, ParamSpec, TypeVar

from ...parser.deferred import Deferred, deferred

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_OURS = __name__.partition(".")[0] + "."


@lru_cache(maxsize=256)
def _definitions(code: CodeType) -> list[range]:
    """The lines of each `def` in `code`."""
    return [
        range(inner.co_firstlineno, max(line or 0 for *_, line in inner.co_lines()) + 1)
        for inner in code.co_consts
        if type(inner) is CodeType and inner.co_flags & CO_OPTIMIZED and inner.co_name[0] != "<"
    ]


def is_in_signature() -> bool:
    """Whether the caller is called, maybe through the user's helpers, by the head of a `def`."""
    frame: FrameType | None = sys._getframe(2)
    while frame and not str(frame.f_globals.get("__name__")).startswith(_OURS):
        if any(frame.f_lineno in lines for lines in _definitions(frame.f_code)):
            return True
        frame = frame.f_back
    return False


def waiting(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Like `deferred`, and `function` also waits when it is called from a signature."""
    otherwise = deferred(function)

    @wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Any:
        return Deferred(function, args, kwargs) if is_in_signature() else otherwise(*args, **kwargs)

    return call
