"""The place at which nodes are being made, which their constructors read.

Turning a place into a `Span` is put off until someone asks, so a node holds two references: a
piece of syntax, and the `Origin` that knows how to read it.
"""

from __future__ import annotations

import sys
from contextvars import ContextVar
from itertools import islice
from types import FunctionType
from typing import Any, Protocol, Self

from .span import Source, Span

_OWN_FOLDERS = "ir", "parser", "runtime", "exchange", "capture", "script", "tools"
_OWN_MODULES = tuple(f"irloom.{name}" for name in _OWN_FOLDERS)
_LANGUAGE_MODULES = "irloom.script.", "irloom.ir."


class Origin:
    """Reads places that are already spans."""

    __slots__ = ()
    tracked = True

    def span(self, syntax: Any) -> Span:
        span: Span = syntax
        return span


class TextOrigin(Origin):
    """Reads the syntax tree of `source`, which `caller` expanded if it is an inline function."""

    __slots__ = ("caller", "source", "tracked")

    def __init__(self, source: Source, caller: Span | None = None, tracked: bool = True) -> None:
        self.source = source
        self.caller = caller
        self.tracked = tracked

    def span(self, syntax: Any) -> Span:
        return self.source.span(syntax, self.caller)


class _CodeOrigin(Origin):
    """Reads `(code, instruction offset)` pairs of one Python file."""

    __slots__ = ("lines", "source")

    def __init__(self, filename: str, lines: list[str]) -> None:
        self.lines = lines
        self.source = Source(filename, "".join(lines))

    def span(self, syntax: Any) -> Span:
        code, offset = syntax
        line, end_line, start, end = next(islice(code.co_positions(), offset // 2, None))
        source = self.source
        line = line or code.co_firstlineno
        if start is None or end is None:  # Python was told to keep no columns.
            return Span(source, line, 1, line, max(len(source.line(line)), 1) + 1)
        return Span(
            source, line, source.column(line, start), end_line, source.column(end_line, end)
        )


class Placed(Protocol):
    """Anything that has a place: a node or a mark."""

    _syntax: Any
    _origin: Origin


class Mark:
    """A place to come back to. It is far cheaper to make than a span."""

    __slots__ = ("_origin", "_syntax")

    def __init__(self, syntax: Any, origin: Origin) -> None:
        self._syntax = syntax
        self._origin = origin


Place = Span | Placed
_FIXED = Origin()


class Cursor:
    """Where nodes are made now. `builder` is the dialect that takes statements, if there is one."""

    __slots__ = ("builder", "origin", "syntax")
    syntax: Any
    origin: Origin
    builder: Any

    def move(self, place: Place) -> None:
        self.syntax, self.origin = unpack(place)

    def targets(self) -> str | list[str | None] | None:
        """The names that the call being evaluated is assigned to; None for a target without one."""
        raise LookupError("no assignment is being parsed")


CURSOR: ContextVar[Cursor | None] = ContextVar("irloom_cursor", default=None)
current = CURSOR.get


class placed_at(Cursor):
    """`with placed_at(node) as cursor:` gives new nodes that place, until `cursor.move`."""

    __slots__ = ("_token",)

    def __init__(self, place: Place) -> None:
        self.syntax, self.origin = unpack(place)
        outer = current()
        self.builder = outer and outer.builder

    def __enter__(self) -> Self:
        self._token = CURSOR.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        CURSOR.reset(self._token)


def unpack(place: Place) -> tuple[Any, Origin]:
    return (place, _FIXED) if isinstance(place, Span) else (place._syntax, place._origin)


def span_of(place: Place) -> Span:
    """The span of a place, even if its node was parsed with `track_span=False`."""
    return place if isinstance(place, Span) else place._origin.span(place._syntax)


def here() -> Mark:
    """The text being parsed or, outside a parse, the user's call into irloom."""
    cursor = current()
    return Mark(*python_caller()) if cursor is None else Mark(cursor.syntax, cursor.origin)


def is_own_module(name: object) -> bool:
    return isinstance(name, str) and name.startswith(_OWN_MODULES)


def is_own_function(callee: object) -> bool:
    """Whether `callee` is irloom's own code, and runs none of the user's."""
    module = getattr(callee, "__module__", None)
    is_named_so = type(module) is str and module.startswith(_LANGUAGE_MODULES)
    return is_named_so and (type(callee) is not FunctionType or has_own_code(callee))


def has_own_code(function: FunctionType) -> bool:
    """`functools.wraps` copies `__module__` to a user's wrapper, so its globals must agree."""
    home = function.__globals__.get("__name__")
    return is_own_module(function.__module__) and is_own_module(home)


def python_caller() -> tuple[Any, Origin]:
    """The place of the innermost frame that is not irloom's."""
    frame = sys._getframe(1)
    while frame.f_back is not None and is_own_module(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return code_place(frame.f_code, frame.f_lasti, frame.f_globals)


_last_origin = [_CodeOrigin("", [])]


def code_place(code: Any, offset: int, namespace: dict[str, Any]) -> tuple[Any, Origin]:
    """The place of one instruction, in the text that its file has now."""
    import linecache

    lines = linecache.getlines(code.co_filename, namespace)
    origin = _last_origin[0]
    if origin.lines is not lines or origin.source.name != code.co_filename:
        origin = _last_origin[0] = _CodeOrigin(code.co_filename, lines)
    return (code, offset), origin
