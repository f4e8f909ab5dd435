"""Annotations that Python evaluates before there is a function to declare their dimensions in."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from ..ir.expr import IntImm, Var
from ..ir.node import Node
from ..ir.site import current, here
from ..ir.traversal import rewrite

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

    def __repr__(self) -> str:
        shown = [*map(repr, self.args), *(f"{k}={v!r}" for k, v in self.kwargs.items())]
        return f"{self.function.__name__}({', '.join(shown)})"


def deferred(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Make `function` give a `Deferred` when it is called outside any function being parsed."""

    @wraps(function)
    def call(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Any:
        cursor = current()
        if cursor is None or cursor.builder is None:
            return Deferred(function, args, kwargs)
        return function(*args, **kwargs)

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
    return value
