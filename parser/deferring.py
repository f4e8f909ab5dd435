"""Annotations that Python evaluates before there is a function to declare their dimensions in."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import lru_cache, wraps
from importlib import import_module
from types import CodeType, FrameType
from typing import Any, ParamSpec, TypeVar

from ..ir.expr import IntImm, Var
from ..ir.foreign import adopt
from ..ir.node import Node
from ..ir.site import current, here, is_own_module
from ..ir.traversal import rewrite
from .source.bytecode import OPTIMIZED

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class Deferred:
    """A call whose arguments Python has evaluated, to be made inside the function that uses it."""

    __slots__ = ("args", "function", "kwargs")

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> None:
        self.function = function
        self.args = args
        self.kwargs = kwargs

    def resolve(self) -> Any:
        kwargs = {name: resolved(value) for name, value in self.kwargs.items()}
        return self.function(*resolved(self.args), **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (
            self.function.__module__,
            self.function.__name__,
            self.args,
            self.kwargs,
        )

    def __repr__(self) -> str:
        shown = [*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.kwargs.items())]
        return f"{self.function.__name__}({', '.join(shown)})"


def _unpickled(module: str, name: str, args: object, kwargs: dict[str, Any]) -> Deferred:
    """Rebuild a `Deferred`. Under the function's name, `pickle` would find only the wrapper."""
    function = getattr(import_module(module), name)
    return Deferred(getattr(function, "__wrapped__", function), args, kwargs)


@lru_cache(maxsize=256)
def _definitions(code: CodeType) -> list[range]:
    """The lines of each `def` in `code`."""
    return [
        range(inner.co_firstlineno, max(line or 0 for *_, line in inner.co_lines()) + 1)
        for inner in code.co_consts
        if type(inner) is CodeType and inner.co_flags & OPTIMIZED and inner.co_name[0] != "<"
    ]


def is_in_signature(frame: FrameType) -> bool:
    """Whether the frame is evaluating the head of a `def`."""
    code, line = frame.f_code, frame.f_lineno
    # From Python 3.14 on, annotations have a function of their own.
    return code.co_name == "__annotate__" or any(line in lines for lines in _definitions(code))


def must_wait() -> bool:
    """Whether a type such as `T.Buffer(...)` is being made before its function is parsed.

    That is so outside any parse. It is also so inside one, when a Python helper is evaluating the
    signature of a `def` of its own.
    """
    cursor = current()
    if cursor is None or cursor.builder is None:
        return True
    frame: FrameType | None = sys._getframe(2)
    if frame and frame.f_code.co_name in ("__new__", "__class_getitem__"):  # As in `T.Buffer`.
        frame = frame.f_back
    while frame and not is_own_module(frame.f_globals.get("__name__")):
        if is_in_signature(frame):
            return True
        frame = frame.f_back
    return False


def deferred(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Make `function` give a `Deferred` when it is called before its function is being parsed."""

    @wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Any:
        return Deferred(function, args, kwargs) if must_wait() else function(*args, **kwargs)

    call.when_parsing = function  # type: ignore[attr-defined]
    return call


def resolved(value: Any) -> Any:
    """`value` with its deferred calls made, and its nodes placed at the text being parsed."""
    kind = type(value)
    if kind is tuple or kind is list:
        return kind([item if type(item) is int else resolved(item) for item in value])
    if kind is Deferred:
        return value.resolve()
    if kind is IntImm:
        return IntImm(value.value, value.ty)
    if isinstance(value, Node):
        place = here()
        return rewrite(value, lambda old: None if isinstance(old, Var) else old.replace(at=place))
    if kind is str or (adopted := adopt(value, fully=True)) is value:
        return value
    return adopted.resolve() if type(adopted) is Deferred else adopted
