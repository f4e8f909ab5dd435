"""Run-time errors: Python's own exception types, which also show the line that raised them.

The source is part of the message, so it survives pickling and any way of showing the error.
"""

from __future__ import annotations

import builtins
from collections.abc import Callable, Iterable
from functools import partial
from typing import TypeVar

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.display.terminal import render_excerpt
from ..ir.display.tracebacks import brief_traceback
from ..ir.site import Place, span_of

_E = TypeVar("_E", bound=BaseException)
_MOST_CALLERS = 6


def excerpt(at: Place) -> str:
    """The underlined source, followed by the calls that expanded it."""
    span = span_of(at)
    calls = [f"expanded from\n{render_excerpt(call)}" for call in span.callers[:_MOST_CALLERS]]
    return "\n".join([render_excerpt(span), *calls])


def located(kind: type[_E], message: str, at: Place) -> _E:
    """An exception to raise. Its `.span` is the place."""
    problem = kind(f"{message}\n{excerpt(at)}")
    brief = partial(brief_traceback, kind.__name__, problem.args[0])
    vars(problem).update(span=span_of(at), _render_traceback_=brief)
    return problem


def failure(
    kind: type[BaseException], at: Place, template: str, *words: object
) -> Callable[..., BaseException]:
    """A guard's `fail`. `template` is formatted with `words`, and then the guard's values."""
    return lambda *values: located(kind, template.format(*words, *values), at)


def index_failure(name: str, rank: int, at: Place) -> Callable[..., BaseException]:
    """A guard's `fail`, for values that are the indices followed by the extents."""

    def fail(*values: int) -> IndexError:
        index = values[0] if rank == 1 else values[:rank]
        message = f"index {index} is out of bounds for `{name}`, whose shape is {values[rank:]}"
        return located(IndexError, message, at)

    return fail


def exception_named(name: str) -> type[Exception]:
    """The built-in error that an `assert` names, if it is one that takes a plain message."""
    kind = getattr(builtins, name, None)
    plain = isinstance(kind, type) and issubclass(kind, Exception)
    if not plain or name.startswith(("Unicode", "Stop", "ExceptionGroup")):
        return RuntimeError
    return kind  # type: ignore[return-value]


def cannot_run(what: str, at: Place) -> DiagnosticError:
    return error("cannot-run", f"{what} cannot run on irloom's CPU back ends", at=at).help(
        "`irloom.runtime.to_tvm` exports the program to TVM, which compiles for other targets"
    )


def unknown_extern(name: str, supplied: Iterable[str], at: Place) -> DiagnosticError:
    problem = error("unknown-extern", f"no function was supplied for the extern `{name}`", at=at)
    return problem.help(f"pass one: `build(..., externs={{{name!r}: function}})`").suggest(
        name, supplied
    )
