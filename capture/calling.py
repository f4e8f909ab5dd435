"""Matching arguments to parameters, by Python itself, so that its rules and its errors apply."""

from __future__ import annotations

from collections.abc import Sequence
from inspect import CO_VARARGS, CO_VARKEYWORDS
from types import CodeType, FunctionType
from typing import Any

from .source import parameters


def binder(code: CodeType) -> FunctionType:
    """A function with the parameters of `code`, and no defaults, that gives all their values."""
    names = parameters(code)
    count, named = code.co_argcount, code.co_kwonlyargcount
    listed, starred = [*names[:count]], [*names[count + named :]]
    if code.co_posonlyargcount:
        listed.insert(code.co_posonlyargcount, "/")
    if code.co_flags & CO_VARARGS or named:
        listed.append(f"*{starred.pop(0) if code.co_flags & CO_VARARGS else ''}")
    listed += [*names[count : count + named], *(f"**{name}" for name in starred)]
    bind: FunctionType = eval(f"lambda {', '.join(listed)}: ({''.join(f'{n}, ' for n in names)})")
    bind.__qualname__ = code.co_qualname
    return bind


def call_with(function: FunctionType, code: CodeType, values: Sequence[Any]) -> Any:
    """Call `function` with what a binder gave."""
    count, end = code.co_argcount, code.co_argcount + code.co_kwonlyargcount
    keywords = dict(zip(code.co_varnames[count:end], values[count:end], strict=True))
    keywords |= values[-1] if code.co_flags & CO_VARKEYWORDS else {}
    rest = values[end] if code.co_flags & CO_VARARGS else ()
    return function(*values[:count], *rest, **keywords)
