"""Matching arguments to parameters, by Python itself, so that its rules and its errors apply."""

from __future__ import annotations

from inspect import CO_VARARGS
from types import CodeType, FunctionType

from .source import parameters


def signature(code: CodeType) -> str:
    """The parameters of `code` as a `def` lists them, with no defaults."""
    names = parameters(code)
    count, named = code.co_argcount, code.co_kwonlyargcount
    listed, starred = [*names[:count]], [*names[count + named :]]
    if code.co_posonlyargcount:
        listed.insert(code.co_posonlyargcount, "/")
    if code.co_flags & CO_VARARGS or named:
        listed.append(f"*{starred.pop(0) if code.co_flags & CO_VARARGS else ''}")
    listed += [*names[count : count + named], *(f"**{name}" for name in starred)]
    return ", ".join(listed)


def binder(code: CodeType) -> FunctionType:
    """A function with the parameters of `code`, and no defaults, that gives all their values."""
    names = "".join(f"{name}, " for name in parameters(code))
    bind: FunctionType = eval(f"lambda {signature(code)}: ({names})")
    bind.__qualname__ = code.co_qualname
    return bind
